import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from dnoc_tf.vision.text_reader import TextReader, is_quotable


@pytest.fixture(scope="module")
def read():
    (reader := TextReader()).load()

    def read(size, *lines):
        image = Image.new("RGB", size, "white")
        for top, height, text in lines:
            ImageDraw.Draw(image).text((20, top), text, "black", ImageFont.load_default(height))
        return reader(np.asarray(image))

    return read


def test_the_heading_comes_first_with_its_box_and_a_card_number_is_left_out(read):
    lines = (
        (20, 18, "Close window"),
        (90, 44, "Payment failed"),
        (200, 24, "Card 4111 1111 1111 1111"),
    )
    heading, other = read((480, 260), *lines)
    assert (heading.label, other.label) == ('"Payment failed"', '"Close window"')
    assert heading.box == pytest.approx((0.04, 0.37, 0.68, 0.54), abs=0.06)


def test_a_tall_image_is_read_to_its_end_and_each_line_once(read):
    found = read(
        (300, 3600), (30, 20, "Weekend trip"), (590, 20, "On the seam"), (3500, 20, "Good night")
    )
    assert sorted(found.labels) == ['"Good night"', '"On the seam"', '"Weekend trip"']


@pytest.mark.parametrize("size", [(1, 1), (4000, 12), (12, 4000), (64, 64)])
def test_an_image_of_any_shape_may_hold_no_text(read, size):
    assert not read(size)


@pytest.mark.parametrize(
    "line", ["Sales 2019-2024", "Q3 revenue in 2022", "Route 66", "File not found"]
)
def test_words_with_years_and_small_numbers_are_quoted(line):
    assert is_quotable(line)


@pytest.mark.parametrize(
    "line",
    [
        "Call +1 (555) 010-0199",
        "Tel. 01 23 45 67 89",
        "Visa **** 4242",
        "Your card ending in 4242 was declined.",
        "IBAN DE89 3704 0044",
        "write to ann@example.org",
        "© Some Studio",
        "www.example.com",
        "File Edit View Help",
        "x 7",
    ],
)
def test_private_numbers_watermarks_menus_and_stray_letters_are_not(line):
    assert not is_quotable(line)
