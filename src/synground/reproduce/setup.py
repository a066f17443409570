"""What a user brings to a table: data, hardware, and any departures from the paper."""

from dataclasses import dataclass
from pathlib import Path

from synground.training.settings import Machine

TOY_PHOTOS = 8


@dataclass(frozen=True)
class Setup:
    """The same setup finds its earlier runs again.

    Attributes:
        coco: For SynCLIP, the official download: `annotations/`, `train2017/` and `val2017/`.
        work: For every run's files. All processes must see it.
        lvis: The folder of `lvis_v1_train.json` and `lvis_v1_val.json`, if not in `coco`.
        sevic: The SynCLIP release's `sevic.json`.
        synonyms: For the synonym test: a file of wordings, or a JSON file shaped as `sevic.json`.
        release: Train SynCLIP with the settings of its released code.
        tower: Replaces EVA02-CLIP B/16.
        large_tower: Replaces EVA02-CLIP L/14.
        vfm: Replaces DINOv2.
        refcoco: RefCOCO's labels, for `read_sentences`.
        ovvg: OV-VG's.
        ovpl: OV-PL's.
        train_images: RefCOCO's photos, if they are not beside its labels.
        test_images: Likewise those of OV-VG and OV-PL.
        dino: Replaces Grounding DINO-T.
        clip: Replaces CLIP ResNet-50.
        limit: Use the first so many photos of each split.
        toy: Try every stage on a few small photos, with a narrow head and for one epoch.
        seed: Of all training.
        machine: How to use the hardware.
    """

    coco: Path | None
    work: Path
    lvis: Path | None = None
    sevic: Path | None = None
    synonyms: Path | None = None
    release: bool = False
    tower: str | None = None
    large_tower: str | None = None
    vfm: str | None = None
    refcoco: Path | None = None
    ovvg: Path | None = None
    ovpl: Path | None = None
    train_images: Path | None = None
    test_images: Path | None = None
    dino: str | None = None
    clip: str | None = None
    limit: int | None = None
    toy: bool = False
    seed: int = 0
    machine: Machine = Machine()  # noqa: RUF009

    @property
    def photo_limit(self) -> int | None:
        """How many photos of each split are used."""
        return self.limit or (TOY_PHOTOS if self.toy else None)
