"""A labelled set that no pretrained model knows: three kinds of sticker on real photos."""

import numpy as np
from labelled import coco_labels, write_json
from PIL import Image, ImageDraw

# Made-up jargon, a name with a colour that is not the sticker's, and a word of the lexicon.
NAMES = ["zorp_7", "red tag", "sofa"]
SIZE = (400, 300)


def draw_sticker(image, name, box):
    pen, (left, top, side, _) = ImageDraw.Draw(image), box
    right, bottom = left + side, top + side
    if name == NAMES[0]:
        pen.polygon([(left, bottom), (right, bottom), (left + side / 2, top)], "yellow", "black", 3)
    elif name == NAMES[1]:
        pen.ellipse((left, top, right, bottom), "blue", "white", 6)
    else:
        pen.rectangle((left, top, right, bottom), "lime", "black", 3)
        pen.line((left, top, right, bottom), "black", 4)


def sticker_photo(photos, seed):
    """A photo with one sticker of each kind, and their (name, xywh) pairs."""
    random = np.random.default_rng(seed)
    source = photos[("coffee", "rocket", "motorcycle", "cat")[seed % 4]]
    corner = random.uniform(0, 0.5, 2) * source.size
    window = (*corner, *(corner + np.multiply(source.size, 0.5)))
    image, objects = source.resize(SIZE, Image.Resampling.BICUBIC, window), []
    for column, name in enumerate(random.permutation(NAMES).tolist()):
        side = int(random.integers(50, 90))
        box = (130 * column + int(random.integers(5, 40)), int(random.integers(5, 200)), side, side)
        draw_sticker(image, name, box)
        objects.append((name, box))
    return image, objects


def write_stickers(folder, photos, count, names=NAMES):
    folder.mkdir(parents=True)
    listed = {}
    for seed in range(count):
        image, objects = sticker_photo(photos, seed)
        image.save(folder / f"{seed}.png")
        listed[f"{seed}.png"] = (*SIZE, objects)
    write_json(folder / "labels.json", coco_labels(names, listed))
    return folder
