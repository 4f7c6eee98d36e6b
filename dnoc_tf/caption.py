"""Prints `path<TAB>caption` for photos, for folders of photos, or for a file of detections.

dnoc caption photo.jpg
dnoc caption --objects="tiger,sea otter" --examples=examples/ photos/
dnoc caption --detections=boxes.json --mention=axolotl photos/
"""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from absl import flags

from dnoc_tf import __version__
from dnoc_tf.common import cli, files, runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import say, silence, warn

if TYPE_CHECKING:
    from dnoc_tf.formats.sample import Sample
    from dnoc_tf.outputs.journal import OutputFile

_MODEL = flags.DEFINE_string(
    "model", None, "A preset or an export. By default fluent; without photos, open."
)
_OBJECTS, _EXAMPLES = cli.things_flags()
_DETECTIONS = flags.DEFINE_string(
    "detections", None, "A file or a folder: COCO, YOLO, VOC, MegaDetector, Roboflow or CSV."
)
_DETECTOR = flags.DEFINE_string("detector", None, "An Object Detection API or Model Garden export.")
_LABELS = flags.DEFINE_string(
    "labels", None, "Names the classes, and may give spoken names and plurals."
)
_MENTION = flags.DEFINE_multi_string("mention", [], "A detected label that the caption must name.")
_MIN_SCORE = flags.DEFINE_float(
    "min_score", None, "Weaker detections are not named. By default 0.2; with --detector 0.3.", 0, 1
)
_SENTENCE = flags.DEFINE_bool("sentence", False, "Gives a capital letter and a full stop.")
_DETAIL = flags.DEFINE_bool("detail", False, "Writes two to four sentences about each photo.")
_EXCLUDE = flags.DEFINE_string("exclude", None, "Words never to say: man,woman, or a file.")
_PREFIX = flags.DEFINE_string("prefix", "", "Text before each caption, such as a trigger word.")
_OUTPUT = flags.DEFINE_string(
    "output", None, "Writes a .csv, a .json COCO results list, or .jsonl with the grounding."
)
_REPORT = flags.DEFINE_string("report", None, "Writes a gallery as one HTML page.")
_PICTURES = flags.DEFINE_string(
    "pictures", None, "A folder for the photos with boxes and captions."
)


def main(paths: list[str]) -> int:
    from dnoc_tf.formats.detection_formats.reading import files_read
    from dnoc_tf.formats.inputs import find_samples
    from dnoc_tf.formats.label_files import read_labels
    from dnoc_tf.outputs import pictures, report, tables
    from dnoc_tf.outputs.journal import OutputFile, state_of
    from dnoc_tf.serving import presets
    from dnoc_tf.serving.export_info import ExportInfo

    detections, labels, detector = _DETECTIONS.value, _LABELS.value, _DETECTOR.value
    if detections and detector:
        raise DnocError("Give --detections or --detector, not both.")
    samples = find_samples(paths, detections, read_labels(labels) if labels else None)
    info = ExportInfo.read(folder := presets.folder_of(_MODEL.value, bool(paths) or _DETAIL.value))
    info.check(bool(paths), bool(detections or detector), _MENTION.value)
    info.check_options(bool(_EXCLUDE.value), _DETAIL.value)
    objects, examples, shown = _OBJECTS.value, _EXAMPLES.value, []
    if objects is not None or examples is not None:
        info.require_open("--objects" if examples is None else "--examples", bool(paths))
        shown = list(files.walk(examples)) if examples else []
    inputs = [
        objects if objects and files.exists(objects) else None,
        *shown,
        labels,
        detector,
        *(files_read(detections) if detections else ()),
        *files.walk(folder),
    ]
    cli.check_outputs([_OUTPUT.value, _REPORT.value], [*inputs, *(s.path for s in samples)])
    if _PICTURES.value:
        cli.check_writable(_PICTURES.value)
    tables.check_suffix(_OUTPUT.value)

    settings = [__version__, info.origin, state_of(labels), state_of(detector)]
    settings += [_MENTION.value, _MIN_SCORE.value, _SENTENCE.value]
    settings += [state_of(objects), state_of(examples), state_of(_EXCLUDE.value)]
    settings += [_DETAIL.value, _PREFIX.value]
    with OutputFile.open(_OUTPUT.value, settings) as output:
        status = _caption(samples, output)
        if _REPORT.value:
            report.write_gallery(_REPORT.value, output.captioned, info.is_novel)
        if _PICTURES.value:
            pictures.write_pictures(_PICTURES.value, output.captioned)
    return status


def _caption(samples: Sequence["Sample"], output: "OutputFile") -> int:
    """Prints each caption and adds it to `output`. Returns the exit status."""
    from dnoc_tf.formats.photos import UnreadablePhoto
    from dnoc_tf.serving import presets
    from dnoc_tf.serving.captioner import Captioner

    kept = [output.kept(sample) for sample in samples]
    left = [sample for sample, row in zip(samples, kept, strict=True) if row is None]
    if len(left) < len(samples):
        say(f"Going on after {len(samples) - len(left):,} of {len(samples):,} images.")
    runtime.be_lean()
    captioner = Captioner(
        _MODEL.value,
        labels=_LABELS.value,
        detector=_DETECTOR.value,
        min_score=_MIN_SCORE.value,
        sentence=_SENTENCE.value,
        objects=_OBJECTS.value,
        examples=_EXAMPLES.value,
        detail=_DETAIL.value,
        exclude=_EXCLUDE.value,
        prefix=_PREFIX.value,
    )
    readable = [sample for sample in left if not sample.fault]
    photos, detections = [s.path for s in readable], [s.detections for s in readable]
    results, skipped, incomplete = (
        captioner.stream(photos, detections, mention=_MENTION.value),
        [],
        0,
    )
    for sample, row in zip(samples, kept, strict=True):
        if row is None:
            result = None if sample.fault else next(results)
            if result and result.error and not isinstance(result.error, UnreadablePhoto):
                raise result.error
            if result is None or result.caption is None:
                warn(f"{result.error if result else sample.fault} It is skipped.")
                skipped.append(sample.file_name)
                continue
            for warning in result.caption.warnings:
                warn(f"{sample.path or sample.file_name}: {warning}")
            if result.model != (_MODEL.value or presets.defaults(bool(sample.path))[0]):
                output.keep_apart()  # It has fallen back to another model.
            row = result.caption, bool(result.missing)
        caption, unmet = row
        output.add(sample, row)
        incomplete += unmet
        try:
            cli.print_row(sample.path or sample.file_name, caption.text)
        except BrokenPipeError:
            if not (_OUTPUT.value or _REPORT.value or _PICTURES.value):
                raise
            silence(sys.stdout)
    if incomplete:
        say(f"{incomplete:,} caption(s) lack a --mention that was not detected.")
    return cli.skipped_status(skipped) or (cli.INCOMPLETE if incomplete else 0)


if __name__ == "__main__":
    cli.run(main, resumes=lambda: _OUTPUT.value)
