import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dnoc_tf import DnocError
from dnoc_tf.formats.caption_files import read_captions
from dnoc_tf.formats.text_files import tidy
from tests.formats.saving import ENCODINGS, TABLES, table

PAIRS = [
    ("été 1.jpg", 'A "café", a\nspoon; a cup.'),
    ("été 1.jpg", "Ein Löffel"),
    ("b.png", "A bus"),
]
EXPECTED = {"été 1.jpg": ('A "café", a spoon; a cup.', "Ein Löffel"), "b.png": ("A bus",)}
ROWS = [("file_name", "caption"), *PAIRS]


def as_json(value):
    return json.dumps(value, ensure_ascii=False)


FORMATS = {
    "coco.json": as_json(
        {
            "images": [{"id": name[0], "file_name": name} for name in EXPECTED],
            "annotations": [{"image_id": name[0], "caption": text} for name, text in PAIRS],
        }
    ),
    "dataset_karpathy.json": as_json(
        {
            "images": [
                {"filename": n, "sentences": [{"raw": t} for t in c]} for n, c in EXPECTED.items()
            ]
        }
    ),
    "Flickr8k.token.txt": "".join(f"{n}#{i}\t{tidy(t)}\n" for i, (n, t) in enumerate(PAIRS)),
    "captions.csv": table(ROWS),
    "metadata.jsonl": "".join(as_json({"file_name": n, "text": t}) + "\n" for n, t in PAIRS),
}


def read(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return {sample.file_name: sample.captions for sample, _ in read_captions(str(path))}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_in_every_encoding_gives_the_same_captions(name, encoding, tmp_path):
    assert read(tmp_path / name, ENCODINGS[encoding](FORMATS[name])) == EXPECTED


@pytest.mark.parametrize("style", TABLES)
def test_every_style_of_table_gives_the_same_captions(style, tmp_path):
    assert read(tmp_path / "captions.csv", TABLES[style](ROWS)) == EXPECTED


def test_an_empty_file_gives_one_message(tmp_path, caplog):
    (tmp_path / "captions.csv").touch()
    with pytest.raises(DnocError, match="holds no captions"):
        read_captions(str(tmp_path / "captions.csv"))
    assert not caplog.records


def test_karpathys_splits_folders_and_ids_are_kept(tmp_path):
    image = {"filepath": "val2014", "filename": "a.jpg", "cocoid": 7, "split": "restval"}
    (path := tmp_path / "d.json").write_text(as_json({"images": [{**image, "sentences": ["Hi"]}]}))
    ((sample, split),) = read_captions(str(path))
    assert (sample.image_id, sample.file_name, split) == (7, "val2014/a.jpg", "train")


@pytest.mark.parametrize(
    "content, cause",
    [
        ("", "holds no captions"),
        ('{"images": [', "not valid JSON"),
        ('# Exported\n{"file_name": "a.jpg", "text": "x"}', "not valid JSON.* line 1"),
        ('{"file_name": "a.jpg", "text": "x"}\n{oops', "line 2 is not valid JSON"),
        ('file,caption\na.jpg,"open\nb.jpg,next\n', "line 2: a quote is never closed"),
        ("file,caption,split\na.jpg,x,holdout", "the split 'holdout'"),
        ("file,caption,split\na.jpg,x,train\na.jpg,y,val", "second split"),
        ('{"annotations": [{"image_id": 1, "bbox": []}]}', "has no 'caption'"),
        ("PK\x03\x04", "save it as CSV"),
    ],
)
def test_a_fault_is_named(content, cause, tmp_path):
    with pytest.raises(DnocError, match=cause):
        read(tmp_path / "captions", content)


@given(
    st.lists(st.text(st.characters(exclude_categories=["Cs", "Cc"])).filter(tidy), min_size=1),
    st.sampled_from(list(TABLES)),
)
def test_any_captions_survive_a_table(tmp_path_factory, captions, style):
    text = TABLES[style]([ROWS[0], *(("a.jpg", caption) for caption in captions)])
    found = read(tmp_path_factory.getbasetemp() / "any.csv", text)
    assert found == {"a.jpg": tuple(map(tidy, captions))}


@given(
    st.sampled_from(list(FORMATS)), st.integers(0, 300), st.integers(0, 30), st.binary(max_size=4)
)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(tmp_path_factory, name, at, cut, put):
    content = FORMATS[name].encode()
    with contextlib.suppress(DnocError):
        assert read(tmp_path_factory.getbasetemp() / name, content[:at] + put + content[at + cut :])


@pytest.mark.parametrize(
    "cell, expected",
    [
        ('["A caf\\u00e9.", "It\'s open."]', ("A café.", "It's open.")),
        ("""['A café.', "It's open."]""", ("A café.", "It's open.")),
        ("""['A café.'\n "It's open."]""", ("A café.", "It's open.")),
        ("[blurred] A café [sic]", ("[blurred] A café [sic]",)),
    ],
)
def test_a_list_in_a_cell_is_several_captions(cell, expected, tmp_path):
    text = TABLES["commas"]([("file", "raw"), ("a.jpg", cell)])
    assert read(tmp_path / "c.csv", text) == {"a.jpg": expected}
