"""The versions of the stored formats, and all that it takes to read the earlier ones.

Files are never rewritten: what an earlier release stored is translated each time it is read.
"""

import re
from typing import Any

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError

VERSIONS = {"records": 3, "run": 5, "export": 5}
_PHRASEBOOK = "phrases", "phrase_evidence", "phrase_weight", "colour_evidence"


def write(path: str, kind: str, fields: dict[str, Any]) -> None:
    """Writes the file that describes a folder of records, a run or an export."""
    files.write_json(path, {"format_version": VERSIONS[kind], **fields})


def read(path: str, kind: str) -> tuple[dict[str, Any], int]:
    """Such a file's fields in today's form, and the version that it was written in."""
    fields = files.read_json(path)
    version = fields.pop("format_version", None)
    if not isinstance(version, int):
        raise DnocError(f"{path} has no format version, so dnoc_tf did not write it.")
    if version > VERSIONS[kind]:
        raise DnocError(
            f"{path} has format version {version}, and this release reads up to {VERSIONS[kind]}. "
            "Upgrade dnoc_tf."
        )
    if version == 1:
        fields["vision_config"] = _vision_config(fields["vision"])
    return fields, version


def _vision_config(identity: dict[str, Any]) -> dict[str, Any] | None:
    """Version 1 stored no config. It could rebuild DETR, from its identity, and nothing else."""
    if (identity["encoder"] or {}).get("name") != "DETR ResNet":
        return None
    size = {"input_size": identity["encoder"]["input_size"]}
    encoder = {"class": "dnoc_tf.vision.detr.DetrEncoder", "config": size}
    detector = {"class": "dnoc_tf.vision.detr.DetrDetector", "config": {"backbone": encoder}}
    return {**identity, "encoder": encoder, "detector": identity["detector"] and detector}


def journal_entry(fields: dict[str, Any]) -> dict[str, Any]:
    """A line of a journal in today's form. Those of 1.2.0 do not say where their photo was."""
    if "content" not in fields:
        fields["content"] = {"stat": fields.pop("stat"), "digest": fields.pop("digest")}
        fields["inputs"] = fields.pop("boxes")
    return fields


def current(config: dict[str, Any]) -> dict[str, Any]:
    """A stored config without the settings of the phrasebook, which versions 2 and 3 had."""
    return {name: value for name, value in config.items() if name.split(".")[-1] not in _PHRASEBOOK}


def run_bindings(version: int) -> list[str]:
    """The settings that a run of `version` has without saying so."""
    until = {"Lstm.shared_state = True": 3, "Dnoc.query_map = True": 4}
    return [binding for binding, last in until.items() if version <= last]


def gin_text(text: str) -> str:
    """`current` for a run's gin file."""
    return re.sub(rf"(?m)^[\w.]*Caution\.({'|'.join(_PHRASEBOOK)}) = .*\n", "", text)


def weight_name(path: str, version: int) -> str:
    """The name of a Keras variable in the checkpoints and the `best.npz` of a run of `version`."""
    if version > 1:
        return path
    path = path.replace("sequence_model/bias", "output/bias")
    path = re.sub(r"\b(memory|slots|reader)/", r"\1_", path)
    return "/".join(path.split("/")[-2:])
