import sys

import pytest
from drills import Drill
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


@pytest.fixture(scope="session")
def unbuilt_drill(tmp_path_factory):
    drill = Drill.create(tmp_path_factory.mktemp("drill") / "project")
    drill.snakemake("--dry-run")  # So that each copy has the source compiled.
    return drill


@pytest.fixture
def drill(unbuilt_drill, tmp_path):
    """Nothing is built yet. Its path has spaces and accents."""
    return unbuilt_drill.copy_to(tmp_path / "l'été à Zürich")


@pytest.fixture(scope="session")
def built_drill(unbuilt_drill, tmp_path_factory):
    drill = unbuilt_drill.copy_to(tmp_path_factory.mktemp("drilled") / "project")
    drill.snakemake()
    return drill


@pytest.fixture
def drilled(built_drill, tmp_path):
    return built_drill.copy_to(tmp_path / "é a copy")
