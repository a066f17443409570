"""`evaluate`: from a set and a model, a detector or predictions to an `Evaluation`."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from synground.arrays import Array
from synground.datasets import Dataset, SentenceSet, holds_sentences, read_dataset
from synground.errors import DataError, SyngroundError
from synground.evaluation.audit import Audit, audit
from synground.evaluation.bootstrap import Estimate, class_mean, draw_weights, resample
from synground.evaluation.detection import detecting
from synground.evaluation.inference import predicting
from synground.evaluation.matching import Matches, match
from synground.evaluation.mistakes import best_threshold, mistakes_at
from synground.evaluation.predictions import Predictions
from synground.evaluation.protocols import Protocol, choose_protocol
from synground.evaluation.result import ClassResult, Evaluation, Reworded
from synground.evaluation.substitution import Column, Substitution, compare, count_same
from synground.evaluation.wordings import Wordings, by_position, read_wordings
from synground.model import Model, load
from synground.provenance import Provenance
from synground.scoring import check_threshold

if TYPE_CHECKING:
    from synground.detector import Detector

PathLike = str | os.PathLike[str]
Draws = dict[str, Array]
RESAMPLES = 1000
CLASS_METRICS = ("AP", "AP50", "AP75")


def evaluate(
    data: Dataset | PathLike,
    model: Model | None = None,
    *,
    detector: "Detector | None" = None,
    predictions: Predictions | PathLike | None = None,
    protocol: str | None = None,
    wordings: Wordings | PathLike | None = None,
    masks: bool = False,
    provenance: Provenance | PathLike | None = None,
    threshold: float | None = None,
    max_boxes: int | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Evaluation:
    """Score a model, or any detector's predictions, on a labelled set.

    Args:
        data: A `Dataset`, or a path for `read_dataset`.
        model: The default model if none of this, `detector` and `predictions` is given.
        detector: An F-ViT from `synground.detector.Detector.load`.
        predictions: A COCO results file, or `Predictions` for this `Dataset`.
        protocol: "coco", "ov-coco" or "ov-lvis"; by default the one that fits the labels.
        wordings: A file for `read_wordings`, or what that returns. Not for predictions.
        masks: Also score masks; a model's come from SAM.
        provenance: What the predictions' detector was trained on; by default unknown.
        threshold: For mistakes and same boxes; AP does not depend on it. By default the model's
            own, or else the one with the best F1.
        max_boxes: Replaces the protocol's limit on a photo's boxes.
        resamples: Of the photos, for intervals; 0 for none.
        seed: Of the resamples.
    """
    check_request(model is not None, detector, predictions, wordings, provenance)
    if isinstance(detector, str | os.PathLike):
        raise SyngroundError("detector must come from synground.detector.Detector.load")
    check_settings(model, resamples, seed)
    if isinstance(data, SentenceSet) or (not isinstance(data, Dataset) and holds_sentences(data)):
        raise DataError("this set holds sentences, which evaluate_sentences scores")
    cut = check_threshold(threshold)
    given = data if isinstance(data, Dataset) else read_dataset(data)
    rules = choose_protocol(given, protocol, max_boxes)
    dataset, scored = rules.photos(given), rules.groups["all"]
    if not any((sample.counted & scored[sample.classes]).any() for sample in dataset.samples):
        raise DataError(f"{dataset.source}: these photos hold no labelled object to find")
    files = [x for x in (predictions, wordings, provenance) if isinstance(x, str | os.PathLike)]
    files += detector.files if detector else []
    if masks and predictions is None:
        _check_masks(detector, dataset, scored)
    names = {position: name for position, name in enumerate(dataset.names) if scored[position]}
    other_words = _other_words(wordings, dataset, rules)
    weights = draw_weights(len(dataset), resamples, seed)
    vocabularies = [names, *(names | words for words in other_words.values())]

    with ExitStack() as journal:
        if predictions is not None:
            subject = "predictions" if isinstance(predictions, Predictions) else str(predictions)
            record, runs = _record(provenance), iter([_given_boxes(predictions, given, dataset)])
        elif detector:
            subject, record = str(detector), detector.provenance
            runs = journal.enter_context(
                detecting(detector, dataset, vocabularies, rules.max_boxes, masks)
            )
        else:
            model = model or load()
            subject, record = model_subject(model), model.provenance
            runs = journal.enter_context(
                predicting(model, dataset, vocabularies, rules.max_boxes, cut, masks)
            )
        named = next(runs)
        boxes = named.best(rules.max_boxes) if model else named
        mask_draws = resample(match(dataset, boxes, rules, masks=True), weights) if masks else {}
        matches = match(dataset, boxes, rules)
        draws = resample(matches, weights)
        if model is None and threshold is None:
            cut = best_threshold(boxes, matches)
        columns = {
            title: _column(words, run, named, dataset, rules, weights, cut)
            for (title, words), run in zip(other_words.items(), runs, strict=True)
        }
        every_wording = (wording for words in other_words.values() for wording in words.values())
        leakage = audit(record, dataset, rules, every_wording, model)
        return Evaluation(
            subject=subject,
            dataset=dataset,
            protocol=rules,
            box=_figures(draws, rules),
            mask=_figures(mask_draws, rules),
            classes=list(_class_results(dataset, rules, matches, draws, mask_draws, columns)),
            wordings=_substitutions(draws["AP50"], columns, rules, leakage),
            audit=leakage,
            predictions=boxes,
            mistakes=mistakes_at(cut, dataset, boxes, matches, rules),
            curves={name: class_mean(matches.curves, own) for name, own in rules.groups.items()},
            resamples=resamples,
            seed=seed,
            notes=(*dataset.notes, *_notes(given, dataset, rules, boxes, masks, model is not None)),
            inputs=tuple(Path(file).expanduser() for file in files),
        )


def check_settings(model: object, resamples: int, seed: int) -> None:
    """Raise for arguments that no kind of test takes."""
    if isinstance(model, str | os.PathLike):
        raise SyngroundError("model must come from synground.load; for a file, pass predictions=")
    if resamples < 0 or seed < 0:
        raise SyngroundError("resamples and seed must not be negative")


def model_subject(model: Model) -> str:
    """A model as a report's heading names it."""
    return f"Synground {model.detail} ({model.runtime})"


def check_request(
    has_model: bool,
    detector: object,
    predictions: object,
    wordings: object,
    provenance: object,
) -> None:
    """Raise for options that do not go together, before any work is done."""
    if detector is not None and (has_model or predictions is not None):
        raise SyngroundError("a detector goes with neither a model nor predictions")
    if predictions is None:
        if provenance is not None:
            raise SyngroundError(
                "a model brings its own provenance; that option is for predictions"
            )
    elif has_model:
        raise SyngroundError("give a model or predictions, not both")
    elif wordings is not None:
        raise SyngroundError("wordings need a model to ask, so they do not go with predictions")


def _check_masks(detector: "Detector | None", dataset: Dataset, scored: Array) -> None:
    """Raise now what would otherwise be raised after every photo has been searched."""
    if detector:
        detector.check_masks()
    for sample in dataset.samples:
        if not all(sample.masks[row] for row in np.flatnonzero(scored[sample.classes])):
            raise DataError(f"mask AP needs masks, and an object in {sample.name} has none")


def _other_words(
    wordings: Wordings | PathLike | None, dataset: Dataset, rules: Protocol
) -> dict[str, dict[int, str]]:
    if wordings is None:
        return {}
    table = read_wordings(wordings) if isinstance(wordings, str | os.PathLike) else wordings
    return {
        title: {position: word for position, word in words.items() if rules.groups["all"][position]}
        for title, words in by_position(table, dataset).items()
    }


def _record(provenance: Provenance | PathLike | None) -> Provenance:
    if provenance is None:
        return Provenance.unknown("detector")
    return provenance if isinstance(provenance, Provenance) else Provenance.read(provenance)


def _given_boxes(source: Predictions | PathLike, given: Dataset, kept: Dataset) -> Predictions:
    """The predictions on the photos that the protocol kept of those given."""
    if not isinstance(source, Predictions):
        return Predictions.read(source, kept)
    positions = {sample.id: number for number, sample in enumerate(kept.samples)}
    photos = np.array([positions.get(sample.id, -1) for sample in given.samples])[source.photos]
    return Predictions(photos, source.classes, source.boxes, source.scores, source.masks)[
        photos >= 0
    ]


def _column(
    words: dict[int, str],
    reworded: Predictions,
    named: Predictions,
    dataset: Dataset,
    rules: Protocol,
    weights: Array,
    threshold: float,
) -> Column:
    matches = match(dataset, reworded.best(rules.max_boxes), rules, only_ap50=True)
    before, after = (boxes[boxes.scores >= threshold] for boxes in (named, reworded))
    same, either = count_same(before, after, len(dataset.categories))
    return Column(words, resample(matches, weights)["AP50"], same, either)


def _figures(draws: Draws, rules: Protocol) -> dict[str, Estimate]:
    return {
        name: Estimate.of(class_mean(draws[metric], rules.groups[group]))
        for name, (metric, group) in rules.figures.items()
        if draws
    }


def _class_results(
    dataset: Dataset,
    rules: Protocol,
    matches: Matches,
    draws: Draws,
    mask_draws: Draws,
    columns: dict[str, Column],
) -> Iterator[ClassResult]:
    for position in np.flatnonzero(rules.groups["all"]).tolist():
        category, own = dataset.categories[position], matches.classes.get(position)
        box, mask = (
            {name: Estimate.of(kind[name][position]) for name in CLASS_METRICS if kind}
            for kind in (draws, mask_draws)
        )
        wordings = {
            title: Reworded(column.wordings[position], Estimate.of(column.ap50[position]))
            for title, column in columns.items()
            if position in column.wordings
        }
        objects, group = len(own.object_photos) if own else 0, rules.group_of(position)
        yield ClassResult(category.id, category.name, group, objects, box, mask, wordings)


def _substitutions(
    names_ap50: Array, columns: dict[str, Column], rules: Protocol, leakage: Audit
) -> dict[str, Substitution]:
    choices = {group: dict.fromkeys(columns, mask) for group, mask in rules.groups.items()}
    held_out = choices["held-out"] = {title: np.zeros(len(names_ap50), bool) for title in columns}
    for title, column in columns.items():
        for position, wording in column.wordings.items():
            held_out[title][position] = leakage.wordings[wording].status != "seen"
    results = {group: compare(names_ap50, columns, chosen) for group, chosen in choices.items()}
    return {group: result for group, result in results.items() if result}


def _notes(
    given: Dataset, kept: Dataset, rules: Protocol, boxes: Predictions, masks: bool, own: bool
) -> Iterator[str]:
    """What could make a figure mislead. `own` says that the boxes are our model's."""
    if left_out := len(given) - len(kept):
        yield f"Photos with none of OV-COCO's 65 classes are left out: {left_out}."
    if difficult := sum(int(sample.ignored.sum()) for sample in kept.samples):
        yield f"Difficult or empty objects count neither as found nor as missed: {difficult}."
    if crowded := sum(sample.counted.sum() > rules.max_boxes for sample in kept.samples):
        yield (
            f"Photos with more objects than the limit of {rules.max_boxes} boxes: {crowded}. "
            f"--max-boxes raises it."
        )
    if rules.federated and boxes.masks is None:
        yield "OV-LVIS is usually reported on masks, which --masks scores."
    if kept.format == "LVIS" and not rules.federated:
        yield "LVIS labels few classes in each photo: this protocol counts right boxes as false."
    if boxes.masks is not None and not masks:
        yield "The predictions have masks, which --masks scores."
    if not own and (bare := len(kept) - len(np.unique(boxes.photos))):
        yield f"Photos without a prediction: {bare} of {len(kept)}. Their objects count as missed."
