import pytest
import tensorflow as tf

from dnoc_tf.modeling.choosing import Sentences
from dnoc_tf.modeling.fluent.shortening import Shortening


def shortened(text, detail=False):
    """A word marked with ? is a guess, and one with ! must stay."""
    marked = text.split() + [""] * 3
    bare = [word.strip("?!") for word in marked]
    words = tf.constant([[word if word in ("", ".", ",") else f" {word}" for word in bare]])
    log_probs = tf.constant([[-9.0 if "?" in word else -0.1 for word in marked]])
    fixed, slots = tf.constant([["!" in word for word in marked]]), tf.fill(words.shape, -1)
    result = Shortening()(Sentences(words, words, slots), log_probs, fixed, tf.constant(detail))
    return b"".join(result.words[0].numpy()).decode().strip()


@pytest.mark.parametrize(
    "text, expected",
    [
        ("a dog on a rug beside a chair", "a dog on a rug beside a chair"),
        ("a dog on a rug beside a chair?", "a dog on a rug"),
        ("a dog on a rug in front of a door?", "a dog on a rug"),
        ("a dog with a ball lying next to a door?", "a dog with a ball"),
        ("a man near a brick building with a door?", "a man near a brick building"),
        ("a dog lying on a rug?", "a dog lying on a rug"),
        ("a dog on a rug beside Rex!?", "a dog on a rug beside Rex"),
        ("a cat between a chair and a door?", "a cat between a chair and a door"),
        ("a room with a bed , a desk and a lamp?", "a room with a bed and a desk"),
        ("a brown? owl on a branch", "an owl on a branch"),
        ("a frog with red? eyes", "a frog with red eyes"),
        ("a frog on a leaf with red? eyes", "a frog on a leaf"),
        (
            "several colorful bow ties spread on a table?",
            "several colorful bow ties spread on a table",
        ),
        ("a frog with big? red eyes", "a frog with red eyes"),
        ("a dog has fur and a black? nose", "a dog has fur and a black nose"),
        ("a hat with a band near a red? cup!", "a hat with a band near a cup"),
        ("a dot on a gray? background", "a dot on a gray background"),
        ("a black? and white cat", "a black and white cat"),
        ("an orange? on a plate", "an orange on a plate"),
        ("four? ducks on a pond", "several ducks on a pond"),
        ("four? wugs! on a pond", "four wugs on a pond"),
        ("a macaw? on a branch", "a parrot on a branch"),
        ("a macaw!? on a branch", "a macaw on a branch"),
    ],
)
def test_a_caption_loses_what_is_a_guess_and_stays_english(text, expected):
    assert shortened(text) == expected


def test_a_description_loses_one_doubtful_later_sentence_and_keeps_two():
    assert (
        shortened("a dog? sits . it has spots? . grass grows .", True) == "a dog sits. grass grows."
    )
    assert shortened("a dog sits . it has spots? .", True) == "a dog sits. it has spots."
