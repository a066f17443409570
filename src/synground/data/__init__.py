"""Files that ship with the package; NOTICE says where each comes from."""

from pathlib import Path

FOLDER = Path(__file__).parent
SAMPLE_PHOTO = FOLDER / "coffee.jpg"


def coco_classes() -> dict[str, str]:
    """The 80 COCO names, each with its role in OV-COCO: "base", "novel" or "unused"."""
    lines = (FOLDER / "coco_classes.tsv").read_text(encoding="utf-8").splitlines()
    return dict(line.split("\t") for line in lines)


def ov_vg_classes() -> list[str]:
    """The 100 novel classes of OV-VG, as its paper spells them."""
    return (FOLDER / "ov_vg_classes.txt").read_text(encoding="utf-8").splitlines()


def other_queries() -> list[list[str]]:
    """Model-written queries that mean no built-in concept as it stands, each after its kind."""
    lines = (FOLDER / "other_queries.tsv").read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines]
