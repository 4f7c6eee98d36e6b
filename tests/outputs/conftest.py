import os
import shutil

import pytest

from tests.outputs.library import Library

_FLAGS = """--disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync""".split()


@pytest.fixture(scope="module")
def page():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the 'dev' extra")
    if not (path := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=path, args=_FLAGS, chromium_sandbox=os.geteuid() != 0
        )
        yield browser.new_context().new_page()
        browser.close()


@pytest.fixture
def library(tmp_path):
    return Library(tmp_path, a="red", b="blue", c="green")
