"""Boxes, masks and their captions on a picture."""

import colorsys
import html
import io
import re
import textwrap
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from synground.arrays import Array
from synground.results.masks import Masks

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont
Rectangle = tuple[float, float, float, float]

TINT = 115  # a mask's opacity, of 255

# Pillow's built-in font is Latin only. These come with Linux, macOS and Windows.
SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "wqy-microhei.ttc",
    "Arial Unicode.ttf",
    "arial.ttf",
    "msyh.ttc",
    "malgun.ttf",
)


def colour(number: int) -> tuple[int, int, int]:
    """A light colour; golden-ratio steps keep neighbouring numbers far apart in hue."""
    red, green, blue = colorsys.hsv_to_rgb((0.14 + number * 0.618034) % 1, 0.65, 255)
    return round(red), round(green), round(blue)


def draw_boxes(
    image: Image.Image, boxes: Array, labels: Array, scores: Array, numbers: Array
) -> None:
    """Draw xyxy boxes (N, 4) in place. `numbers` (N,) pick colours; a score may be None."""
    pen = ImageDraw.Draw(image)
    size = max(11, round(max(image.size) / 45))
    for box, number in zip(boxes[::-1].tolist(), numbers[::-1], strict=True):
        pen.rectangle(box, outline=colour(number), width=max(2, size // 6))
    taken: list[Rectangle] = []
    for box, label, score, number in zip(boxes.tolist(), labels, scores, numbers, strict=True):
        name = textwrap.fill(" ".join(label.split()), 40, max_lines=1, placeholder="...")
        font = font_for(name, size)
        if font is None:
            name, font = f"query {number + 1}", ImageFont.load_default(size)
        caption = name if score is None else f"{name} {score:.2f}"
        width, height = pen.textlength(caption, font) + size / 2, size * 1.35
        left = max(0, min(box[0], image.width - width))
        tops = (max(0, box[1] - height), box[1], box[3] - height, box[1] + height)
        free = (
            spot for top in tops if _is_free(spot := (left, top, left + width, top + height), taken)
        )
        if place := next(free, None):  # in a crowd, the best boxes get the captions
            taken.append(place)
            pen.rectangle(place, fill=colour(number))
            pen.text((left + size / 4, place[1] + height / 2), caption, "black", font, anchor="lm")


def draw_masks(image: Image.Image, masks: Masks, numbers: Array) -> None:
    """Tint and outline masks in place, on their photo at any scale. `numbers` (N,) pick colours."""
    scale = image.width / masks.width, image.height / masks.height
    for part, number in zip(masks.parts[::-1], numbers[::-1], strict=True):
        tint(image, *part.crop(scale), number)


def tint(image: Image.Image, pixels: Array, left: int, top: int, number: int) -> None:
    """Colour the bool pixels (h, w) at (left, top) in place, and their edge more strongly."""
    inner = pixels
    for _ in range(max(1, round(max(image.size) / 700))):
        wide = np.pad(inner, 1)
        inner = inner & wide[:-2, 1:-1] & wide[2:, 1:-1] & wide[1:-1, :-2] & wide[1:-1, 2:]
    opacity = np.where(inner, np.uint8(TINT), pixels * np.uint8(255))
    image.paste(colour(number), (left, top), Image.fromarray(opacity))


def draw_caption(image: Image.Image, space: Rectangle, text: str, *, fallback: str) -> None:
    """Write a line of black text in a space, shortened to fit; `fallback` if no font can."""
    pen, size, text = (
        ImageDraw.Draw(image),
        round((space[3] - space[1]) * 0.58),
        " ".join(text.split()),
    )
    font = font_for(text, size)
    if font is None:
        text, font = fallback, ImageFont.load_default(size)
    while len(text) > 4 and pen.textlength(text, font) > space[2] - space[0]:
        text = f"{text[:-4]}..."
    pen.text((space[0], (space[1] + space[3]) / 2), text, "black", font, anchor="lm")


def with_marked_text(
    image: Image.Image, text: str, marks: Mapping[int, tuple[int, int]]
) -> Image.Image:
    """The picture above a text, in which each span has the colour of its number.

    It is the picture alone if no font can write the text.
    """
    size = max(13, round(max(image.size) / 36))
    text = re.sub(r"\s", " ", text)
    if (font := font_for(text, size)) is None:
        return image
    margin, height = size // 2, round(size * 1.5)
    line, left, placed = 0, float(margin), []
    for word in re.finditer(r"[!-\u2e7f]{1,24} ?|.", text):  # Chinese may break anywhere
        if left > margin and left + font.getlength(word[0].rstrip()) > image.width - margin:
            line, left = line + 1, margin
        placed.append((word, left, image.height + margin + line * height))
        left += font.getlength(word[0])
    sheet = Image.new(
        "RGB", (image.width, image.height + 2 * margin + (line + 1) * height), "white"
    )
    sheet.paste(image)
    pen = ImageDraw.Draw(sheet)
    for word, left, top in placed:
        for number, (start, end) in marks.items():
            if (start := max(start, word.start())) < (end := min(end, word.end())):
                first, last = (
                    left + font.getlength(text[word.start() : at]) for at in (start, end)
                )
                pen.rectangle((first, top + 2, last, top + height - 2), fill=colour(number))
        pen.text((left, top + height / 2), word[0], "black", font, anchor="lm")
    return sheet


def picture_html(picture: Image.Image, text: str) -> str:
    """A picture above plain text, for a notebook."""
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=90)
    return (
        f'<img alt="The photo with its boxes" '
        f'src="data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}">'
        f"<pre>{html.escape(text)}</pre>"
    )


def _is_free(spot: Rectangle, taken: list[Rectangle]) -> bool:
    return not any(
        spot[0] < right and left < spot[2] and spot[1] < bottom and top < spot[3]
        for left, top, right, bottom in taken
    )


@lru_cache(maxsize=256)
def font_for(text: str, size: int) -> Font | None:
    """The first font that has all of the text's characters."""
    for font in _fonts(size):
        missing = bytes(font.getmask("\U0010ffff"))
        if all(bytes(font.getmask(sign)) != missing for sign in text if not sign.isascii()):
            return font
    return None


def _fonts(size: int) -> Iterator[Font]:
    yield ImageFont.load_default(size)
    for name in SYSTEM_FONTS:
        with suppress(OSError):
            yield ImageFont.truetype(name, size)
