"""The two modules of OV-VG (arXiv 2310.14374), for any network and for NumPy or PyTorch."""

from typing import Any

from synground.heads.attention import Module, attend, library, linear, masked, normalised

BETA = 0.7
TEMPERATURE = 0.07  # of cosines between queries and text; trained files depend on it


def lgfa(module: Module, image: Any, text: Any, real: Any, heads: int) -> Any:
    """Language-guided feature attention: damp the image tokens that the text does not describe.

    Args:
        module: The weights of a `networks.ovvg.Lgfa`.
        image: (B, N, C).
        text: (B, L, C).
        real: False for text tokens that are padding, (B, L).
        heads: Of its attention.

    Returns:
        The decoder's image memory, (B, N, C).
    """
    xp = library(image)
    described = attend(module["attention"], image, text, real, heads)
    own, other = linear(module["image"], image), linear(module["text"], described)
    cosines = xp.sum(normalised(own) * normalised(other), axis=-1, keepdims=True)
    spread = 2 * module.weight("sigma") ** 2
    gate = module.weight("amplitude") * xp.exp(-((1 - cosines) ** 2) / spread)
    return (BETA * gate + 1 - BETA) * image


def tiqs(image: Any, text: Any, real: Any) -> Any:
    """Text-image query selection's ranking: each image token's best cosine with the text, (B, N).

    The arguments are `lgfa`'s; `image` is taken before that gates it.
    """
    cosines = normalised(image) @ normalised(text).swapaxes(1, 2)
    return library(cosines).amax(masked(cosines, real[:, None]), axis=-1)
