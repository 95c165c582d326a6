import os
import shutil

import pytest
from drills import Drill
from filelock import FileLock
from project import Project


def made_once(tmp_path_factory, name, make):
    """A folder that the first worker to need it makes for all."""
    top = tmp_path_factory.getbasetemp()
    folder = (top.parent if "PYTEST_XDIST_WORKER" in os.environ else top) / name
    with FileLock(f"{folder}.lock"):
        if not (done := folder.with_suffix(".done")).exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            done.touch()
    return folder


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A small finished build. Tests that change anything take `project`, a copy of it."""
    return Project(made_once(tmp_path_factory, "built", lambda f: Project.create(f).snakemake()))


@pytest.fixture
def project(built, tmp_path):
    return built.copy_to(tmp_path / "é a copy")


@pytest.fixture(scope="session")
def unbuilt_drill(tmp_path_factory):
    # The dry run compiles the source for every copy.
    return Drill(made_once(tmp_path_factory, "drill", lambda f: Drill.create(f).scheduled()))


@pytest.fixture
def drill(unbuilt_drill, tmp_path):
    """Nothing is built yet. Its path has spaces and accents."""
    return unbuilt_drill.copy_to(tmp_path / "l'été à Zürich")


@pytest.fixture(scope="session")
def built_drill(unbuilt_drill, tmp_path_factory):
    def make(folder):
        unbuilt_drill.copy_to(folder).snakemake()

    return Drill(made_once(tmp_path_factory, "drilled", make))


@pytest.fixture
def drilled(built_drill, tmp_path):
    return built_drill.copy_to(tmp_path / "é a copy")
