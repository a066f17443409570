"""`train_ovvg`: from sentences, and Grounding DINO or CLIP, to a file that `load` takes."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from synground.datasets.sentences import SentenceSet
from synground.dino.bundle import Bundle
from synground.dino.framing import smallest_side
from synground.dino.network import Dino, Outputs, log_shares
from synground.errors import TrainingError
from synground.lexicon.index import Lexicon, LexiconSource
from synground.provenance import Provenance
from synground.training.outputs import PathLike, plan_outputs
from synground.training.ovvg.losses import Truth, ovvg_losses
from synground.training.ovvg.presets import Preset
from synground.training.ovvg.samples import Item, Samples
from synground.training.processes import on_main, start
from synground.training.runs import History
from synground.training.settings import Machine
from synground.training.trainer import Recipe, fit

logger = logging.getLogger(__name__)
GPU_MICRO_BATCH = 2


class OvvgRecipe(Recipe[Item]):
    """OV-VG's loss, added up over the decoder's layers and the encoder's proposals."""

    def __init__(self, network: Dino, tower_rate: float) -> None:
        super().__init__()
        self.network, self._tower_rate = network, tower_rate

    def rate_shares(self) -> Mapping[nn.Parameter, float]:
        return {p: self._tower_rate for tower in self.network.towers() for p in tower.parameters()}

    def forward(self, items: Sequence[Item]) -> dict[str, Tensor]:
        device = self.network.detector.device
        pixels, masks, ids, _, _ = zip(*items, strict=True)
        looks = self.network.look(torch.stack(pixels).to(device), torch.stack(masks).to(device))
        real = [torch.ones_like(own, dtype=torch.bool) for own in ids]
        texts = (pad_sequence(list(part), batch_first=True).to(device) for part in (ids, real))
        outputs = self.network(looks, *texts)
        each = [losses for at, item in enumerate(items) for losses in _losses(outputs, at, item)]
        return {name: torch.stack([losses[name] for losses in each]).sum() for name in each[0]}


def _losses(outputs: Outputs, at: int, item: Item) -> list[dict[str, Tensor]]:
    """The losses of one of a batch's sentences, at each stage."""
    text, usable = outputs.text[at, : len(item.ids)], outputs.usable[at]
    named, truth = item.named.to(text.device), Truth(*(x[None].to(text.device) for x in item.truth))
    stages = [
        (outputs.proposal_boxes[at, usable], outputs.proposals[at, usable]),
        *zip(outputs.boxes[:, at], outputs.queries[:, at], strict=True),
    ]
    return [
        ovvg_losses(boxes[None], log_shares(own, text, named)[None], truth) for boxes, own in stages
    ]


def train_ovvg(
    sets: Sequence[SentenceSet],
    preset: Preset,
    out: PathLike,
    *,
    lexicon: LexiconSource = None,
    folder: PathLike | None = None,
    machine: Machine = Machine(),  # noqa: B008
) -> History:
    """Train the whole network and write it. An equal run resumes.

    Args:
        sets: Referring expressions, captions, or both.
        preset: One of `PRESETS`, perhaps changed.
        out: The file for `load`.
        lexicon: As in `load`.
        folder: For the checkpoint and the logs; by default `out` with the suffix ".run".
        machine: How to use the hardware.
    """
    model = Path(preset.model).expanduser()
    inputs = [*(file for own in sets for file in own.files()), model, *model.glob("*")]
    file, folder = plan_outputs(out, [], inputs, kind="grounding-dino", folder=folder)
    terms, accelerator = Lexicon(lexicon), start(machine)
    bundle = _untrained(preset)
    samples = Samples(sets, bundle, terms)
    if accelerator.is_main_process:
        logger.info("Training on %d sentences", len(samples))
    at_once = machine.micro_batch or (GPU_MICRO_BATCH if accelerator.device.type == "cuda" else 1)
    history = fit(
        OvvgRecipe(bundle.network, preset.tower_rate),
        samples,
        preset.schedule,
        folder,
        repr((samples.identity, bundle.identity, preset)),
        replace(machine, micro_batch=at_once),
    )

    def save() -> None:
        record = Provenance((*bundle.provenance.parts, samples.record()))
        replace(bundle, provenance=record).write(file)

    on_main(accelerator, save)
    return history


def _untrained(preset: Preset) -> Bundle:
    """Where training starts. The seed decides all new weights."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(preset.schedule.seed)
        if preset.on_clip:
            bundle = Bundle.on_clip(preset.model, **preset.sizes)
        else:
            bundle = Bundle.open(preset.model)
        bundle.network.switch(lgfa=preset.lgfa, tiqs=preset.tiqs)
    bundle.network.tuned = True
    if preset.side < (least := smallest_side(bundle.network.config.num_queries)):
        raise TrainingError(f"the size must be at least {least} pixels, not {preset.side}")
    square = replace(bundle.framing, short=preset.side, long=preset.side, padded=True)
    return replace(bundle, framing=square)
