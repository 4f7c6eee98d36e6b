import pytest

from dnoc_tf import DnocError
from dnoc_tf.formats.exclusions import read_excluded
from tests.formats.saving import ENCODINGS


@pytest.mark.parametrize(
    "given, forms",
    [
        ("man, Woman", "man,men,woman,women"),
        ("people", "person,people"),
        ("children's", "child,children"),
        ("sitting", "sit,sits,sat,sitting"),
        ("big", "big,bigger,biggest"),
        ("axolotls", "axolotl,axolotls"),
        ("coco", "coco,cocos"),
        ("T-shirt", "t-shirt,t-shirts,t shirt,t shirts"),
        ("hold hands;glass of wine", "holding hands,held hands,glasses of wine"),
        (["name", "label", "sea_otter"], "name,labels,sea otters"),
    ],
)
def test_every_inflection_is_excluded(given, forms):
    assert set(forms.split(",")) <= set(read_excluded(given))


def test_a_phrase_does_not_exclude_its_words():
    assert not {"hot", "dog", "dogs"} & set(read_excluded("hot dog"))
    assert read_excluded(None) == read_excluded("") == read_excluded([]) == ()


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "text", ['# never\n- man  # or men\n"café";dog,\n', '["man","café","dog"]']
)
def test_a_file_gives_the_same_however_it_was_saved(text, encoding, tmp_path):
    (path := tmp_path / "words.txt").write_bytes(ENCODINGS[encoding](text))
    assert read_excluded(path) == read_excluded(str(path)) == read_excluded("man,café,dog")


@pytest.mark.parametrize(
    "given, cause",
    [("lost.txt", "lost.txt is neither"), ("man,?", "no letters"), ([3], "must be words")],
)
def test_what_is_no_word_is_refused(given, cause):
    with pytest.raises(DnocError, match=cause):
        read_excluded(given)


def test_man_and_woman_bring_their_pronouns():
    assert {"he", "his", "him", "she", "her"} <= set(read_excluded("men,Woman"))
    assert "she" not in read_excluded("man")
