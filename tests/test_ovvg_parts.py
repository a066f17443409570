"""OV-VG's modules and losses, on cases worked by hand."""

import math

import numpy as np
import pytest
import torch

from synground.dino.network import log_shares
from synground.heads.attention import Module
from synground.heads.ovvg import lgfa, tiqs
from synground.networks.ovvg import Lgfa
from synground.training.ovvg.losses import Truth, box_costs, generalised_iou, ovvg_losses


@pytest.mark.parametrize(
    ("other", "expected"),
    [((0, 0, 2, 2), 1), ((1, 1, 3, 3), 1 / 7 - 2 / 9), ((4, 0, 6, 2), -1 / 3), ((0, 0, 1, 2), 0.5)],
)
def test_generalised_iou(other, expected):
    value = generalised_iou(torch.tensor([0.0, 0, 2, 2]), torch.tensor(other).float())
    assert value.item() == pytest.approx(expected)


def test_l1_is_on_centres_and_sides():
    costs = box_costs(torch.tensor([0, 0, 0.4, 0.2]), torch.tensor([0, 0, 0.2, 0.2]))
    assert costs["l1"].item() == pytest.approx(5 * (0.1 + 0.2))
    assert costs["giou"].item() == pytest.approx(2 * 0.5)


def test_each_box_is_matched_to_a_query_of_its_own():
    left, right, wide = [0, 0, 0.2, 0.2], [0.6, 0, 0.8, 0.2], [0, 0, 0.4, 0.2]
    shares = torch.tensor([[0.25, 0.25, 0.5], [0.125, 0.375, 0.5]])
    truth = Truth(torch.tensor([[left, left, wide, right]]), torch.tensor([[0, 0, -1, 1]]))
    losses = ovvg_losses(torch.tensor([[right, left, wide]]), shares.log()[None], truth)
    expected = {"l1": 1.5 / 3, "giou": 1 / 3, "contrastive": 2 * math.log(4 * 2 * 8) / 3}
    assert {name: value.item() for name, value in losses.items()} == pytest.approx(expected)


def test_of_equal_boxes_the_likelier_is_matched():
    boxes, truth = torch.tensor([[[0, 0, 0.5, 0.5]] * 2]), torch.tensor([[0]])
    losses = ovvg_losses(boxes, torch.tensor([[[0.2, 0.8]]]).log(), Truth(boxes[:, :1], truth))
    assert losses["contrastive"].item() == pytest.approx(-2 * math.log(0.8))


def test_shares_are_a_softmax_over_queries_averaged_over_tokens():
    queries, tokens = torch.tensor([[3.0, 0], [0, 1]]), torch.tensor([[2.0, 0], [5, 5]])
    shares = log_shares(queries, tokens, torch.tensor([[True, False], [True, True]]))
    first = -np.logaddexp(0, [-1 / 0.07, 1 / 0.07])
    np.testing.assert_allclose(shares, [first, (first + math.log(0.5)) / 2], atol=1e-5)


def test_lgfa_damps_tokens_by_their_cosine_with_the_text():
    module = Lgfa(2, 1)
    for layer in (*module.attention.values(), module.image, module.text):
        layer.weight.data, layer.bias.data = torch.eye(2), torch.zeros(2)
    image = torch.tensor([[[2.0, 0], [0, 2], [-2, 0]]])
    text, real = torch.tensor([[[1.0, 0], [0, 9]]]), torch.tensor([[True, False]])
    gates = 0.7 * torch.tensor([0.0, -2, -8]).exp() + 0.3
    torch.testing.assert_close(module(image, text, real), gates[:, None] * image)


def test_tiqs_ranks_by_the_best_cosine_with_a_real_token():
    image = np.array([[[30.0, 40], [0.1, 0], [0, -1]]])
    text, real = np.array([[[2.0, 0], [0, 7], [0, -1]]]), np.array([[True, True, False]])
    np.testing.assert_allclose(tiqs(image, text, real), [[0.8, 1, 0]], atol=1e-6)


def test_numpy_equals_pytorch():
    torch.manual_seed(0)
    module, image, text = Lgfa(8, 2), torch.randn(2, 5, 8), torch.randn(2, 3, 8)
    inputs = image, text, torch.tensor([[True, True, True], [True, False, False]])
    arrays = [tensor.numpy() for tensor in inputs]
    weights = Module({name: value.numpy() for name, value in module.state_dict().items()})
    np.testing.assert_allclose(lgfa(weights, *arrays, 2), module(*inputs).detach(), atol=1e-6)
    np.testing.assert_allclose(tiqs(*arrays), tiqs(*inputs), atol=1e-6)
