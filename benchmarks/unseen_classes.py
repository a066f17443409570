"""The check run: 20 COCO classes leave the lexicon, the bank and all training text.

Every concept that has one of their terms goes, and so does every other term, definition,
description and training query that holds one as a word. The text side is trained again on what is
left. The pretrained towers still know these classes.

Usage: python benchmarks/unseen_classes.py COCO_DEV [--half tune]
"""

import argparse
import csv
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from halves import read_half
from msgspec.structs import replace as replace_fields

import synground
from synground.arrays import Array
from synground.evaluation import Predictions, evaluate
from synground.evaluation.inference import MIN_SCORE
from synground.lexicon.file import BUILT_IN_FILE, Concept, read_concepts, write_concepts
from synground.lexicon.index import Lexicon, term_key
from synground.results.assembly import assemble
from synground.scene import Candidates, Evidence, TowerScene
from synground.scoring import select
from synground.text.concepts import anchor_phrases
from synground.text.routing import Router
from synground.text.spelling import normalise
from synground.text.understanding import Interpreter
from synground.training.wording import Corpus, train

sys.path.insert(0, str(Path(__file__).parents[1] / "tools"))
from vectors import default_towers

WORDINGS = Path(__file__).with_name("coco_wordings.tsv")
# Every fourth class is removed, counted from here. Settings were chosen on other classes.
FIRST_CLASS = {"tune": 1, "report": 3}
COLUMNS = {"tune": ("tuning_1", "tuning_2"), "report": ("paraphrase_1", "paraphrase_2")}


def without(terms: re.Pattern[str], removed: set[str], concept: Concept) -> Concept | None:
    """What is left of a concept."""

    def clean(texts: list[str]) -> list[str]:
        return [text for text in texts if not terms.search(term_key(text))]

    if concept.key in removed or not clean([concept.name]):
        return None
    return replace_fields(
        concept,
        definition="".join(clean([concept.definition])),
        synonyms=clean(concept.synonyms),
        homonyms=clean(concept.homonyms),
        descriptions=clean(concept.descriptions),
        opposites=clean(concept.opposites),
        rejected={term: concept.rejected[term] for term in clean(list(concept.rejected))},
    )


def interpreter_without(names: list[str], folder: Path) -> Interpreter:
    """A text side that has never met these names."""
    with default_towers() as (full, embed):
        removed = [match.concept for name in names for match in full.lexicon.lookup(name)]
        words = {term_key(t) for c in removed for t in (c.name, *c.synonyms, *c.homonyms)}
        terms = re.compile(rf"\b({'|'.join(map(re.escape, words))})\b")
        keys = {concept.key for concept in removed}
        left = (without(terms, keys, concept) for concept in read_concepts(BUILT_IN_FILE))
        write_concepts(filter(None, left), folder / "lexicon.json")
        lexicon = Lexicon(built_in=folder / "lexicon.json")
        bank, every = (
            lexicon.built_in.described(),
            anchor_phrases(full.lexicon.built_in.described()),
        )
        names_left = [concept.name for concept in bank]
        others = [p for p in every if p not in names_left and not terms.search(term_key(p))]
        rows = [every.index(phrase) for phrase in (*names_left, *others)]
        router = replace(
            Router.fit(full.router.namer[rows], full.router.proposer[rows], len(bank)),
            namer_colours=full.router.namer_colours,
            proposer_colours=full.router.proposer_colours,
        )
        corpus = Corpus.of(bank, full.towers.fits)
        corpus = replace(corpus, others=[o for o in corpus.others if not terms.search(o[1])])
        trained = train(corpus, embed, router, lexicon)
        return Interpreter(lexicon, full.towers, router, [*names_left, *others], lambda: trained)


def against(evidence: Evidence, bank: Array) -> Evidence:
    """A tower's evidence against another bank."""
    return replace(evidence, bank=np.logaddexp.reduce(evidence.logits(bank), axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=["tune", "report"], default="report")
    arguments = parser.parse_args()
    dataset = read_half(arguments.folder, arguments.half)
    model = synground.load(device="cpu", expert=False)  # it would know the removed classes
    with WORDINGS.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))[FIRST_CLASS[arguments.half] :: 4]
    names = tuple(row["class"] for row in rows)
    with tempfile.TemporaryDirectory() as scratch:
        reduced = interpreter_without(list(names), Path(scratch))
    scenes = [model.encode(sample.path) for sample in dataset.samples]
    namer, proposer = reduced.router.bank

    def rebank(seen: Candidates) -> Candidates:
        evidence = {
            "namer": against(seen.namer, namer),
            "proposer": against(seen.proposer, proposer),
        }
        return replace(seen, **evidence)

    rebanked = [replace(scene, candidates=rebank(scene.candidates)) for scene in scenes]

    def ap50(interpreter: Interpreter, views: list[TowerScene], column: str) -> float:
        queries = [interpreter.understand(normalise(row[column])) for row in rows]
        results = [
            assemble(scene, select(scene, names, queries, model.engine.judge, MIN_SCORE), {})[:100]
            for scene in views
        ]
        result = evaluate(
            dataset, predictions=Predictions.from_found(dataset, results), resamples=0
        )
        return float(
            np.nanmean([row.box["AP50"].value for row in result.classes if row.name in names])
        )

    print("Removed:", ", ".join(names))
    usual = ap50(model.engine.queries.interpreter, scenes, "class")
    print(f"{'in the lexicon':14} AP50 {usual:.1f}")
    for column in ("class", *COLUMNS[arguments.half], "zh", "de", "es"):
        value = ap50(reduced, rebanked, column)
        print(f"{column:14} AP50 {value:.1f}  loss {1 - value / usual:.1%}", flush=True)


if __name__ == "__main__":
    main()
