"""The validator against model-labelled verdicts on 900 random SEViC synonyms.

The first half chose its threshold; figures are for the second.
Usage: python benchmarks/validator.py WORDNET_DICT_FOLDER SEVIC_JSON [--half tune]
"""

import argparse
import csv
import json
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tools"))
from build_lexicon import core_id, core_rows, merge, validator_on

from synground.lexicon.index import term_key

LABELS = Path(__file__).with_name("synonym_labels.tsv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wordnet", type=Path)
    parser.add_argument("sevic", type=Path)
    parser.add_argument("--half", choices=["tune", "report"], default="report")
    arguments = parser.parse_args()
    concepts, candidates = merge(arguments.wordnet, json.loads(arguments.sevic.read_bytes()))
    listed = {key: {term_key(t) for t in (c.name, *c.synonyms)} for key, c in concepts.items()}
    with validator_on(concepts) as validator:
        validator.sort((concepts[key], terms) for key, terms in candidates.items())
    keys = {category: core_id(row) for row in core_rows() for category in row["sevic"]}
    with LABELS.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    total, kept, new = Counter(), Counter(), Counter()
    for row in rows[:450] if arguments.half == "tune" else rows[450:]:
        key, term = keys.get(row["category"]), term_key(row["candidate"])
        total[row["verdict"]] += 1
        if key and term in map(term_key, (concepts[key].name, *concepts[key].synonyms)):
            kept[row["verdict"]] += 1
            new[row["verdict"]] += term not in listed[key]
    for verdict, count in total.most_common():
        print(
            f"{verdict:9} {count:3} labelled, {kept[verdict]:3} kept, {new[verdict]:3} of them new"
        )
    print(f"Strict: {total['same'] / total.total():.0%} of SEViC's terms, ", end="")
    print(
        f"{kept['same'] / kept.total():.0%} of those kept, {new['same'] / new.total():.0%} of new"
    )
    print(f"Recall: {kept['same'] / total['same']:.0%}")


if __name__ == "__main__":
    main()
