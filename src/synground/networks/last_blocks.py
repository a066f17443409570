"""The ways to run a tower's last block for dense features. Importing this needs no PyTorch."""

from typing import Literal, NamedTuple

LastBlock = Literal["ordinary", "csa-paper", "csa-release", "qq", "value"]


class Rule(NamedTuple):
    """How the last block attends.

    Attributes:
        products: Pairs of queries and keys whose softmaxes are added. With none, each patch keeps
            its own value.
        scaled: Whether logits are divided by the root of a head's width.
        whole: Whether the residuals and the MLP follow.
    """

    products: tuple[tuple[str, str], ...]
    scaled: bool
    whole: bool


CORRELATIVE = (("q", "q"), ("k", "k"))
LAST_BLOCKS: dict[LastBlock, Rule] = {
    "ordinary": Rule((("q", "k"),), scaled=True, whole=True),
    "csa-paper": Rule(CORRELATIVE, scaled=True, whole=True),  # SynCLIP as published
    "csa-release": Rule(CORRELATIVE, scaled=False, whole=False),  # SynCLIP's released code
    "qq": Rule((("q", "q"),), scaled=False, whole=False),  # DeCLIP
    "value": Rule((), scaled=False, whole=True),  # CLIPSelf
}
