"""`load` and the model it returns."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

import numpy as np
from PIL import Image

from synground.blueprint import Blueprint, draw_up
from synground.encoding import DETAILS, Inputs, SceneEncoder
from synground.errors import ModelError, PhotoError, QueryError
from synground.heads.judge import Judge
from synground.lexicon.index import Lexicon, LexiconSource
from synground.photos.reading import PhotoSource
from synground.provenance import Provenance, model_provenance
from synground.results.explanation import Explanation
from synground.results.found import Found
from synground.runtime.prepared import Prepared, choose_runtime, open_prepared
from synground.scene import Scene
from synground.scoring import check_threshold, select
from synground.text.queries import Queries, QueryEncoder, check_queries
from synground.text.readings import Reading
from synground.text.spelling import normalise

Subject = PhotoSource | Scene
MAX_READERS = 8
MAX_WORDINGS = 24


class Model:
    """Finds what you name in photos. Make one with `load`; threads may share it.

    Attributes:
        classes: The names that `synground train` taught it, if any.
    """

    def __init__(self, parts: Prepared, detail: str, blueprint: Blueprint) -> None:
        self._parts, self._blueprint = parts, blueprint
        self.detail = detail
        self.runtime = parts.runtime.description
        self._batch_size = parts.runtime.batch_size
        heads, look = blueprint.heads, DETAILS[detail]
        if blueprint.checkpoints.expert is None:
            look = replace(look, expert_cells=0)
        self._judge = Judge(heads.region, heads.taught, parts.interpreter.vectors)
        self._scenes = SceneEncoder(parts, look, self._judge, blueprint.identity())
        self.classes = heads.taught.classes.names if heads.taught else ()
        self._queries = QueryEncoder(parts.interpreter)
        self.lexicon = parts.interpreter.lexicon

    def __repr__(self) -> str:
        return f"Model(detail={self.detail!r}, runtime={self.runtime!r})"

    @property
    def provenance(self) -> Provenance:
        """Which photos, labelled classes and words each part was trained on, as far as is known."""
        return model_provenance(self._blueprint.checkpoints, self._blueprint.parts)

    def encode(self, photo: Subject) -> Scene:
        """Look at a photo once. The scene is accepted wherever a photo is."""
        return self._encode([self._read(photo)])[0]

    def understand(self, query: str) -> Reading:
        """How a query is understood: its senses, and how they were reached."""
        return self._queries.encode(check_queries([query]))[0].reading

    def find(self, photo: Subject, queries: Queries, threshold: float | None = None) -> Found:
        """Find every object that a query names.

        Args:
            photo: A path, a file's bytes, a PIL image, an RGB array or a `Scene`.
            queries: One string or several, in any language. None affects another's boxes.
            threshold: The lowest probability reported; None for the calibrated default.
        """
        threshold, texts = check_threshold(threshold), check_queries(queries)
        encoded = self._queries.encode(texts)
        return select(self.encode(photo), texts, encoded, self._judge, threshold)

    def explain(self, photo: Subject, wordings: Queries) -> Explanation:
        """Compare wordings by their dense similarity maps, as written and as understood."""
        texts, scene = check_wordings(wordings), self.encode(photo)
        written = self._queries.interpreter.towers.namer_vectors(list(map(normalise, texts)))
        patches = self._scenes.patch_vectors(scene.backdrop)
        understood = [query.join(patches @ query.namer.T) for query in self._queries.encode(texts)]
        written_maps = np.moveaxis(patches @ written.T, -1, 0)
        return Explanation(self.find(scene, texts), written_maps, np.stack(understood))

    def find_many(
        self,
        photos: Iterable[Subject | tuple[Subject, Queries]],
        queries: Queries | None = None,
        threshold: float | None = None,
        *,
        on_error: Callable[[PhotoError], object] | None = None,
    ) -> Iterator[Found]:
        """Yield `find`'s result for each photo in turn, reading ahead and batching on a GPU.

        Args:
            photos: Photos, or (photo, queries) pairs. The stream may be endless.
            queries: For the photos that bring none of their own.
            threshold: As in `find`.
            on_error: Called for a photo that cannot be read, which is then skipped. Without it
                the error is raised, after the results of all earlier photos.
        """
        threshold = check_threshold(threshold)
        shared = None if queries is None else check_queries(queries)
        if shared:
            self._queries.encode(shared)
        if isinstance(photos, str | os.PathLike | bytes | Image.Image | Scene) or (
            isinstance(photos, np.ndarray) and photos.ndim in (2, 3) and photos.shape[-1] <= 4
        ):
            raise PhotoError("find_many takes a list or stream of photos; for one, use find")
        return self._stream(iter(photos), shared, threshold, on_error)

    def _stream(
        self,
        items: Iterator[Subject | tuple[Subject, Queries]],
        shared: tuple[str, ...] | None,
        threshold: float,
        on_error: Callable[[PhotoError], object] | None,
    ) -> Iterator[Found]:
        size = self._batch_size
        waiting: deque[tuple[Future[Inputs | Scene], Queries | None]] = deque()
        with ThreadPoolExecutor(min(size, MAX_READERS)) as readers:
            while True:
                for item in islice(items, 2 * size - len(waiting)):
                    photo, own = (
                        item if isinstance(item, tuple) and len(item) == 2 else (item, shared)
                    )
                    job = readers.submit(self._read, photo)
                    if not isinstance(photo, str | os.PathLike | bytes):
                        job.exception()  # wait: the stream may reuse or close this image next
                    waiting.append((job, tuple(own) if isinstance(own, list) else own))
                if not waiting:
                    return
                batch = [waiting.popleft() for _ in range(min(size, len(waiting)))]
                scenes = iter(
                    self._encode([job.result() for job, _ in batch if not job.exception()])
                )
                for job, own in batch:
                    if error := job.exception():
                        if on_error is None or not isinstance(error, PhotoError):
                            raise error
                        on_error(error)
                    elif own is None:
                        raise QueryError("no query given: pass queries, or (photo, queries) pairs")
                    else:
                        yield self.find(next(scenes), own, threshold)

    def _read(self, photo: Subject) -> Inputs | Scene:
        if not isinstance(photo, Scene):
            return self._scenes.read(photo)
        if photo.weights != self._scenes.weights:
            raise ModelError("this scene was encoded by other weights: encode the photo again")
        return photo

    def _encode(self, batch: list[Inputs | Scene]) -> list[Scene]:
        fresh = iter(self._scenes.encode([item for item in batch if isinstance(item, Inputs)]))
        return [item if isinstance(item, Scene) else next(fresh) for item in batch]


def check_wordings(wordings: Queries) -> tuple[str, ...]:
    """`check_queries`, for no more than one picture can show."""
    texts = check_queries(wordings)
    if len(texts) > MAX_WORDINGS:
        raise QueryError(f"too many wordings to compare: the limit is {MAX_WORDINGS}")
    return texts


def load(
    model: str | os.PathLike[str] | None = None,
    *,
    device: str | None = None,
    detail: str = "default",
    precision: str | None = None,
    namer: str | os.PathLike[str] | None = None,
    lexicon: LexiconSource = None,
    expert: bool = True,
    threads: int | None = None,
) -> Model:
    """Load a model. The first call downloads and compiles it; later ones work offline.

    Args:
        model: A file from `synground train`; or a folder or hub id of an OWL-ViT or OWLv2
            checkpoint, to propose the boxes.
        device: "cpu", "cuda", "cuda:1", "mps"; by default CUDA if there is one.
        detail: "fast", "default" or "detailed".
        precision: By default "int8" on the CPU and "float16" elsewhere; "float32" is the reference.
        namer: A folder or hub id of a SigLIP 2 checkpoint, or a SynCLIP file, to name the boxes.
        lexicon: A lexicon file of your own terms, or several; they outrank the built-in ones.
        expert: Whether DETR helps with COCO's 80 classes. Without it all words are treated alike.
        threads: CPU threads; by default one for each core.
    """
    if detail not in DETAILS:
        raise ModelError(f"detail must be one of {', '.join(DETAILS)}, not {detail!r}")
    if threads is not None and threads < 1:
        raise ModelError(f"threads must be at least 1, not {threads}")
    runtime, terms = choose_runtime(device, precision), Lexicon(lexicon)
    return build(draw_up(model, namer, expert=expert), detail, terms, runtime, threads)


def build(
    blueprint: Blueprint,
    detail: str,
    lexicon: Lexicon,
    runtime: tuple[str, str],
    threads: int | None,
) -> Model:
    """Open a blueprint on the device and at the precision that `choose_runtime` returned."""
    if blueprint.heads.taught and detail == "fast":  # it needs the looks that it learned from
        detail = "default"
    sources = blueprint.checkpoints
    if not DETAILS[detail].expert_cells:
        sources = replace(sources, expert=None)
    return Model(open_prepared(sources, lexicon, *runtime, threads), detail, blueprint)
