import tensorflow as tf

from dnoc_tf.vision.scene import Widths
from tests.commands import params
from tests.real_photos import few_photos, run_chain


def test_the_whole_chain_on_real_photos(shared, downloads, tmp_path):
    data = few_photos(shared, tmp_path / "data", train=36, val=12)
    small = "DetrEncoder.input_size = 320", "Lstm.units = 64", "build_vocabulary.min_count = 1"
    quick = "Training.epochs = 8", "Training.batch_size = 8", "Training.learning_rate = 1e-2"
    manifest, rows = run_chain(data, "--gin_file=gin/mini_paper.gin", *params(*small, *quick))
    assert Widths(**manifest["widths"]) == Widths(feature=2048, detector_key=256, encoder_key=2048)
    assert any(row["mentions"] for row in rows)

    export = tf.saved_model.load(f"{tmp_path}/export")
    images = [(data / "images" / row["file_name"]).read_bytes() for row in rows]
    captions = export.signatures["serving_default"](images=images)["caption"].numpy()
    assert [caption.decode() for caption in captions] == [row["caption"] for row in rows]
