"""Accuracy on the COCO sample, beside transformers' OWL-ViT B/32.

Usage: python benchmarks/accuracy.py COCO_DEV [--half tune] [--device cuda] [--only NAME ...]
"""

import argparse
from pathlib import Path

import numpy as np
from coco_sample import CocoSample

import synground
from synground.bench.peers import OWL_VIT, load_peer
from synground.boxes import suppress
from synground.scoring import DEFAULT_THRESHOLD, MAX_IOU

SETTINGS = {
    "fast": {"detail": "fast"},
    "default": {},
    "detailed": {"detail": "detailed"},
    "float32": {"precision": "float32"},
}


def owl_vit(sample: CocoSample, device: str) -> list[synground.Found]:
    """The peer with its documented prompt, every (box, class) pair, and our NMS."""
    peer, names, results = load_peer(OWL_VIT, device), tuple(sample.classes), []
    for photo in sample.photos:
        outputs, (height, width) = peer.run(photo, [f"a photo of a {name}" for name in names])
        centres, sides = np.split(outputs.pred_boxes[0].cpu().numpy(), 2, axis=1)
        boxes = np.hstack([centres - sides / 2, centres + sides / 2]).clip(0, 1)
        boxes *= [width, height] * 2
        scores = outputs.logits[0].sigmoid().T.cpu().numpy()
        rows, columns = suppress(boxes, scores, 1e-4, MAX_IOU)
        labels = np.array(names, dtype=object)[rows]
        results.append(
            synground.Found(boxes[columns], scores[rows, columns], labels, names, width, height)
        )
    return results


def threshold_figures(sample: CocoSample, results: list[synground.Found]) -> str:
    """F1 at the default and at the best threshold, and how often an absent class gives a box."""
    pairs = list(zip(sample.ids, results, strict=True))
    scores = np.concatenate([found.scores for found in results])
    hits = np.concatenate([sample.hits(photo, found) for photo, found in pairs])
    objects = sum(len(sample.objects(photo)) for photo in sample.ids)

    def f1(threshold: float) -> float:
        return 200 * hits[scores >= threshold].sum() / (objects + (scores >= threshold).sum())

    best = max(np.arange(0.02, 1, 0.01), key=f1)
    absent = alarms = 0
    for photo, found in pairs:
        present = {entry["category_id"] for entry in sample.truth.imgToAnns[photo]}
        shown = {sample.classes[label] for label in found[found.scores >= DEFAULT_THRESHOLD].labels}
        absent += len(sample.classes) - len(present)
        alarms += len(shown - present)
    return (
        f"F1 {f1(DEFAULT_THRESHOLD):.1f} (best {f1(best):.1f} at {best:.2f})  "
        f"absent pairs with a box {100 * alarms / absent:.2f}%"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=["tune", "report"], default="report")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", nargs="+", default=[*SETTINGS, "owlvit"])
    arguments = parser.parse_args()
    sample = CocoSample(arguments.folder, arguments.half)
    for name in arguments.only:
        if name == "owlvit":
            results, more = owl_vit(sample, arguments.device), ""
        else:
            model = synground.load(device=arguments.device, **SETTINGS[name])
            results = list(model.find_many(sample.photos, list(sample.classes), threshold=1e-4))
            more = threshold_figures(sample, results)
        ap, ap50 = sample.average_precision(results)
        print(f"{name:10} AP {ap:.1f}  AP50 {ap50:.1f}  {more}", flush=True)


if __name__ == "__main__":
    main()
