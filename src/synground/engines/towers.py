"""Our own engine: a proposer, a namer and an expert, joined by small heads."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from synground.arrays import Array
from synground.blueprint import Blueprint
from synground.encoding import DETAILS, Inputs, SceneEncoder
from synground.heads.judge import Judge
from synground.lexicon.index import Lexicon
from synground.photos.reading import PhotoSource
from synground.provenance import Provenance, model_provenance
from synground.results.found import Found
from synground.runtime.prepared import open_prepared
from synground.scene import TowerScene
from synground.scoring import select
from synground.text.queries import QueryEncoder
from synground.text.readings import Reading
from synground.text.spelling import normalise


class TowerEngine:
    """A blueprint, opened on the device and at the precision that `choose_runtime` returned.

    Attributes:
        blueprint: Its weights.
        parts: The pretrained networks, ready to run.
        scenes: Turns photos into scenes.
        queries: Turns text into vectors.
        judge: Scores those against each other.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        detail: str,
        lexicon: Lexicon,
        runtime: tuple[str, str],
        threads: int | None,
    ) -> None:
        heads, sources = blueprint.heads, blueprint.checkpoints
        if heads.taught and detail == "fast":  # it needs the looks that it learned from
            detail = "default"
        look = DETAILS[detail]
        if sources.expert is None or not look.expert_cells:
            sources, look = replace(sources, expert=None), replace(look, expert_cells=0)
        self.blueprint, self.detail, self.lexicon = blueprint, detail, lexicon
        self.parts = open_prepared(sources, lexicon, *runtime, threads)
        self.runtime = self.parts.runtime.description
        self.batch_size = self.parts.runtime.batch_size
        self.weights = blueprint.identity()
        self.classes = heads.taught.classes.names if heads.taught else ()
        self.judge = Judge(heads.region, heads.taught, self.parts.interpreter.vectors)
        self.scenes = SceneEncoder(self.parts, look, self.judge, self.weights)
        self.queries = QueryEncoder(self.parts.interpreter)

    @property
    def provenance(self) -> Provenance:
        return model_provenance(self.blueprint.checkpoints, self.blueprint.parts)

    def read(self, photo: PhotoSource) -> Inputs:
        return self.scenes.read(photo)

    def encode(self, batch: Sequence[Inputs]) -> list[TowerScene]:
        return self.scenes.encode(batch)

    def understand(self, texts: tuple[str, ...]) -> list[Reading]:
        return [query.reading for query in self.queries.encode(texts)]

    def find(self, scene: TowerScene, texts: tuple[str, ...], threshold: float) -> Found:
        return select(scene, texts, self.queries.encode(texts), self.judge, threshold)

    def maps(self, scene: TowerScene, texts: tuple[str, ...]) -> tuple[Array, Array]:
        written = self.queries.interpreter.towers.namer_vectors(list(map(normalise, texts)))
        patches = self.scenes.patch_vectors(scene.backdrop)
        understood = [query.join(patches @ query.namer.T) for query in self.queries.encode(texts)]
        return np.moveaxis(patches @ written.T, -1, 0), np.stack(understood)
