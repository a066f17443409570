"""The libraries that a plain install leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager

from synground.errors import MissingExtraError


@contextmanager
def papers_extra(user: str) -> Iterator[None]:
    """Enclose imports of torchvision, timm or open_clip. `user` names what needs them."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{user} needs the `papers` extra ({error}): "
            'run pip install ".[papers]" in Synground\'s source folder'
        ) from error
    except (ImportError, RuntimeError, OSError) as error:  # built for another PyTorch
        raise MissingExtraError(
            f"{user} needs the `papers` extra, which fails to import ({error}): install torch and "
            "torchvision together, from the same index"
        ) from error
