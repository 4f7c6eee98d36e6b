"""Prints SmolVLM-256M's own text for each photo, from `transformers`, with one view of it.

    python torch_smolvlm.py caption|detail PATH...

PyTorch is no dependency: this has its own environment.
"""

import sys

import numpy as np
import torch
import transformers
from PIL import Image

_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
_TASKS = {
    "caption": ("Write a one-sentence caption for this photo.", 32),
    "detail": ("Describe this photo in three sentences.", 80),
}
_IMAGE = f"<fake_token_around_image><global-img>{'<image>' * 64}<fake_token_around_image>"
_BATCH, _SIDE = 8, 512


def _pixels(path: str) -> torch.Tensor:
    """As the model's processor gives them with `do_image_splitting=False`."""
    image = Image.open(path).convert("RGB").resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)
    return torch.from_numpy(np.asarray(image, np.float32) / 127.5 - 1).permute(2, 0, 1)[None]


def main(task: str, *paths: str) -> None:
    transformers.logging.set_verbosity_error()
    tokenizer = transformers.AutoTokenizer.from_pretrained(_MODEL)
    model = transformers.AutoModelForImageTextToText.from_pretrained(_MODEL, dtype=torch.float32)
    request, longest = _TASKS[task]
    prompt = f"<|im_start|>User:{_IMAGE}{request}<end_of_utterance>\nAssistant:"
    for start in range(0, len(paths), _BATCH):
        pixels = torch.stack(list(map(_pixels, paths[start : start + _BATCH])))
        given = tokenizer([prompt] * len(pixels), add_special_tokens=False, return_tensors="pt")
        written = model.generate(**given, pixel_values=pixels, max_new_tokens=longest)
        for text in tokenizer.batch_decode(
            written[:, given.input_ids.shape[1] :], skip_special_tokens=True
        ):
            print(" ".join(text.split()), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
