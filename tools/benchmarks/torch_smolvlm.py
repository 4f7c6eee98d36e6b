"""SmolVLM2-500M's own text for each photo, from `transformers`, with one view of it.

    python torch_smolvlm.py caption|detail PATH...

A line of input, such as `float32 8`, gives a precision and a batch size. The answer is a line of
JSON with every photo's text. PyTorch is no dependency: this has its own environment.
"""

import functools
import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

_MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
_TASKS = {
    "caption": ("Write a one-sentence caption for this photo.", 32),
    "detail": ("Describe this photo in three sentences.", 80),
}
_IMAGE = f"<fake_token_around_image><global-img>{'<image>' * 64}<fake_token_around_image>"
_SIDE = 512


def _pixels(path: str) -> torch.Tensor:
    """As the model's processor gives them with `do_image_splitting=False`."""
    image = Image.open(path).convert("RGB").resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)
    return torch.from_numpy(np.asarray(image, np.float32) / 127.5 - 1).permute(2, 0, 1)[None]


@functools.cache
def _loaded(precision: str) -> tuple[Any, Any]:
    model = transformers.AutoModelForImageTextToText
    return (
        transformers.AutoTokenizer.from_pretrained(_MODEL),
        model.from_pretrained(_MODEL, dtype=getattr(torch, precision)),
    )


def _texts(task: str, paths: Sequence[str], precision: str, batch: int) -> Iterator[str]:
    (tokenizer, model), (request, longest) = _loaded(precision), _TASKS[task]
    prompt = f"<|im_start|>User:{_IMAGE}{request}<end_of_utterance>\nAssistant:"
    for start in range(0, len(paths), batch):
        pixels = torch.stack(list(map(_pixels, paths[start : start + batch]))).to(model.dtype)
        given = tokenizer([prompt] * len(pixels), add_special_tokens=False, return_tensors="pt")
        written = model.generate(**given, pixel_values=pixels, max_new_tokens=longest)
        new = written[:, given.input_ids.shape[1] :]
        for text in tokenizer.batch_decode(new, skip_special_tokens=True):
            yield " ".join(text.split())


def main(task: str, *paths: str) -> None:
    transformers.logging.set_verbosity_error()
    for precision, batch in map(str.split, sys.stdin):
        print(json.dumps(list(_texts(task, paths, precision, int(batch)))), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
