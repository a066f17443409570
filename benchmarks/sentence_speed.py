"""The time of each new sentence on an encoded photo, beside that of encoding the photo.

Usage: python benchmarks/sentence_speed.py SET [PHOTOS]
"""

import sys
import time

import numpy as np

import synground
from synground.datasets import read_sentences


def timed(job, *arguments):
    start = time.perf_counter()
    result = job(*arguments)
    return result, 1000 * (time.perf_counter() - start)


data = read_sentences(sys.argv[1]).select(limit=int(sys.argv[2]) if sys.argv[2:] else None)
model = synground.load()
model.ground(data[0].photo, "an unheard-of thing")  # opens every network
ask, photos, texts = model.phrases if data.has_captions else model.ground, [], []
for photo, sentences in data.photos.items():
    scene, spent = timed(model.encode, photo)
    photos.append(spent)
    texts += [timed(ask, scene, sentence.text)[1] for sentence in sentences]
print(f"photo: median {np.median(photos):.0f} ms")
print(
    f"text: median {np.median(texts):.0f} ms, mean {np.mean(texts):.0f} ms, "
    f"{np.mean(np.less(texts, np.median(photos) / 4)):.0%} under a quarter of a photo's time"
)
