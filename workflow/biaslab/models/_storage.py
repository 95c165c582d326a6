"""Keep any torch module in a safetensors file, without pickle.

A method starts from a base model, which its run can build again, and may wrap or replace parts of
it. So the file's header names each part that is like one of the base, and describes the others.
"""

import copy
import json
import pkgutil
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from biaslab._errors import UserError

_Part = dict[str, Any]

_OF_EVERY_MODULE = frozenset(vars(nn.Module()))


def model_bytes(model: nn.Module, base: nn.Module) -> bytes:
    """The file's content. Its tensors have the names of `state_dict`."""
    tensors = dict(model.state_dict())
    structure = json.dumps(_describe(model, base, "", tensors))
    copies = {name: t.detach().to("cpu", copy=True).contiguous() for name, t in tensors.items()}
    return save(copies, {"structure": structure})


def load_model(path: Path, base: nn.Module) -> nn.Module:
    """In eval mode, on the base's device. A file with no header holds the base's own weights."""
    with safe_open(path, "pt") as file:
        structure = json.loads((file.metadata() or {}).get("structure", '{"like": ""}'))
    model = _build(structure, base, "", load_file(path))
    return model.to(next(base.parameters()).device).eval()


def classes_in(path: Path) -> list[str]:
    """The `module:Class` of each part that the file describes."""
    with safe_open(path, "pt") as file:
        return re.findall(r'"class": "([^"]+)"', (file.metadata() or {}).get("structure", ""))


def _describe(module: nn.Module, base: nn.Module, prefix: str, tensors: dict[str, Tensor]) -> _Part:
    for name, part in base.named_modules():
        if type(part) is type(module) and list(_outline(part)) == list(_outline(module)):
            return {"like": name}
    attributes = _attributes(module)
    own = {name: each for name, each in attributes.items() if isinstance(each, Tensor)}
    own |= module.named_buffers(recurse=False)
    parameters = dict(module.named_parameters(recurse=False))
    tensors |= {prefix + name: each for name, each in own.items()}
    plain = {name: each for name, each in attributes.items() if name not in own}
    # An absent bias, say, which torch keeps apart from the other attributes.
    unset = set(dir(module)) - set(dir(type(module))) - _OF_EVERY_MODULE
    plain |= {name: None for name in sorted(unset) if getattr(module, name) is None}
    if odd := [name for name, value in plain.items() if not _is_plain(value)]:
        raise UserError(
            f"The trained model cannot be stored: its {type(module).__name__} holds `{odd[0]}`, "
            "which is no module, tensor, number or text. Make it one of those, or a method."
        )
    children = {name: each for name, each in module.named_modules(remove_duplicate=False) if name}
    return {
        "class": _class_name(type(module)),
        "attributes": plain,
        "buffers": list(own),
        "parameters": list(parameters),
        "parts": {
            name: _describe(child, base, f"{prefix}{name}.", tensors)
            for name, child in children.items()
            if "." not in name
        },
    }


def _build(part: _Part, base: nn.Module, prefix: str, tensors: dict[str, Tensor]) -> nn.Module:
    if "like" in part:
        module = copy.deepcopy(base.get_submodule(part["like"]))
        module.load_state_dict({name: tensors[prefix + name] for name in module.state_dict()})
        return module
    kind = pkgutil.resolve_name(part["class"])
    if not issubclass(kind, nn.Module):
        raise UserError(f"{part['class']} is no torch module. Restore the class that it named.")
    module = kind.__new__(kind)
    nn.Module.__init__(module)
    for name in part["buffers"]:
        module.register_buffer(name, tensors[prefix + name].clone())
    for name in part["parameters"]:
        module.register_parameter(name, nn.Parameter(tensors[prefix + name].clone()))
    for name, child in part["parts"].items():
        module.add_module(name, _build(child, base, f"{prefix}{name}.", tensors))
    for name, value in part["attributes"].items():
        setattr(module, name, value)
    return module


def _outline(module: nn.Module) -> Iterator[Any]:
    """All that tells two modules apart, but for their weights."""
    for name, part in module.named_modules():
        values = {key: getattr(each, "__code__", each) for key, each in _attributes(part).items()}
        settings = {k: v for k, v in values.items() if _is_plain(v) or hasattr(v, "co_code")}
        settings |= {k: v.tolist() for k, v in values.items() if isinstance(v, Tensor)}
        yield name, type(part), settings
    yield {name: each.shape for name, each in module.state_dict().items()}


def _attributes(module: nn.Module) -> dict[str, Any]:
    return {name: each for name, each in vars(module).items() if name not in _OF_EVERY_MODULE}


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, bool | int | float | str)


def _class_name(kind: type) -> str:
    """By its public name if it has one, which later versions keep."""
    for package in ("torch.nn", "biaslab.models"):
        if getattr(import_module(package), kind.__name__, None) is kind:
            return f"{package}:{kind.__name__}"
    if "<locals>" in kind.__qualname__:
        raise UserError(
            f"The trained model cannot be stored, as its class {kind.__name__} is defined inside "
            "a function. Move it to the top level of its file."
        )
    return f"{kind.__module__}:{kind.__qualname__}"


@torch.no_grad()
def require_faithful(model: nn.Module, loaded: nn.Module, x: Tensor) -> None:
    """Both are in eval mode. What a file cannot hold, such as a hook, would change the logits."""
    if not torch.allclose(model(x), loaded(x), rtol=1e-3, atol=1e-4, equal_nan=True):
        raise UserError(
            "The trained model predicts otherwise once it is stored. Keep all that its forward "
            "pass reads in parameters, buffers and plain attributes, and use no hooks."
        )
