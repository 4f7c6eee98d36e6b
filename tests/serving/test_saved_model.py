import json
import os
import subprocess
import sys

import numpy as np
import tensorflow as tf

from dnoc_tf import Captioner
from dnoc_tf.evaluation.predictions import predict
from dnoc_tf.training.run import Run
from tests.commands import dnoc

ALONE = """
import json, pathlib, sys
sys.modules["dnoc_tf"] = None  # Any import of it now fails.
import tensorflow as tf
export, *photos = sys.argv[1:]
model = tf.saved_model.load(export)
found = model.signatures["serving_default"](images=[pathlib.Path(p).read_bytes() for p in photos])
print(json.dumps({k: v.numpy().tolist() for k, v in found.items()}, default=bytes.decode))
"""


def of_checkpoint(folder):
    run = Run.open(str(folder))
    return zip(*predict(run.restore(), run.records(), "val"), strict=True)


def test_plain_tensorflow_gives_the_checkpoints_captions_and_grounding(
    dnoc_run, dnoc_export, tmp_path
):
    samples, captions = of_checkpoint(dnoc_run)
    command = [sys.executable, "-c", ALONE, dnoc_export, *(s.path for s in samples)]
    found = json.loads(
        subprocess.run(command, capture_output=True, check=True, cwd=tmp_path).stdout
    )
    assert found["caption"] == [caption.text for caption in captions]
    assert found["template"] == [caption.template for caption in captions]
    labels, boxes = np.array(found["labels"]), np.array(found["boxes"])
    mentions = [mention for caption in captions for mention in caption.mentions]
    assert labels[labels != ""].tolist() == [mention.label for mention in mentions]
    np.testing.assert_allclose(
        boxes[labels != ""], [mention.box for mention in mentions], atol=1e-4
    )
    assert "star" in labels


def test_the_papers_signature_never_gives_a_placeholder(dnoc_export):
    blank = tf.io.encode_png(tf.fill([64, 64, 3], tf.constant(255, tf.uint8)))
    found = tf.saved_model.load(str(dnoc_export)).signatures["serving_default"](images=blank[None])
    assert b"<PL>" in found["template"][0].numpy() and b"<PL>" not in found["words"].numpy()
    assert b"thing" in found["caption"][0].numpy() and b"<" not in found["caption"][0].numpy()


def test_dnoc_plus_gives_the_checkpoints_captions_too(plus_run, plus_export):
    samples, captions = of_checkpoint(plus_run)
    assert Captioner(plus_export).caption_batch([s.path for s in samples]) == list(captions)


def test_the_signatures_take_features_unknown_labels_and_requests(plus_export):
    loaded = tf.saved_model.load(str(plus_export))
    given = {
        "labels": tf.constant([["", "ice_axe"]]),
        "boxes": tf.constant([[[0, 0, 0, 0], [0.05, 0.1, 0.3, 0.9]]]),
        "scores": tf.constant([[0, 0.9]]),
    }
    vectors = {"feature": tf.zeros([1, 12]), "encoder_keys": tf.zeros([1, 2, 4])}
    caption = loaded.signatures["from_detections"](**given)["caption"][0].numpy()
    assert b"ice axe" in caption
    assert loaded.signatures["from_features"](**given, **vectors)["caption"][0].numpy() == caption
    names, mention = (
        tf.constant([[[""] * 4, ["pick", "picks", "a", ""]]]),
        tf.constant([[False, True]]),
    )
    asked = loaded.signatures["with_requests"](**given, **vectors, names=names, mention=mention)
    assert b"pick" in asked["caption"][0].numpy()


def test_saved_model_cli_runs_it(demo, dnoc_export, tmp_path):
    photo = demo / "scenes/val/0-00001.png"
    np.save(tmp_path / "images.npy", np.array([photo.read_bytes()]))
    command = [os.path.join(os.path.dirname(sys.executable), "saved_model_cli"), "run"]
    command += ["--dir", dnoc_export, "--tag_set", "serve", "--signature_def", "serving_default"]
    result = subprocess.run(
        [*command, "--inputs", f"images={tmp_path}/images.npy"], capture_output=True
    )
    assert Captioner(dnoc_export).caption(photo).text.encode() in result.stdout, result.stderr[
        -2000:
    ]


def test_an_export_without_vision_rebuilds_it_from_its_config(dnoc_run, tmp_path):
    dnoc("export", f"--model_dir={dnoc_run}", f"--export_dir={tmp_path}", "--novision")
    samples, captions = of_checkpoint(dnoc_run)
    assert Captioner(tmp_path).caption_batch([s.path for s in samples]) == list(captions)


def test_a_signature_gives_an_empty_caption_where_nothing_was_seen(plus_export):
    model = tf.saved_model.load(str(plus_export))
    found = model.signatures["from_detections"](
        labels=[[""], ["circle"]], boxes=[[[0.0, 0, 1, 1]]] * 2, scores=[[1.0]] * 2
    )
    empty, full = found["caption"].numpy()
    assert empty == b"" and b"circle" in full
