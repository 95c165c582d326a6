"""Write docs/reference/python.md from the public names' docstrings: `make reference`."""

import inspect
import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from types import ModuleType
from typing import Any

import biaslab
from biaslab.results.opening import Results
from biaslab.results.stored_run import StoredRun

PAGE = Path(__file__).parents[1] / "docs/reference/python.md"
_PACKAGES = ("methods", "models", "metrics", "data", "theory", "audit", "extend")
# `biaslab.methods` is long, so it has a section for each of its folders.
_TOPICS = {
    "training": "Training",
    "objectives": "Objectives and penalties",
    "matching": "Matching environments",
    "gradients": "Agreement of gradients",
    "regularisers": "Regularisers",
    "groups": "Groups",
    "imbalance": "Imbalance",
    "features": "Feature learning",
    "ensembles": "Ensembles",
    "subspaces": "Input directions",
    "dynamics": "Training dynamics",
}
# Nobody calls these classes, so their parameters are left out.
_ONLY_RETURNED = ("Results", "StoredRun", "Audit")
_CONSTANTS = {
    "PALETTE": "The figures' colours.",
    "SNAKEFILE": "The path of biaslab's Snakefile, for a workflow that uses it as a module.",
}
_INTRODUCTION = """# Reference

Every public name, with the first paragraph of its docstring. `help()` has the rest, such as each
parameter's meaning, and there are [examples](../api.md). `make reference` writes this page, so
edit the docstrings and not the page.
"""


def page() -> str:
    links = ", ".join(f"[`{name}`](#biaslab{name})" for name in _PACKAGES)
    lines = [_INTRODUCTION, f"The packages are {links}.", "", "## `biaslab`", ""]
    lines += _entry("open_results", biaslab.open_results)
    lines += [*_entry("Results", Results), *_entry("StoredRun", StoredRun)]
    for name in _PACKAGES:
        package = getattr(biaslab, name)
        lines += ["", f"## `biaslab.{name}`", "", _summary(package)]
        members = sorted((_topic(package, each), each) for each in package.__all__)
        for (_, title), alike in groupby(members, itemgetter(0)):
            lines += ["", f"### {title}", ""] if title else [""]
            lines += [line for _, each in alike for line in _entry(each, getattr(package, each))]
    return "\n".join([*lines, ""])


def _topic(package: ModuleType, name: str) -> tuple[int, str]:
    if package is not biaslab.methods:
        return 0, ""
    folder = getattr(package, name).__module__.split(".")[2]
    folder = "training" if folder == "by_name" else folder
    return [*_TOPICS].index(folder), _TOPICS[folder]


def _entry(name: str, member: Any) -> Iterator[str]:
    """A class is followed by its own documented methods."""
    if not callable(member):
        yield f"- **`{name}`**: {_CONSTANTS[name]}"
        return
    is_class = isinstance(member, type)
    is_bare = name in _ONLY_RETURNED or (is_class and issubclass(member, Exception))
    yield f"- **`{name}`**{'' if is_bare else _parameters(member)}: {_summary(member)}"
    for own, value in vars(member).items() if is_class else ():
        function = getattr(member, own, None)
        is_call = inspect.isfunction(function) or inspect.ismethod(function)
        is_ours = own[0] != "_" and not own.endswith("_request")  # scikit-learn adds those.
        if is_ours and (is_call or isinstance(value, property)) and function.__doc__:
            yield f"  - **`{own}`**{_parameters(function) if is_call else ''}: {_summary(function)}"


def _parameters(function: Any) -> str:
    own = inspect.signature(function).parameters.values()
    shown = [each.replace(annotation=each.empty) for each in own if each.name != "self"]
    return f"`{str(inspect.Signature(shown)).replace('<factory>', '…')}`"


def _summary(member: Any) -> str:
    """Outside backticks, a formula's marks must not be read as Markdown."""
    text = " ".join(inspect.cleandoc(member.__doc__).partition("\n\n")[0].split())
    return re.sub(r"(`.*?`)|[*<]", lambda found: found[1] or f"\\{found[0]}", text)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
