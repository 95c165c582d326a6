import pytest
import torch
from tiny_backbones import write_tiny_resnet, write_tiny_vit
from torch import nn

from biaslab._errors import UserError
from biaslab.metrics import grad_cam
from biaslab.models.pretrained.backbone import load_backbone

# The last map is the image itself, with two channels of 2 × 2.
IMAGE = torch.tensor([[[[4.0, 0], [2, 1]], [[0, 3], [1, 1]]]])
POOLED = nn.Sequential(nn.Identity(), nn.AdaptiveAvgPool2d(1), nn.Flatten())


def head_of(*rows):
    return lambda features: features @ torch.tensor(rows).T


def test_a_case_worked_by_hand():
    head = head_of([1.0, -1], [-1.0, 2])
    # Class 0 is relu(A₀ − A₁) = [[4, 0], [1, 0]], and class 1 is relu(2A₁ − A₀) = [[0, 6], [0, 1]].
    expected = torch.tensor([[[1, 0], [1 / 4, 0]], [[0, 1], [0, 1 / 6]]])
    torch.testing.assert_close(grad_cam(POOLED, head, IMAGE.repeat(2, 1, 1, 1), [0, 1]), expected)
    # The logits are 0.5 and 0.75, so class 1 is predicted.
    torch.testing.assert_close(grad_cam(POOLED, head, IMAGE.numpy()), expected[1:])


def test_a_single_logit_speaks_for_class_one_and_against_class_zero():
    maps = grad_cam(POOLED, head_of([1.0, 0]), IMAGE.repeat(2, 1, 1, 1), [1, 0])
    torch.testing.assert_close(maps, torch.stack([IMAGE[0, 0] / 4, torch.zeros(2, 2)]))


def test_on_a_resnet_with_a_linear_head_it_is_the_class_activation_map(tmp_path):
    """Selvaraju et al. show that the two agree, and the latter takes no gradient."""
    pytest.importorskip("transformers")
    backbone = load_backbone(write_tiny_resnet(tmp_path)).requires_grad_(False)
    stream = torch.Generator().manual_seed(0)
    x, weights = torch.rand(18, 3, 32, 32, generator=stream), torch.randn(3, 16, generator=stream)
    classes = torch.arange(18) % 3
    last = backbone.model(x * backbone.scale + backbone.shift).last_hidden_state
    small = torch.einsum("nk,nkhw->nhw", weights[classes], last).relu()
    large = nn.functional.interpolate(small[:, None], 32, mode="bilinear")[:, 0]
    assert large.any()
    expected = (large / large.amax((1, 2), keepdim=True)).nan_to_num()
    with torch.no_grad():
        maps = grad_cam(backbone.train(), head_of(*weights.tolist()), x, classes)
    torch.testing.assert_close(maps, expected, atol=1e-4, rtol=0)
    assert backbone.training


def test_what_has_no_map_is_refused(tmp_path):
    pytest.importorskip("transformers")
    vit = load_backbone(write_tiny_vit(tmp_path))
    with pytest.raises(UserError, match="ends in a convolutional map"):
        grad_cam(vit, nn.Linear(16, 2), torch.zeros(1, 3, 32, 32))
    with pytest.raises(UserError, match="needs images"):
        grad_cam(vit, nn.Linear(16, 2), torch.ones(1, 2, 5, dtype=torch.long))
    with pytest.raises(ValueError, match="from 0 to 1"):
        grad_cam(POOLED, head_of([1.0, 0]), IMAGE, [2])
