import pytest

from synground.photos.colours import COLOURS
from synground.text.colours import named_colours
from synground.text.spelling import normalise

PLURALS = """
bus/buses knife/knives person/people mouse/mice ski/skis taxi/taxis TV/TVs sheep/sheep
potato/potatoes shoe/shoes cookie/cookies puppy/puppies vase/vases bench/benches cactus/cacti
goose/geese child/children tie/ties leaf/leaves glove/gloves shelf/shelves fireman/firemen
axe/axes lens/lenses tooth/teeth okapi/okapis airpod/airpods quiche/quiches T-shirt/T-shirts
wine_glass/wine_glasses glass_of_milk/glasses_of_milk dog_on_a_leash/dogs_on_leashes
""".split()


@pytest.mark.parametrize("pair", PLURALS)
def test_a_plural_reads_as_its_singular(pair):
    singular, plural = pair.split("/")
    assert normalise(plural) == normalise(singular)


@pytest.mark.parametrize(
    "text",
    ["bus", "glasses", "shorts", "wine glass", "cactus", "human", "letter a", "die cast car", "狗"],
)
def test_meaning_is_not_trimmed(text):
    assert normalise(text) == text


@pytest.mark.parametrize(
    ("phrase", "colours"),
    [
        ("big red car", ["red"]),
        ("black and white cat", ["black", "white"]),
        ("gray cat on a red sofa", ["grey"]),
        ("coche rojo", ["red"]),
        ("weißes Auto", ["white"]),
        ("蓝色的汽车", ["blue"]),
        ("man in a red shirt", []),
        ("red haired woman", []),
        ("white blood cells", []),
        ("sliced orange", []),
    ],
)
def test_only_the_objects_own_colours_count(phrase, colours):
    assert [COLOURS[number] for number in named_colours(normalise(phrase))] == colours
