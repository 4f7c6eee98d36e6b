"""The benchmark reaches behind `Captioner` to time the writer alone, so a redesign can break it."""

from tools.benchmarks import fluent


def test_the_writer_alone_gives_a_sentence_for_each_photo(downloads, shared):
    photos = sorted(map(str, (shared / "things" / "images").iterdir()))[:2]
    fish, other = fluent.writer_alone(photos)()
    assert "fish" in fish
    assert other and "fish" not in other
