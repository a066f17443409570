"""PASCAL VOC's layout: `Annotations/`, `JPEGImages/` and a list in `ImageSets/Main/`."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from synground.files import write_text
from synground.labelling.formats.base import Entry


def write(folder: Path, entries: Iterable[Entry], names: Sequence[str], masks: bool) -> None:
    """Coordinates are whole pixels that count from 1, and a box includes its last pixel."""

    def stems() -> Iterator[str]:
        for entry in entries:
            stem = Path(entry.name).stem
            write_text(folder / "Annotations" / f"{stem}.xml", [_annotation(entry, names), "\n"])
            yield f"{stem}\n"

    write_text(folder / "ImageSets" / "Main" / "trainval.txt", stems())


def _annotation(entry: Entry, names: Sequence[str]) -> str:
    root, width, height = Element("annotation"), entry.labels.width, entry.labels.height
    _fill(root, folder="JPEGImages", filename=entry.name)
    _fill(SubElement(root, "size"), width=width, height=height, depth=3)
    _fill(root, segmented=0)
    for one in entry.labels.objects:
        element = SubElement(root, "object")
        _fill(element, name=names[one.category], pose="Unspecified", truncated=0, difficult=0)
        left, top, right, bottom = map(round, one.box)
        left, top = min(left + 1, width), min(top + 1, height)
        box = SubElement(element, "bndbox")
        _fill(box, xmin=left, ymin=top, xmax=max(left, right), ymax=max(top, bottom))
        for piece in one.polygons:
            points = {
                f"{'xy'[n % 2]}{n // 2 + 1}": min(int(value) + 1, (width, height)[n % 2])
                for n, value in enumerate(piece)
            }
            _fill(SubElement(element, "polygon"), **points)
    indent(root)
    return tostring(root, "unicode")


def _fill(parent: Element, **children: object) -> None:
    for tag, text in children.items():
        SubElement(parent, tag).text = str(text)
