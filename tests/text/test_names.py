import pytest

from dnoc_tf.text.names import name_of


@pytest.mark.parametrize(
    "label, expected",
    [
        ("robot_vacuum", ("robot vacuum", "robot vacuums", "a", "")),
        ("elephant", ("elephant", "elephants", "an", "")),
        ("hour glass", ("hour glass", "hour glasses", "an", "")),
        ("bottle of wine", ("bottle of wine", "bottles of wine", "a", "")),
        ("Löffel", ("Löffel", "Löffels", "a", "")),
        ("Christmas Berry", ("Christmas Berry", "Christmas Berries", "a", "")),
        ("8 ball", ("8 ball", "8 balls", "an", "")),
        ("grapes", ("grape", "grapes", "a", "")),
        ("Canis latrans", ("Canis latrans", "Canis latrans", "a", "")),
        ("Dr. Martens", ("Dr. Martens", "Dr. Martens", "a", "")),
        ("AirPods", ("AirPods", "AirPods", "an", "")),
        ("LEGO", ("LEGO", "LEGOs", "a", "")),
        ("burrito", ("burrito", "burritos", "a", "")),
        ("cherry tomato", ("cherry tomato", "cherry tomatoes", "a", "")),
        ("elk", ("elk", "elk", "an", "")),
        ("bus", ("bus", "buses", "a", "")),
        ("luggage", ("luggage", "luggage", "a", "piece")),
        ("scissors", ("scissors", "scissors", "a", "pair")),
    ],
)
def test_a_label_gets_its_singular_plural_article_and_unit(label, expected):
    assert name_of(label) == expected


def test_a_given_plural_wins():
    assert name_of("Löffel", "Löffel") == ("Löffel", "Löffel", "a", "")
