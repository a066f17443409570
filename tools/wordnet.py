"""WordNet 3.0's physical objects as concepts, each with only the lemmas that surely mean it."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from wordfreq import zipf_frequency

from synground.lexicon.file import AMBIGUOUS, Concept
from synground.lexicon.index import term_key

PHYSICAL_ENTITY = "physical_entity.n.01"
# Lexicographer files: top nodes, animal, artifact, body, food, object, person, plant, substance.
PHYSICAL_FILES = {3, 5, 6, 8, 13, 17, 18, 20, 27}
ABUSIVE_USAGES = {"disparagement.n.01", "ethnic_slur.n.01", "obscenity.n.02"}
ABUSIVE_GLOSSES = ("offensive term", "offensive name", "derogatory", "disparaging", "ethnic slur")
RARE = 2.5  # on the Zipf scale: about once in three million words
COMMON = 4.0  # ten times in a million
DOMINANCE = 3  # a sense this many times as frequent as any other physical one owns the lemma


@dataclass(frozen=True)
class Synset:
    """One line of `data.noun`, with pointers as offsets."""

    file: int
    lemmas: list[str]
    lemma_ids: list[int]
    pointers: dict[str, list[str]]
    gloss: str


class WordNet:
    """The nouns of a WordNet `dict` folder."""

    def __init__(self, folder: Path) -> None:
        self.synsets = dict(map(_parse_synset, _entries(folder / "data.noun")))
        self.senses = {
            fields[0]: fields[-int(fields[2]) :]
            for fields in map(str.split, _entries(folder / "index.noun"))
        }
        self.adjectives = {line.split()[0] for line in _entries(folder / "index.adj")}
        rows = map(str.split, _entries(folder / "cntlist.rev"))
        self._counts = {key: int(count) for key, _, count in rows}

    def id(self, offset: str) -> str:
        """A synset's usual name, such as `dog.n.01`; unlike offsets, it holds in every build."""
        lemma = self.synsets[offset].lemmas[0].lower()
        return f"{lemma}.n.{self.senses[lemma].index(offset) + 1:02}"

    def count(self, lemma: str, offset: str) -> int:
        """How often a lemma has this sense in WordNet's tagged texts."""
        synset = self.synsets[offset]
        number = synset.lemma_ids[[name.lower() for name in synset.lemmas].index(lemma)]
        return self._counts.get(f"{lemma}%1:{synset.file:02}:{number:02}::", 0)

    def is_physical(self, offset: str) -> bool:
        """Whether it is a kind of physical thing: no named individual, and no insult."""
        synset = self.synsets[offset]
        return (
            synset.file in PHYSICAL_FILES
            and "@i" not in synset.pointers
            and not ABUSIVE_USAGES & set(map(self.id, synset.pointers.get(";u", [])))
            and not any(mark in synset.gloss for mark in ABUSIVE_GLOSSES)
            and (self.id(offset) == PHYSICAL_ENTITY or any(map(self.is_physical, self.up(offset))))
        )

    def up(self, offset: str) -> list[str]:
        """A synset's hypernyms."""
        return self.synsets[offset].pointers.get("@", [])

    def concepts(self, taken: dict[str, str], loose: set[str]) -> dict[str, Concept]:
        """The physical concepts by id.

        Args:
            taken: For each `term_key` that the core lexicon settles, its concept's id, or "".
            loose: Words that have everyday senses which WordNet does not give.
        """
        physical = set(filter(self.is_physical, self.synsets))
        claims = defaultdict(set)  # "wader" and "waders" are filed together
        for lemma, offsets in self.senses.items():
            if not physical.isdisjoint(offsets):
                claims[term_key(lemma)].add(self._owner(lemma, physical))
        owners = {term: keys.pop() if len(keys) == 1 else None for term, keys in claims.items()}
        owners |= dict.fromkeys(map(term_key, loose)) | taken
        leaders = defaultdict(int)
        for offset in physical:
            leaders[term_key(self.synsets[offset].lemmas[0])] += 1
        concepts = {}
        for offset in sorted(physical):
            key, synset = self.id(offset), self.synsets[offset]
            lemmas = list(dict.fromkeys(lemma.replace("_", " ").lower() for lemma in synset.lemmas))
            own = [lemma for lemma in lemmas if owners[term_key(lemma)] == key]
            first = term_key(lemmas[0])
            if owners[first] is None and (leaders[first] == 1 or not own):
                own.insert(0, lemmas[0])
            own.sort(key=lambda lemma, first=own[:1]: not _is_better_known(lemma, *first))
            if own and own[0].endswith("man"):  # "police officer" covers both sexes
                own.sort(key=lambda lemma: not lemma.endswith(("officer", "fighter", "person")))
            own[1:] = [lemma for lemma in own[1:] if not self._reads_literally(lemma, taken)]
            parents = [parent for parent in self.up(offset) if parent in physical]
            if not own:
                broader = self.synsets[self.up(offset)[0]].lemmas[0].replace("_", " ").lower()
                own = [f"{lemmas[0]} ({broader})"]
            concepts[key] = Concept(
                own[0],
                key,
                definition=synset.gloss,
                synonyms=own[1:],
                parents=list(map(self.id, parents)),
                rejected={lemma: AMBIGUOUS for lemma in lemmas if lemma not in own},
            )
        return concepts

    def _reads_literally(self, lemma: str, taken: dict[str, str]) -> bool:
        """Whether it is also a plain phrase. WordNet's "black cat" is a kind of marten."""
        *modifiers, head = term_key(lemma).split()
        is_common = zipf_frequency(head, "en") > COMMON
        return bool(modifiers) and (
            head in taken or (is_common and modifiers[0] in self.adjectives)
        )

    def _owner(self, lemma: str, physical: set[str]) -> str | None:
        """The id of the synset that a lemma means when it stands alone, if that is clear."""
        first, *others = self.senses[lemma]
        rivals = [self.count(lemma, offset) for offset in others if offset in physical]
        is_clear = not rivals or self.count(lemma, first) >= DOMINANCE * max(*rivals, 1)
        return self.id(first) if first in physical and is_clear else None


def _is_better_known(word: str, first: str) -> bool:
    """Whether a plain word is much more usual than WordNet's first: "graffiti", not "graffito"."""
    usual, listed = (zipf_frequency(lemma, "en") for lemma in (word, first))
    return (word + first).isalpha() and (
        (len(word) > 4 and listed < RARE < usual - 0.5) or (len(first) < 3 and usual > COMMON)
    )


def _entries(path: Path) -> list[str]:
    return [line for line in path.read_text().splitlines() if not line.startswith(" ")]


def _parse_synset(line: str) -> tuple[str, Synset]:
    head, _, gloss = line.partition(" | ")
    offset, file, _, count, *rest = head.split()
    words, links = rest[: 2 * int(count, 16)], rest[2 * int(count, 16) + 1 :]
    pointers = defaultdict(list)
    for symbol, target, part in zip(links[::4], links[1::4], links[2::4], strict=True):
        if part == "n":
            pointers[symbol].append(target)
    lemma_ids = [int(number, 16) for number in words[1::2]]
    return offset, Synset(
        int(file), words[::2], lemma_ids, pointers, gloss.split('"')[0].strip(" ;:")
    )
