"""Put the returned model into a folder that biaslab and MLflow can both load."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd

from biaslab.audit._encoders import encode
from biaslab.audit._model import BACKBONE, save_model
from biaslab.audit._result import Result
from biaslab.audit._stored import SCHEMA
from biaslab.audit._trained import load_encoder, load_scorer
from biaslab.data._schema import Schema
from biaslab.models._checkpoint import model_files
from biaslab.pipeline.task import Task
from biaslab.tracking.model_files import write_mlflow_files


def package_model(task: Task, result: Result, folder: Path) -> None:
    encoder, scorer = load_encoder(task), load_scorer(task, result.chosen)
    kind, backbone = task.params["kind"], task.params.get("backbone")
    about = {
        "method": result.chosen,
        "kind": kind,
        "classes": result.facts["values"],
        "columns": [result.settings[kind]] if kind in ("text", "image") else [],
        "backbone": backbone,
        "encoder": encoder,
    }
    if kind == "table":
        owners = encode(encoder, pd.DataFrame(index=[0])).owners
        assert owners is not None
        used = [encoder["columns"][index]["name"] for index in scorer.used_columns(owners)]
        schema = Schema.from_json((task.inputs["rows"].folder / SCHEMA).read_text("utf-8"))
        # The notes speak of the training file, and can quote its cells.
        about |= {
            "columns": used,
            "schema": json.loads(Schema(schema.keep(used).columns).to_json()),
        }
    save_model(folder, scorer, about)
    if backbone:
        _copy_backbone(task, folder / BACKBONE)
    write_mlflow_files(folder, "biaslab.audit:load_model", "backbones" if backbone else None)


def _copy_backbone(task: Task, folder: Path) -> None:
    """With it, the model needs no network, and no later change to the backbone affects it."""
    is_local = "backbone_folder" in task.params
    source = Path(task.params["backbone_folder"]) if is_local else task.inputs["backbone"].folder
    for place, path in model_files(source, source).items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        try:
            # The store never edits a file in place, so its own can be shared.
            (shutil.copyfile if is_local else os.link)(path, folder / place)
        except OSError:
            shutil.copyfile(path, folder / place)
