"""A label for each pixel, from the namer's dense features."""

import numpy as np

from synground.arrays import softmax
from synground.encoding import SceneEncoder
from synground.photos.reading import PhotoSource
from synground.results.segmentation import Segmentation
from synground.runtime.prepared import Prepared
from synground.scene import Scene
from synground.text.queries import QueryEncoder


class DenseLabeller:
    """Compares each patch of a photo with labels."""

    def __init__(self, parts: Prepared, scenes: SceneEncoder, queries: QueryEncoder) -> None:
        self._parts, self._scenes, self._queries = parts, scenes, queries

    def segment(
        self, photo: PhotoSource | Scene, texts: tuple[str, ...], threshold: float | None
    ) -> Segmentation:
        """As `Model.segment`."""
        patches = self._scenes.patch_vectors(photo.backdrop if isinstance(photo, Scene) else photo)
        maps = [query.join(patches @ query.namer.T) for query in self._queries.encode(texts)]
        return Segmentation(texts, softmax(100 * np.stack(maps, -1)))
