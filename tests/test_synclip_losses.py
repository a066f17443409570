"""SynCLIP's losses and regions, against cases worked by hand or in plain loops."""

import math

import numpy as np
import pytest
import torch

from synground.training.synclip import losses, regions


def test_content_loss():
    own = torch.tensor([[2.0, 0], [0, 1], [3, 4]])
    crops = torch.tensor([[5.0, 0], [0, -1], [1, 0]])
    assert losses.content_loss(own, crops) == pytest.approx(0 + 2 + 0.4)


def test_context_loss():
    q, k = torch.tensor([[[1.0, 0], [0, 2]]]), torch.tensor([[[1.0, 0], [3, 4]]])
    similarity = torch.tensor([[[0.6, 0.6], [0.8, 1]]])
    # Off the diagonal the cosines are 0 and 0.6: rows differ by (-0.4, 0.3) and (0.5, 0).
    assert losses.context_loss([q, k], similarity) == pytest.approx(0.5)
    assert losses.context_loss([q], similarity) == pytest.approx((math.hypot(0.4, 0.6) + 0.8) / 2)


def test_sar():
    maps = torch.tensor([[0.1, 0.5, 0.3], [0.9, 0.0, 0.2]])
    similarity = torch.tensor([[1, 0.2, 0.4], [0.2, 1, 0.6], [0.4, 0.6, 1]])
    spatial = torch.tensor([[0.3, 0.8, 0.8], [0.7, 0.4, 0.7]])  # of rows 1 and 2; of rows 0 and 2
    torch.testing.assert_close(losses.refine(maps, similarity, 2, 0.3), 0.3 * spatial + 0.7 * maps)


def test_semantic_losses():
    maps, targets = torch.tensor([[0.5, 0.0], [0.2, 0.2]]), torch.tensor([[0.0, 0.0], [0.25, 0.25]])
    assert losses.paper_semantic_loss(maps, targets) == pytest.approx(0.6 / 4)
    huber, p = 0.1 * (0.5 - 0.05) + 2 * 0.05**2 / 2, 1 / (1 + math.exp(-0.5))
    divergence = p * math.log(2 * p) + (1 - p) * math.log(2 * (1 - p))
    expected = huber + 0.1 * divergence
    assert losses.release_semantic_loss(maps, targets) == pytest.approx(expected, rel=1e-5)


def test_pooling_equals_torchvision():
    from torchvision.ops import roi_align

    generator = torch.Generator().manual_seed(0)
    tokens = torch.randn(5, 7, 3, generator=generator)
    corners = torch.rand(50, 2, 2, generator=generator).sort(1).values.flatten(1)
    boxes = torch.cat([corners, torch.tensor([[0, 0, 1, 1], [0.99, 0.99, 1, 1]])])
    in_cells = boxes * torch.tensor([7, 5, 7, 5])
    expected = roi_align(tokens.permute(2, 0, 1)[None], [in_cells], 1, aligned=True).flatten(1)
    torch.testing.assert_close(regions.pool(tokens, boxes, "roi-align"), expected)


def test_regions():
    boxes = np.array([[0, 0.2, 0.4, 0.6], [0.5, 0.5, 0.57, 0.59]], np.float32)
    np.testing.assert_array_equal(regions.usable_boxes(boxes, (100, 100), 0), boxes[:1])
    assert regions.usable_boxes(boxes[1:], (100, 100), 0).tolist() == [[0, 0, 0.25, 0.25]]
    kept = [len(regions.usable_boxes(boxes, (1000, 500), share)) for share in (0.006, 0.007)]
    assert kept == [2, 1]  # the second box covers 0.0063
    np.testing.assert_allclose(regions.enlarged(boxes[:1], 1.5), [[0, 0.1, 0.5, 0.7]], atol=1e-6)
    for seed in range(20):
        cells = regions.grid_cells(np.random.default_rng(seed))
        sides = cells[:, 2:] - cells[:, :2]
        assert sides.prod(1).sum() == pytest.approx(1)
        assert (cells.min(), cells.max(), len(np.unique(cells, axis=0))) == (0, 1, len(cells))
        assert 0.499 < sides[0, 0] / sides[0, 1] < 2.001
