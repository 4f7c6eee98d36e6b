"""A few of `coco-mini`'s photos as a data set, and the whole chain on them."""

import json

from tests.commands import dnoc


def few_photos(shared, folder, train, val):
    folder.mkdir()
    (folder / "images").symlink_to(shared / "coco-mini/images")
    for split, count in (("train", train), ("val", val)):
        content = json.loads((shared / f"coco-mini/captions_{split}.json").read_text())
        ids = {image["id"] for image in content["images"][:count]}
        annotations = [entry for entry in content["annotations"] if entry["image_id"] in ids]
        subset = {"images": content["images"][:count], "annotations": annotations}
        (folder / f"captions_{split}.json").write_text(json.dumps(subset))
    return folder


def run_chain(data, *flags):
    """Prepares, trains, evaluates, exports and captions. The export must say what the run says.

    Returns the records' manifest and the captions with their grounding.
    """
    here = {"cwd": data.parent}
    flags = *flags, f"--data_dir={data}", "--records_dir=records"
    dnoc("prepare", *flags, **here)
    dnoc("train", *flags, "--model_dir=run", **here)
    dnoc("evaluate", "--model_dir=run", "--output=run.jsonl", **here, env={"PATH": ""})
    dnoc("export", "--model_dir=run", "--export_dir=export", **here)
    expected = [json.loads(line) for line in (data.parent / "run.jsonl").read_text().splitlines()]
    photos = [data / "images" / row["file_name"] for row in expected]
    printed = dnoc("caption", "--model=export", "--min_score=0", *photos, **here).out.splitlines()
    assert [line.split("\t")[1] for line in printed] == [row["caption"] for row in expected]
    return json.loads((data.parent / "records/manifest.json").read_text()), expected
