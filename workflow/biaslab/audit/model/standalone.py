"""Copy the code that a saved model needs into its folder, so that it loads without biaslab."""

import re
from importlib import metadata
from pathlib import Path

from biaslab.pipeline.files import digest
from biaslab.pipeline.paths import PACKAGE
from biaslab.pipeline.plan.code import code_digests

_LOADER = "biaslab.audit.model.audited:load_model"
_LIBRARIES = ("mlflow", "numpy", "pandas", "pyarrow", "safetensors", "scikit-learn", "scipy")
_FOR_BACKBONES = ("pillow", "torch", "transformers")
_OF_BACKBONES = ("biaslab.models", "biaslab.data")


def copy_code(folder: Path, *, backbone: bool) -> str:
    """Returns the copy's `module:function` that opens a model.

    The package is named by its content, so it shadows neither biaslab nor another model's copy.
    """
    modules = code_digests([_LOADER])
    package = f"biaslab_model_{digest([modules, backbone])[:12]}"
    for module in modules:
        if module.startswith(_OF_BACKBONES) and not backbone:
            continue
        place = Path(*module.split(".")[1:]).with_suffix(".py")
        source = (PACKAGE / place).read_text(encoding="utf-8")
        copy = folder / package / place
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(re.sub(r"(?m)^( *from )biaslab\b", rf"\1{package}", source), "utf-8")
    return _LOADER.replace("biaslab", package)


def requirements(*, backbone: bool) -> list[str]:
    """The versions in use, without a local label such as +cpu, which no index has."""
    names = _LIBRARIES + _FOR_BACKBONES * backbone
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in names]
