"""The lexicon file, the built-in lexicon, and users' own terms."""

import csv
import json
from pathlib import Path

import pytest
from checks import assert_same, run_command

import synground
from synground import data
from synground.lexicon.conflicts import find_conflicts
from synground.lexicon.file import BUILT_IN_FILE, Concept, read_concepts, write_concepts
from synground.lexicon.index import Lexicon, term_key
from synground.text.paraphrases import concept_texts

ROOT = Path(__file__).parents[1]
# Stored files of this version must open in every later release.
VERSION_1 = """{"format": "synground-lexicon", "version": 1, "concepts": [
{"name": "cup", "synonyms": ["SKU-17", "bevcon"], "translations": {"fi": ["kuppi"]}},
{"name": "rodent pointer", "id": "mouse.n.04", "synonyms": ["mouse"]},
{"name": "launch tower", "definition": "a steel structure beside a rocket", "plurals": ["towerim"],
 "descriptions": ["lattice mast at a spaceport", "gantry beside a rocket"], "commonness": 2,
 "homonyms": ["stack"], "parents": ["tower.n.01"], "includes": [], "opposites": [],
 "rejected": {"tower": "broader"}}
]}"""


@pytest.fixture(scope="module")
def lexicon():
    return Lexicon()


@pytest.fixture(scope="module")
def own_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("lexicon") / "own.json"
    path.write_text(VERSION_1, encoding="utf-8")
    return path


def names(lexicon, term):
    return [match.concept.name for match in lexicon.lookup(term)]


@pytest.mark.parametrize(
    ("term", "meant"),
    [
        ("Couches", ["couch"]),
        ("settee", ["couch"]),
        ("沙发", ["couch"]),
        ("Hot-Air Balloons", ["hot air balloon"]),
        ("mouse", ["computer mouse", "mouse animal"]),
        ("mouse_(computer_equipment)", ["computer mouse"]),
        ("domestic_ass", ["donkey"]),
        ("thrombocyte", ["platelet"]),
        ("woman", ["woman"]),
        ("piano", ["piano"]),
        ("hut", ["hut"]),
        ("biking", []),
        ("'; DROP TABLE terms; --", []),
    ],
)
def test_built_in_terms(lexicon, term, meant):
    assert names(lexicon, term) == meant


def test_coco_and_lvis_names_are_known(lexicon, data_sets):
    vocabulary = json.loads((data_sets / "sevic" / "sevic.json").read_bytes())
    unknown = {name for name in [*vocabulary, *data.coco_classes()] if not lexicon.knows(name)}
    assert unknown <= {"background"}


def test_the_built_in_lexicon_has_no_faults(lexicon):
    concepts = read_concepts(BUILT_IN_FILE)
    assert len(concepts) > 35_000
    assert [c for c in find_conflicts(concepts, lexicon) if c.is_fault] == []


def test_measured_paraphrases_are_in_no_lexicon_or_training_text(lexicon):
    with (ROOT / "benchmarks" / "coco_wordings.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    held_out = {term_key(row[f"paraphrase_{n}"]) for row in rows for n in (1, 2)}
    assert len(held_out) == 160
    assert [phrase for phrase in held_out if lexicon.lookup(phrase)] == []
    assert held_out.isdisjoint(term_key(query) for _, query in data.other_queries())


def test_the_shipped_table_is_of_this_lexicon(model):
    interpreter = model.engine.queries.interpreter
    weights, table = interpreter.paraphrases
    groups = [list(filter(interpreter.towers.fits, concept_texts(c))) for c in table.concepts]
    texts = [text for group in groups for text in group]
    assert len(texts) == len(table.vectors)
    rows = list(range(0, len(texts), 997))
    fresh = weights.project(interpreter.towers.namer_vectors([texts[row] for row in rows]))
    assert (fresh * table.vectors[rows]).sum(axis=1).min() > 0.9


def test_a_file_survives_writing_and_reading(own_file, tmp_path):
    concepts = read_concepts(own_file)
    write_concepts(concepts, tmp_path / "copy.json")
    assert read_concepts(tmp_path / "copy.json") == concepts
    assert concepts[2].rejected == {"tower": "broader"}


def test_a_file_as_windows_saves_it(own_file, tmp_path):
    path = tmp_path / "Wörter #1?.JSON"
    path.write_text(VERSION_1, encoding="utf-8-sig", newline="\r\n")
    assert names(Lexicon(path), "bevcons") == ["cup"]


def test_own_terms(model, scenes, own_file):
    own = synground.load(device="cpu", lexicon=own_file)
    for jargon, plain in [("SKU-17", "cup"), ("kuppi", "cup"), ("small bevcons", "small cup")]:
        found = own.find(scenes["coffee"], jargon)
        assert_same(found, model.find(scenes["coffee"], plain), labels=False)
    assert not model.find(scenes["coffee"], "SKU-17")
    assert own.understand("bevcon on a table") == model.understand("cup on a table")
    assert [sense.phrase for sense in own.understand("mouse").senses] == ["computer mouse"]
    assert own.understand("steel gantry at the spaceport").senses[0].phrase == "launch tower"
    assert own.understand("sofa") == model.understand("sofa")


def test_an_edited_file_is_read_again(tmp_path):
    for name in ("cup", "saucer"):
        write_concepts([Concept(name, synonyms=["part 7"])], tmp_path / "own.json")
        assert names(Lexicon(tmp_path / "own.json"), "Part 7") == [name]


def test_the_first_file_has_the_last_word(tmp_path):
    files = [tmp_path / "cup.json", tmp_path / "saucer.json"]
    for file in files:
        write_concepts([Concept(file.stem, synonyms=["part 7"])], file)
    assert names(Lexicon(files), "part 7") == ["cup"]
    assert names(Lexicon(files[::-1]), "part 7") == ["saucer"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "version 2"),
        ("synground-lexicon", "other", "format"),
        ('"synonyms": ["SKU', '"synonym": ["SKU', "unknown field `synonym`"),
        ('["kuppi"]', '"kuppi"', "Expected `array`"),
        ('"bevcon"', '" "', "empty synonym"),
        ('"launch tower"', '"cup"', "2 concepts 'cup'"),
        ("]}", "", "not a usable lexicon"),
    ],
)
def test_bad_files_name_their_cause(tmp_path, old, new, cause):
    (tmp_path / "bad.json").write_text(VERSION_1.replace(old, new), encoding="utf-8")
    with pytest.raises(synground.LexiconError, match=cause):
        synground.load(lexicon=tmp_path / "bad.json")


def test_check_lists_conflicts(own_file, tmp_path):
    assert run_command("lexicon", "check", own_file).returncode == 0
    concepts = [
        Concept("widget", synonyms=["doodads", "sofa"]),
        Concept("gadget", synonyms=["Doodad"], parents=["nowhere"]),
    ]
    write_concepts(concepts, tmp_path / "own.json")
    result = run_command("lexicon", "check", tmp_path / "own.json")
    assert result.returncode == 1
    assert "fault: 'doodad' is a strict term of 'widget' and 'gadget'" in result.stdout
    assert "unknown concept 'nowhere'" in result.stdout
    assert "note: 'sofa' now means 'widget'" in result.stdout


@pytest.mark.usefixtures("model")
def test_show_explains_a_word():
    assert "sofas: couch (synonym)" in run_command("lexicon", "show", "sofas").stdout
    assert (
        "Rejected as a synonym of person (narrower)"
        in run_command("lexicon", "show", "woman").stdout
    )
