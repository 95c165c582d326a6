"""Compute a backbone's features as fast as a model allows that will never be trained."""

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from biaslab.models._upload import upload
from biaslab.models.pretrained.backbone import Backbone

# In these, each `convolution` feeds only the `normalization` beside it.
_FOLDABLE = ("resnet", "regnet")
# The maps of a few images stay in a CPU's cache. Those of a whole batch do not.
_PIXELS_PER_CALL = 4 * 224 * 224


class FrozenEncoder:
    """Takes over `backbone`, which it changes in place and moves to `device`."""

    def __init__(self, backbone: Backbone, device: str) -> None:
        self.backbone, self._device = backbone.eval().requires_grad_(False), torch.device(device)
        self._is_folded = getattr(backbone.model.config, "model_type", None) in _FOLDABLE
        if self._is_folded:
            _fold(backbone)
        backbone.to(device)

    @torch.inference_mode()
    def __call__(self, x: Tensor) -> Tensor:
        x = upload(x, self._device)
        if self.backbone.kind == "text":
            return self.backbone(x)
        x = x.contiguous(memory_format=torch.channels_last)
        if not (x.is_cpu and self._is_folded):
            return self.backbone(x)
        size = max(1, _PIXELS_PER_CALL // x[0, 0].numel()) * torch.get_num_threads()
        return torch.cat([self.backbone(images) for images in x.split(size)])


def _fold(backbone: Backbone) -> None:
    """Merge each batch norm into its convolution, and let each ReLU overwrite its input."""
    for layer in list(backbone.modules()):
        convolution, norm = (
            getattr(layer, name, None) for name in ("convolution", "normalization")
        )
        if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            merged = fuse_conv_bn_eval(convolution, norm)
            merged.weight.data = merged.weight.contiguous(memory_format=torch.channels_last)
            layer.convolution, layer.normalization = merged, nn.Identity()
        elif isinstance(layer, nn.ReLU):
            layer.inplace = True
