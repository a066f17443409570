"""What `Model` needs of an engine. It checks all input first, so an engine need not."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from synground.arrays import Array
from synground.lexicon.index import Lexicon
from synground.photos.reading import PhotoSource
from synground.provenance import Provenance
from synground.results.found import Found
from synground.results.segmentation import Segmentation
from synground.scene import Scene
from synground.text.example import Example
from synground.text.readings import Reading
from synground.text.sentences import Span

Inputs = TypeVar("Inputs")
OwnScene = TypeVar("OwnScene", bound=Scene)


class Engine(Protocol[Inputs, OwnScene]):
    """Networks that encode photos and answer text about them. Threads may share one.

    Attributes:
        detail: As in `load`.
        runtime: Where and at what precision it runs, in words.
        weights: Identifies its weights, and marks its scenes.
        classes: The names that `synground train` taught it, if any.
        lexicon: The known terms.
        batch_size: How many photos are best encoded together.
    """

    detail: str
    runtime: str
    weights: str
    classes: tuple[str, ...]
    lexicon: Lexicon
    batch_size: int

    @property
    def provenance(self) -> Provenance:
        """What its parts were trained on."""

    def read(self, photo: PhotoSource, /) -> Inputs:
        """Decode and resize one photo."""

    def encode(self, batch: Sequence[Inputs], /) -> list[OwnScene]:
        """Encode photos, each independently of the others."""

    def understand(self, texts: tuple[str, ...], /) -> list[Reading]:
        """Each query's reading. Raises `QueryError` for one that it cannot answer."""

    def example(self, scene: OwnScene, box: object, words: str | None, label: str, /) -> Example:
        """A query for more like the object in a box, or else the scene's main one."""

    def find(self, scene: OwnScene, texts: tuple[str, ...], threshold: float, /) -> Found:
        """Every object that a query names. No query affects another."""

    def ground(
        self, scene: OwnScene, sentence: str, threshold: float, look_again: bool, /
    ) -> Found:
        """What a sentence refers to, and any objects that fit it equally."""

    def phrases(
        self, scene: OwnScene, caption: str, spans: Sequence[Span], threshold: float, /
    ) -> list[Found]:
        """Each span's objects, ranked."""

    def segment(
        self, photo: PhotoSource | Scene, texts: tuple[str, ...], threshold: float | None, /
    ) -> Segmentation:
        """A label for each pixel. It checks the threshold, and needs no encoded scene."""

    def maps(self, scene: OwnScene, texts: tuple[str, ...], /) -> tuple[Array, Array]:
        """Dense similarity maps (Q, rows, columns), as written and as understood."""
