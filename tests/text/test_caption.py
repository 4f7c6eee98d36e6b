import pytest

from dnoc_tf.text.caption import Caption, Mention, as_sentence


@pytest.mark.parametrize(
    "text, expected",
    [
        ("élans graze", "Élans graze."),
        ("iPhones on a desk", "iPhones on a desk."),
        ("a Dr.", "A Dr."),
    ],
)
def test_a_sentence_has_a_capital_and_a_stop_and_its_mentions_follow(text, expected):
    first = text.split()[0]
    mention = Mention(first, 0, len(first), "label", (0, 0, 1, 1), 1, 1)
    sentence = as_sentence(Caption(text, "", (mention,)))
    assert (sentence.text, sentence.mentions[0].text) == (expected, expected.split()[0])


def test_an_empty_caption_stays_empty():
    assert as_sentence(Caption("", "")).text == ""
