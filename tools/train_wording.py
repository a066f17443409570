"""Write data/wording.safetensors: the trained text side of the default towers.

Run it after any change to the lexicon's described concepts. Usage: python tools/train_wording.py
"""

from vectors import default_towers

from synground import data
from synground.runtime.wording import save_wording
from synground.training.wording import Corpus, train

if __name__ == "__main__":
    with default_towers() as (interpreter, embed):
        lexicon, router = interpreter.lexicon, interpreter.router
        corpus = Corpus.of(lexicon.built_in.described(), interpreter.towers.fits)
        weights, table = train(corpus, embed, router, lexicon)
    save_wording(weights, table, router, data.FOLDER)
    print("Candidate weights", weights.candidate.round(1), "other", weights.other.round(1))
