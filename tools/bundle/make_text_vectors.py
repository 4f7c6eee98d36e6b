"""Stores SigLIP's vectors of the texts that the presets need, in the package.

python -m tools.bundle.make_text_vectors

With them the text tower only runs for a user's own names and words. About ten minutes on two cores.
"""

from dnoc_tf.common import cli, runtime


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    runtime.import_tensorflow()
    from dnoc_tf.serving import presets, stored
    from dnoc_tf.text import nouns
    from dnoc_tf.text.vocabulary import SPECIAL
    from dnoc_tf.vision import text_vectors
    from dnoc_tf.vision.recognisers.names import prompts, rivals_of
    from dnoc_tf.vision.siglip import Siglip

    words = stored.read_config(presets.folder_of("small"))["vocabulary"]
    things = [*rivals_of(words["labels"]), *nouns.built_in()]
    texts = [*things, *prompts(things), *words["words"][len(SPECIAL) :]]
    identity = Siglip().identity()
    vectors = dict(zip(texts, text_vectors.text_vectors(texts, identity, Siglip), strict=True))
    text_vectors.write(text_vectors.SHIPPED, identity, vectors)
    print(f"{len(vectors):,} vectors in {text_vectors.SHIPPED}")


if __name__ == "__main__":
    cli.run(main)
