"""Prints `path<TAB>caption` for photos, for folders of photos, or for a file of detections.

dnoc caption photo.jpg
dnoc caption --detections=boxes.json --mention=axolotl photos/
"""

from absl import flags

from dnoc_tf.common import cli, runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import say

_MODEL = flags.DEFINE_string("model", None, "An export. By default the bundled captioner.")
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
    from dnoc_tf.serving.captioning import Captioning, find_samples

    if _DETECTIONS.value and _DETECTOR.value:
        raise DnocError("Give --detections or --detector, not both.")
    cli.check_outputs(
        [_OUTPUT.value, _REPORT.value], inputs=[_DETECTIONS.value, _LABELS.value, *paths]
    )
    samples = find_samples(paths, _DETECTIONS.value, _LABELS.value)
    runtime.import_tensorflow(lean=True)
    from dnoc_tf.serving.loaded_model import load

    model = load(_MODEL.value, _LABELS.value, _DETECTOR.value)
    captioning, captioned = Captioning(model, samples, _MENTION.value), []
    for sample, caption in captioning:
        print(f"{sample.path or sample.file_name}\t{caption.text}", flush=sample.path is not None)
        captioned.append((sample, caption))
    if _OUTPUT.value:
        results.write_results(_OUTPUT.value, captioned)
    if _REPORT.value:
        report.write_gallery(_REPORT.value, captioned, model.is_novel)
    if _PICTURES.value:
        results.write_pictures(_PICTURES.value, captioned)
    if captioning.unmet:
        say(f"{captioning.unmet:,} caption(s) lack a --mention that was not detected.")
    return cli.skipped_status(captioning.skipped) or (cli.INCOMPLETE if captioning.unmet else 0)


if __name__ == "__main__":
    cli.run(main)
