"""transformers' Grounding DINO, cut after its image backbone, with LGFA and TIQS as hooks."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from synground.heads.attention import masked, normalised
from synground.heads.ovvg import TEMPERATURE, tiqs
from synground.networks.ovvg import Lgfa


class Looks(NamedTuple):
    """The backbone's feature maps (B, C, h, w), and where its input is no padding (B, H, W)."""

    maps: tuple[Tensor, ...]
    mask: Tensor

    def to(self, device: torch.device) -> "Looks":
        """On another device."""
        return Looks(tuple(level.to(device) for level in self.maps), self.mask.to(device))


class Outputs(NamedTuple):
    """For B texts of L tokens: Q queries after each of D decoder layers, and N proposals.

    Attributes:
        boxes: xyxy shares of the photo, (D, B, Q, 4).
        queries: (D, B, Q, C).
        logits: The last layer's queries times the tokens, (B, Q, L).
        text: The tokens after the encoder, (B, L, C).
        proposal_boxes: As `boxes`, (B, N, 4).
        proposals: (B, N, C).
        usable: False for proposals in the padding or at the very edge, (B, N).
    """

    boxes: Tensor
    queries: Tensor
    logits: Tensor
    text: Tensor
    proposal_boxes: Tensor
    proposals: Tensor
    usable: Tensor


def log_shares(queries: Tensor, text: Tensor, named: Tensor) -> Tensor:
    """OV-VG's contrastive scores (P, Q): a log-softmax over queries, averaged over tokens.

    Args:
        queries: (Q, C).
        text: (L, C).
        named: Which tokens each of P texts has, bool (P, L).
    """
    with torch.autocast(queries.device.type, enabled=False):
        logits = normalised(text.float()) @ normalised(queries.float()).T / TEMPERATURE
        return named / named.sum(1, keepdim=True) @ logits.log_softmax(1)


class Dino(nn.Module):
    """With both modules off, it computes what transformers does. One call at a time.

    Args:
        detector: A `GroundingDinoForObjectDetection`, which is taken over.

    Attributes:
        backbone: Pixels to an object with `feature_maps`.
        lgfa: None when it is off.
        tiqs: Whether proposals are ranked by cosines, not by dot products.
        tuned: Whether it learns or has learned by OV-VG's loss. Then `log_shares` are its scores,
            and it never selects an unusable proposal, which that loss does not mark down.
    """

    def __init__(self, detector: Any) -> None:
        super().__init__()
        core = detector.model
        self.detector, self.config = detector, detector.config
        self.backbone: nn.Module = core.backbone.conv_encoder.model
        core.backbone.conv_encoder.model = _Replay()
        self.lgfa: Lgfa | None = None
        self.tiqs = self.tuned = False
        self._passing: dict[str, Tensor] = {}  # what the hooks see of the present call
        core.enc_output.register_forward_pre_hook(self._note_usable)
        core.encoder_output_class_embed.register_forward_hook(self._rank)
        core.decoder.register_forward_pre_hook(self._gate, with_kwargs=True)

    def switch(self, *, lgfa: bool, tiqs: bool) -> None:
        """Turn the modules on or off. An LGFA that was off starts from random weights."""
        self.tiqs = tiqs
        if not lgfa:
            self.lgfa = None
        elif self.lgfa is None:
            self.lgfa = Lgfa(self.config.d_model, self.config.decoder_attention_heads)

    def towers(self) -> tuple[nn.Module, nn.Module]:
        """The image and the text backbone."""
        return self.backbone, self.detector.model.text_backbone

    def look(self, pixels: Tensor, mask: Tensor) -> Looks:
        """All that needs no text, for normalised pixels (B, 3, H, W) and their mask (B, H, W)."""
        return Looks(tuple(self.backbone(pixels, return_dict=True).feature_maps), mask)

    def forward(self, looks: Looks, ids: Tensor, real: Tensor) -> Outputs:
        """Answer a text (B, L) for each photo. `real` (B, L) is False for padding."""
        replay, mask = self.detector.model.backbone.conv_encoder.model, looks.mask
        replay.maps = looks.maps
        try:
            # Of the pixels, only the shape and the device are read.
            pixels = mask[:, None].expand(-1, 3, -1, -1)
            raw = self.detector(pixels, ids, attention_mask=real, pixel_mask=mask, return_dict=True)
            proposals, usable = self._passing["proposals"], self._passing["usable"]
        finally:
            replay.maps, self._passing = (), {}
        # transformers returns the boxes of the last layer alone.
        queries = raw.intermediate_hidden_states.transpose(0, 1)
        anchors = [raw.init_reference_points, *raw.intermediate_reference_points.unbind(1)]
        earlier = [
            (refine(own) + anchor.logit(1e-5)).sigmoid()
            for refine, own, anchor in zip(
                self.detector.bbox_embed, queries[:-1], anchors, strict=False
            )
        ]
        return Outputs(
            _corners(torch.stack([*earlier, raw.pred_boxes])),
            queries,
            raw.logits[..., : ids.shape[1]],
            raw.encoder_last_hidden_state_text,
            _corners(raw.enc_outputs_coord_logits.sigmoid()),
            proposals,
            usable,
        )

    def _note_usable(self, _: nn.Module, inputs: tuple[Tensor]) -> None:
        """transformers has set the tokens of unusable proposals to zero."""
        self._passing["usable"] = inputs[0].any(-1)

    def _rank(self, _: nn.Module, inputs: tuple[Tensor, ...], logits: Tensor) -> Tensor:
        """The maximum over the result's last axis ranks the proposals."""
        if "proposals" in self._passing:  # a second call serves only transformers' own loss
            return logits
        self._passing["proposals"] = inputs[0]
        logits = tiqs(*inputs)[..., None] if self.tiqs else logits
        return masked(logits, self._passing["usable"][..., None]) if self.tuned else logits

    def _gate(self, _: nn.Module, args: Any, named: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        if self.lgfa is None:
            return args, named
        image, text = named["vision_encoder_hidden_states"], named["text_encoder_hidden_states"]
        memory = self.lgfa(image, text, ~named["text_encoder_attention_mask"])
        return args, named | {"vision_encoder_hidden_states": memory}


class _Replay(nn.Module):
    """Stands in the backbone's place, and returns what that gave earlier."""

    maps: tuple[Tensor, ...] = ()

    def forward(self, *_: object, **__: object) -> SimpleNamespace:
        return SimpleNamespace(feature_maps=self.maps)


def _corners(boxes: Tensor) -> Tensor:
    """Centres and sides (..., 4) as xyxy."""
    centres, sides = boxes.float().split(2, -1)
    return torch.cat([centres - sides / 2, centres + sides / 2], -1)
