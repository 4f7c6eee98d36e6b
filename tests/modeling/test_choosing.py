import tensorflow as tf

from dnoc_tf.formats.detections import Detections
from dnoc_tf.modeling.beam_search import Found
from dnoc_tf.modeling.choosing import Candidates, Sentences, choose

LOGITS = {b"cat": 0.0, b"dog": 2.0, b"fox": 99.0, b"": 99.0}


def chosen(match, weight):
    words, scores = (
        tf.constant([[[" cat"], [" dog"], [" fox"]]]),
        tf.constant([[[-1.0], [-2], [-9]]]),
    )
    none, empty = tf.fill([1, 3, 1], -1), tf.constant([[""]])
    slots = Detections(
        empty, tf.zeros([1, 1, 4]), tf.zeros([1, 1]), counts=none[:, 0], sources=empty
    )
    candidates = Candidates(Sentences(words, words, none), Found(none, scores, scores))
    return choose(candidates, slots, "", match, weight)["caption"].numpy()[0].decode()


def test_the_photo_decides_among_the_sentences_that_the_writer_finds_likely():
    def match(sentences):
        return tf.constant([[LOGITS[text] for text in sentences.numpy()[0]]])

    assert [chosen(None, 1.0), chosen(match, 0.25), chosen(match, 1.0)] == ["cat", "cat", "dog"]
