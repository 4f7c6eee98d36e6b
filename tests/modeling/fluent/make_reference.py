"""Stores what `transformers` gives for test_pretrained.py. Run it where PyTorch is installed.

python tests/modeling/fluent/make_reference.py HuggingFaceTB/SmolVLM2-500M-Video-Instruct OUT.json
"""

import json
import sys

import numpy as np

TEXTS = [
    " two zebras don't graze, and it's 1,250 m away.",
    ' a sign that reads "CAFÉ No.7" in 寿司 🙂',
    " antidisestablishmentarianism aaaaaaa ....",
    "\nAssistant",
]
PIECES = ["<|im_start|>", "User:", "<fake_token_around_image>", "<global-img>", *["<image>"] * 64]
PIECES += ["<fake_token_around_image>", "Describe it.", "<end_of_utterance>", "\nAssistant: It has"]


def image():
    """Coloured stripes, at the size that the tower was trained on."""
    y, x = np.mgrid[:512, :512]
    return np.stack([x // 2, y // 64 * 32, (x + y) // 128 % 2 * 255], -1).astype(np.uint8)


if __name__ == "__main__":
    import torch
    import transformers

    source, path = sys.argv[1:]
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = transformers.AutoModelForImageTextToText.from_pretrained(source, dtype=torch.float32)
    ids = tokenizer([*TEXTS, "".join(PIECES)], add_special_tokens=False).input_ids
    pixels = torch.tensor(image() / 127.5 - 1, dtype=torch.float32).permute(2, 0, 1)[None, None]
    with torch.no_grad():
        logits, best = model(torch.tensor(ids[-1:]), pixel_values=pixels).logits[0, -4:].topk(8)
    found = {
        "ids": ids,
        "best": best.tolist(),
        "logits": logits.double().round(decimals=4).tolist(),
    }
    with open(path, "w") as file:
        json.dump(found, file)
