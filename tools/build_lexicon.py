"""Write data/lexicon.json from the core concepts, WordNet, and SEViC as the validator cleans it.

Usage: python tools/build_lexicon.py WORDNET_DICT_FOLDER SEVIC_JSON
"""

import csv
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from build_word_tables import plurals_of
from vectors import default_towers
from wordnet import WordNet

from synground.arrays import unit
from synground.lexicon.file import AMBIGUOUS, BUILT_IN_FILE, Concept, write_concepts
from synground.lexicon.index import Lexicon, term_key
from synground.lexicon.validation import BROADER, DIFFERENT, NARROWER, Validator

CORE_FILE = Path(__file__).with_name("core_concepts.tsv")
WORDINGS_FILE = Path(__file__).parents[1] / "benchmarks" / "coco_wordings.tsv"
LANGUAGES = ("de", "es", "fr", "zh")
# LVIS names that mean other things too when they stand alone, so they are read as written.
LOOSE_NAMES = {
    "bob",
    "cast",
    "cock",
    "clipper",
    "cone",
    "control",
    "flash",
    "jersey",
    "pad",
    "chap",
    "kennel",
}
LOOSE_NAMES |= {"fish_(food)"}  # WordNet has this sense apart from the animal
# Model-labelled: terms of common concepts that WordNet lists or the validator lets through.
NOT_STRICT = {
    BROADER: "passenger vehicle, public vehicle, road signal, monitoring device, remote device, "
    "portable phone, wireless phone, roadside sign, urban light, foliage, leafage",
    NARROWER: "double-decker, jitney, charabanc, regulatory sign, crt screen, transmission line, "
    "jockey cap, golf cap, little girl, upholstered chair",
    DIFFERENT: "red hot, keypad, big wheel, jewelry chain, optic, murphy, babe",
}
# Model-written: everyday senses of broad words, where WordNet has none, or several.
GROUP_TERMS = {
    "animal.n.01": ["animal", "creature"],
    "vehicle.n.01": ["vehicle"],
    "edible_fruit.n.01": ["fruit"],
    "vegetable.n.01": ["vegetable", "veggie"],
    "child.n.01": ["child", "kid"],
    "appliance.n.02": ["appliance"],
    "cutlery.n.02": ["cutlery", "silverware", "flatware"],
    "clothing.n.01": ["clothing", "clothes"],
    "baggage.n.01": ["luggage", "baggage"],
    "bag.n.01": ["bag"],
    "ma.n.01": ["mom"],
    "hard_hat.n.02": ["hard hat", "hardhat"],
}
# Classes that are searched for with their core concepts. Not every class can be: WordNet makes
# scissors a kind of "bar". `tool.1` stands for `tool.n.01`.
GROUPS = """
object.1 living_thing.1 organism.1 animal.1 vertebrate.1 invertebrate.1 mammal.1 carnivore.1
domestic_animal.1 young.1 young_mammal.1 bird_of_prey.1 aquatic_bird.1 waterfowl.1 reptile.1
arthropod.1 insect.1 aquatic_mammal.1 canine.2 feline.1 big_cat.1 ungulate.1 equine.1 ruminant.1
bovid.1 primate.2 child.1 vehicle.1 wheeled_vehicle.1 public_transport.1 aircraft.1 vessel.2 ship.1
furniture.1 seat.3 appliance.2 home_appliance.1 kitchen_appliance.1 electronic_equipment.1
electronic_device.1 device.1 computer.1 timepiece.1 plumbing_fixture.1 container.1 vessel.3 bag.1
baggage.1 clothing.1 garment.1 overgarment.1 undergarment.1 footwear.2 headdress.1 neckwear.1
tool.1 hand_tool.1 cutter.6 utensil.1 kitchen_utensil.1 tableware.1 cutlery.2 crockery.1 weapon.1
firearm.1 sports_equipment.1 writing_implement.1 brush.2 toiletry.1 bedclothes.1
percussion_instrument.1 stringed_instrument.1 wind_instrument.1 body_part.1 body_of_water.1 food.1
produce.1 edible_fruit.1 citrus.1 berry.1 vegetable.1 root_vegetable.1 baked_goods.1 dessert.1
candy.1 meat.1 seafood.1 dairy_product.1 beverage.1 snack_food.1
""".split()
GROUP_EXTRAS = {
    "child.n.01": ["boy", "girl", "baby"],
    "vehicle.n.01": ["bus", "train", "school bus", "bullet train"],
    "bag.n.01": ["handbag", "suitcase", "briefcase"],
    "cutlery.n.02": ["knife"],
    "baggage.n.01": ["backpack"],
    "dessert.n.01": ["cake", "pie", "cupcake", "brownie", "donut"],
    "footwear.n.02": ["sandal", "boot", "shoe"],
}


def core_rows() -> list[dict[str, list[str]]]:
    """The model-written table, each cell as a list."""
    with CORE_FILE.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [{k: cell.split("; ") if cell else [] for k, cell in row.items()} for row in rows]


def held_out_paraphrases() -> set[str]:
    """The wordings that the benchmarks measure on, which no lexicon may hold."""
    with WORDINGS_FILE.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    columns = [name for name in rows[0] if name.startswith(("paraphrase", "tuning"))]
    return {term_key(row[column]) for row in rows for column in columns}


def core_id(row: dict[str, list[str]]) -> str:
    """The WordNet id, or one made from the name where WordNet has only a broader class."""
    link = "".join(row["wordnet"])
    return link if link and link[0] != "<" else row["name"][0].replace(" ", "_")


def core_concept(row: dict[str, list[str]], sevic: dict, glosses: dict[str, str]) -> Concept:
    name, link, key = row["name"][0], "".join(row["wordnet"]), core_id(row)
    aliases = [term.replace("_", " ").lower() for term in row["sevic"] if term not in LOOSE_NAMES]
    synonyms = {term_key(term): term for term in reversed([name, *row["synonyms"], *aliases])}
    given = [sevic[term]["definition"] for term in row["sevic"]]
    return Concept(
        name,
        key,
        definition=glosses.get(key) or next(iter(given), row["descriptions"][-1]),
        synonyms=sorted(
            term for term in synonyms.values() if term != name and term not in row["homonyms"]
        ),
        plurals=[plural for plural in plurals_of(name)[-1:] if is_new_plural(plural, name)],
        homonyms=row["homonyms"],
        translations={code: row[code] for code in LANGUAGES if row[code]},
        descriptions=row["descriptions"],
        parents=[link[1:]] if link.startswith("<") else [],
        opposites=row["opposites"],
        commonness=int(row["commonness"][0]),
        rejected=dict.fromkeys(row["ambiguous"], AMBIGUOUS),
    )


def is_new_plural(plural: str, name: str) -> bool:
    """Whether the spelling rules would miss it."""
    return not name.endswith("s") and term_key(plural) != term_key(name)


def merge(folder: Path, sevic: dict) -> tuple[dict[str, Concept], dict[str, list[str]]]:
    """The core concepts, then the rest of WordNet; and each core concept's candidate synonyms."""
    wordnet, rows = WordNet(folder), core_rows()
    glosses = {wordnet.id(offset): synset.gloss for offset, synset in wordnet.synsets.items()}
    core = {core_id(row): core_concept(row, sevic, glosses) for row in rows}
    taken = {term_key(term): key for key, terms in GROUP_TERMS.items() for term in terms}
    for concept in core.values():
        taken |= {
            term_key(term): "" for term in (*concept.homonyms, concept.name, *concept.synonyms)
        }
    loose = {term_key(term) for concept in core.values() for term in concept.rejected} | LOOSE_NAMES
    others = wordnet.concepts(taken, loose)
    candidates, held_out = {}, held_out_paraphrases()
    for row, concept in zip(rows, core.values(), strict=True):
        proposed = [term.lower() for key in row["sevic"] for term in sevic[key]["synonyms"]]
        candidates[concept.key] = [t for t in proposed if term_key(t) not in held_out]
        if twin := others.pop(concept.key, None):
            concept.parents = twin.parents
            lemmas = (term for term in (twin.name, *twin.synonyms) if "(" not in term)
            concept.synonyms += [term for term in lemmas if term_key(term) not in loose]
            settled = {term_key(term) for _, term in concept.terms()}
            concept.rejected |= {
                t: r for t, r in twin.rejected.items() if term_key(t) not in settled
            }
    for key, (name, *synonyms) in GROUP_TERMS.items():
        group = others[key]
        terms = [*synonyms, group.name, *group.synonyms]
        group.name, group.commonness = name, 1
        group.synonyms = [t for t in dict.fromkeys(terms) if t != name and "(" not in t]
    concepts = core | others
    for concept in concepts.values():
        concept.parents = [key for key in concept.parents if key in concepts]
    link_narrower(concepts, rows)
    return concepts, candidates


def link_narrower(concepts: dict[str, Concept], rows: list[dict[str, list[str]]]) -> None:
    """WordNet calls a hot dog a sandwich, so among core concepts only the table's links count."""
    ids = {row["name"][0]: core_id(row) for row in rows}
    groups = {name.replace(".", ".n.0") for name in GROUPS}
    for row in rows:
        concepts[core_id(row)].includes = [ids[name] for name in row["includes"]]
    for key in ids.values():
        waiting = list(concepts[key].parents)
        for parent in waiting:
            waiting += [other for other in concepts[parent].parents if other not in waiting]
            if parent in groups:
                concepts[parent].includes.append(key)
    for key, names in GROUP_EXTRAS.items():
        concepts[key].includes = list(
            dict.fromkeys([*concepts[key].includes, *map(ids.get, names)])
        )


@contextmanager
def validator_on(concepts: dict[str, Concept]) -> Iterator[Validator]:
    """A validator that knows these concepts and no others."""
    with tempfile.TemporaryDirectory() as scratch, default_towers() as (interpreter, embed):
        write_concepts(concepts.values(), draft := Path(scratch, "draft.json"))
        mean = interpreter.router.namer_mean
        yield Validator(Lexicon(built_in=draft), lambda phrases: unit(embed(phrases)[0] - mean))


def main(folder: Path, sevic_file: Path) -> None:
    concepts, candidates = merge(folder, json.loads(sevic_file.read_bytes()))
    before = sum(len(concept.synonyms) for concept in concepts.values())
    with validator_on(concepts) as validator:
        validator.sort((concepts[key], terms) for key, terms in candidates.items())
    reasons = {term: reason for reason, terms in NOT_STRICT.items() for term in terms.split(", ")}
    for concept in map(concepts.get, candidates):
        concept.rejected |= {term: reasons[term] for term in concept.synonyms if term in reasons}
        concept.synonyms = [term for term in concept.synonyms if term not in reasons]
    write_concepts(concepts.values(), BUILT_IN_FILE)
    after = sum(len(concept.synonyms) for concept in concepts.values())
    counts = Counter(reason for key in candidates for reason in concepts[key].rejected.values())
    print(f"{len(concepts)} concepts, {after} synonyms ({after - before} new from SEViC)")
    print(f"Rejected for core concepts: {dict(counts)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
