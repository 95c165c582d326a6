"""MLflow runs a copy of this file to load a model that biaslab saved."""

import pkgutil
from typing import Any

import mlflow
import pandas as pd
from mlflow.pyfunc.model import PythonModel, PythonModelContext


class SavedModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        loader: Any = context.model_config["loader"]
        self.model = pkgutil.resolve_name(loader)(context.artifacts["folder"])

    # MLflow wants a hint here. It enforces none for this type, so arrays and lists pass too.
    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> Any:
        return self.model.predict(model_input)


mlflow.models.set_model(SavedModel())
