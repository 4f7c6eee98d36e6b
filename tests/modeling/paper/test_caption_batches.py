import collections

import numpy as np
import pytest

from dnoc_tf.modeling.paper.caption_batches import CaptionBatches
from dnoc_tf.records.manifest import Records
from dnoc_tf.training.input_pipeline import batches
from dnoc_tf.training.run import Run


@pytest.fixture(scope="module", params=["dnoc_run", "plus_run"])
def trained(request):
    run = Run.open(str(request.getfixturevalue(request.param)))
    model = run.restore()
    return model, CaptionBatches(Records.open(run.records_dir), model, batch_size=50, seed=3)


def rows(dataset):
    return [tuple(row) for batch in dataset for row in batch.words.numpy()[batch.weights > 0]]


def test_no_novel_word_is_in_the_vocabulary_or_the_targets(trained):
    model, data = trained
    assert "circle" in model.vocabulary.words
    assert not {"star", "stars", "arrow", "arrows"} & set(model.vocabulary.words)
    if model.open_vocabulary:
        assert not {"star", "arrow"} & set(model.vocabulary.known)
    else:
        taught = {list(model.vocabulary.labels)[kind] for kind in np.unique(data.objects)[1:]}
        assert taught == {"circle", "square", "triangle", "diamond", "hourglass"}


def test_each_epoch_has_every_caption_once_in_an_order_that_can_be_resumed(trained):
    _, data = trained
    count, both = len(data.words), rows(batches(data, 0, epochs=2))
    for epoch in (both[:count], both[count:]):
        assert collections.Counter(epoch) == collections.Counter(map(tuple, data.words))
    assert both[:count] != both[count:]
    assert rows(batches(data, data.steps_per_epoch + 2, epochs=2)) == both[count + 100 :]


def test_no_python_runs_in_the_input_path(trained):
    graph = batches(trained[1], 0, 1)._as_serialized_graph().numpy()
    assert b"TFRecordDataset" in graph and b"PyFunc" not in graph
