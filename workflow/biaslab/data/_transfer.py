"""Bring one file from one address, going on from where an earlier try stopped."""

from http import HTTPStatus
from pathlib import Path

import requests
import urllib3
from tqdm import tqdm

from biaslab.data._archives import BadFile

_TIMEOUT_SECONDS = (15, 60)
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


def transfer(address: str, path: Path, *, progress: bool) -> None:
    """Complete the file at `path`. What arrived before a failure stays there."""
    have = path.stat().st_size if path.exists() else 0
    headers = {"Accept-Encoding": "identity", **({"Range": f"bytes={have}-"} if have else {})}
    try:
        response = requests.get(address, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS)
    except requests.Timeout:
        raise BadFile("got no answer in time", again=True) from None
    except requests.exceptions.SSLError:
        raise BadFile("is on a server whose certificate was not accepted") from None
    except requests.ConnectionError:
        raise BadFile("cannot be reached: no connection to its server", again=True) from None
    except requests.RequestException as error:
        raise BadFile(f"cannot be asked for: {error}") from None
    with response:
        status = response.status_code
        if have and status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # An earlier try got to the end, and the caller checks what it got.
        if status not in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
            what = "was not found" if status == HTTPStatus.NOT_FOUND else "was not served"
            again = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _PASSING
            raise BadFile(f"{what} (HTTP {status} {response.reason})", again=again)
        _receive(response, path, have if status == HTTPStatus.PARTIAL_CONTENT else 0, progress)


def _receive(response: requests.Response, path: Path, have: int, progress: bool) -> None:
    length = response.headers.get("Content-Length", "")
    total = have + int(length) if length.isdigit() else None
    bar = tqdm(
        desc=f"Downloading {path.name}",
        total=total,
        initial=have,
        unit="B",
        unit_scale=True,
        mininterval=1,
        disable=not progress,
    )
    with bar, path.open("ab" if have else "wb") as file:
        try:
            # Some servers call a .gz file's own compression an encoding, and it must stay.
            for chunk in response.raw.stream(2**16, decode_content=False):
                bar.update(file.write(chunk))
        except urllib3.exceptions.HTTPError:
            expected = f" of {total:,}" if total else ""
            raise BadFile(
                f"was cut off after {file.tell():,}{expected} bytes", again=True
            ) from None
