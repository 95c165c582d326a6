import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from biaslab._errors import UserError
from biaslab.pipeline.paths import PACKAGE
from biaslab.pipeline.plan import code


@pytest.fixture
def digests(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def compute(**files):
        for name, text in {"__init__": "", **files}.items():
            path = tmp_path / "toy" / (name if "." in name else f"{name}.py")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        importlib.invalidate_caches()
        for function in vars(code).values():
            getattr(function, "cache_clear", lambda: None)()
        return code.code_digests(["toy.main:run"])

    return compute


BASE = "def run(x):\n    return x + 1\n"


@pytest.mark.parametrize(
    "edited",
    [
        '"""Module."""\n# Note.\ndef run(x):\n    """Doc."""\n    return x + 1  # Why.\n',
        "\r\n\r\ndef run(\r\n  x,\r\n):\r\n\treturn (x\r\n+ 1)",
        "\ufeff" + BASE,
    ],
)
def test_comments_docstrings_and_layout_do_not_count(digests, edited):
    assert digests(main=BASE) == digests(main=edited)


def test_every_change_of_meaning_counts(digests):
    returns = ["1", "1.0", "True", "'1'", "b'1'", "None", "''", "[]", "[None]", "()", "x[1:]"]
    returns += ["x[:1]", "f'{x}'", "f'{x!r}'", "f'{x:1}'", "{**x}", "{x}", "x + 1", "x - 1"]
    found = {digests(main=f"def run(x):\n    return {value}")["toy.main"] for value in returns}
    assert len(found) == len(returns)


@pytest.mark.parametrize(
    "statement",
    [
        "import toy.sub.used",
        "import toy.sub.used as used",
        "from toy.sub import used",
        "from toy.sub.used import thing",
        "from .sub.used import *",
        "def run():\n    from .sub import used",
        "from toy.sub import thing",
    ],
)
def test_imports_are_followed_to_any_depth_and_no_further(digests, statement):
    files = {
        "sub/__init__": "",
        "sub/__init__.pyi": "from .used import thing as thing\nfrom .unused import other as other",
        "sub/used": "import numpy\nfrom .. import deep",
        "sub/unused": "",
        "deep": "import toy.main",
    }
    reached = {"toy", "toy.main", "toy.sub", "toy.sub.used", "toy.deep"}
    assert set(digests(main=statement, **files)) == reached


def test_a_syntax_error_names_its_file_and_line(digests):
    with pytest.raises(UserError, match=r"main\.py, line 2"):
        digests(main="x = 1\ndef (")


def other_pythons():
    candidates = [shutil.which(f"python3.{minor}") for minor in range(11, 16)]
    candidates += map(str, Path.home().glob(".pyenv/versions/3.1[1-9]*/bin/python"))
    probe = f"import sys; sys.exit(sys.version_info[:2] == {sys.version_info[:2]})"
    return [
        python
        for python in filter(None, candidates)
        if subprocess.run([python, "-c", probe], capture_output=True).returncode == 0
    ]


def test_python_versions_agree_on_the_whole_package():
    pythons = other_pythons()
    if not pythons:
        pytest.skip("needs a second Python version, 3.11 or newer")
    paths = [path.relative_to(PACKAGE.parent) for path in PACKAGE.rglob("[a-z]*.py")]
    modules = [".".join(path.with_suffix("").parts) for path in paths]
    script = f"from biaslab.pipeline.plan.code import code_digests; print(code_digests({modules}))"
    for python in pythons:
        output = subprocess.check_output(
            [python, "-B", "-c", script], cwd=PACKAGE.parent, text=True
        )
        assert output.strip() == str(code.code_digests(modules))
