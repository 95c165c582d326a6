from importlib import import_module
from pathlib import Path

import pytest

import biaslab


@pytest.mark.parametrize("name", biaslab.__all__)
def test_a_package_offers_all_that_its_public_modules_do(name):
    package = import_module(f"biaslab.{name}")
    assert all(hasattr(package, each) for each in package.__all__)
    for path in Path(package.__file__).parent.glob("[a-z]*.py"):
        offered = import_module(f"biaslab.{name}.{path.stem}").__all__
        assert offered and set(offered) <= set(package.__all__), path.name
