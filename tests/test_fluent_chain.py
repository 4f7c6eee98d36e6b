"""The fluent writer from records to a SavedModel, on a tiny random SmolVLM and SigLIP."""

import json
import shutil
import subprocess
import sys

import pytest
import tensorflow as tf

from dnoc_tf import Captioner, Detection, DnocError
from dnoc_tf.evaluation.predictions import predict
from dnoc_tf.modeling.fluent.batches import IGNORE_INDEX
from dnoc_tf.modeling.fluent.decoder import Sizes, tokenizer_of
from dnoc_tf.modeling.fluent.model import FluentDnoc
from dnoc_tf.modeling.fluent.tokenizer import END
from dnoc_tf.serving.export_info import ExportInfo
from dnoc_tf.serving.stored import vision_of
from dnoc_tf.training.input_pipeline import batches
from dnoc_tf.training.run import Run
from dnoc_tf.vision import dinov2, hub
from dnoc_tf.vision.recognisers import recognition
from tests.commands import dnoc, params
from tests.serving.test_saved_model import ALONE
from tests.vision import tiny_siglip, tiny_smolvlm

FLUENT = [
    "--gin_file=gin/demo.gin",
    *params("Training.recipe = @FluentDnoc", "Vision.encoder = @Siglip()"),
    *params("Vision.grid_encoder = @SmolVlmTower()", "SmolVlmTower.cells = 4"),
    *params("Vision.text_reader = @TextReader()"),
    *params("DrawnScenes.train_images = 200", "DrawnScenes.val_images = 6"),
    *params("Training.epochs = 2", "Training.batch_size = 4", "Training.learning_rate = 2e-2"),
    "--data_dir=scenes",
    "--records_dir=records",
]
LEFT = (0.05, 0.1, 0.3, 0.9)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a `run`, its `export`, and its `weights` as a preset has them."""
    folder = tmp_path_factory.mktemp("fluent")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DNOC_SIGLIP", str(tiny_siglip.write(folder / "siglip")))
        patch.setenv("DNOC_SMOLVLM", str(tiny_smolvlm.write(folder / "a model")))
        dnoc("train", *FLUENT, "--model_dir=run", cwd=folder)
        (folder / "examples/Rex").mkdir(parents=True)
        shutil.copy(folder / "scenes/val/0-00001.png", folder / "examples/Rex")
        things = "--objects=coco", "--examples=examples"
        dnoc("export", "--model_dir=run", "--export_dir=export", *things, cwd=folder)
        dnoc("export", "--model_dir=run", "--export_dir=weights", "--weights_only", cwd=folder)
        yield folder


@pytest.fixture(scope="module")
def captioner(folder):
    return Captioner(folder / "weights", objects="coco")


def test_training_lowers_the_loss_and_stores_no_pretrained_weight(folder):
    run = Run.open(str(folder / "run"))
    trained = run.restore()
    data = trained.training_data(run.records(), 16, 0)
    batch = next(iter(data.epoch(tf.constant(0, tf.int64))))
    fresh = type(trained).from_config(trained.get_config())
    before, after = (m.replica_losses(batch, None, None) for m in (fresh, trained))
    assert after.total < before.total / 2 and after.reads > 0
    assert {name.split("/")[0] for name in run.best_weights()} == {"adapter", "pointer"}
    assert run.frozen["decoder"]["name"] == "SmolVLM" and list(folder.glob("run/tensorboard/*/*"))

    # Every sentence of a photo is taught to its end, and none sees another.
    ends = (batch.ids == tokenizer_of(trained.files).special[END]) & (batch.choices != IGNORE_INDEX)
    assert ends.numpy().sum(1).tolist() == [2] * 16
    texts, visible = batch.texts.numpy(), batch.visible().numpy()
    assert not (visible & (texts[:, :, None] == 2) & (texts[:, None] == 1)).any()


def test_eight_bit_training_has_about_the_float_gradient(folder, monkeypatch):
    run = Run.open(str(folder / "run"))
    model, gradients = run.restore(), []
    batch = next(iter(model.training_data(run.records(), 4, 0).epoch(tf.constant(0, tf.int64))))
    for precision in ("float32", "int8"):
        monkeypatch.setenv("DNOC_PRECISION", precision)
        with tf.GradientTape() as tape:
            loss = model.replica_losses(batch, None, None).total
        parts = tape.gradient(loss, [weight.value for weight in model.adapter.weights])
        gradients.append(tf.concat([tf.reshape(part, [-1]) for part in parts], 0))
    exact, rounded = gradients
    assert 0 < tf.norm(rounded - exact) < 0.3 * tf.norm(exact)


def test_its_batches_can_be_resumed_and_differ_between_epochs(folder):
    run = Run.open(str(folder / "run"))
    data = run.restore().training_data(run.records(), 32, 0)
    both = [batch.ids.numpy().tolist() for batch in batches(data, 0, epochs=2)]
    steps = data.steps_per_epoch
    assert len(both) == 2 * steps and both[:steps] != both[steps:]
    assert [b.ids.numpy().tolist() for b in batches(data, steps + 1, 2)] == both[steps + 1 :]


def test_weights_alone_give_the_runs_captions_in_any_batch(folder, monkeypatch):
    monkeypatch.setattr(FluentDnoc, "match_weight", 0.0)  # `evaluate` has no text tower.
    monkeypatch.setattr(recognition, "_CONTRADICTED", 1.0)  # A random SigLIP would drop labels.
    monkeypatch.setenv("DNOC_PRECISION", "float32")
    captioner = Captioner(folder / "weights", objects="coco")
    run = Run.open(str(folder / "run"))
    samples, expected = zip(*predict(run.restore(), run.records(), "val"), strict=True)
    assert not list(folder.glob("weights/**/*.pb")) and len({c.text for c in expected}) > 1
    assert captioner.caption_batch([sample.path for sample in samples]) == list(expected)
    assert captioner.caption(samples[3].path) == expected[3]


def test_plain_tensorflow_writes_what_the_command_does(folder, tmp_path):
    photos = sorted((folder / "scenes/val").glob("*.png"))
    command = [sys.executable, "-c", ALONE, folder / "export", *photos]
    served = json.loads(
        subprocess.run(command, capture_output=True, check=True, cwd=tmp_path).stdout
    )
    captions = Captioner(folder / "export").caption_batch(photos)
    assert served["caption"] == [caption.text for caption in captions]
    assert "Rex" in served["caption"][1] and "examples" in served["sources"][1]


def test_with_detections_gives_the_commands_captions_and_confidence(folder):
    photos = sorted((folder / "scenes/val").glob("*.png"))[2:5]
    labels, scores = [["wug", "blick"], ["", "Zorvex"], ["wug", ""]], [[0.9, 0.1], [0, 1], [0.1, 0]]
    served = tf.saved_model.load(str(folder / "export")).signatures["with_detections"](
        images=[photo.read_bytes() for photo in photos],
        labels=labels,
        boxes=[[LEFT] * 2] * 3,
        scores=tf.constant(scores, tf.float32),
    )
    given = [
        [Detection(label, LEFT, score) for label, score in zip(*pair, strict=True) if label]
        for pair in zip(labels, scores, strict=True)
    ]
    captions = Captioner(folder / "export").caption_batch(photos, given)
    assert [text.decode() for text in served["caption"].numpy()] == [c.text for c in captions]
    (mention,) = captions[0].mentions  # A random SigLIP may take the wug for Rex.
    assert mention.box == LEFT and mention.label in ("wug", "Rex") and "Zorvex" in captions[1].text
    assert "blick" not in captions[0].text and not captions[2].mentions
    expected = pytest.approx([caption.confidence for caption in captions], abs=1e-3)
    assert served["confidence"].numpy().tolist() == expected


def test_a_folder_that_transformers_5_saved_has_the_same_sizes(tmp_path):
    model = hub.HubModel(str(tiny_smolvlm.write(tmp_path / "model")), "")
    expected, config = Sizes.of(model), json.loads((tmp_path / "model/config.json").read_text())
    text = config["text_config"]
    text["rope_parameters"] = {"rope_theta": text.pop("rope_theta"), "rope_type": "default"}
    (tmp_path / "model/config.json").write_text(json.dumps(config))
    assert Sizes.of(model) == expected and expected.theta == 100


@pytest.mark.parametrize("label", ["sks", "Zorvex Mk2", "<image>", "Löffel"])
def test_a_made_up_label_is_said_exactly_with_its_box(label, folder, captioner):
    caption = captioner.caption(folder / "scenes/val/0-00002.png", [Detection(label, LEFT)])
    (mention,) = caption.mentions
    assert (mention.text, mention.box, mention.source) == (label, LEFT, "detections")


def test_it_needs_photos_and_the_pretrained_weights_that_it_was_trained_with(
    folder, captioner, tmp_path, monkeypatch
):
    with pytest.raises(DnocError, match="For boxes alone, use --model=open"):
        captioner.caption(detections=[Detection("wug", LEFT)])
    monkeypatch.setenv("DNOC_SMOLVLM", str(tiny_smolvlm.write(tmp_path / "other", seed=1)))
    with pytest.raises(DnocError, match="trained with decoder"):
        Run.open(str(folder / "run")).restore()


def test_captions_are_written_in_eight_bits_by_default_and_a_cut_cache_is_made_again(
    folder, captioner, tmp_path, monkeypatch
):
    photos = sorted((folder / "scenes/val").glob("*.png"))
    expected = captioner.caption_batch(photos)
    monkeypatch.delenv("DNOC_PRECISION")
    monkeypatch.setenv("DNOC_CACHE", str(tmp_path))
    vision_of(ExportInfo.read(str(folder / "weights"))).graphs()
    assert not list(tmp_path.rglob("*.tflite"))  # Records are not made in eight bits.

    first = Captioner(folder / "weights", objects="coco").caption_batch(photos)
    changed = [f"{a!r}\n{b!r}" for a, b in zip(first, expected, strict=True) if a != b]
    assert len(changed) <= 2, "\n".join(changed)
    models = {path: path.read_bytes() for path in tmp_path.rglob("*.tflite")}
    assert len(models) == 4  # Three towers and the decoder.
    for path, content in models.items():
        path.unlink()
        path.write_bytes(content[: len(content) // 2])
    assert Captioner(folder / "weights", objects="coco").caption_batch(photos) == first
    assert all(path.read_bytes() == content for path, content in models.items())


def test_more_names_than_a_sentence_can_carry_are_a_plain_list(folder, captioner):
    labels = ["anvil", "pagoda", "pagoda", "zither", "thimble"]
    given = [Detection(label, (n / 6, 0, n / 6 + 0.1, 1 - n / 9)) for n, label in enumerate(labels)]
    caption = captioner.caption(folder / "scenes/val/0-00002.png", given, mention=labels)
    assert caption.text == "an anvil, pagodas, a zither and a thimble"
    assert [mention.label for mention in caption.mentions] == list(dict.fromkeys(labels))


def test_examples_without_dinov2_are_an_error_and_no_worse_caption(folder, monkeypatch):
    def unavailable():
        raise DnocError("No network.")

    monkeypatch.setattr(dinov2, "patches_graph", unavailable)
    photo = folder / "examples/Rex/0-00001.png"
    with pytest.raises(DnocError, match="No network"):
        list(Captioner(folder / "weights", examples={"Rex": [photo]}).stream([photo]))


def test_a_model_that_cannot_write_details_gives_the_remedy():
    with pytest.raises(DnocError, match="--detail needs --model=fluent"):
        Captioner("open", detail=True)
