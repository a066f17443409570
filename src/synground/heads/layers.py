"""Arithmetic that training and inference share. It takes NumPy arrays or PyTorch tensors."""

from collections.abc import Callable, Mapping
from typing import Any

from synground.arrays import product

Layers = Mapping[str, Any]  # "weight0" (in, out), "bias0" (out,), "weight1" and so on
Multiply = Callable[[Any, Any], Any]
STEP = 0.1  # a move of 1 shifts an edge by this share of the box's side


def perceptron(layers: Layers, x: Any, multiply: Multiply = product) -> Any:
    """Rows (N, in) through linear layers with a hard swish between them, to (N, out)."""
    for depth in range(len(layers) // 2):
        if depth:
            x = x * (x + 3).clip(0, 6) / 6
        x = multiply(x, layers[f"weight{depth}"]) + layers[f"bias{depth}"]
    return x


def moved(boxes: Any, moves: Any) -> Any:
    """Boxes as xyxy shares (N, 4), each edge moved outwards by `moves` (N, 4), at most 4 steps."""
    outwards = boxes - boxes[:, [2, 3, 0, 1]]
    return (boxes + STEP * moves.clip(-4, 4) * outwards).clip(0, 1)


def mixed(boxes: Any, others: Any, leanings: Any) -> Any:
    """Each edge (N, 4) moved towards the other box's: not at all at -3, all the way at 3."""
    return boxes + (others - boxes) * (leanings + 3).clip(0, 6) / 6
