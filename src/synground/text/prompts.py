"""Sentences around a class name, for F-ViT: the 63 of ViLD (Gu et al., arXiv 2104.13921)."""

_KINDS = "nice, cool, weird, small, large, clean, dirty, hard to see"
_PHOTOS = (
    "good, bad, bright, dark, low resolution, cropped, close-up, jpeg corrupted, blurry, "
    "pixelated, black and white"
)
_COPIES = "plastic, toy, plushie, cartoon"

TEMPLATES = (
    *(f"a photo of {word} {{name}}." for word in ("{a}", "the", "one", "my", "many")),
    *(f"a photo of {word} {{name}} in the scene." for word in ("{a}", "the", "one")),
    *(f"there is {word} {{name}} in the scene." for word in ("{a}", "the")),
    *(f"itap of {word} {{name}}." for word in ("{a}", "the", "my")),
    *(f"a photo of {w} {kind} {{name}}." for kind in _KINDS.split(", ") for w in ("a", "the")),
    *(f"a {kind} photo of {w} {{name}}." for kind in _PHOTOS.split(", ") for w in ("{a}", "the")),
    *(f"{word} {kind} {{name}}." for kind in _COPIES.split(", ") for word in ("a", "the")),
    *(f"{word} embroidered {{name}}." for word in ("an", "the")),
    *(f"a painting of {word} {{name}}." for word in ("a", "the")),
)


def plain_name(name: str) -> str:
    """A class name in lower case, with spaces for underscores."""
    return " ".join(name.replace("_", " ").casefold().split())


def prompts(name: str, count: int = len(TEMPLATES)) -> list[str]:
    """The first sentences about a class."""
    words = plain_name(name)
    article = "an" if words.startswith(tuple("aeiou")) else "a"
    return [template.format(a=article, name=words) for template in TEMPLATES[:count]]
