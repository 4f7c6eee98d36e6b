"""Lists of names as people type them and as spreadsheets save them."""

import pytest

from dnoc_tf import DnocError
from dnoc_tf.formats.label_files import read_labels
from dnoc_tf.formats.things import read_objects
from tests.formats.saving import ENCODINGS
from tests.formats.test_camera_traps import BLANK, CATS, LYNX

LISTS = {
    "quotes": "\"crêpe pan\"\n'egg cup'\n“ladle”",
    "bullets": "- crêpe pan\n* egg cup\n• ladle",
    "numbers": "1. crêpe pan\n2) egg cup\n10. ladle",
    "a checklist": "# Kitchen\n- [x] crêpe pan\n- [ ] egg cup\n- [ ] ladle",
    "commas": "crêpe pan, egg cup, ladle",
    "semicolons": 'crêpe pan; "egg cup";ladle;',
    "trailing commas": '"crêpe pan",\n"egg cup",\n"ladle"',
    "empty columns": "crêpe pan;;\n;;\negg cup;;\nladle;;",
    "a header": "Species\ncrêpe pan\negg cup\nladle",
    "a category": "name,category\ncrêpe pan,pans\negg cup,small\nladle,small",
    "a class first": "Class;Name\npans;crêpe pan\ncups;egg cup\nspoons;ladle",
    "a title": "Stock list\n\nproduct\tprice\ncrêpe pan\t9\negg cup\t2\nladle\t4",
    "Excel's hint": "sep=;\nlatin;common\nsartago;crêpe pan\novarium;egg cup\ntrulla;ladle",
    "Markdown": "| name | n |\n|---|---|\n| crêpe pan | 1 |\n| egg cup | 2 |\n| ladle | 3 |",
}


@pytest.fixture
def saved(tmp_path):
    def saved(text, encoding="plain"):
        (tmp_path / "list.txt").write_bytes(ENCODINGS[encoding](text))
        return str(tmp_path / "list.txt")

    return saved


@pytest.mark.parametrize("encoding", ["plain", "byte-order mark", "CRLF", "Windows-1252", "UTF-16"])
@pytest.mark.parametrize("style", LISTS)
def test_every_style_of_list_gives_the_same_names(style, encoding, saved, capsys):
    assert list(read_objects(saved(LISTS[style], encoding))) == ["crêpe pan", "egg cup", "ladle"]
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    "text, warning",
    [
        ("5 euro note\n50 euro note", ""),
        ('#2 pencil\n12" ruler\n3.5 mm jack', ""),
        ("8 ball\n9 volt battery", "taken as part of the names"),
        ("jar\nlabel\nlid", "'label' is taken for a name"),
        ("jar\ntench, Tinca tinca\nlid", "is taken as one name"),
    ],
)
def test_each_line_stays_whole_and_a_doubt_is_named(text, warning, saved, capsys):
    assert list(read_objects(saved(text))) == text.split("\n")
    said = capsys.readouterr().err
    assert warning in said and bool(said) == bool(warning)


def test_a_class_column_is_a_detectors_label_only_if_it_tells_the_rows_apart(saved):
    assert read_labels(saved("class,name\ns7,jar\ns8,lid")).spoken == {
        "s7": ("jar", ""),
        "s8": ("lid", ""),
    }
    assert read_labels(saved("class,name\nglass,jar\nglass,vase")).listed == ["jar", "vase"]


def test_speciesnets_list_gives_its_species_and_keeps_every_place(saved):
    path = saved(f"{BLANK}\n{CATS}\n{LYNX}\n")
    assert list(read_objects(path)) == ["eurasian lynx"]
    assert read_labels(path).listed == ["blank", "animal", "eurasian lynx"]


@pytest.mark.parametrize(
    "text, cause",
    [
        (f"My species\n{LYNX}", "line 1 is not a SpeciesNet class"),
        ("jar,glass\nlid,tin", "no header says which holds the names"),
        ("label,name\nglass,jar\nglass,vase", "said both 'jar' and 'vase'"),
    ],
)
def test_a_table_that_cannot_be_understood_is_refused(text, cause, saved):
    with pytest.raises(DnocError, match=cause):
        read_objects(saved(text))
