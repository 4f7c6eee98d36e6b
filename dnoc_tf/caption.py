"""Prints `path<TAB>caption` for photos, for folders of photos, or for a file of detections.

dnoc caption photo.jpg
dnoc caption --objects="tiger,sea otter" --examples=examples/ photos/
dnoc caption --detections=boxes.json --mention=axolotl photos/
"""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from absl import flags

from dnoc_tf.common import cli, files, runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import say, silence, warn

if TYPE_CHECKING:
    from dnoc_tf.formats.sample import Sample
    from dnoc_tf.outputs.destinations import Destinations
    from dnoc_tf.text.caption import Result

_OPTIONS = cli.captioner_flags()
_DETECTIONS = flags.DEFINE_string(
    "detections", None, "A file or a folder: COCO, YOLO, VOC, MegaDetector, Roboflow or CSV."
)
_MENTION = flags.DEFINE_multi_string("mention", [], "A detected label that the caption must name.")
_OUTPUT = flags.DEFINE_string(
    "output", None, "Adds to a .csv, a .json COCO results list, or .jsonl with the grounding."
)
_IMAGE_IDS = flags.DEFINE_string(
    "image_ids", None, "A COCO file, such as nocaps', whose image ids the output takes."
)
_SIDECARS = flags.DEFINE_list("sidecars", [], "Files to write beside each photo: txt, xmp or both.")
_REDO = flags.DEFINE_bool(
    "redo", False, "Captions these photos again. Your corrections are copied aside first."
)
_REPORT = flags.DEFINE_string("report", None, "Writes one HTML page to review captions in.")
_PICTURES = flags.DEFINE_string(
    "pictures", None, "A folder for the photos with boxes and captions."
)


def main(paths: list[str]) -> int:
    from dnoc_tf.outputs import pictures, review
    from dnoc_tf.outputs.destinations import Destinations
    from dnoc_tf.outputs.sidecars import kinds_in
    from dnoc_tf.serving import presets
    from dnoc_tf.serving.export_info import THINGS_FILE, ExportInfo
    from dnoc_tf.serving.request import Request

    kinds, samples = kinds_in(_SIDECARS.value), _samples(paths)
    info = ExportInfo.read(
        folder := presets.choose(_OPTIONS.model.value, bool(paths), _OPTIONS.detail.value)[1]
    )
    info.check_input(
        bool(paths), bool(_DETECTIONS.value or _OPTIONS.detector.value or _OPTIONS.subject.value)
    )
    # Lists and words to exclude are read later, if any photo needs a caption.
    info.check(
        Request(
            mention=tuple(_MENTION.value),
            subject=_OPTIONS.subject.value,
            exclude=(_OPTIONS.exclude.value,) if _OPTIONS.exclude.value else (),
            only_listed=_OPTIONS.only_listed.value,
            detail=_OPTIONS.detail.value,
        )
    )
    lists = [
        flag.value
        for flag in (
            _OPTIONS.objects,
            _OPTIONS.examples,
            _DETECTIONS,
            _OPTIONS.detector,
            _OPTIONS.subject,
        )
    ]
    if _OPTIONS.only_listed.value and not (
        any(lists) or files.exists(os.path.join(folder, THINGS_FILE))
    ):
        raise DnocError("--only_listed needs a list: give --objects, --examples or --detections.")
    if _OPTIONS.objects.value is not None or _OPTIONS.examples.value is not None:
        info.require_recognition(
            "--objects" if _OPTIONS.examples.value is None else "--examples", bool(paths)
        )
    _check_outputs(samples, kinds, folder)

    kept = _settings(info.origin, folder), _OUTPUT.value, kinds, _REDO.value
    with Destinations.open(samples, *kept, [p for p in paths if os.path.isdir(p)]) as destinations:
        if _PICTURES.value:
            pictures.check_pictures(_PICTURES.value, destinations.samples)
        skipped = _caption(destinations)
    if summary := destinations.summary():
        say(summary)
    if _REPORT.value and (destinations.captions or not samples):
        review.write_review(_REPORT.value, destinations, info.is_novel)
    if _PICTURES.value:
        captioned = [(destinations.samples[i], said) for i, said in destinations.captions.items()]
        pictures.write_pictures(_PICTURES.value, captioned)
    if destinations.incomplete:
        say(f"{destinations.incomplete:,} caption(s) lack a --mention that was not detected.")
    lacking = destinations.incomplete or destinations.sidecars and destinations.sidecars.left_out
    return cli.skipped_status(skipped) or (cli.INCOMPLETE if lacking else 0)


def _samples(paths: Sequence[str]) -> list["Sample"]:
    from dnoc_tf.formats.inputs import find_samples
    from dnoc_tf.formats.label_files import read_labels
    from dnoc_tf.outputs.image_ids import with_ids_from

    if _DETECTIONS.value and _OPTIONS.detector.value:
        raise DnocError("Give --detections or --detector, not both.")
    if _SIDECARS.value and not paths:
        raise DnocError("Sidecars are written beside photos. Give the photos too.")
    labels = read_labels(_OPTIONS.labels.value) if _OPTIONS.labels.value else None
    drawn = [_PICTURES.value] if _PICTURES.value else []
    samples = find_samples(paths, _DETECTIONS.value, labels, skip=drawn)
    return with_ids_from(_IMAGE_IDS.value, samples) if _IMAGE_IDS.value else samples


def _check_outputs(samples: Sequence["Sample"], kinds: Sequence[str], model: str) -> None:
    """Refuses, before the work, what cannot be written or would replace an input."""
    from dnoc_tf.formats.detection_formats.reading import files_read
    from dnoc_tf.outputs import report, sidecars, tables

    lists = _OPTIONS.objects.value, _OPTIONS.exclude.value, _OPTIONS.labels.value, _IMAGE_IDS.value
    read = [path for path in lists if path and files.exists(path)]
    read += files_read(_DETECTIONS.value) if _DETECTIONS.value else ()
    beside = {files.absolute(path): path for path in sidecars.paths_for(kinds, samples)}
    for path in filter(None, (*read, _OUTPUT.value, _REPORT.value)):
        if files.absolute(path) in beside:
            raise DnocError(f"{path} has the name of a photo's sidecar. Move it elsewhere.")
    shown = files.walk(_OPTIONS.examples.value) if _OPTIONS.examples.value else ()
    inputs = [
        *read,
        *shown,
        _OPTIONS.detector.value,
        *files.walk(model),
        *(s.path for s in samples),
    ]
    cli.check_outputs([_OUTPUT.value, _REPORT.value], inputs)
    if _PICTURES.value:
        cli.check_writable(_PICTURES.value)
    report.check_page(_REPORT.value)
    if "txt" in kinds:
        sidecars.refuse_label_folders(samples)
    tables.check_suffix(_OUTPUT.value)


def _settings(origin: str, model: str) -> str:
    """A hash of all that decides a caption, but for its image."""
    from dnoc_tf.serving.export_info import THINGS_FILE

    things = os.path.join(model, THINGS_FILE)
    contents = [
        flag.value
        for flag in (
            _OPTIONS.labels,
            _OPTIONS.detector,
            _OPTIONS.objects,
            _OPTIONS.examples,
            _OPTIONS.exclude,
        )
    ]
    contents += [things if files.exists(things) else None]
    values = [
        flag.value
        for flag in (
            _MENTION,
            _OPTIONS.min_score,
            _OPTIONS.sentence,
            _OPTIONS.detail,
            _OPTIONS.prefix,
        )
    ]
    values += ["only_listed"] * _OPTIONS.only_listed.value + [_OPTIONS.subject.value] * bool(
        _OPTIONS.subject.value
    )
    return files.fingerprint([origin, [files.state_of(each) for each in contents], values])


def _caption(destinations: "Destinations") -> list[str]:
    """Prints each image's caption, kept or new. Returns the names of those that were skipped."""
    skipped, results = [], _new_results(list(destinations.to_caption.values()))
    for index, sample in enumerate(destinations.samples):
        if index not in destinations.to_caption:
            caption = destinations.add(index)
        elif result := next(results):
            caption = destinations.add(index, result.caption, bool(result.missing))
        else:
            skipped.append(sample.file_name)
            continue
        try:
            if caption is not None:
                cli.print_row(sample.path or sample.file_name, caption.text)
        except BrokenPipeError:
            if not (_OUTPUT.value or _SIDECARS.value or _REPORT.value or _PICTURES.value):
                raise
            silence(sys.stdout)
    return skipped


def _new_results(samples: Sequence["Sample"]) -> Iterator["Result | None"]:
    """Captions each image, or says why it is skipped. The model loads at the first usable one."""
    from dnoc_tf.formats.photos import UnreadablePhoto, read_photo

    results = None
    for place, sample in enumerate(samples):
        try:
            if sample.fault:
                raise UnreadablePhoto(sample.fault)
            if results is None:
                if sample.path:  # Only a check, so that an unreadable photo loads no model.
                    read_photo(sample.path)
                results = _results([each for each in samples[place:] if not each.fault])
            if (result := next(results)).caption is None:
                raise result.error or AssertionError("A result has a caption or an error.")
        except UnreadablePhoto as error:
            warn(f"{error} It is skipped.")
            yield None
            continue
        for warning in result.caption.warnings:
            warn(f"{sample.path or sample.file_name}: {warning}")
        yield result


def _results(samples: Sequence["Sample"]) -> Iterator["Result"]:
    from dnoc_tf.serving.captioner import Captioner

    runtime.be_lean()
    captioner = Captioner(**_OPTIONS.values())
    photos, detections = [s.path for s in samples], [s.detections for s in samples]
    return captioner.stream(photos, detections, mention=_MENTION.value)


if __name__ == "__main__":
    cli.run(main, resumes=lambda: _OUTPUT.value or _SIDECARS.value)
