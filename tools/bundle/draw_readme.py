"""Redraws the README's picture from real output, and prints its sentences.

python -m tools.bundle.draw_readme --subjects=FOLDER --output=docs/showcase.jpg

FOLDER is DreamBooth's data set (Ruiz et al. 2023, CC BY 4.0), with a subfolder a subject.
"""

import io
import os
import tempfile

from absl import flags
from matplotlib.figure import Figure

from dnoc_tf import Captioner
from dnoc_tf.common import cli, files
from dnoc_tf.formats.photos import find_photos
from dnoc_tf.formats.sample import Sample
from dnoc_tf.outputs import drawing

_SUBJECTS = flags.DEFINE_string("subjects", None, "DreamBooth's folder.", required=True)
_OUTPUT = flags.DEFINE_string("output", None, "The JPEG to write.", required=True)


def _draw_chart(path: str) -> str:
    axes = (figure := Figure((4, 4), layout="tight")).subplots()
    axes.pie([813, 2030, 167, 88], labels=["SigLIP", "SmolVLM2", "DETR", "DINOv2"])
    axes.set_title("Download size", fontsize=20)
    figure.savefig(path)
    return path


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    cli.check_outputs([_OUTPUT.value], [])

    def photos(subject: str) -> list[str]:
        return list(find_photos(os.path.join(_SUBJECTS.value, subject)))

    scratch = tempfile.TemporaryDirectory()
    shown = [
        ("--examples", Captioner(examples={"Rex": photos("dog6")[:2]}), photos("dog6")[2]),
        ("--objects", Captioner(objects=["beer can", "beer glass"]), photos("can")[2]),
        ("no option", Captioner(), _draw_chart(f"{scratch.name}/chart.png")),
    ]
    panels = []
    for how, captioner, path in shown:
        cli.print_row(how, path, (caption := captioner.caption(path)).text)
        panels.append(drawing.annotate(Sample(path, path, path=path), caption, 300, [f"({how})"]))
    drawing.sheet(panels, len(panels)).save(content := io.BytesIO(), "JPEG", quality=85)
    files.write_bytes(_OUTPUT.value, content.getvalue())


if __name__ == "__main__":
    cli.run(main)
