"""From a path to a `SentenceSet`: tell the format, and pick a split."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from synground.datasets import entities, expressions, refcoco
from synground.datasets.layouts import (
    PathLike,
    choose_split,
    list_splits,
    photo_folder,
    split_words,
)
from synground.datasets.paths import files_in
from synground.datasets.sentences import SentenceSet
from synground.errors import DataError, NoLabelsError


def holds_sentences(path: PathLike) -> bool:
    """Whether a path is for `read_sentences` and not `read_dataset`. It reads little of it."""
    source = Path(path).expanduser()
    if source.is_file() and source.suffix.lower() == ".jsonl":
        return True
    if entities.holds_captions(source) or refcoco.find_refs(source):
        return True
    suffixes = {file.suffix.lower() for file in _lists(source).values()}
    if suffixes == {".jsonl"}:
        with suppress(DataError):  # a test that was generated into a set does not hide its boxes
            return not list_splits(source)
    return bool(suffixes)


def read_sentences(
    path: PathLike,
    *,
    split: str | None = None,
    images: PathLike | None = None,
    boxes: str | None = None,
    training: bool = False,
) -> SentenceSet:
    """Read referring expressions or captions, with boxes on the upright photos.

    Args:
        path: JSON lines or JSON of expressions, a RefCOCO `refs(...).p`, or a folder of those or
            of Flickr30k Entities.
        split: A file or list in the folder, or a split that the expressions state; "test" also
            finds "testA" and "testB". By default the validation or test file or list, and of its
            expressions all that are not for training.
        images: The photos' folder, if it is not in a usual place beside the labels.
        boxes: "xyxy" or "xywh", for JSON whose boxes could be either.
        training: Make the training split the default.
    """
    source, photos = Path(path).expanduser(), photo_folder(images)
    if not source.exists():
        raise DataError(f"cannot read {source}: no such file or folder")
    if boxes not in (None, *expressions.BOX_FORMATS):
        raise DataError(f"boxes must be xyxy or xywh, not {boxes!r}")
    has_captions, refs = entities.holds_captions(source), refcoco.find_refs(source)
    if boxes and (has_captions or refs):
        raise DataError(f"the format of {source} fixes how boxes are written: leave out --boxes")
    if has_captions:
        lists = entities.find_lists(source)
        name = choose_split(list(lists), split, source, training)
        return entities.read_captions(source, lists[name], photos)

    def pick(stated: Collection[str]) -> set[str]:
        return _pick(stated, split, source, training)

    if refs:
        return replace(refcoco.read_refs(source, refs, photos, pick), split=split)
    if source.is_file() and source.suffix.lower() in expressions.SUFFIXES:
        return replace(expressions.read_expressions(source, photos, boxes, pick), split=split)
    if not (files := _lists(source)):
        raise NoLabelsError(
            f"no sentences in {source}: expected .jsonl or .json expressions, RefCOCO's "
            f"refs(unc).p, or the folders Sentences and Annotations"
        )
    names_file = any(split in re.split(r"[\W_]+", name) or split == name for name in files)
    name = choose_split(list(files), split if names_file else None, source, training)
    inner = None if names_file else split
    found = read_sentences(files[name], split=inner, images=photos, boxes=boxes, training=training)
    return replace(found, split=split or (name if len(files) > 1 else None))


def _lists(path: Path) -> dict[str, Path]:
    """The files of expressions at a path, by stem."""
    files = files_in(path, expressions.SUFFIXES) if path.is_dir() else [path]
    return {file.stem: file for file in files if expressions.holds_expressions(file)}


def _pick(stated: Collection[str], split: str | None, source: Path, training: bool) -> set[str]:
    """Which of the splits that expressions state to keep."""
    if split is None:
        return {name for name in stated if ("train" in split_words(name)) == training} or {*stated}
    wanted = split_words(split)
    if kept := {
        name
        for name in stated
        if split_words(name) == wanted or name.casefold()[:-1] == split.casefold() == "test"
    }:
        return kept
    names = ", ".join(sorted(filter(None, stated))) or "not named"
    raise DataError(f"the splits of {source} are {names}: {split!r} picks none")
