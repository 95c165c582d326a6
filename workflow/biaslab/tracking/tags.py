"""The tags by which biaslab knows its own experiments and runs."""

IDENTITY = "biaslab.identity"
OWNER = "biaslab.store"
ROOT = "biaslab.artifact_root"
DESCRIPTION = "mlflow.note.content"
SOURCE_TAGS = {"mlflow.source.name": "biaslab", "mlflow.source.type": "JOB"}
