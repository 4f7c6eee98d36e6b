"""Every recipe is a Keras model."""

import gin
import keras
import numpy as np
import pytest

from dnoc_tf.modeling.layers import dense
from dnoc_tf.modeling.paper.dnoc import Dnoc, RandomDetection
from dnoc_tf.modeling.paper.lrcn import Lrcn
from dnoc_tf.modeling.paper.sequence_model import SequenceModel
from dnoc_tf.modeling.plus.describer import BeamDescriber
from dnoc_tf.modeling.plus.model import DnocPlus
from dnoc_tf.training.experiment import Machine, Training
from dnoc_tf.training.loop import make_trainer
from tests.builders import CAPTIONS, VOCABULARY, batch_of, describe, model_of, scene_of

RECIPES = {
    Lrcn: {"dropout": 0.3},
    Dnoc: {"n_det": 2, "filler": RandomDetection(5)},
    DnocPlus: {"max_slots": 3, "use_looks": False, "describer": BeamDescriber(beam_width=2)},
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_it_is_saved_and_reloaded_without_gin(recipe, tmp_path):
    model = model_of(recipe, steps=7, **RECIPES[recipe])
    model.save(tmp_path / "model.keras")
    gin.clear_config()
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.get_config() == model.get_config()
    np.testing.assert_array_equal(loaded(batch_of(model)).words, model(batch_of(model)).words)
    scene = scene_of([["zebra", "dog", "cat"]] * 2)
    assert describe(loaded, scene) == describe(model, scene)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_call_gives_each_words_logits_and_drops_units_only_in_training(recipe):
    model = model_of(recipe)
    plain, again, dropped = (model(batch_of(model), training=t).words for t in (False, False, True))
    assert plain.shape == (len(CAPTIONS) * 15, len(VOCABULARY))
    assert (plain == again).numpy().all() and (plain != dropped).numpy().any()


def test_the_summary_lists_the_papers_parts_and_counts_their_weights():
    lines, words = [], len(VOCABULARY)
    model_of(Dnoc).summary(print_fn=lines.append)
    total = (6 + 1) * 16 + words * 8 + (8 + 8 + 1) * 32 + (8 + 1) * words + (5 + 1) * 8
    for expected in ("sequence_model", "memory", f"Total params: {total:,}"):
        assert expected in "".join(lines)


def test_layers_held_in_a_list_are_trained():
    class Deeper(Lrcn):
        def __init__(self, vocabulary, widths):
            super().__init__(vocabulary, widths)
            self.more = [dense(f"more_{number}", 8, 8) for number in range(2)]

    _, optimizer = make_trainer(model_of(Deeper), Training(recipe=Deeper), Machine(), 1)
    assert {"more_0/kernel", "more_1/bias"} <= set(optimizer.weights)


def test_the_sequence_model_is_rebuilt_from_its_config():
    layer = SequenceModel(11, 6, 8, feature_scale=2)
    copy = SequenceModel.from_config(layer.get_config())
    copy.set_weights(layer.get_weights())
    np.testing.assert_array_equal(*(m.initial_state(np.ones([1, 6], "f")) for m in (layer, copy)))
