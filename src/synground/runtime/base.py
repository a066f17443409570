"""What the rest of the package knows about a runtime."""

from dataclasses import dataclass
from typing import Literal, Protocol

from synground.arrays import Array

Network = Literal[
    "proposer_image",
    "proposer_text",
    "namer_image",
    "namer_text",
    "expert_image",
    "sam_image",
    "sam_box",
]
EXPERT_CELL = 32  # pixels; the sides of the expert's input are multiples of it


@dataclass(frozen=True)
class Shapes:
    """Input sizes of the towers, in pixels and tokens."""

    proposer_side: int
    proposer_patch: int
    proposer_pads: bool
    proposer_tokens: int
    namer_patch: int
    namer_tokens: int


class Runtime(Protocol):
    """Runs the networks. Safe to call from several threads.

    Attributes:
        batch_size: The photos that it is best given at once.
        side_by_side: Whether the namer and the expert should run at the same time.
        description: Its device and precision.
    """

    batch_size: int
    side_by_side: bool
    description: str

    def run(self, network: Network, *inputs: Array) -> list[Array]:
        """Run a network's `forward` on a batch of any size; outputs are float32."""
        ...
