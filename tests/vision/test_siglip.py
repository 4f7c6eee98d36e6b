"""`siglip_reference.npz` holds what transformers 4.57 gives for `pictures()` and its own texts."""

import pathlib

import numpy as np
import pytest
import sentencepiece

from dnoc_tf import DnocError
from dnoc_tf.formats.detections import WHOLE_PHOTO, Detections
from dnoc_tf.vision.hub import HubModel
from dnoc_tf.vision.siglip import Siglip, token_ids
from dnoc_tf.vision.text_vectors import text_vectors
from dnoc_tf.vision.vision import Vision
from tests.vision import tiny_siglip

REFERENCE = pathlib.Path(__file__).with_name("siglip_reference.npz")


def pictures():
    """Rings and stripes: one to be enlarged, and one to be shrunk."""
    for height, width in ((90, 140), (700, 500)):
        y, x = np.mgrid[:height, :width] / height
        planes = np.hypot(x - 0.4, y - 0.5) * 900, (x * 7 % 1 > 0.5) * 200, y * 255
        yield (np.stack(planes, -1) % 256).astype(np.uint8)


def cosines(ours, theirs):
    return (ours * theirs).sum(-1) / np.linalg.norm(ours, axis=-1) / np.linalg.norm(theirs, axis=-1)


def test_both_towers_and_the_tokeniser_match_transformers(downloads):
    reference, encoder = np.load(REFERENCE), Siglip()
    see, texts = Vision(encoder).graphs(), reference["texts"].tolist()
    seen = np.stack([see(picture, Detections.of([])).feature for picture in pictures()])
    assert cosines(seen, reference["images"]).min() > 0.9999
    pieces = sentencepiece.SentencePieceProcessor(encoder.files.path("spiece.model"))
    assert [token_ids(pieces, text, 64) for text in texts] == reference["ids"].tolist()
    assert cosines(encoder.text_encoder()(texts), reference["vectors"]).min() > 0.9999


def test_the_shipped_text_vectors_are_those_of_transformers():
    reference, weights = np.load(REFERENCE), "2c63cb7d1f2e95ba"
    shipped = text_vectors(reference["texts"][:1], {"name": "SigLIP", "weights": weights}, None)
    assert cosines(shipped.astype(float), reference["vectors"][:1]) > 0.999


def test_from_a_folder_a_box_around_the_photo_has_the_photos_vector(tmp_path):
    see = Vision(Siglip(str(tiny_siglip.write(tmp_path / "tiny")))).graphs()
    boxes = Detections.from_arrays([WHOLE_PHOTO, (0, 0, 0.3, 0.3)], ["all", "corner"])
    scene = see(next(pictures()), boxes)
    whole, corner = cosines(scene.detections.encoder_keys, scene.feature)
    assert whole > 0.9999 > corner


def test_bfloat16_rounds_the_image_tower_and_leaves_the_text_tower(tmp_path, monkeypatch):
    def vectors():
        encoder = Siglip(str(tmp_path / "tiny"))
        encoder.load()
        return np.stack(
            [encoder.encode(next(pictures())).feature, *encoder.text_encoder()(["yak"])]
        )

    tiny_siglip.write(tmp_path / "tiny")
    monkeypatch.delenv("DNOC_PRECISION", raising=False)
    exact = vectors()
    monkeypatch.setenv("DNOC_PRECISION", "bfloat16")
    rounded = vectors()
    assert (rounded != exact).any(1).tolist() == [True, False] and cosines(
        rounded, exact
    ).min() > 0.99
    monkeypatch.setenv("DNOC_PRECISION", "half")
    with pytest.raises(DnocError, match="DNOC_PRECISION must be float32, bfloat16 or int8"):
        vectors()


def test_a_config_that_the_port_cannot_honour_is_refused(tmp_path):
    with pytest.raises(DnocError, match="hidden_act relu"):
        Siglip(str(tiny_siglip.write(tmp_path / "tiny", hidden_act="relu"))).load()


@pytest.mark.parametrize("source", ["my models/siglip", "models/sig lip", "modèles/siglip"])
def test_a_missing_folder_is_not_taken_for_a_name_on_the_hub(source):
    with pytest.raises(DnocError, match="does not exist. Check DNOC_SIGLIP"):
        Siglip(source).load()


def test_the_tokenizer_is_fetched_with_the_weights(tmp_path, monkeypatch):
    folder, asked = tiny_siglip.write(tmp_path / "my model"), []
    monkeypatch.setattr(HubModel, "path", lambda _, name: asked.append(name) or str(folder / name))
    Siglip().load()
    assert "spiece.model" in asked


def test_its_scale_and_bias_are_the_models_own(downloads):
    np.testing.assert_allclose(Siglip().scale_and_bias(), (117.33, -12.93), atol=0.01)


def test_a_text_is_computed_once_and_again_if_its_file_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("DNOC_CACHE", str(tmp_path))
    encoder = Siglip(str(tiny_siglip.write(tmp_path / "tiny")))
    first = text_vectors(["yak", "elk", "yak"], "tiny", lambda: encoder)
    assert (first[0] == first[2]).all() and (first[0] != first[1]).any()
    np.testing.assert_array_equal(text_vectors(["elk"], "tiny", None), first[1:2])
    next(tmp_path.glob("texts/*/*.npz")).write_bytes(b"PK")
    np.testing.assert_allclose(text_vectors(["elk"], "tiny", lambda: encoder), first[1:2], atol=1)
