"""What the rest of the package knows about a runtime."""

from dataclasses import dataclass
from typing import Literal, Protocol

from synground.arrays import Array

Network = Literal["proposer_image", "proposer_text", "namer_image", "namer_text"]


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
    """Runs the four networks. Safe to call from several threads."""

    batch_size: int
    description: str

    def run(self, network: Network, *inputs: Array) -> list[Array]:
        """Run a network's `forward` on a batch of any size; outputs are float32."""
        ...
