"""Runs `transformers`' DETR over the given photos once for each line of input.

    python torch_detr.py MODEL HEIGHT,WIDTH,PATH...

It runs in an environment of its own: PyTorch is no dependency of this project.
"""

import sys

import numpy as np
import torch
import transformers
from PIL import Image

_MEAN, _STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def main(source: str, *jobs: str) -> None:
    transformers.logging.set_verbosity_error()
    detr = transformers.DetrForObjectDetection
    model = detr.from_pretrained(source, use_pretrained_backbone=False).eval()  # It has its own.
    for _ in sys.stdin:
        for height, width, path in (job.split(",", 2) for job in jobs):
            size = int(width), int(height)
            image = Image.open(path).convert("RGB").resize(size, Image.Resampling.BILINEAR)
            pixels = (np.asarray(image, np.float32) / 255 - _MEAN) / _STD
            with torch.inference_mode():
                found = model(pixel_values=torch.from_numpy(pixels).permute(2, 0, 1)[None])
                found.logits.softmax(-1)
        print("done", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
