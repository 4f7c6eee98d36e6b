"""Shared fixtures: a private cache, real data where there is any, and two small trained models."""

import os
import pathlib
import shutil

import gin
import hypothesis
import pytest

from dnoc_tf.common import runtime
from tests.commands import DEMO, PLUS, ROOT, dnoc
from tests.vision import tiny_dinov2

runtime.import_tensorflow()
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["DNOC_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["DNOC_DINOV2"] = str(tiny_dinov2.write(tmp_path_factory.mktemp("dinov2")))
    os.environ["DNOC_PRECISION"] = "float32"  # So that captions agree on every processor.
    os.environ.pop("DNOC_TRACEBACK", None)


@pytest.fixture(autouse=True)
def fresh_gin():
    gin.clear_config()


@pytest.fixture(scope="session")
def shared():
    folder = pathlib.Path(os.environ.get("DNOC_SHARED", ROOT.parent / "shared"))
    if not (folder / "coco-mini").is_dir():
        pytest.skip("needs real COCO data in ../shared or $DNOC_SHARED")
    return folder


@pytest.fixture(scope="session")
def downloads():
    if not os.environ.get("DNOC_TEST_DOWNLOADS"):
        pytest.skip("downloads DETR or packages; set DNOC_TEST_DOWNLOADS=1")


@pytest.fixture
def real_dinov2(downloads, monkeypatch):
    monkeypatch.delenv("DNOC_DINOV2")


@pytest.fixture(scope="session")
def java():
    if not shutil.which("java"):
        pytest.skip("needs Java")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A folder with drawn `scenes` and their `records`."""
    folder = tmp_path_factory.mktemp("demo")
    dnoc("prepare", *DEMO, f"--data_dir={folder}/scenes", f"--records_dir={folder}/records")
    return folder


def _trained(demo, name, *flags):
    dnoc("train", *flags, f"--records_dir={demo}/records", f"--model_dir={demo}/{name}")
    return demo / name


def _exported(run):
    dnoc("export", f"--model_dir={run}", f"--export_dir={run}-export")
    return pathlib.Path(f"{run}-export")


@pytest.fixture(scope="session")
def dnoc_run(demo):
    return _trained(demo, "dnoc", *DEMO)


@pytest.fixture(scope="session")
def plus_run(demo):
    return _trained(demo, "plus", *DEMO, *PLUS)


@pytest.fixture(scope="session")
def dnoc_export(dnoc_run):
    return _exported(dnoc_run)


@pytest.fixture(scope="session")
def plus_export(plus_run):
    return _exported(plus_run)
