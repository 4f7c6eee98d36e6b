import pytest

from dnoc_tf.formats.sample import Sample
from dnoc_tf.outputs import tables
from dnoc_tf.text.caption import Caption


def written(name, file_name, text):
    sheet = tables.empty(name)
    sheet.rows.append(row := sheet.cells(Sample(1, file_name), Caption(text, "")))
    read = tables.parsed(sheet.content().lstrip("\ufeff"), name).rows[0]
    assert (read["file_name"], read["caption"]) == (file_name, text)
    return sheet.written(row)[:2]


@pytest.mark.parametrize("sign", "=+-@＝＋－＠")
def test_a_cell_that_starts_like_a_formula_is_kept_as_text_and_read_back(sign):
    assert written("a.csv", f"{sign}1.jpg", f"{sign}sks") == [f"'{sign}1.jpg", f"'{sign}sks"]


@pytest.mark.parametrize("text", ["=1", "@SUM(1)", "-2+cmd|' /C calc'!A0", "+[a.xls]b!A1"])
def test_metadata_csv_guards_only_what_could_run(text):
    assert written("metadata.csv", "-1.jpg", text) == ["./-1.jpg", f"'{text}"]
    assert written("metadata.csv", "a.jpg", "@sks, a dog!") == ["a.jpg", "@sks, a dog!"]
