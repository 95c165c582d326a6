"""Every public name is documented, and every example in a docstring runs."""

import ast
import doctest
import inspect
import re
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest

import biaslab

PACKAGE = Path(biaslab.__file__).parent
PACKAGES = [name for name in biaslab.__all__ if name != "open_results"]
PUBLIC = [f"{name}.{each}" for name in PACKAGES for each in getattr(biaslab, name).__all__]
WITH_EXAMPLES = [path for path in PACKAGE.rglob("*.py") if ">>> " in path.read_text()]
# `methods.train` explains the form that all methods share.
FORM = {"model", "rows", "validation", "schedule", "seed", "monitor"}


def module_at(path):
    return import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))


@pytest.mark.parametrize("name", PACKAGES)
def test_a_package_offers_all_that_its_modules_list(name):
    paths = [path for path in (PACKAGE / name).rglob("[a-z]*.py") if "__all__" in path.read_text()]
    offered = {each for path in paths for each in module_at(path).__all__}
    assert offered <= set(getattr(biaslab, name).__all__)


def test_each_docstring_names_every_parameter():
    lacking = {}
    for name in PUBLIC:
        package, _, own = name.partition(".")
        if callable(found := getattr(getattr(biaslab, package), own)):
            is_bare = isinstance(found, type) and issubclass(found, Exception)
            names = (
                set() if is_bare or own == "Settings" else set(inspect.signature(found).parameters)
            )
            names -= FORM if names >= FORM - {"validation"} and own != "train" else set()
            words = set(re.findall(r"\w+", found.__doc__ or ""))
            if not words or names - words:
                lacking[name] = names - words
    assert len(PUBLIC) > 150
    assert lacking == {}


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_run(path):
    result = doctest.testmod(module_at(path))
    assert result.attempted and not result.failed


def test_no_class_name_is_used_twice():
    nodes = (
        node for path in PACKAGE.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))
    )
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
