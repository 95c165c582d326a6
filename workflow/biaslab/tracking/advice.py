"""What a user can do about an error of MLflow's, or of a database's driver."""

import re

from biaslab._addresses import is_http
from biaslab.tracking.location import is_server, local_store

_REFUSAL = re.compile(r"\b40[13]\b|UNAUTHENTICATED|PERMISSION_DENIED|password|denied|login", re.I)
_FORBIDDEN = re.compile(r"error code 403|PERMISSION_DENIED")


def publishing_advice(uri: str, error: Exception) -> str:
    """One line for a message."""
    text = str(error)
    if is_server(uri) and _FORBIDDEN.search(text) and "Host header" not in text:
        return (
            "This account may not write to the experiment, which is probably another user's. Set "
            "experiment_prefix, as in `experiment_prefix: ada/`, to have experiments of your own, "
            "and run again. Or ask its owner for permission to edit."
        )
    if isinstance(error, PermissionError) and not local_store(uri):
        return "Make that folder writable, or set artifact_location to one that is."
    if re.search(r"error code 429|too many 429|REQUEST_LIMIT_EXCEEDED", text):
        return "The server limits requests. Wait, or raise MLFLOW_HTTP_REQUEST_MAX_RETRIES."
    return reaching_advice(uri, error) or "Check tracking_uri or MLFLOW_TRACKING_URI."


def reaching_advice(uri: str, error: Exception) -> str:
    """One line, if the store has refused to let us in or its driver is missing."""
    if local_store(uri):
        return ""
    if isinstance(error, ModuleNotFoundError):
        package = "psycopg2-binary" if error.name == "psycopg2" else "it"
        return f"The database's driver is missing. Install {package} with pip."
    if not _REFUSAL.search(str(error).replace(uri, "")):
        return ""
    variables = "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"
    return (
        "It wants a valid credential, and biaslab stores none. Put one into the address in your "
        f"config file or in MLFLOW_TRACKING_URI{f', or set {variables}' if is_http(uri) else ''}."
    )
