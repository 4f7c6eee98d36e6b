"""The package as it is installed elsewhere."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.commands import ROOT, params


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(downloads, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shutil.copytree(ROOT, folder / "source", ignore=shutil.ignore_patterns(".*", "runs", "build"))
    run(sys.executable, "-m", "uv", "build", "--wheel", "--out-dir=.", "source", cwd=folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_experiments_and_the_captioner_and_no_other_package(wheel):
    members = zipfile.ZipFile(wheel).infolist()
    names = {member.filename for member in members}
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"dnoc_tf"}
    wanted = "gin/paper.gin outputs/report.html bundled/fluent/weights.npz"
    wanted += " bundled/small/MODEL_CARD.md bundled/open/MODEL_CARD.md bundled/nouns.csv"
    wanted += " bundled/text_vectors.npz datasets/written/wikipedia.csv"
    assert {f"dnoc_tf/{name}" for name in wanted.split()} <= names
    assert sum(m.file_size for m in members) < 45e6


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("python", os.environ.get("DNOC_TEST_PYTHONS", "").split())
def test_a_new_environment_captions_and_from_a_wheel_trains(
    python, source, wheel, shared, tmp_path
):
    """Opt-in, since each takes minutes: DNOC_TEST_PYTHONS='python3.10 python3.12'."""
    uv = sys.executable, "-m", "uv"
    run(*uv, "venv", "--python", python, "env", cwd=tmp_path)
    package = wheel if source == "wheel" else f"git+file://{ROOT}"
    run(*uv, "pip", "install", "--python=env/bin/python", package, cwd=tmp_path)
    dnoc = tmp_path / "env/bin/dnoc"
    if source == "wheel":  # A git URL is built into the same wheel.
        flags = "--gin_file=gin/demo.gin", *params("Training.epochs = 1"), "--data_dir=scenes"
        run(dnoc, "train", *flags, "--model_dir=run", cwd=tmp_path)
        run(dnoc, "export", "--model_dir=run", "--export_dir=export", cwd=tmp_path)
    assert " eagle" in run(dnoc, "caption", shared / "things/images/002.jpg", cwd=tmp_path)
    shutil.rmtree(tmp_path / "env")
