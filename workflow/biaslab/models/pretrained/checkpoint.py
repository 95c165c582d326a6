"""Find a pretrained model's files, in a folder or on the model hub. Planning imports this."""

from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path

from biaslab._errors import UserError

# Settings, vocabularies and safetensors weights: nothing that runs when it is loaded.
_WANTED = ["*.json", "*.txt", "*.model", "model.safetensors", "model-*-of-*.safetensors"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]


def require_transformers() -> None:
    if find_spec("transformers") is None:
        raise UserError(
            "Backbones need transformers, which is missing: pip install 'transformers>=5,<6'"
        )


def is_local(name: str | Path) -> bool:
    """Whether `name` means a path, which need not exist, and not a model on the hub."""
    if isinstance(name, Path) or name.startswith((".", "~")) or name.count("/") > 1:
        return True
    return Path(name).is_absolute() or Path(name).exists()


def model_files(folder: Path, name: str | Path) -> dict[str, Path]:
    """The files that loading may read, by their place in the folder."""
    if not folder.is_dir():
        raise UserError(
            f"The backbone {name} is not a folder. Give the folder that holds config.json, "
            "or a hub name such as microsoft/resnet-50."
        )
    found = {p.relative_to(folder).as_posix(): p for p in [*folder.glob("*"), *folder.glob("*/*")]}
    files = {
        place: path
        for place, path in sorted(found.items())
        if path.is_file()
        and not any(part.startswith(".") for part in place.split("/"))
        and (path.parent == folder or fnmatch(place, "*_Pooling/config.json"))
        and any(fnmatch(place, pattern) for pattern in _WANTED)
    }
    if "config.json" not in files:
        raise UserError(
            f"The backbone {name} has no config.json. Give a model that transformers saved "
            "with save_pretrained."
        )
    if not any(place.endswith(".safetensors") for place in files):
        raise UserError(
            f"The backbone {name} has no model.safetensors, and pickled weights are never loaded. "
            "If you trust them, load the model in transformers, call save_pretrained, and give "
            "that folder."
        )
    return files


def hub_folder(name: str, revision: str | None = None) -> Path:
    """The model's folder in the hub's cache, which also answers when there is no network."""
    require_transformers()
    from huggingface_hub import snapshot_download

    try:
        folder = snapshot_download(
            name, revision=revision, allow_patterns=_WANTED, ignore_patterns=_OTHER_RUNTIMES
        )
    except Exception as error:  # The client's errors share no narrower base.
        raise UserError(
            f"The backbone {name} is no folder here, and the model hub did not give it: "
            f"{first_line(error)} Check the name and the network, or download the model "
            "elsewhere and give its folder."
        ) from None
    return Path(folder)


def first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(". ") + "."
