"""Check GPU code without a GPU. `meta` alone lets a mixed matrix product through."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class RejectMixedDevices(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [t for t in tree_leaves((args, kwargs)) if torch.is_tensor(t) and t.ndim]
        assert len({t.device for t in tensors}) <= 1, f"{function} mixes devices"
        return function(*args, **(kwargs or {}))
