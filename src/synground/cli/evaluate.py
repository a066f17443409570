"""`synground eval`."""

import textwrap
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import synground
from synground.cli import options
from synground.cli.output import printable, report, table

if TYPE_CHECKING:
    from synground.evaluation import Evaluation, Grounding, SegmentScores
    from synground.evaluation.tables import Table

MAX_LISTED_CLASSES = 20


class ProtocolName(StrEnum):
    COCO = "coco"
    OV_COCO = "ov-coco"
    OV_LVIS = "ov-lvis"


def evaluate(
    data: Annotated[
        Path,
        typer.Argument(help="A set of boxes or of sentences: its folder, or its labels' file."),
    ],
    detector: Annotated[
        Path | None, typer.Option(help="Score this file from `pretrain fvit` instead of the model.")
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="Score this COCO results file instead of the model.")
    ] = None,
    protocol: Annotated[
        ProtocolName | None, typer.Option(help="Default: ov-lvis for LVIS labels, else coco.")
    ] = None,
    wordings: Annotated[
        Path | None,
        typer.Option(help="TSV or CSV: `class`, then a named column for each set of wordings."),
    ] = None,
    masks: Annotated[bool, typer.Option("--masks", help="Also score masks, by AP.")] = False,
    segment: Annotated[
        bool, typer.Option("--segment", help="Score label maps by mIoU, instead of boxes.")
    ] = False,
    synonyms: Annotated[
        bool, typer.Option(help="For sentences: ask again with a synonym for the head noun.")
    ] = True,
    boxes: options.BoxesOption = None,
    split: options.SplitOption = None,
    images: options.ImagesOption = None,
    only: Annotated[
        Path | None, typer.Option(help="Use only these photos: a file of ids or names, one a line.")
    ] = None,
    skip: options.SkipOption = None,
    limit: options.LimitOption = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for report.html, results.json and classes.csv.")
    ] = None,
    save_predictions: Annotated[
        Path | None, typer.Option(help="Write the boxes to this COCO results file.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")] = False,
    per_class: Annotated[
        bool, typer.Option("--per-class", help="Print every class, also when there are many.")
    ] = False,
    provenance: Annotated[
        Path | None, typer.Option(help="The provenance.json of the detector behind --predictions.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(help="For failures and same boxes. Default: the model's; otherwise best F1."),
    ] = None,
    max_boxes: Annotated[
        int | None, typer.Option(min=1, help="Boxes that count in a photo. Default: 100; LVIS 300.")
    ] = None,
    resamples: Annotated[int, typer.Option(min=0, help="For the intervals; 0 for none.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="Of the resamples.")] = 0,
    detail: options.DetailOption = options.DetailName.DEFAULT,
    lexicon: options.LexiconOption = None,
    model: options.ModelOption = None,
    namer: options.NamerOption = None,
    expert: options.ExpertOption = True,
    sam: options.SamOption = None,
    device: options.DeviceOption = None,
    precision: options.PrecisionOption = None,
    threads: options.ThreadsOption = None,
) -> None:
    """Measure accuracy on a labelled set, and audit it for leakage.

    A run that is stopped resumes when the same command is given again.

    \b
    Examples:
      synground eval my-set/ --out report/
      synground eval coco/ --protocol ov-coco --wordings wordings.tsv
      synground eval lvis_v1_val.json --predictions results.json --masks --json
      synground eval lvis_v1_val.json --detector fvit.safetensors --masks
      synground eval coco/ --segment
      synground eval refer/data/refcoco+ --split testA
      synground eval flickr30k_entities/ --split test --out report/
    """
    from synground import evaluation
    from synground.datasets import SentenceSet, holds_sentences, read_dataset, read_sentences
    from synground.evaluation.result import REPORT_FILES
    from synground.evaluation.run import check_request
    from synground.files import check_outputs, read_lines

    for_boxes = {
        "--detector": detector,
        "--predictions": predictions,
        "--protocol": protocol,
        "--wordings": wordings,
        "--masks": masks,
        "--save-predictions": save_predictions,
        "--provenance": provenance,
        "--max-boxes": max_boxes,
    }
    has_sentences = holds_sentences(data)
    if segment and (
        option := next(filter((unused := for_boxes | {"--out": out}).get, unused), None)
    ):
        raise synground.SyngroundError(f"{option} does not go with --segment")
    for_boxes["--segment"] = segment
    unfit = for_boxes if has_sentences else {"--boxes": boxes, "--no-synonyms": not synonyms}
    if option := next((name for name, value in unfit.items() if value), None):
        held = "sentences" if has_sentences else "no sentences"
        raise synground.SyngroundError(f"{option} does not go with {data}, which holds {held}")
    check_request(
        bool(model or namer or lexicon or sam), detector, predictions, wordings, provenance
    )
    dataset = (
        read_sentences(data, split=split, images=images, boxes=boxes)
        if has_sentences
        else read_dataset(data, split=split, images=images)
    ).select(
        only=read_lines(only) if only else None, skip=read_lines(skip) if skip else (), limit=limit
    )
    outputs = [out.expanduser() / name for name in REPORT_FILES] if out else []
    outputs += [save_predictions.expanduser()] if save_predictions else []
    files = (detector, predictions, wordings, provenance, only, skip)
    inputs = [file.expanduser() for file in files if file]
    check_outputs(outputs, (*inputs, *dataset.files()))
    finder = fvit = None
    if detector:
        import torch

        from synground.detector import Detector

        if threads:
            torch.set_num_threads(threads)
        fvit = Detector.load(detector, device=device, precision=precision)
    elif predictions is None:
        finder = synground.load(
            model,
            device=device,
            detail=detail.value,
            precision=precision,
            namer=namer,
            lexicon=lexicon,
            expert=expert,
            sam=sam,
            threads=threads,
        )
    if isinstance(dataset, SentenceSet):
        grounding = evaluation.evaluate_sentences(
            dataset, finder, synonyms=synonyms, threshold=threshold, resamples=resamples, seed=seed
        )
        print(grounding.to_json() if as_json else _grounding(grounding, per_class), flush=True)
        if out:
            report(f"Report: {grounding.save(out)}")
        return
    if segment:
        scores = evaluation.evaluate_segments(
            dataset, finder, threshold=threshold, resamples=resamples, seed=seed
        )
        print(scores.to_json() if as_json else _segments(scores, per_class))
        return
    result = evaluation.evaluate(
        dataset,
        finder,
        detector=fvit,
        predictions=predictions,
        protocol=protocol.value if protocol else None,
        wordings=wordings,
        masks=masks,
        provenance=provenance,
        threshold=threshold,
        max_boxes=max_boxes,
        resamples=resamples,
        seed=seed,
    )
    print(result.to_json() if as_json else _detection(result, per_class), flush=True)
    if save_predictions:
        result.save_predictions(save_predictions)
        report(f"Predictions: {save_predictions}")
    if out:
        report(f"Report: {result.save(out)}")


def _detection(result: "Evaluation", per_class: bool) -> str:
    from synground.evaluation import tables

    blocks = [_lay_out(tables.figure_table(result)), tables.threshold_line(result)]
    blocks += _classes(tables.class_table(result), per_class)
    blocks += [f"{name}\n{_lay_out(rows)}" for name, rows in tables.wording_tables(result).items()]
    return _page(result, blocks)


def _grounding(result: "Grounding", per_class: bool) -> str:
    from synground.evaluation.grounding import tables

    blocks = [_lay_out(tables.figure_table(result))]
    blocks += map(_lay_out, tables.part_tables(result))
    blocks += _classes(tables.class_table(result), per_class)
    blocks += [f"{name}\n{_lay_out(rows)}" for name, rows in tables.other_tables(result).items()]
    return _page(result, [*blocks, _lay_out(tables.failure_table(result))])


def _segments(result: "SegmentScores", per_class: bool) -> str:
    groups = [{"mIoU": result.miou, "none of these": result.background}]
    if per_class or len(result.classes) <= MAX_LISTED_CLASSES:
        groups.append(result.classes)
    rows = ([[name, str(own), own.interval] for name, own in group.items()] for group in groups)
    return _page(result, [table(["", "IoU", "95% interval"], own) for own in rows])


def _classes(classes: "Table", per_class: bool) -> list[str]:
    shown = classes.rows and (per_class or len(classes.rows) <= MAX_LISTED_CLASSES)
    return [_lay_out(classes)] if shown else []


def _lay_out(content: "Table") -> str:
    return table(content.header, content.rows, text_columns=content.text_columns)


def _page(result: "Evaluation | Grounding | SegmentScores", figures: list[str]) -> str:
    """Blocks of figures, between what was tested and what qualifies them."""

    def lines(*texts: str) -> str:
        return "\n".join(map(printable, texts))

    def indented(texts: list[str]) -> list[str]:
        wrapper = textwrap.TextWrapper(100, initial_indent="  ", subsequent_indent="    ")
        return [line for text in texts for line in wrapper.wrap(text)]

    blocks = [lines(result.subject, result.describe()), *figures]
    audit = result.audit
    parts = [f"{part.name}: {part.trained_on}" for part in audit.provenance.parts]
    blocks.append(lines(f"Leakage audit: {audit.regime}", *indented(audit.summary())))
    blocks.append(lines("Training", *indented(parts)))
    if result.notes:
        blocks.append(lines(*(f"Note: {note}" for note in result.notes)))
    return "\n\n".join(blocks)
