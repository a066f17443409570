"""Split the paraphrases' loss by how much they resemble a description in the lexicon.

Usage: python benchmarks/paraphrase_overlap.py RESULTS_JSON (of `synground eval --wordings`)
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from synground.lexicon.index import Lexicon, term_key
from synground.text.clauses import CLAUSE_OPENERS


def words(text: str) -> set[str]:
    return set(term_key(text).replace(",", " ").split()) - CLAUSE_OPENERS - {"and", "or"}


if __name__ == "__main__":
    lexicon, groups = Lexicon(), defaultdict(list)
    for row in json.loads(Path(sys.argv[1]).read_bytes())["classes"]:
        known = [words(t) for m in lexicon.lookup(row["name"]) for _, t in m.concept.terms()]
        for column in ("paraphrase_1", "paraphrase_2"):
            entry = row["wordings"][column]
            own = words(entry["wording"])
            is_near = max(len(own & other) / len(own | other) for other in known) >= 0.5
            groups[is_near].append([row["box"]["AP50"]["value"], entry["ap50"]["value"]])
    for is_near, pairs in groups.items():
        named, reworded = np.mean(pairs, axis=0)
        kind = "share half their words with one" if is_near else "do not"
        print(f"{len(pairs)} paraphrases {kind}: loss {1 - reworded / named:.1%}")
