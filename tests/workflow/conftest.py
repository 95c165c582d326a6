import sys

import pytest
from project import ROOT, Project

# The writers of data layouts and tiny backbones serve the library's tests and these.
sys.path.append(str(ROOT / "tests" / "library"))


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A small finished build. Tests that change anything take `project`, a copy of it."""
    project = Project.create(tmp_path_factory.mktemp("built") / "project")
    project.snakemake()
    return project


@pytest.fixture
def project(built, tmp_path):
    return built.copy_to(tmp_path / "é a copy")
