"""Find out within seconds whether a tracking server is there. MLflow's client takes minutes."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, TypeVar

from biaslab._addresses import is_http
from biaslab.tracking.access import mlflow_environment

if TYPE_CHECKING:
    from requests import Response

_T = TypeVar("_T")

# Seconds. Two unanswered calls in a row, and the pause before them, make the longest wait.
_PATIENCE = 4
_PAUSE = 1
_GATEWAY_ERRORS = (502, 503, 504)


def while_it_answers(uri: str, work: Callable[[], _T]) -> _T:
    """Do the work, however long it takes, unless the server falls silent. Then leave it behind.

    A timeout on each request would also end a slow search or upload on a server that is alive.
    """
    if not is_http(uri):
        return work()
    future = None
    while _is_alive(uri) or _is_alive(uri):
        future = future or _in_background(work)
        if wait([future], _PAUSE).done:
            return future.result()
    raise ConnectionError("the server does not answer.")


def has_lost(uri: str, run_id: str) -> bool:
    """Whether the server says that the run or its artifacts are gone. Silence says neither."""
    reply = _get(uri, f"api/2.0/mlflow/artifacts/list?run_id={run_id}", _PATIENCE / 2)
    if reply is None:
        return False
    return "RESOURCE_DOES_NOT_EXIST" in reply.text or (reply.ok and '"files"' not in reply.text)


def _is_alive(uri: str) -> bool:
    reply = _get(uri, "health", _PATIENCE)
    return reply is not None and reply.status_code not in _GATEWAY_ERRORS


def _get(uri: str, path: str, seconds: float) -> "Response | None":
    """With the credentials that MLflow's client reads from the environment."""
    import requests

    environment = mlflow_environment(uri)

    def setting(name: str) -> str:
        return environment.get(f"MLFLOW_TRACKING_{name}", "")

    def get() -> "Response":
        is_insecure = setting("INSECURE_TLS").lower() in ("true", "1")
        user = setting("USERNAME").encode(), setting("PASSWORD").encode()
        return requests.get(
            f"{uri.rstrip('/')}/{path}",
            auth=requests.auth.HTTPBasicAuth(*user) if all(user) else None,
            headers={"Authorization": f"Bearer {setting('TOKEN')}"} if setting("TOKEN") else {},
            verify=not is_insecure and (setting("SERVER_CERT_PATH") or True),
            cert=setting("CLIENT_CERT_PATH") or None,
            timeout=seconds,
        )

    try:
        # In the background, because the timeout covers neither a name's lookup nor the whole call.
        return _in_background(get).result(seconds)
    except requests.exceptions.SSLError:
        refusal = requests.Response()  # Something answers. MLflow will say what is wrong with it.
        refusal.status_code = 400
        return refusal
    except OSError:
        return None


def _in_background(work: Callable[[], _T]) -> Future[_T]:
    """An executor's thread would keep the process from ending while a request hangs."""
    future: Future[_T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
