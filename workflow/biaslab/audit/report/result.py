"""What the evaluate stage found, with the names that people know it by."""

import json
from collections.abc import Mapping
from typing import Any

from biaslab.pipeline.task import Task

METHODS = {
    "existing": ("Your model", "The predictions in your file."),
    "erm": ("Plain model", "ERM: every row counts the same, and accuracy picks the model."),
    "class_balanced": ("Class-balanced", "Every class counts the same. It knows no groups."),
    "xrm": ("XRM", "Two twins guess which rows are unusual, and those groups count the same."),
    "reweighted_linear": ("Reweighted, linear", "Every group counts the same."),
    "reweighted_trees": ("Reweighted, trees", "Every group counts the same."),
    "blind_linear": ("Blind, linear", "Reweighted, and the group columns are no input."),
    "blind_trees": ("Blind, trees", "Reweighted, and the group columns are no input."),
    "contrast": ("Contrast", "A reweighted fit, less a part of the class-balanced one."),
    "average": ("Averaged repairs", "The mean of up to three repairs that were close to the best."),
}


class Result:
    """`settings` are the audit's own, without those left at their defaults."""

    def __init__(self, task: Task) -> None:
        self.settings: Mapping[str, Any] = task.params["settings"]
        self.facts, self.fits = task.inputs["rows"].notes, task.inputs["models"].notes
        self.found = json.loads((task.inputs["findings"].folder / "findings.json").read_bytes())
        self.before, self.chosen = self.found["before"], self.found["chosen"]
        self.methods, self.groups = self.found["methods"], self.found["groups"]
        self.suspects, self.slices = self.found["suspects"], self.found["slices"]
        self.has_groups = bool(self.settings.get("group"))
        self.noun = "group" if self.has_groups else "class"
        for group in self.groups:
            attribute = self.facts["attributes"][group["attribute"]]
            group["name"] = self._name(group["label"], attribute)
        for found in self.slices:
            found["name"] = self._name(found["label"], {found["column"]: found["value"]})

    def worst(self, method: str) -> dict[str, Any]:
        return next(g for g in self.groups if g["group"] == self.methods[method]["worst"])

    @property
    def measured(self) -> list[dict[str, Any]]:
        return [group for group in self.groups if group["test_rows"]]

    @property
    def worse(self) -> list[dict[str, Any]]:
        """Those that lost most come first."""
        return sorted((group for group in self.measured if change(group) < 0), key=change)

    def _name(self, label: int, values: Mapping[str, str]) -> str:
        pairs = {self.settings["label"]: self.facts["classes"][label], **values}
        return ", ".join(f"{column}: {value}" for column, value in pairs.items())


def change(group: Mapping[str, Any]) -> float:
    return group["after"]["accuracy"] - group["before"]["accuracy"]


def title(method: str) -> str:
    return METHODS[method][0]
