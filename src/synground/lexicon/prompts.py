"""What a language model is asked, and how its answers are read."""

import re

from synground.lexicon.file import Concept
from synground.lexicon.language_models import Ask
from synground.text.spelling import is_empty

MAX_CANDIDATES = 10
MAX_WORDS = 30
VERDICTS = ("same", "broader", "narrower", "different")
_THOUGHT = re.compile(r"<think>.*?(</think>|$)", re.DOTALL)
_BULLET = re.compile(r"^\s*(\d+[.)]\s|[-*•]\s)")


def define(ask: Ask, name: str, hint: str) -> str:
    """A short definition, or "" if the model gives none."""
    sense = f" ({hint})" if hint else ""
    prompt = f'Define the visible object "{name}"{sense} in one short phrase, and say nothing else.'
    return next(iter(_items(ask(prompt), "\n")), "")


def synonyms(ask: Ask, concept: Concept) -> list[str]:
    """Candidates for strict synonyms."""
    prompt = (
        f"{_introduce(concept)} List up to {MAX_CANDIDATES} other English names for exactly this "
        "object: no broader or narrower terms. Give only the names, separated by commas."
    )
    return _items(ask(prompt), "[,;\n]")


def translations(ask: Ask, concept: Concept, language: str) -> list[str]:
    """Candidates for its names in another language."""
    prompt = (
        f"{_introduce(concept)} Give its one to three usual names in the language {language!r}. "
        "Give only the names, without articles, separated by commas."
    )
    return _items(ask(prompt), "[,;\n，、]")


def descriptions(ask: Ask, concept: Concept) -> list[str]:
    """Candidates for ways to ask for it without its name."""
    prompt = (
        f"{_introduce(concept)} Write five short phrases by which someone who cannot think of its "
        "name would ask for it in a photo. Give only the phrases, one on each line."
    )
    return _items(ask(prompt), "\n")


def judge(ask: Ask, concept: Concept, candidate: str) -> str | None:
    """One of `VERDICTS`, or None unless the model gives exactly one."""
    prompt = (
        f'{_introduce(concept)} Would a search of photos for "{candidate}" select exactly the same '
        f"objects? Answer with one word: {', '.join(VERDICTS)}."
    )
    words = set(re.findall(r"\w+", _THOUGHT.sub("", ask(prompt)).lower()))
    verdicts = words & set(VERDICTS)
    return verdicts.pop() if len(verdicts) == 1 and not words & {"no", "not"} else None


def _introduce(concept: Concept) -> str:
    meaning = f", meaning: {concept.definition}" if concept.definition else ""
    return f'The object is "{concept.name}"{meaning}.'


def _items(answer: str, separator: str) -> list[str]:
    """The distinct items of a list, without numbering, quotes and lines that introduce it."""
    lines = [line for line in _THOUGHT.sub("", answer).splitlines() if line.strip()[-1:] != ":"]
    parts = re.split(separator, "\n".join(lines))
    items = (_BULLET.sub("", part).strip(" \t\r.\"'`*[]").lower() for part in parts)
    usable = (item for item in items if not is_empty(item) and len(item.split()) <= MAX_WORDS)
    return list(dict.fromkeys(usable))[:MAX_CANDIDATES]
