"""MLflow runs a copy of this file to load a model that biaslab saved."""

import pkgutil
from typing import Any

import mlflow
from mlflow.pyfunc.model import PythonModel, PythonModelContext


class SavedModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        loader: Any = context.model_config["loader"]
        self.model = pkgutil.resolve_name(loader)(context.artifacts["folder"])

    # With type hints, MLflow would check the input against them.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
        return self.model.predict(model_input)


mlflow.models.set_model(SavedModel())
