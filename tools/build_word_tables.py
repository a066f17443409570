"""Write the tables that come from WordNet.

data/plurals.tsv holds the words that `regular_singular` gets wrong, data/coloured_names.txt the
names that begin with a colour, and data/word_classes.tsv each word's parts of speech.
Usage: python tools/build_word_tables.py WORDNET_DICT_FOLDER
"""

import sys
from collections import defaultdict
from pathlib import Path

from wordfreq import zipf_frequency

from synground import data
from synground.photos.colours import COLOURS
from synground.text.spelling import normalise, regular_singular

# Model-written lists. These name something else without their ending, or are no plurals.
UNCHANGED = """
glasses shorts tights fries spectacles overalls briefs pants slacks scissors pliers tongs shears
goggles tweezers binoculars sunglasses eyeglasses trousers jeans pajamas pyjamas clothes suspenders
clippers news goods woods ruins remains grits does always perhaps towards besides hers ours yours
theirs his whereas lens canvas species series gas atlas christmas data media opera dive cola
pepperoni salami graffiti broccoli timpani biscotti lexus mercedes adidas texas paraguas
microondas glas
""".split()
CHOSEN = {
    "people": "person", "persons": "person", "men": "man", "women": "woman", "dice": "die",
    "leaves": "leaf", "axes": "axe", "bases": "base", "tvs": "tv", "pcs": "pc", "cds": "cd",
    "scissor": "scissors", "plier": "pliers", "goggle": "goggles", "tweezer": "tweezers",
    "sunglass": "sunglasses", "eyeglass": "eyeglasses", "trouser": "trousers", "jean": "jeans",
    "pant": "pants", "pajama": "pajamas", "binocular": "binoculars", "tong": "tongs",
    "hoodies": "hoodie", "selfies": "selfie", "cookies": "cookie", "chilies": "chili",
    "chillies": "chilli", "emojis": "emoji", "[glasses] of": "glass", "busses": "bus",
    "buses": "bus", "lenses": "lens", "canvases": "canvas", "veggies": "veggie",
    "taxis": "taxi", "ax": "axe", "beanies": "beanie", "smoothies": "smoothie",
    "sharpies": "sharpie", "onesies": "onesie", "scrunchies": "scrunchie", "plushies": "plushie",
}  # fmt: skip
MIN_FREQUENCY = 2.3  # on the Zipf scale
GLASS_KINDS = "wine beer water drinking champagne shot cocktail martini pint magnifying".split()


def plurals_of(noun: str) -> list[str]:
    """Every regular way to make a noun plural."""
    if noun.endswith(("s", "x", "z", "sh")):
        return [noun + "es"]
    if noun.endswith(("o", "ch")):
        return [noun + "es", noun + "s"]
    if noun.endswith("y") and noun[-2] not in "aeiou":
        return [noun[:-1] + "ies"]
    return [noun[:-3] + "men"] if noun.endswith("man") else [noun + "s"]


def common_words(folder: Path, part: str) -> set[str]:
    """WordNet's single lower-case words of one part of speech; proper names are left out."""
    words = set()
    for line in (folder / f"data.{part}").read_text().splitlines():
        if not line.startswith(" "):
            fields = line.split()
            words.update(fields[4 : 4 + 2 * int(fields[3], 16) : 2])
    return {word for word in words if word.isalpha() and word.islower() and len(word) > 1}


def write_plurals(folder: Path) -> None:
    nouns = common_words(folder, "noun")
    known = nouns | common_words(folder, "adj") | common_words(folder, "verb")
    singular = {}
    for noun in sorted(nouns):
        for plural in plurals_of(noun):
            guess = regular_singular(plural)
            if guess not in nouns or (guess == plural and plural not in known):
                singular[plural] = noun
    for word in known:
        if regular_singular(word) not in nouns:
            singular.setdefault(word, word)
    for line in (folder / "noun.exc").read_text().splitlines():
        plural, noun, *_ = line.split()
        guess = regular_singular(plural)
        irregular = guess not in nouns or guess == plural or plural.endswith("ves")
        only_plural = plural not in nouns or plural in (
            "teeth",
            "oxen",
            "fungi",
            "bacteria",
            "feet",
        )
        if noun in nouns and irregular and only_plural:
            singular[plural] = noun
    singular |= {word: word for word in UNCHANGED} | CHOSEN
    singular |= {f"{kind} [glasses]": "glass" for kind in GLASS_KINDS}
    # A result must be final, or a singular and its plural would end up apart.
    singular = {word: singular.get(noun, regular_singular(noun)) for word, noun in singular.items()}
    rows = [
        f"{word}\t{noun}\n"
        for word, noun in sorted(singular.items())
        if regular_singular(word) != noun
    ]
    (data.FOLDER / "plurals.tsv").write_text("".join(rows), encoding="utf-8")


def write_coloured_names(folder: Path) -> None:
    lemmas = (line.partition(" ")[0] for line in (folder / "index.noun").read_text().splitlines())
    starts = tuple(f"{colour}_" for colour in (*COLOURS, "gray"))
    # WordNet lists these for their figurative or specialist senses.
    literal = {
        "black sheep",
        "white horse",
        "white elephant",
        "red flag",
        "white flag",
        "black box",
    }
    literal |= {"black cat", "white tie", "black tie", "black belt", "red hat", "red light"}
    literal |= {"green light", "yellow light", "yellow jacket", "white book", "blue book"}
    literal |= {"blue jeans", "brown cup", "white cake", "white house", "black kite", "white line"}
    literal |= {"red line", "green line"}
    names = {normalise(lemma) for lemma in lemmas if lemma.startswith(starts)} - literal
    names = {name for name in names if " and " not in name}
    (data.FOLDER / "coloured_names.txt").write_text("".join(f"{name}\n" for name in sorted(names)))


def write_word_classes(folder: Path) -> None:
    """Each word's weight as a noun, verb, adjective, adverb and irregular participle.

    A weight is its senses plus twice its count in WordNet's tagged texts. Plain nouns are left
    out, as an unknown word is taken for one.
    """
    weights = defaultdict(lambda: [0] * 5)
    for column, part in enumerate(("noun", "verb", "adj", "adv")):
        common = common_words(folder, part)
        for fields in map(str.split, (folder / f"index.{part}").read_text().splitlines()):
            if fields[0] in common or (part == "adj" and fields[0].isalpha()):
                weights[fields[0]][column] = int(fields[2])
    for key, _, count in map(str.split, (folder / "cntlist.rev").read_text().splitlines()):
        word, _, sense = key.partition("%")
        if word in weights:
            weights[word][(0, 1, 2, 3, 2)[int(sense[0]) - 1]] += 2 * int(count)
    for form, verb, *_ in map(str.split, (folder / "verb.exc").read_text().splitlines()):
        if not form.endswith(("ing", "s", "ed")) or form in ("fed", "led"):
            weights[form][4] = weights[verb][1] // 3
    rows = [
        "\t".join(map(str, (word, *row))) + "\n"
        for word, row in sorted(weights.items())
        if (any(row[1:]) or word.endswith(("ing", "ed", "ly", "er", "est")))
        and any(row)
        and word.isalpha()
        and zipf_frequency(word, "en") >= MIN_FREQUENCY
    ]
    (data.FOLDER / "word_classes.tsv").write_text("".join(rows), encoding="utf-8")


if __name__ == "__main__":
    write_plurals(Path(sys.argv[1]))
    write_coloured_names(Path(sys.argv[1]))
    write_word_classes(Path(sys.argv[1]))
