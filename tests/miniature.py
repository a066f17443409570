"""Photos of coloured ellipses, laid out as the official COCO and LVIS downloads are."""

import numpy as np
from labelled import write_json
from PIL import Image, ImageDraw

from synground.data import coco_classes

WIDTH, HEIGHT = 96, 72
# COCO's name, which OV-COCO holds base, base and novel; LVIS's name and frequency; the colour.
KINDS = (
    ("person", "person", "f", "red"),
    ("car", "car_(automobile)", "c", "lime"),
    ("cat", "hand_glass", "r", "blue"),
)


def ellipse(box):
    x, y, w, h = box
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    corners = [x + w / 2 * (1 + np.cos(angles)), y + h / 2 * (1 + np.sin(angles))]
    return np.column_stack(corners).round(2).ravel().tolist()


def save_sets(root, photos=4):
    """Both splits of both sets. Each photo has a base object on the left and another kind."""
    random, names = np.random.default_rng(0), list(coco_classes())
    for split, first in (("train", 1), ("val", 101)):
        (root / f"{split}2017").mkdir(parents=True)
        images, objects = [], []
        for number in range(first, first + photos):
            photo, file = Image.new("RGB", (WIDTH, HEIGHT), "grey"), f"{number:012}.jpg"
            for kind, left in ((number % 2, 2), (2 if number % 2 else 1, 50)):
                box = [*(random.integers(0, (8, 24)) + np.array([left, 2])).tolist()]
                box += random.integers(26, (36, 46)).tolist()
                ImageDraw.Draw(photo).polygon(ellipse(box), fill=KINDS[kind][-1])
                shape = {"bbox": box, "segmentation": [ellipse(box)], "area": box[2] * box[3] * 0.8}
                objects.append((kind, {"id": len(objects) + 1, "image_id": number} | shape))
            photo.save(root / f"{split}2017" / file, quality=95)
            images.append((file, {"id": number, "width": WIDTH, "height": HEIGHT}))
        coco = {
            "images": [image | {"file_name": file} for file, image in images],
            "annotations": [
                entry | {"category_id": names.index(KINDS[kind][0]) + 1, "iscrowd": 0}
                for kind, entry in objects
            ],
            "categories": [{"id": n, "name": name} for n, name in enumerate(names, 1)],
        }
        lists = {"neg_category_ids": [], "not_exhaustive_category_ids": []}
        lvis = {
            "images": [
                image | lists | {"coco_url": f"http://images.cocodataset.org/{split}2017/{file}"}
                for file, image in images
            ],
            "annotations": [entry | {"category_id": kind + 1} for kind, entry in objects],
            "categories": [
                {"id": n, "name": name, "frequency": frequency}
                for n, (_, name, frequency, _) in enumerate(KINDS, 1)
            ],
        }
        write_json(root / "annotations" / f"instances_{split}2017.json", coco)
        write_json(root / "lvis" / f"lvis_v1_{split}.json", lvis)
    return root
