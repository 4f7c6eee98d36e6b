"""From a configuration to a trained run folder."""

import contextlib
import functools
import io
import math
from collections.abc import Callable, Sequence

import gin
import keras
import numpy as np
import orbit
import tensorflow as tf

from dnoc_tf.common import devices, files, locks
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import progress_bar, say, warn
from dnoc_tf.datasets.held_out import HeldOut
from dnoc_tf.modeling.layers import keras_policy
from dnoc_tf.modeling.writer import Writer
from dnoc_tf.records import reading
from dnoc_tf.records.manifest import Records
from dnoc_tf.records.reading import Photographed
from dnoc_tf.serving import presets
from dnoc_tf.text.vocabulary import Vocabulary, build_vocabulary
from dnoc_tf.training import config, distribution
from dnoc_tf.training.evaluator import Evaluator, scored_objects
from dnoc_tf.training.experiment import Machine, Training
from dnoc_tf.training.input_pipeline import batches
from dnoc_tf.training.optimizer import KerasOptimizer, Optimizer
from dnoc_tf.training.run import Run
from dnoc_tf.training.trainer import Trainer
from dnoc_tf.training.warm_start import WarmStart
from dnoc_tf.vision.interfaces import ImageTextEncoder
from dnoc_tf.vision.recognisers.calibration import Calibration
from dnoc_tf.vision.scene import Widths
from dnoc_tf.vision.text_vectors import text_vectors
from dnoc_tf.vision.vision import Vision

_FEW_CAPTIONS = 1000


def train(model_dir: str, get_records: Callable[[], Records]) -> tuple[Run, Records]:
    """Trains the configured experiment in `model_dir`, or goes on with it.

    Args:
      get_records: Prepares or opens the records. It is called after every cheaper check.
    """
    settings, machine = Training(), Machine()
    strategy = machine.distribution.strategy()
    if settings.batch_size % strategy.num_replicas_in_sync:
        raise DnocError(
            f"Training.batch_size is {settings.batch_size}, which "
            f"{strategy.num_replicas_in_sync} devices cannot share evenly."
        )
    devices.announce(strategy.num_replicas_in_sync, isinstance(strategy, tf.distribute.TPUStrategy))
    chief = distribution.is_chief(strategy)
    with locks.exclusive(model_dir) if chief else contextlib.nullcontext():
        records, model = (
            _start_or_resume(model_dir, settings, get_records) if chief else (None, None)
        )
        distribution.wait_for_all(strategy)
        run, records = Run.open(model_dir), records or get_records()
        try:
            _fit(run, model or _stored_model(run, settings), records, settings, machine, strategy)
        except tf.errors.DataLossError as error:
            raise reading.damaged(error) from None
    return run, records


def _start_or_resume(
    model_dir: str, settings: Training, get_records: Callable[[], Records]
) -> tuple[Records, Writer | None]:
    """Gives the model too if the run is new."""
    bindings, recipe = config.bindings_of(gin.config_str()), settings.recipe
    run = Run.check_usable(model_dir, bindings)
    earlier = None if run else WarmStart.of(settings)
    encoder = _image_text_encoder(recipe) if recipe.recognises else None
    scored_objects([])
    settings.keras_optimizer(0.0)

    records = get_records()
    files.remove_leftovers(model_dir)
    if run and run.records(records.folder).split("train").content != run.train_content:
        raise DnocError(
            f"The training records have changed since the run in {model_dir} began. "
            "Choose another --model_dir."
        )
    if run:
        return records, None
    vocabulary = training_vocabulary(records)
    vocabulary = earlier.vocabulary.extended(vocabulary) if earlier else vocabulary
    _seed(settings)
    model, calibrated = recipe(recipe.own_vocabulary(vocabulary), records.widths), None
    if earlier:
        earlier.check(records, model)
    if encoder:
        identity = encoder.identity()
        vectors = functools.partial(text_vectors, identity=identity, encoder=lambda: encoder)
        calibrated = _calibration(encoder, photos := reading.some_photos(records), earlier)
        model.fill_constants(vectors, photos)
    if earlier:
        earlier.give_to(model)
    elif (captions := records.split("train").captions) < _FEW_CAPTIONS and not model.frozen():
        warn(
            f"{captions:,} captions are too few to learn English from nothing. "
            "Fine-tune the default captioner instead: --gin_file=gin/fine_tune_fluent.gin."
        )
    Run.start(model_dir, bindings, gin.operative_config_str(), records, model, calibrated)
    return records, model


def _seed(settings: Training) -> None:
    keras.utils.set_random_seed(settings.seed + 1)  # With 0, tf.data cannot take a tensor as seed.


def _stored_model(run: Run, settings: Training) -> Writer:
    """The model of a run that has been started, as it was before its first step."""
    _seed(settings)
    model = run.new_model(settings)
    if not tf.train.latest_checkpoint(run.path("checkpoints")) and (
        earlier := WarmStart.of(settings)
    ):
        earlier.give_to(model)
    return model


def _image_text_encoder(recipe: type[Writer]) -> ImageTextEncoder:
    if not isinstance(encoder := Vision().encoder, ImageTextEncoder):
        raise DnocError(
            f"{recipe.__name__} needs an image-text encoder: Vision.encoder = @Siglip()."
        )
    return encoder


def _calibration(
    encoder: ImageTextEncoder, photos: Sequence[Photographed], earlier: WarmStart | None
) -> Calibration:
    """The earlier model's, or else that of the training photos, or else that of a preset."""
    if earlier and earlier.calibration:
        return earlier.calibration
    if photos:
        features = np.stack([photo.feature for photo in photos])
        return Calibration.of(*encoder.scale_and_bias(), features)
    preset = WarmStart.open(presets.PRESETS["open"])
    if preset.calibration is None or preset.vision["encoder"] != encoder.identity():
        raise DnocError("This encoder has seen no training photo. Set Source.grid_only = False.")
    return preset.calibration


def training_vocabulary(records: Records) -> Vocabulary:
    """The vocabulary of the training split's captions."""
    held_out = HeldOut(records.held_out)
    images = reading.captions_and_labels(records, lambda scene: scene.detections.labels, Widths())
    return build_vocabulary(
        images, records.classes, set(filter(held_out.named_in, records.classes))
    )


def make_trainer(
    model: Writer,
    settings: Training,
    machine: Machine,
    total_steps: int,
    run: Run | None = None,
) -> tuple[Trainer, Optimizer]:
    """What trains the model for `run`. Several devices or mixed precision need a copy of it."""
    replicated = model
    if tf.distribute.has_strategy() or settings.precision != "float32":
        with keras_policy(settings.precision):
            replicated = settings.recipe(model.vocabulary, model.given_widths)
        replicated.set_weights(model.get_weights())
    by_path = {weight.path: weight for weight in replicated.trainable_weights}
    named = run.named_weights(replicated) if run else by_path
    kind = KerasOptimizer if settings.optimizer else Optimizer
    decayed = [name for name, weight in named.items() if model.is_decayed(weight.path)]
    optimizer = kind({name: w.value for name, w in named.items()}, settings, total_steps, decayed)
    return Trainer(replicated, optimizer, machine.distribution.layout(), settings.seed), optimizer


def _has_stopped_improving(
    run: Run, settings: Training, strategy: tf.distribute.Strategy, epochs_done: int
) -> bool:
    if settings.patience is None:
        return False
    distribution.wait_for_all(strategy)  # Every worker reads the chief's scores.
    scores = [entry["score"] for entry in run.history() if entry["epoch"] <= epochs_done]
    return bool(scores) and len(scores) - 1 - int(np.argmax(scores)) >= settings.patience


def _fit(
    run: Run,
    model: Writer,
    records: Records,
    settings: Training,
    machine: Machine,
    strategy: tf.distribute.Strategy,
) -> None:
    chief = distribution.is_chief(strategy)
    data = model.training_data(records, settings.batch_size, settings.seed)
    per_epoch = data.steps_per_epoch
    with strategy.scope():
        trainer, optimizer = make_trainer(
            model, settings, machine, per_epoch * settings.epochs, run
        )
        checkpoints = tf.train.CheckpointManager(
            tf.train.Checkpoint(optimizer=optimizer),
            run.path("checkpoints"),
            max_to_keep=2,
            step_counter=optimizer.step,
            checkpoint_interval=machine.checkpoint_steps if chief else None,
        )
    bar = progress_bar("Training", per_epoch * settings.epochs, "step")

    def show(summary: dict[str, float]) -> None:
        loss = sum(value for name, value in summary.items() if name.startswith("loss/"))
        bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
        bar.update(optimizer.steps_done() - bar.n)

    # Orbit reports on standard output, which is kept for results.
    with bar, contextlib.redirect_stdout(io.StringIO()):
        try:
            controller = orbit.Controller(
                strategy=strategy,
                global_step=optimizer.step,
                trainer=trainer,
                evaluator=Evaluator(run, records, settings, model, optimizer, per_epoch)
                if chief
                else None,
                train_actions=[show],
                steps_per_loop=machine.log_steps,
                checkpoint_manager=checkpoints,
                summary_dir=run.path("tensorboard", "train") if chief else None,
                eval_summary_dir=run.path("tensorboard", "val") if chief else None,
            )
        except (tf.errors.DataLossError, tf.errors.NotFoundError, tf.errors.OutOfRangeError):
            raise DnocError(
                f"The checkpoint {checkpoints.latest_checkpoint} is damaged or missing."
            ) from None
        start = bar.n = bar.last_print_n = bar.initial = optimizer.steps_done()
        distribution.wait_for_all(strategy)  # All have read the checkpoint before it is replaced.
        trainer.train_dataset = strategy.experimental_distribute_dataset(
            batches(data, start, settings.epochs)
        )
        if start:
            say(f"Resuming at step {start:,} of {bar.total:,}.")
        elif chief:
            with controller.summary_manager.summary_writer().as_default():
                tf.summary.text("config", gin.config.markdown(run.gin_text()), 0)
        validated = {entry["step"] for entry in run.history() if entry["step"] <= start}
        for epoch in range(max(1, math.ceil(start / per_epoch)), settings.epochs + 1):
            if _has_stopped_improving(run, settings, strategy, epoch - 1):
                say(f"Stopping: the last {settings.patience} epochs did not improve validation.")
                break
            controller.train(epoch * per_epoch, checkpoint_at_completion=False)
            if chief and epoch * per_epoch not in validated:
                controller.evaluate()
                controller.save_checkpoint()
        distribution.wait_for_all(strategy)
