"""A search's results as one picture."""

import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageOps

from synground.errors import PhotoError, SyngroundError
from synground.results.drawing import draw_caption
from synground.results.found import Found

COLUMNS, TILE, LINE, GAP = 4, (400, 300), 24, 8
MAX_PHOTOS = 200


def contact_sheet(results: Sequence[Found]) -> Image.Image:
    """The photos with their boxes, in rows. One that cannot be read now is a grey tile."""
    if len(results) > MAX_PHOTOS:
        raise SyngroundError(f"a contact sheet holds at most {MAX_PHOTOS} photos")
    step_x, step_y = TILE[0] + GAP, TILE[1] + LINE + GAP
    columns, rows = min(COLUMNS, len(results)) or 1, math.ceil(len(results) / COLUMNS)
    sheet = Image.new("RGB", (GAP + columns * step_x, GAP + (rows * step_y or LINE + GAP)), "white")
    if not results:
        draw_caption(sheet, (GAP, GAP, step_x, GAP + LINE), "Nothing found", fallback="")
    for number, found in enumerate(results):
        left, top = GAP + number % COLUMNS * step_x, GAP + number // COLUMNS * step_y
        caption = f"{number + 1}. {Path(found.photo or '').name}"
        try:
            tile = ImageOps.pad(found.draw(max_side=TILE[0]), TILE, color="gainsboro")
        except PhotoError:
            tile, caption = Image.new("RGB", TILE, "gainsboro"), f"{caption} (cannot be read)"
        sheet.paste(tile, (left, top))
        space = left, top + TILE[1], left + TILE[0], top + TILE[1] + LINE
        escaped = ascii(caption)[1:-1]
        draw_caption(sheet, space, caption if caption.isprintable() else escaped, fallback=escaped)
    return sheet
