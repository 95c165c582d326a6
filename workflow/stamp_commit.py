"""Build hook: put the git commit into wheels and sdists, which have no repository to ask."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class StampCommit(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if version == "editable" or not Path(self.root, ".git").exists():
            return
        describe = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        try:
            commit = subprocess.check_output(describe, cwd=self.root, text=True)
        except (OSError, subprocess.CalledProcessError):
            return
        stamp = Path(self._scratch.name, "COMMIT")
        stamp.write_text(commit)
        package = "biaslab" if self.target_name == "wheel" else "workflow/biaslab"
        build_data["force_include"][str(stamp)] = f"{package}/COMMIT"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
