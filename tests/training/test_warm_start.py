"""Training on from a run, an export or a preset."""

import dataclasses

import numpy as np
import pytest

from dnoc_tf import DnocError
from dnoc_tf.modeling.paper.dnoc import Dnoc
from dnoc_tf.modeling.paper.lrcn import Lrcn
from dnoc_tf.modeling.plus.model import DnocPlus
from dnoc_tf.records.manifest import Records
from dnoc_tf.text.vocabulary import build_vocabulary
from dnoc_tf.training.run import Run
from dnoc_tf.training.warm_start import WarmStart
from tests import builders
from tests.commands import DEMO, PLUS, dnoc, params, refusal

NEW = build_vocabulary([(["a zebra gallops with a dog"], ["zebra", "dog"])], builders.LABELS, [], 1)
GROWN = builders.VOCABULARY.extended(NEW)


def test_the_vocabulary_gains_words_and_labels_and_nothing_stays_held_out():
    assert GROWN.words == [*builders.VOCABULARY.words, "gallops", "zebra"]
    assert (GROWN.known, GROWN.novel) == ([*builders.VOCABULARY.known, "zebra"], [])


@pytest.mark.parametrize("recipe", [Lrcn, DnocPlus])
def test_a_grown_model_starts_with_the_chances_that_the_old_one_gave(recipe):
    old = builders.model_of(recipe)
    weights = {weight.path: weight.numpy() for weight in old.weights}
    new = recipe(GROWN, builders.WIDTHS)
    WarmStart("old", old.vocabulary, weights, 2, {}, [], {}, None).give_to(new)
    before, after = (np.exp(model(builders.batch_of(model)).words) for model in (old, new))
    unknown, size = old.vocabulary.ids["<UNK>"], len(old.vocabulary)
    after[:, unknown] += after[:, size:].sum(1)
    np.testing.assert_allclose(after[:, :size], before, rtol=1e-4)


def test_a_model_with_a_query_map_gives_its_reads_to_one_without():
    old, new = builders.model_of(Dnoc, query_map=True), builders.model_of(Dnoc, seed=2)
    old.memory.to_key.bias.assign(np.arange(8))
    weights = {weight.path: weight.numpy() for weight in old.weights}
    WarmStart("old", old.vocabulary, weights, 4, {}, [], {}, None).give_to(new)
    before, after = (model(builders.batch_of(model)).reads for model in (old, new))
    np.testing.assert_allclose(after, before, atol=1e-4)


def test_a_run_and_its_export_are_the_same_start(plus_run, plus_export):
    run, export = (WarmStart.open(str(folder)) for folder in (plus_run, plus_export))
    assert run.vocabulary == export.vocabulary and run.weights.keys() == export.weights.keys()
    assert all((run.weights[name] == export.weights[name]).all() for name in run.weights)


def test_another_encoder_of_the_same_width_is_refused(demo, plus_run):
    records = Records.open(str(demo / "records"))
    other = dataclasses.replace(records, vision={**records.vision, "encoder": {"name": "other"}})
    with pytest.raises(DnocError, match="here it is {'name': 'other'}"):
        WarmStart.open(str(plus_run)).check(other, builders.model_of(DnocPlus))


def test_an_export_is_trained_on_with_what_it_held_out(plus_export, tmp_path):
    few = params("DrawnScenes.train_images = 60", "DrawnScenes.val_images = 1")
    flags = *DEMO, *PLUS, *few, *params("HeldOut.objects = []", "Training.epochs = 2")
    flags += ("--data_dir=scenes", "--model_dir=run")
    assert "not a run folder, an export or a preset (fluent, open, small)" in refusal(
        "train", *flags, *params("Training.warm_start = 'smal'"), cwd=tmp_path
    )
    start = params(f"Training.warm_start = '{plus_export}'")
    said = dnoc("train", *flags, *start, cwd=tmp_path).err
    assert "fine_tune.gin" not in said and "for a single image it is always 0" in said
    run, earlier = Run.open(f"{tmp_path}/run"), WarmStart.open(str(plus_export)).vocabulary
    assert earlier.novel and not run.vocabulary().novel and run.best()[0]["epoch"] == 2
    assert set(earlier.novel) <= set(run.vocabulary().words) - set(earlier.words)
