"""A lexicon for any list of names, by SEViC's method: collect, generate, validate."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from synground.arrays import Array, unit
from synground.engines.towers import TowerEngine
from synground.errors import LexiconError
from synground.files import check_outputs
from synground.lexicon import prompts
from synground.lexicon.file import AMBIGUOUS, Concept, read_bytes, write_concepts
from synground.lexicon.index import Lexicon, term_key
from synground.lexicon.language_models import Ask, open_language_model
from synground.lexicon.validation import SHARED, UNVERIFIED, Meanings, Validator
from synground.model import load
from synground.progress import progress
from synground.text.queries import MAX_CHARACTERS, MAX_QUERIES
from synground.text.spelling import is_empty

MIN_SENSE_SIMILARITY = 0.3  # a definition further than this from every sense is of a new thing
MIN_DESCRIPTION_SIMILARITY = 0.25
COMMONNESS_WEIGHT = 0.05
TOPIC_NAMES = 50
_BRACKETED = re.compile(r"(.+?)[\s_]*\((.+)\)")


@dataclass(frozen=True)
class Entry:
    """A line of a list of names."""

    name: str
    definition: str = ""


def read_names(path: Path) -> list[Entry]:
    """Read a name on each line, with an optional definition after a colon or a tab."""
    try:
        lines = read_bytes(path).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise LexiconError(f"{path} is not UTF-8 text: save it as UTF-8") from error
    entries: dict[tuple[str, str], Entry] = {}
    for number, line in enumerate(lines, 1):
        if is_empty(line) or line.lstrip().startswith("#"):
            continue
        name, *rest = (part.strip() for part in re.split(r"\t|:\s|:$", line.strip(), maxsplit=1))
        if is_empty(name) or "\0" in line or len(line) > MAX_CHARACTERS:
            raise LexiconError(
                f"{path}, line {number}: expected a name, in UTF-8, "
                f"of at most {MAX_CHARACTERS} characters"
            )
        entry = Entry(name, "".join(part for part in rest if not is_empty(part)))
        entries.setdefault((term_key(name), entry.definition), entry)
    if not 0 < len(entries) <= MAX_QUERIES:
        raise LexiconError(f"{path} has {len(entries)} names, and needs 1 to {MAX_QUERIES}")
    return list(entries.values())


def build_lexicon(
    names: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    llm: str | None = None,
    judge: str | None = None,
    endpoint: str | None = None,
    languages: Sequence[str] = (),
    force: bool = False,
) -> list[Concept]:
    """Write a lexicon for a file of names, and return its concepts.

    Args:
        names: A name on each line, with an optional definition after a colon or a tab.
        out: The lexicon file. Language models' answers wait beside it until it is written.
        llm: The chat model that proposes terms: a folder, a hub id, or a name at the endpoint.
        judge: The one that validates them; by default the same.
        endpoint: The base URL of an OpenAI-compatible API that serves both.
        languages: Those to ask for translations in.
        force: Replace `out` if it exists.
    """
    source, target = Path(names).expanduser(), Path(out).expanduser()
    if llm is None and (judge or endpoint or languages):
        raise LexiconError("a judge, an endpoint or languages need a language model (--llm)")
    entries = read_names(source)
    check_outputs([target], [source])
    if target.exists() and not force:
        raise LexiconError(f"{target} exists, and may hold your edits: use --force to replace it")
    target.parent.mkdir(parents=True, exist_ok=True)
    journal = target.with_name(f"{target.name}.answers")
    generator = open_language_model(llm, endpoint, journal) if llm else None
    judging = open_language_model(judge, endpoint, journal) if judge and judge != llm else generator
    engine = load(device="cpu").engine
    assert isinstance(engine, TowerEngine)
    meanings = engine.queries.interpreter.meanings
    concepts = Builder(meanings, generator, judging, languages=languages).build(entries)
    write_concepts(concepts, target)
    journal.unlink(missing_ok=True)
    return concepts


class Builder:
    """Makes concepts from names.

    Args:
        meanings: Compares phrases.
        generator: Proposes definitions, synonyms, descriptions and translations. Without one,
            all candidates come from the built-in lexicon, which holds WordNet's.
        judge: Decides on candidates that the built-in lexicon does not know.
        languages: Those that the generator is asked for, where no translation is known.
    """

    def __init__(
        self,
        meanings: Meanings,
        generator: Ask | None = None,
        judge: Ask | None = None,
        *,
        languages: Sequence[str] = (),
    ) -> None:
        self._lexicon = Lexicon()
        self._meanings = meanings
        self._validator = Validator(self._lexicon, meanings, judge)
        self._generator = generator
        self._judge = judge
        self._languages = languages

    def build(self, entries: Sequence[Entry]) -> list[Concept]:
        """A concept for each entry; entries that mean the same thing become one."""
        sample = entries[:: len(entries) // TOPIC_NAMES + 1]
        topic = unit(self._meanings([term_key(entry.name) for entry in sample]).sum(axis=0))
        concepts: dict[str, Concept] = {}
        for entry in progress(entries, "Collecting"):
            concept = self._collect(entry, topic)
            first = concepts.setdefault(concept.key, concept)
            if first is concept:
                continue
            if not concept.id:
                raise LexiconError(f"{entry.name!r} is defined twice: give each its own name")
            if term_key(entry.name) not in map(term_key, [first.name, *first.synonyms]):
                first.synonyms.append(entry.name)
        built = list(concepts.values())
        self._reject_shared(built)
        if ask := self._generator:
            proposals = [(c, self._generate(ask, c)) for c in progress(built, "Generating")]
            self._validator.sort(proposals)
        return built

    def _collect(self, entry: Entry, topic: Array) -> Concept:
        name, hint = entry.name, ""
        if not self._lexicon.lookup(name) and (bracketed := _BRACKETED.fullmatch(name)):
            name, hint = bracketed.groups()
        sense = self._choose_sense(name, entry.definition or hint, topic)
        if sense is None:
            definition = entry.definition
            if self._generator and not definition:
                definition = prompts.define(self._generator, name, hint)
            return Concept(entry.name, definition=definition)
        terms = (sense.name, *sense.synonyms)
        return Concept(
            entry.name,
            sense.id,
            definition=entry.definition or sense.definition,
            synonyms=[term for term in terms if term_key(term) != term_key(entry.name)],
            plurals=sense.plurals,
            translations=sense.translations,
            parents=sense.parents,
            rejected=sense.rejected,
        )

    def _choose_sense(self, name: str, meaning: str, topic: Array) -> Concept | None:
        """The built-in concept that fits a stated meaning, or else the whole list's topic."""
        senses = [match.concept for match in self._lexicon.lookup(name)]
        if meaning or not senses:
            rejections = self._lexicon.built_in.rejections(term_key(name))
            keys = [key for key, reason in rejections if reason == AMBIGUOUS]
            senses += filter(None, map(self._lexicon.concept, keys))
        if not senses or (len(senses) == 1 and not meaning):
            return senses[0] if senses else None
        target = self._meanings([meaning.lower()])[0] if meaning else topic
        fits = np.array([(self._portraits(sense) @ target).max() for sense in senses])
        best = int(np.argmax(fits + [COMMONNESS_WEIGHT * sense.commonness for sense in senses]))
        return None if meaning and fits[best] < MIN_SENSE_SIMILARITY else senses[best]

    def _portraits(self, concept: Concept) -> Array:
        """Vectors (N, D) of a concept's definition and of what it is a kind of."""
        kinds = [kind.name for kind in self._lexicon.ancestors([concept]).values()][:8]
        return self._meanings([concept.definition, ", ".join(kinds) or concept.name])

    def _reject_shared(self, concepts: list[Concept]) -> None:
        """A synonym that is also another entry's term would blur the two."""
        claims = Counter(
            term for c in concepts for term in set(map(term_key, [c.name, *c.synonyms]))
        )
        for concept in concepts:
            shared = [term for term in concept.synonyms if claims[term_key(term)] > 1]
            concept.rejected |= dict.fromkeys(shared, SHARED)
            concept.synonyms = [term for term in concept.synonyms if term not in shared]

    def _generate(self, ask: Ask, concept: Concept) -> list[str]:
        """Add descriptions and translations, and return the candidates for synonyms."""
        known = self._lexicon.concept(concept.key)
        if not (known and known.descriptions):
            portrait = self._meanings([f"{term_key(concept.name)}, {concept.definition}"])[0]
            concept.descriptions = [
                text
                for text in prompts.descriptions(ask, concept)
                if not self._lexicon.knows(text)
                and self._meanings([text])[0] @ portrait >= MIN_DESCRIPTION_SIMILARITY
            ]
        for language in (code for code in self._languages if code not in concept.translations):
            for term in prompts.translations(ask, concept, language):
                if reason := self._objection_to_translation(concept, term):
                    concept.rejected.setdefault(term, reason)
                else:
                    concept.translations.setdefault(language, []).append(term)
        return prompts.synonyms(ask, concept)

    def _objection_to_translation(self, concept: Concept, term: str) -> str | None:
        if senses := [match.concept for match in self._lexicon.lookup(term)]:
            return self._validator.relation(concept, senses)
        verdict = prompts.judge(self._judge, concept, term) if self._judge else None
        return None if verdict == "same" else verdict or UNVERIFIED
