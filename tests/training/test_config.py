import gin
import pytest

from dnoc_tf import DnocError
from dnoc_tf.modeling.paper.sequence_model import Lstm
from dnoc_tf.training.config import bindings_of, configure
from dnoc_tf.training.experiment import Training
from tests.commands import ROOT


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "gin").glob("*.gin")))
def test_every_experiment_parses_outside_the_checkout(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    configure([f"gin/{name}"])
    assert Training().epochs > 0 and "Source.dataset" in bindings_of(gin.config_str())


def test_the_papers_settings_are_the_defaults():
    defaults = vars(Training()) | vars(Lstm()) | {"recipe": None}
    configure(["gin/paper.gin"])
    assert vars(Training()) | vars(Lstm()) | {"recipe": None} == defaults
    assert (Lstm().units, Lstm().steps, Training().weight_decay) == (1024, 15, 5e-5)


def test_mini_paper_changes_only_data_vision_width_and_what_its_comments_explain():
    configure(["gin/paper.gin"])
    paper = bindings_of(gin.config_str())
    configure(["gin/mini_paper.gin"])
    changed = {name for name, _ in bindings_of(gin.config_str()).items() - paper.items()}
    further = changed - {"Source.dataset", "Vision.encoder", "Vision.detector", "Lstm.units"}
    assert further == {
        *("Lstm.feature_scale", "Dnoc.dropout", "Lrcn.dropout"),
        *("Training.epochs", "Training.select_by"),
    }


def test_mini_vgg_changes_only_data_weights_detector_and_patience():
    configure(["gin/paper.gin"])
    paper = bindings_of(gin.config_str())
    configure(["gin/mini_vgg.gin"])
    changed = {name for name, _ in bindings_of(gin.config_str()).items() - paper.items()}
    assert changed == {"Source.dataset", "Vgg16.weights", "Vision.detector", "Training.patience"}


@pytest.mark.parametrize(
    "files, binding, cause",
    [
        (["gin/demo.gin"], "Training.epoch = 3", "Did you mean 'Training.epochs'"),
        (["gin/demo.gin"], "Trainig.epochs = 3", "Did you mean 'Training'"),
        (["gin/demo.gin"], "Training.recipe = @DnocPluss", "Did you mean 'DnocPlus'"),
        (["gin/demo.gin"], "Training.select_by = CIDEr", "A string needs quotes"),
        (["gin/demo.gin"], "Training.epochs = 0", "whole number from 1"),
        (["gin/demo.gin"], "SGD.learning_rate = 1", "Set Training.learning_rate"),
        (["gin/mini-paper.gin"], "", "Did you mean 'gin/mini_paper.gin'"),
    ],
)
def test_a_mistake_is_named_with_the_nearest_name(files, binding, cause):
    with pytest.raises(DnocError, match=cause):
        configure(files, [binding])
        Training()
