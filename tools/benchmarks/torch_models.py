"""Runs `transformers`' models over the given photos, as each line of input asks.

    python torch_models.py DETR SIGLIP HEIGHT,WIDTH,PATH...

A line is a model, `detr` or `siglip`, and a batch size. DETR takes each photo at its given size,
and so batches only those of one size. PyTorch is no dependency: this has its own environment.
"""

import collections
import functools
import sys
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

_IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_DETR_SIZES = "d_model", "encoder_layers", "decoder_layers", "num_queries", "id2label"
_HALVES = np.full((2, 3), 0.5, np.float32)


@functools.cache
def _model(name: str, source: str) -> Any:
    if name == "siglip":
        return transformers.SiglipVisionModel.from_pretrained(source).eval()
    # Only the time counts, so it has the published sizes with random weights. The published ones
    # are laid out for timm, which versions 4 and 5 of `transformers` load in different ways.
    published = transformers.PretrainedConfig.get_config_dict(source)[0]
    config = transformers.DetrConfig(
        **{name: published[name] for name in _DETR_SIZES},
        backbone=None,
        backbone_config=transformers.ResNetConfig(out_features=["stage4"]),
        use_timm_backbone=False,
        use_pretrained_backbone=False,
    )
    return transformers.DetrForObjectDetection(config).eval()


def _pixels(path: str, size: tuple[int, int], name: str) -> torch.Tensor:
    method = Image.Resampling.BICUBIC if name == "siglip" else Image.Resampling.BILINEAR
    mean, spread = _HALVES if name == "siglip" else _IMAGENET
    image = np.asarray(Image.open(path).convert("RGB").resize(size, method), np.float32)
    return torch.from_numpy((image / 255 - mean) / spread).permute(2, 0, 1)


def main(detr: str, siglip: str, *jobs: str) -> None:
    transformers.logging.set_verbosity_error()
    for name, batch in map(str.split, sys.stdin):
        model, by_size = (
            _model(name, siglip if name == "siglip" else detr),
            collections.defaultdict(list),
        )
        for height, width, path in (job.split(",", 2) for job in jobs):
            size = (model.config.image_size,) * 2 if name == "siglip" else (int(width), int(height))
            by_size[size].append(_pixels(path, size, name))
        with torch.inference_mode():
            for images in by_size.values():
                for part in torch.stack(images).split(int(batch)):
                    model(pixel_values=part)
        print("done", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
