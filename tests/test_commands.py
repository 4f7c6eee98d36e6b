"""The commands as a user types them."""

import json
import shutil
import sys

import pytest
from PIL import Image

from dnoc_tf.datasets.drawn_scenes import DrawnScenes
from tests.commands import DEMO, dnoc, params, refusal
from tests.formats.saving import table
from tests.vision import tiny_detectors


@pytest.mark.parametrize("run", ["dnoc_run", "plus_run"])
def test_both_recipes_name_shapes_that_they_never_read_about(run, request, tmp_path):
    flags = f"--model_dir={request.getfixturevalue(run)}", "--json=s.json", "--report=r.html"
    result = dnoc("evaluate", *flags, cwd=tmp_path, env={"PATH": ""})
    scores = json.loads((tmp_path / "s.json").read_text())
    assert scores["images"] == 60 and set(scores["f1"]) == {"all_forms", "dcc", "authors"}
    assert scores["f1"]["all_forms"]["pooled"] > 75 and scores["CIDEr"] > 200
    assert "synthetic" in result.out and "<article>" in (tmp_path / "r.html").read_text()


def test_caption_goes_on_past_an_unreadable_photo_and_writes_every_output(
    demo, dnoc_export, tmp_path
):
    (photos := tmp_path / "my photos/été").mkdir(parents=True)
    for name in ("000000000042.JPG", "z.png"):
        shutil.copy(demo / "scenes/val/0-00001.png", photos / name)
    (photos / "broken.jpg").write_text("no photo")
    flags = f"--model={dnoc_export}", "--output=r.json", "--report=r.html", "--pictures=out"
    result = dnoc("caption", *flags, "my photos", cwd=tmp_path, status=3)
    first, second = json.loads((tmp_path / "r.json").read_text())
    assert (first["image_id"], second["image_id"]) == (42, "été/z.png")
    assert result.out == "".join(
        f"my photos/{r['file_name']}\t{r['caption']}\n" for r in (first, second)
    )
    assert (
        len(result.err.splitlines()) == 2
        and "Skipped 1 unreadable photo(s): été/broken.jpg" in result.err
    )
    assert Image.open(tmp_path / "out/été/z.png.caption.jpg").width == 800
    assert (tmp_path / "r.html").read_text().count("<article>") == 2


def ascii_output():
    sys.stdout.reconfigure(encoding="ascii")


def test_caption_takes_boxes_alone_with_spoken_names_and_required_mentions(plus_export, tmp_path):
    rows = [["file", "label", "score", "xmin", "ymin", "xmax", "ymax"]]
    rows += [
        ["a", "circle", 1, 0, 0, 0.3, 1],
        ["a", "sku_7", 0.1, 0.7, 0, 1, 1],
        ["b", "circle", 1, 0, 0, 0.3, 1],
    ]
    (tmp_path / "boxes.csv").write_text(table(rows))
    (tmp_path / "names.csv").write_text("label,name\nsku_7,Löffel\n", "utf-8")
    flags = "--detections=boxes.csv", "--labels=names.csv", "--mention=sku_7", "--output=r.jsonl"
    options = {"cwd": tmp_path, "status": 3, "before": ascii_output}
    result = dnoc("caption", f"--model={plus_export}", *flags, **options)
    assert "Löffel" in result.out
    first, _ = map(json.loads, (tmp_path / "r.jsonl").read_text("utf-8").splitlines())
    assert {m["text"]: m["box"] for m in first["mentions"]}["Löffel"] == [0.7, 0, 1, 1]
    assert "b: 'sku_7' cannot be mentioned" in result.err


def test_caption_runs_a_users_own_detector(demo, plus_export, tmp_path):
    (tmp_path / "map.pbtxt").write_text("item { id: 24 name: 'axolotl' }")
    flags = f"--detector={tiny_detectors.frozen(tmp_path)}", f"--labels={tmp_path}/map.pbtxt"
    assert (
        "axolotl"
        in dnoc("caption", f"--model={plus_export}", *flags, demo / "scenes/val/0-00001.png").out
    )


def test_one_command_trains_on_a_folder_of_photos_and_non_ascii_words_survive(tmp_path):
    samples = DrawnScenes(120, 0).read(str(tmp_path / "mine"))["train"]
    rows = [(s.file_name, f"Café with {text}") for s in samples for text in s.captions]
    (tmp_path / "mine/captions.csv").write_bytes(
        table([("Image", "Text"), *rows], ";").encode("cp1252")
    )
    (tmp_path / "mine" / samples[0].file_name).write_text("no photo")
    small = (
        "Vision.encoder = @ColourEncoder()",
        "Vision.detector = @ShapeDetector()",
        "Lstm.units = 32",
    )
    more = params(
        *small, "Training.epochs = 4", "Training.warmup_steps = 0", "Training.learning_rate = 1e-2"
    )
    result = dnoc(
        "train", "--gin_file=gin/own_data.gin", "--data_dir=mine", *more, cwd=tmp_path, status=3
    )
    run = result.out.splitlines()[0]
    assert run.startswith(f"{tmp_path}/runs/own_data-") and "Records: " in result.err
    assert result.err.count("Device: ") == 1 and "--gin_file=gin/fine_tune_fluent.gin" in result.err
    dnoc("evaluate", f"--model_dir={run}", "--output=r.json", cwd=tmp_path, env={"PATH": ""})
    assert '"caption": "café with' in (tmp_path / "r.json").read_text("utf-8")


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        (["trian"], 2, "Did you mean 'train'"),
        (["train"], 2, "--gin_file"),
        (["train", *DEMO, "--modeldir=x"], 2, "model_dir"),
        (["train", *DEMO, *params("Lstm.units = 'wide'")], 1, "A gin binding of Lstm"),
        (["train", "--gin_file=gin/boxes_plus.gin"], 1, "needs --data_dir"),
        (
            ["prepare", "--gin_file=gin/boxes_plus.gin", "--data_dir=."],
            1,
            "captions_train.json does not",
        ),
        (["evaluate", "--model_dir=."], 1, "is not a run folder"),
        (["caption"], 1, "Nothing to caption"),
        (["caption", "absent.jpg"], 1, "absent.jpg does not exist"),
    ],
)
def test_a_mistake_gets_one_line_and_starts_nothing(arguments, status, cause, tmp_path):
    assert cause in refusal(*arguments, status=status, cwd=tmp_path)
    assert not list(tmp_path.rglob("*.json"))
