"""Array types and the few NumPy functions that several modules share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Array = NDArray[Any]

_BLAS_LOCK = threading.Lock()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep BLAS to one thread.

    Its workers keep spinning after a call, which slowed the next photo by about a third.
    """
    with _BLAS_LOCK, _blas().limit(limits=1):
        yield


def product(first: Array, second: Array) -> Array:
    """`first @ second` on one thread."""
    with one_thread():
        return first @ second


def unit(vectors: Array) -> Array:
    """Scale vectors (..., D) to length 1."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def softmax(logits: Array) -> Array:
    """Softmax over the last axis."""
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def log_sigmoid(logits: Array) -> Array:
    """The log of the sigmoid, without overflow."""
    return np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits)))


def sigmoid(logits: Array) -> Array:
    """The sigmoid, without overflow."""
    return np.exp(log_sigmoid(logits))


def is_same_vector(first: Array, second: Array) -> bool:
    """Whether two unit vectors differ by no more than rounding to float16 explains."""
    return first.shape == second.shape and np.allclose(first, second, atol=2e-3)
