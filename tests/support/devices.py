"""Check GPU code without a GPU. `meta` alone lets a mixed matrix product through."""

import torch
from torch._C import DispatchKey
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class RejectMixedDevices(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [t for t in tree_leaves((args, kwargs)) if torch.is_tensor(t) and t.ndim]
        assert len({t.device for t in tensors}) <= 1, f"{function} mixes devices"
        return function(*args, **(kwargs or {}))


class CountWaits(RejectMixedDevices):
    """Counts what would make the host wait for a GPU: reads, and uploads that block.

    A read from `meta` is answered with ones, so that a whole algorithm can run there. Operations
    whose shape depends on the values, such as `nonzero`, fail by themselves.
    """

    def __init__(self):
        super().__init__()
        self.waits = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name, options = function.overloadpacket.__name__, kwargs or {}
        if name in ("to", "item", "is_nonzero"):  # Inference mode passes these on whole.
            with self:
                return function._op_dk(DispatchKey.CompositeImplicitAutograd, *args, **options)
        if name == "_local_scalar_dense" and args[0].is_meta:
            self.waits += 1
            return True if args[0].dtype == torch.bool else 1
        if name == "_to_copy" and options.get("device", args[0].device) != args[0].device:
            self.waits += args[0].is_meta or not options.get("non_blocking")
            if args[0].is_meta:
                return torch.ones(args[0].shape, dtype=options.get("dtype", args[0].dtype))
        # The first is torch.tensor(..., device=...), and the second asks if a solver failed.
        self.waits += name in ("lift_fresh", "_linalg_check_errors") and args[0].is_meta
        return super().__torch_dispatch__(function, types, args, kwargs)
