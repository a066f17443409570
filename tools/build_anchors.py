"""Write data/anchors.safetensors: the default namer's vector for each anchor phrase.

Run it after any change to the concept bank. Usage: python tools/build_anchors.py
"""

import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from synground.lexicon.index import Lexicon
from synground.runtime.checkpoints import locate_both
from synground.runtime.prepare import ANCHORS_FILE, float_text_towers, namer_anchors
from synground.text.concepts import anchor_phrases

if __name__ == "__main__":
    phrases = anchor_phrases(Lexicon().built_in.described())
    with tempfile.TemporaryDirectory() as scratch:
        vectors = namer_anchors(float_text_towers(locate_both(), Path(scratch)), phrases)
    save_file({"namer": vectors.astype(np.float16)}, ANCHORS_FILE)
