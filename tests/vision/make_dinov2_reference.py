"""Stores what `transformers` gives for test_dinov2.py. Run it where PyTorch is installed.

python tests/vision/make_dinov2_reference.py tests/vision/dinov2_reference.npy
"""

import sys

import numpy as np


def image():
    """Coloured stripes, of 28 x 28 patches."""
    y, x = np.mgrid[:392, :392]
    return np.stack([x // 2, y // 49 * 32, (x + y) // 98 % 2 * 255], -1).astype(np.uint8)


if __name__ == "__main__":
    import torch
    import transformers

    pixels = (image() / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    with torch.no_grad():
        states = model(torch.tensor(pixels).float().permute(2, 0, 1)[None]).last_hidden_state
    np.save(sys.argv[1], torch.nn.functional.normalize(states[0, 1::100]).half().numpy())
