import pytest

from dnoc_tf import DnocError
from dnoc_tf.formats.label_files import read_labels
from tests.formats.saving import ENCODINGS

FORMATS = {
    "map.pbtxt": """# A label map
item { name: "/m/01" id: 1 display_name: "Löffel" keypoints { id: 9 label: "tip" } }
item {
  id: 3
  name: 'robot vacuum'
}""",
    "octal.pbtxt": r'item { id: 1 name: "L\303\266ffel" } item { id: 3 name: "robot vacuum" }',
    "coco.json": '{"categories": [{"id": 1, "name": "Löffel"}, {"id": 3, "name": "robot vacuum"}]}',
    "data.yaml": "path: x\nnames:\n  1: Löffel\n  3: robot vacuum\n",
    "table.csv": "ID;Label\n1,0;Löffel\n3.0;robot vacuum\n",
    "numbered.txt": "1 Löffel\n3 robot vacuum\n",
}


def read(path, content):
    path.write_bytes(content)
    return read_labels(str(path))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_in_every_encoding_gives_the_same_classes(name, encoding, tmp_path):
    labels = read(tmp_path / name, ENCODINGS[encoding](FORMATS[name]))
    assert labels.by_id == {1: "Löffel", 3: "robot vacuum"}


def test_a_table_gives_spoken_names_and_plurals(tmp_path):
    labels = read(tmp_path / "l.csv", b"label,name,plural\nsku_17,cactus,cacti\ndog,,\n")
    assert labels.spoken == {"sku_17": ("cactus", "cacti")}


def test_where_a_plain_list_starts_is_said_when_it_cannot_be_told(tmp_path, capsys):
    labels = read(tmp_path / "l.txt", b"cat\ndog\nyak\n")
    options = [labels.counted_from(1), labels.counted_from(0)]
    assert (labels.choose({0, 1}, options)[1], labels.choose({1, 3}, options)[1]) == ("dog", "cat")
    assert not capsys.readouterr().err
    assert labels.choose({1}, options)[1] == "cat"
    assert "'cat' is taken as class 1, which could also be 'dog'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "no classes"),
        (b"item { name: 'a' ", "whole label map"),
        (b"1,a\n1,b", "both 'a' and 'b'"),
        (b"label,name\n", "no classes"),
        (b"[" * 100_000, "nested too deeply"),
        (b"item { " * 100_000, "nested too deeply"),
        (b"names:\n" + b" -" * 5000 + b" a", "nested too deeply"),
        (b"a: &a [x, x]\nnames: [*a, *a]", "must be text"),
    ],
    ids=range(8),
)
def test_a_fault_is_named(content, cause, tmp_path):
    with pytest.raises(DnocError, match=cause):
        read(tmp_path / "labels.yaml" if b":" in content else tmp_path / "labels", content)
