"""The built-in list of nouns, which tools/make_nouns.py draws from public lists."""

import csv
import functools
import importlib.resources


@functools.cache
def built_in() -> dict[str, str]:
    """Each noun, with the list that it comes from."""
    table = importlib.resources.files("dnoc_tf").joinpath("bundled/nouns.csv").read_text("utf-8")
    return {row["name"]: row["source"] for row in csv.DictReader(table.splitlines())}
