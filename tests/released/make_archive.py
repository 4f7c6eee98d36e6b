"""Stores what this version writes, for test_released.py. Run it whenever a format changes.

python -m tests.released.make_archive
"""

import functools
import os
import pathlib
import shutil
import signal
import tempfile

from dnoc_tf import __version__
from tests.commands import Running, dnoc, params
from tests.outputs.library import Library
from tests.vision import tiny_siglip, tiny_smolvlm

SMALL = params(
    "DrawnScenes.train_images = 96",
    "DrawnScenes.val_images = 8",
    "Lstm.units = 16",
    "Training.epochs = 3",
    "Training.batch_size = 2",
    "Training.learning_rate = 1e-2",
)


def store(recipe, folder, *bindings):
    flags = ["--gin_file=gin/demo.gin", *SMALL, *params(f"Training.recipe = @{recipe}", *bindings)]
    flags += ["--data_dir=scenes", "--records_dir=records", f"--model_dir={recipe}"]
    training, state = (
        Running("train", *flags, cwd=folder),
        folder / recipe / "checkpoints/checkpoint",
    )
    training.wait_until(
        lambda: state.exists() and state.read_text().count("all_model_checkpoint_paths") == 2
    )
    training.stop(signal.SIGKILL)
    dnoc("evaluate", f"--model_dir={recipe}", f"--output={recipe}-captions.json", cwd=folder)
    dnoc("export", f"--model_dir={recipe}", f"--export_dir={recipe}-export", cwd=folder)
    shutil.rmtree(folder / recipe / "tensorboard")


def store_open(folder):
    os.environ["DNOC_SIGLIP"] = str(tiny_siglip.write(folder / "siglip"))
    store("OpenDnocPlus", folder, "Vision.encoder = @Siglip()")


def store_fluent(folder):
    os.environ["DNOC_SIGLIP"] = str(tiny_siglip.write(folder / "siglip"))
    os.environ["DNOC_SMOLVLM"] = str(tiny_smolvlm.write(folder / "smolvlm"))
    grid = "Vision.grid_encoder = @SmolVlmTower()", "SmolVlmTower.cells = 4"
    store("FluentDnoc", folder, "Vision.encoder = @Siglip()", *grid)


def store_outputs(folder):
    """A table, sidecars and their journals, with a correction in each."""
    library = Library(folder, a="red", b="blue", **{"blog/a": "green"})
    flags = "--output=alt.csv", "--sidecars=txt,xmp"
    library.caption(*flags)
    library.edit("alt.csv", "a red ball", "in the table")
    library.caption(*flags)
    library.edit("photos/b.txt", "a blue ball", "in the sidecar")
    (folder / "seen").unlink(missing_ok=True)


if __name__ == "__main__":
    recipes = [functools.partial(store, recipe) for recipe in ("Dnoc", "DnocPlus")]
    for name, kind, stores in (
        (__version__, "gztar", recipes),
        (f"{__version__}-open", "gztar", [store_open]),
        (f"{__version__}-fluent", "gztar", [store_fluent]),
        (f"outputs-{__version__}", "zip", [store_outputs]),
    ):
        archive = pathlib.Path(__file__).with_name(name)
        if any(archive.parent.glob(f"{name}.*")):
            print(f"{archive} exists. What a release stored is never made again.")
            continue
        with tempfile.TemporaryDirectory() as temporary:
            for write in stores:
                write(pathlib.Path(temporary))
            shutil.make_archive(str(archive), kind, temporary)
