"""Copy a stored audit into the user's folder: `python -m biaslab.audit._delivery SOURCE OUT`.

A ledger there lists what was copied, so that nothing else is ever replaced or deleted.
"""

import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from biaslab._errors import UserError, plain_errors
from biaslab.pipeline.files import checksum, read_json, write_json
from biaslab.pipeline.paths import RESULTS, STORE
from biaslab.pipeline.store import Record

_LEDGER = ".biaslab-audit.json"
_ALWAYS_WRITTEN = ("report.html", "summary.json", "model/model.json", "model/MLmodel")


def check_folder(out: Path, names: Iterable[str] = _ALWAYS_WRITTEN) -> None:
    if out.resolve() == RESULTS.resolve() or out.resolve().is_relative_to(STORE.resolve()):
        raise UserError(f"{out} is biaslab's own. Choose another folder, such as results/my_audit.")
    own = _own(out)
    for name in names:
        path = out / name
        blocked = [folder for folder in path.parents if folder.exists() and not folder.is_dir()]
        if blocked or (name not in own and (path.exists() or path.is_symlink())):
            raise UserError(
                f"{blocked[0] if blocked else path} exists, and no audit wrote it. Move it away, "
                "or choose another folder for the output."
            )


def is_delivered(record: Record | None, out: Path) -> bool:
    if record is None or _own(out) != set(record["files"]):
        return False
    files = record["files"].items()
    return all((out / n).is_file() and checksum(out / n) == file["sha256"] for n, file in files)


def deliver(source: Path, out: Path) -> None:
    names = set(read_json(source / "record.json")["files"])
    check_folder(out, sorted(names))
    earlier = _own(out)
    try:
        write_json(out / _LEDGER, {"files": sorted(earlier | names)})
        # First, so that a copy that is cut off leaves no mix of two models.
        for name in earlier:
            (out / name).unlink(missing_ok=True)
            with suppress(OSError):
                if (out / name).parent != out:
                    (out / name).parent.rmdir()
        for name in sorted(names):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, out / name)
        write_json(out / _LEDGER, {"files": sorted(names)})
    except OSError as error:
        raise UserError(
            f"Cannot write into {out}: {error.strerror}. Choose another folder for the output. "
            "Nothing will be computed again."
        ) from None


def _own(out: Path) -> set[str]:
    listed = (read_json(out / _LEDGER) or {}).get("files", [])
    return {
        name for name in listed if not Path(name).is_absolute() and ".." not in Path(name).parts
    }


if __name__ == "__main__":
    with plain_errors():
        deliver(Path(sys.argv[1]), Path(sys.argv[2]))
