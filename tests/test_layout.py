"""The package's shape, as WORKSPACE.md gives it."""

import re
import subprocess
import sys

import pytest

from tests.commands import ROOT

FOLDERS = """
common text formats datasets vision records selection modeling evaluation outputs serving training
""".split()


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_folder_imports_a_later_one(folder):
    source = "".join(path.read_text() for path in (ROOT / "dnoc_tf" / folder).rglob("*.py"))
    imported = set(re.findall(r"^\s*(?:from|import) dnoc_tf\.(\w+)", source, re.MULTILINE))
    assert imported and imported <= set(FOLDERS[: FOLDERS.index(folder) + 1])


@pytest.mark.parametrize(
    "command", ["", "caption", "serve", "prepare", "train", "evaluate", "export"]
)
def test_help_answers_without_tensorflow(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "dnoc_tf", *command.split(), "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, cwd=ROOT, check=True)
    assert f"dnoc {command}" in result.stdout
    assert "dnoc_tf.common" in result.stderr and "tensorflow" not in result.stderr
