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
        ("geese", ("goose", "geese", "a", "")),
        ("children", ("child", "children", "a", "")),
        ("cattle", ("cattle", "cattle", "a", "some")),
        ("Canada Geese", ("Canada Geese", "Canada Geese", "a", "some")),
        ("Sea Otters", ("Sea Otters", "Sea Otters", "a", "some")),
        ("slow loris", ("slow loris", "slow lorises", "a", "")),
        ("luggage", ("luggage", "luggage", "a", "piece")),
        ("scissors", ("scissors", "scissors", "a", "pair")),
    ],
)
def test_a_label_gets_its_singular_plural_article_and_unit(label, expected):
    assert name_of(label) == expected


def test_a_given_plural_wins():
    assert name_of("Löffel", "Löffel") == ("Löffel", "Löffel", "a", "")


@pytest.mark.parametrize(
    "typed, unit",
    [("geese", "some"), ("grapes", "some"), ("invoices", "some"), ("suede ankle boots", "pair")],
)
def test_a_plural_that_must_stay_as_typed_gets_a_unit(typed, unit):
    name = name_of(typed, as_typed=True)
    assert (name.singular, name.plural, name.unit) == (typed, typed, unit)
