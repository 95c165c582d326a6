"""Put the returned model into a folder that biaslab and MLflow can both load."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from biaslab.audit.fit.trained import load_encoder, load_scorer
from biaslab.audit.model.audited import BACKBONE, save_model
from biaslab.audit.model.encoders import State, encode
from biaslab.audit.model.standalone import copy_code, requirements
from biaslab.audit.prepare.stored import load_schema, load_survey
from biaslab.audit.report.result import Result
from biaslab.models.pretrained.checkpoint import model_files
from biaslab.pipeline.task import Task
from biaslab.tables.categories import Categories
from biaslab.tables.schema import Schema
from biaslab.tracking.model_files import CODE, write_mlflow_files


def package_model(task: Task, result: Result, folder: Path) -> None:
    encoder, scorer = load_encoder(task), load_scorer(task, result.chosen)
    kind, backbone = task.params["kind"], task.params.get("backbone")
    # A class that only test rows have is never predicted, and is left out.
    known = sorted({group["label"] for group in result.groups if group["training_rows"]})
    scorer = scorer.onto(np.eye(len(scorer.bias), dtype=np.float32)[:, known])
    about = {
        "method": result.chosen,
        "kind": kind,
        "classes": [result.facts["values"][code] for code in known],
        "spellings": [result.facts["classes"][code] for code in known],
        "matching": result.facts["matching"],
        "columns": [result.settings[kind]] if kind in ("text", "image") else [],
        "backbone": backbone,
        "encoder": encoder,
    }
    if kind == "table":
        owners = encode(encoder, pd.DataFrame(index=[0])).owners
        assert owners is not None
        used = [encoder["columns"][index] for index in scorer.used_columns(owners)]
        schema = _narrowed(load_schema(task), used)
        about |= {"columns": list(schema.columns), "schema": schema.to_json()}
    if kind == "image":
        about["white"] = load_survey(task).white
    save_model(folder, scorer, about)
    if backbone:
        _copy_backbone(task, folder / BACKBONE)
    loader = copy_code(folder / CODE, backbone=bool(backbone))
    write_mlflow_files(folder, loader, requirements(backbone=bool(backbone)))


def _narrowed(schema: Schema, used: list[State]) -> Schema:
    """The encoder's levels are common in training, where the file's spellings may name people."""
    columns = {}
    for state in used:
        column = schema.columns[state["name"]]
        if isinstance(column, Categories):
            column = replace(column, spellings=tuple(state["levels"]))
        columns[state["name"]] = column
    return Schema(columns)


def _copy_backbone(task: Task, folder: Path) -> None:
    """With it, the model needs no network, and no later change to the backbone affects it."""
    is_local = "backbone_folder" in task.params
    source = Path(task.params["backbone_folder"]) if is_local else task.inputs["backbone"].folder
    for place, path in model_files(source, source).items():
        if place == "record.json" and not is_local:
            continue
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        try:
            # The store never edits a file in place, so its own can be shared.
            (shutil.copyfile if is_local else os.link)(path, folder / place)
        except OSError:
            shutil.copyfile(path, folder / place)
