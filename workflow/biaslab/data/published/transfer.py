"""Have pooch bring one file, and put a failure into words that show no credential."""

import logging
from pathlib import Path
from typing import Any

import pooch
import requests

from biaslab._addresses import Credential
from biaslab.data.published.archives import BadFile

_TIMEOUT_SECONDS = (15, 60)
# The first that applies. requests' own messages quote the URL with its query.
_CAUSES = {
    requests.Timeout: "got no answer in time",
    requests.exceptions.SSLError: "is on a server whose certificate was not accepted",
    requests.exceptions.ChunkedEncodingError: "was cut off",
    requests.ConnectionError: "cannot be reached: no connection to its server",
}


def transfer(
    address: str, credential: Credential, path: Path, *, attempts: int, progress: bool
) -> None:
    user = credential.name.encode(), credential.password.encode()
    downloader = pooch.HTTPDownloader(
        progressbar=progress,
        chunk_size=2**16,
        timeout=_TIMEOUT_SECONDS,
        auth=user if any(user) else None,
        params=credential.query,
        headers={"Accept-Encoding": "identity"},
        hooks={"response": _keep_compressed},
    )
    # No checksum here: that of a lone .gz file is of its content.
    files = pooch.Pooch(path.parent, "", {path.name: None}, {path.name: address}, attempts - 1)
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(level if progress else logging.WARNING)
    try:
        files.fetch(path.name, downloader=downloader)
    except requests.HTTPError as error:
        status = getattr(error.response, "status_code", 0)
        what = {401: "wants a valid name and password", 404: "was not found"}.get(status)
        raise BadFile(f"{what or 'was not served'} (HTTP {status})") from None
    except (requests.RequestException, ValueError) as error:
        causes = (cause for kind, cause in _CAUSES.items() if isinstance(error, kind))
        raise BadFile(next(causes, f"cannot be asked for ({type(error).__name__})")) from None
    finally:
        logger.setLevel(level)


def _keep_compressed(response: requests.Response, **_: Any) -> None:
    """Some servers call a .gz file's own compression an encoding, which requests would undo."""
    response.raw.headers.pop("Content-Encoding", None)
