"""OV-VG's division of classes: COCO's 80 are base, and all others novel."""

from functools import cache

from synground import data
from synground.datasets.describing import spoken
from synground.evaluation.audit import meanings
from synground.lexicon.index import Lexicon
from synground.text.spelling import normalise

BASE, NOVEL = "base", "novel"


class Roles:
    """Sorts class names, in any wording that a lexicon knows."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._base = {key for name in data.coco_classes() for key in meanings(name, lexicon)}
        self._paper = set(map(normalise, data.ov_vg_classes()))
        self.of = cache(self._of)

    def in_paper(self, name: str) -> bool:
        """Whether a class is one of OV-VG's 100."""
        return normalise(spoken(name)) in self._paper

    def _of(self, name: str) -> str:
        """A kind of a base class is base too: COCO labels a woman as a person."""
        if self.in_paper(name):
            return NOVEL
        term = name if self._lexicon.lookup(name) else spoken(name)
        kinds = self._lexicon.ancestors([match.concept for match in self._lexicon.lookup(term)])
        return NOVEL if self._base.isdisjoint({*meanings(term, self._lexicon), *kinds}) else BASE
