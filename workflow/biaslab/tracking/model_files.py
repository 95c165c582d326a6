"""Make a folder an MLflow model from code, without importing MLflow, as jobs may not."""

import platform
import shutil
from pathlib import Path

import yaml

from biaslab.pipeline.provenance import versions


def write_mlflow_files(folder: Path, loader: str, extra: str | None = None) -> None:
    """`loader` is a `module:function` that opens the folder. `extra` is one of biaslab's."""
    shutil.copyfile(Path(__file__).with_name("model_code.py"), folder / "model_code.py")
    python = platform.python_version()
    flavor = {
        "loader_module": "mlflow.pyfunc.loaders.code_model",
        "model_code_path": "model_code.py",
        "artifacts": {"folder": {"path": ".", "uri": "."}},
        "config": {"loader": loader},
        "env": {"virtualenv": "python_env.yaml", "conda": "conda.yaml"},
        "python_version": python,
    }
    version = f">={versions()['biaslab']}" if "biaslab" in versions() else ""
    requirement = f"biaslab{f'[{extra}]' if extra else ''}{version}"
    files = {
        "MLmodel": {"flavors": {"python_function": flavor}},
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {
            "name": "biaslab-model",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": [requirement]}],
        },
    }
    for name, content in files.items():
        (folder / name).write_text(yaml.safe_dump(content), encoding="utf-8")
    (folder / "requirements.txt").write_text(f"{requirement}\n", encoding="utf-8")
