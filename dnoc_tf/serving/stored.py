"""Builds a model's parts from its configs and weights. A preset is no more than those."""

import importlib
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dnoc_tf.common import arrays, files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.logistic_model import LogisticModel
from dnoc_tf.modeling.layers import keras_policy
from dnoc_tf.modeling.writer import Writer, check_frozen
from dnoc_tf.serving import presets
from dnoc_tf.serving.export_info import EXTRA, ExportInfo
from dnoc_tf.vision import smolvlm
from dnoc_tf.vision.recognisers import calibration
from dnoc_tf.vision.recognisers.calibration import Calibration
from dnoc_tf.vision.text_reader import TextReader
from dnoc_tf.vision.text_vectors import text_vectors
from dnoc_tf.vision.vision import Vision

CONFIG, WEIGHTS = os.path.join(EXTRA, "model.json"), "weights.npz"
CONFIDENCE = os.path.join(EXTRA, "confidence.json")
CALIBRATION = os.path.join(EXTRA, calibration.FILE)
_WRITERS = "paper.dnoc", "plus.open_model", "fluent.model"
"""The modules of `dnoc_tf.modeling` that register this package's writers with Keras."""


def is_saved_model(folder: str) -> bool:
    """Whether the folder is a SavedModel, and not a config and weights alone."""
    return not files.exists(os.path.join(folder, WEIGHTS))


def load_module(folder: str) -> Any:
    try:
        return tf.saved_model.load(folder)
    except (OSError, ValueError, tf.errors.OpError) as error:
        cause = " ".join(str(error).split())[:160]
        raise DnocError(f"The export in {folder} is damaged: {cause}") from None


def read_config(folder: str) -> dict[str, Any]:
    """The writer's `get_config()`."""
    if not files.exists(path := os.path.join(folder, CONFIG)):
        raise DnocError(
            f"{folder} is an export of format version 1, which cannot be taken apart. "
            "Give its run folder, or export that run again."
        )
    return dict(files.read_json(path))


def read_weights(folder: str) -> dict[str, np.ndarray]:
    """The writer's weights, by their Keras paths."""
    if not is_saved_model(folder):
        return arrays.read(os.path.join(folder, WEIGHTS))
    return {name: weight.numpy() for name, weight in load_module(folder).trained.items()}


def read_calibration(folder: str) -> Calibration:
    if files.exists(path := os.path.join(folder, CALIBRATION)):
        return Calibration.read(path)
    return Calibration.of_version_2(read_weights(folder))


def read_confidence(folder: str, info: ExportInfo) -> LogisticModel | None:
    """The model's own, or else that of the preset with the same recipe, if there is one."""
    alike = (p for p in presets.PRESETS.values() if ExportInfo.read(p).recipe == info.recipe)
    paths = filter(files.exists, (os.path.join(each, CONFIDENCE) for each in (folder, *alike)))
    return next((LogisticModel(**files.read_json(path)) for path in paths), None)


def _with_backbone(config: Mapping[str, Any], info: ExportInfo) -> dict[str, Any]:
    """The config of SmolVLM's tower or decoder. Both read the model that the export names."""
    tower = ((info.vision_config or {}).get("grid_encoder") or {}).get("config", {})
    named = info.backbone or tower.get("backbone", smolvlm.HUB_MODEL)
    return {**config, "source": smolvlm.smolvlm_files(config["source"], named).source}


def vision_of(info: ExportInfo) -> Vision:
    """The vision models that an export names, checked against those it was trained on."""
    config = dict(info.vision_config or {})
    if (tower := config.get("grid_encoder")) and "source" in tower["config"]:
        config["grid_encoder"] = tower | {"config": _with_backbone(tower["config"], info)}
    vision = Vision.from_config(config)
    info.check_vision(vision.identity())
    return vision


def text_reader_of(info: ExportInfo) -> TextReader | None:
    """Loaded, if the model was trained with one. No SavedModel holds it."""
    if not (stored := (info.vision_config or {}).get("text_reader")):
        return None
    (reader := TextReader.from_config(stored["config"])).load()
    return reader


def vectors_of(info: ExportInfo, texts: Sequence[str], encoder: Any = None) -> np.ndarray:
    """Texts' vectors. Unless it is given, the encoder is only made if a text is new."""

    def checked() -> Any:
        found = encoder or Vision.from_config(info.vision_config or {}).encoder
        info.check_vision({"encoder": found and found.identity()})
        return found

    return text_vectors(texts, info.vision["encoder"], checked)


def build(folder: str, info: ExportInfo) -> Writer:
    """The writer, made by today's source, in float32 whatever Keras's policy is."""
    config, weights = read_config(folder), read_weights(folder)
    for module in _WRITERS:
        importlib.import_module(f"dnoc_tf.modeling.{module}")
    if (recipe := keras.saving.get_registered_object(f"dnoc_tf>{info.recipe}")) is None:
        raise DnocError(f"{folder} holds a {info.recipe}. Export it from its run folder.")
    with keras_policy("float32"):
        writer: Writer = recipe.from_config(_with_backbone(config, info) if info.frozen else config)
    check_frozen(writer, info.frozen)
    for weight in writer.weights:
        if weight.path not in weights or weights[weight.path].shape != weight.shape:
            raise DnocError(f"The weights in {folder} do not fit its config, at {weight.path}.")
        weight.assign(weights[weight.path])
    return writer


def write_config(
    folder: str, writer: Writer, calibrated: Calibration | None, confidence: LogisticModel | None
) -> None:
    if confidence:
        files.write_json(os.path.join(folder, CONFIDENCE), vars(confidence))
    files.write_text(os.path.join(folder, CONFIG), json.dumps(writer.get_config()))
    if calibrated:
        calibrated.write(os.path.join(folder, CALIBRATION))


def write_weights(folder: str, writer: Writer) -> None:
    """An adapter is stored in half precision, which halves the default preset."""
    kinds = {
        w.path: "float16" if w.path.startswith("adapter/") else w.dtype for w in writer.weights
    }
    weights = {w.path: w.numpy().astype(kinds[w.path]) for w in writer.weights}
    arrays.write(os.path.join(folder, WEIGHTS), weights)
