"""Small labelled sets and predictions, made up for the tests."""

import json

import numpy as np

WIDTH, HEIGHT = 320, 280


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content), encoding="utf-8")
    return path


def coco_labels(names, photos):
    """`photos` maps a file name to its width, height and (class name, xywh) pairs. Ids from 0."""
    return {
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
        "images": [
            {"id": number, "file_name": file, "width": width, "height": height}
            for number, (file, (width, height, _)) in enumerate(photos.items())
        ],
        "annotations": [
            {"image_id": number, "category_id": names.index(name), "bbox": list(box)}
            for number, (*_, objects) in enumerate(photos.values())
            for name, box in objects
        ],
    }


def as_predictions(labels):
    return [entry | {"score": 1} for entry in labels["annotations"] if not entry.get("iscrowd")]


def diamond(box):
    x, y, w, h = box
    return [[x + w / 2, y, x + w, y + h / 2, x + w / 2, y + h, x, y + h / 2]]


def random_test(names, *, federated=False, photos=30, seed=0):
    """Labels of every size, with crowds or LVIS's lists, and noisy predictions with tied scores."""
    random = np.random.default_rng(seed)
    ids = np.arange(len(names)) * 2 + 1
    images, objects, rows = [], [], []

    def any_box():
        return np.hstack([random.uniform(0, 60, 2), random.uniform(8, 200, 2)])

    def row(photo, category, box, best):
        box = np.abs(box).round(2).tolist()
        score = round(random.uniform(0, best), 2)
        return {"image_id": photo, "category_id": int(category), "bbox": box, "score": score}

    for photo in (3 * random.permutation(photos) + 1).tolist():
        present = random.choice(ids, random.integers(7))
        images.append({"id": photo, "file_name": f"{photo}.jpg", "width": WIDTH, "height": HEIGHT})
        if federated:
            images[-1]["neg_category_ids"] = np.setdiff1d(random.choice(ids, 3), present).tolist()
            images[-1]["not_exhaustive_category_ids"] = present[: random.integers(2)].tolist()
        for category in present.tolist():
            box = any_box().round(2)
            objects.append(
                {"id": len(objects) + 1, "image_id": photo, "category_id": category}
                | {"bbox": box.tolist(), "area": box[2] * box[3] / 2, "segmentation": diamond(box)}
                | {"iscrowd": int(not federated and random.random() < 0.1)}
            )
            rows += [row(photo, category, box + random.normal(0, 4, 4), 1) for _ in range(2)]
        # One photo has more boxes than either benchmark allows.
        for category in random.choice(
            ids[:2] if len(images) == 1 else ids, 400 if len(images) == 1 else 8
        ):
            rows.append(row(photo, category, any_box(), 0.7))
    categories = [
        {"id": int(ids[n]), "name": name, "frequency": "rcf"[n % 3]} for n, name in enumerate(names)
    ]
    return {"info": {}, "images": images, "annotations": objects, "categories": categories}, rows
