"""Prints `path<TAB>caption` for photos, for folders of photos, or for a file of detections.

dnoc caption photo.jpg
dnoc caption --detections=boxes.json --mention=axolotl photos/
"""

from absl import flags

from dnoc_tf.common import cli, runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import say

_MODEL = flags.DEFINE_string("model", None, "A preset or an export. By default small.")
_DETECTIONS = flags.DEFINE_string(
    "detections", None, "COCO instances or results, a CSV table, or a folder of YOLO files."
)
_DETECTOR = flags.DEFINE_string("detector", None, "An Object Detection API or Model Garden export.")
_LABELS = flags.DEFINE_string(
    "labels", None, "Names the classes, and may give spoken names and plurals."
)
_MENTION = flags.DEFINE_multi_string("mention", [], "A detected label that the caption must name.")
_OUTPUT = flags.DEFINE_string(
    "output", None, "Writes a COCO results list, or for a .jsonl name, lines with the grounding."
)
_REPORT = flags.DEFINE_string("report", None, "Writes a gallery as one HTML page.")
_PICTURES = flags.DEFINE_string(
    "pictures", None, "A folder for the photos with boxes and captions."
)


def main(paths: list[str]) -> int:
    from dnoc_tf.evaluation import report, results
    from dnoc_tf.formats.inputs import find_samples
    from dnoc_tf.serving import presets
    from dnoc_tf.serving.captioner import Captioner, caption_samples
    from dnoc_tf.serving.export_info import ExportInfo

    if _DETECTIONS.value and _DETECTOR.value:
        raise DnocError("Give --detections or --detector, not both.")
    cli.check_outputs(
        [_OUTPUT.value, _REPORT.value], inputs=[_DETECTIONS.value, _LABELS.value, *paths]
    )
    samples = find_samples(paths, _DETECTIONS.value, _LABELS.value)
    info = ExportInfo.read(presets.folder_of(_MODEL.value))
    info.check(bool(paths), bool(_DETECTIONS.value or _DETECTOR.value), _MENTION.value)
    runtime.import_tensorflow(lean=True)
    captioner = Captioner(_MODEL.value, labels=_LABELS.value, detector=_DETECTOR.value)
    captioned, skipped, unmet = [], [], 0
    for sample, caption, lacking in caption_samples(captioner, samples, _MENTION.value):
        if caption is None:
            skipped.append(sample.file_name)
            continue
        print(f"{sample.path or sample.file_name}\t{caption.text}", flush=sample.path is not None)
        captioned.append((sample, caption))
        unmet += lacking
    if _OUTPUT.value:
        results.write_results(_OUTPUT.value, captioned)
    if _REPORT.value:
        report.write_gallery(_REPORT.value, captioned, info.is_novel)
    if _PICTURES.value:
        results.write_pictures(_PICTURES.value, captioned)
    if unmet:
        say(f"{unmet:,} caption(s) lack a --mention that was not detected.")
    return cli.skipped_status(skipped) or (cli.INCOMPLETE if unmet else 0)


if __name__ == "__main__":
    cli.run(main)
