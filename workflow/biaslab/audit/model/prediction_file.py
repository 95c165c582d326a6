"""Write predictions where they replace nothing of the user's."""

import os
import stat
import tempfile
from pathlib import Path

import pandas as pd

from biaslab._errors import UserError
from biaslab._spreadsheets import write_safe_csv
from biaslab.pipeline.files import checksum, digest, read_json, write_json


class PredictionFile:
    """A hidden file beside it notes what was written, since a CSV has no place to say so.

    `subject` names the model and rows. Only a path that `is_chosen` may pass to another subject.
    """

    def __init__(
        self, path: Path, sources: list[Path], subject: list[str], *, is_chosen: bool
    ) -> None:
        self.path, self._real, self._sources = path, path.resolve(), sources
        self._note, self._subject = (
            self._real.with_name(f".{self._real.name}.biaslab"),
            digest(subject),
        )
        self._is_chosen = is_chosen
        if path.is_dir():
            raise UserError(f"{path} is a folder. Give --out a file name, such as predictions.csv.")
        if any(self._real == source.resolve() for source in sources):
            raise UserError(f"{path} holds something other than predictions. Choose another --out.")

    def write(self, table: pd.DataFrame) -> None:
        try:
            if self.path.exists() and not self.path.is_file():  # Such as a pipe.
                return write_safe_csv(table, self.path)
            self._real.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._real.parent, prefix=".") as private:
                write_safe_csv(table, draft := Path(private, "draft.csv"))
                draft.chmod(draft.stat().st_mode & self._readable())
                written = checksum(draft)
                self._check(written)
                draft.replace(self._real)
            write_json(self._note, {"sha256": written, "subject": self._subject})
        except OSError as error:
            raise UserError(
                f"Cannot write {self.path}: {error.strerror}. Choose another --out."
            ) from None

    def _check(self, written: str) -> None:
        if not self._real.exists():
            return
        status, noted, found = self._real.stat(), read_json(self._note) or {}, checksum(self._real)
        if not status.st_mode & stat.S_IWUSR:
            cause = "is read-only"
        elif found == written or not status.st_size:
            return
        elif found != noted.get("sha256"):
            cause = "holds something other than predictions as biaslab wrote them"
        elif not self._is_chosen and noted.get("subject") != self._subject:
            cause = "holds the predictions for other rows, or of another model"
        else:
            return
        raise UserError(f"{self.path} exists, and {cause}. Choose another --out, or delete it.")

    def _readable(self) -> int:
        """Kept columns are copies of the user's, and a file that is replaced may be private."""
        mode = 0o777
        for path in filter(os.path.isfile, [*self._sources, self._real]):
            mode &= path.stat().st_mode | 0o700
        return mode
