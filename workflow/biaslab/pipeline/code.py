"""Fingerprint the source that a function depends on, without importing it.

Comments, docstrings and layout do not count, and Python versions agree.
"""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

from biaslab._errors import UserError

_IGNORED_FIELDS = {"ctx", "kind", "type_comment", "type_ignores"}


def code_digests(functions: Iterable[str]) -> dict[str, str]:
    """A digest for each module that the `module:function` strings reach, however deeply.

    Imports are followed within biaslab and within each function's own package.
    """
    return dict(_digests(frozenset(function.partition(":")[0] for function in functions)))


@cache
def _digests(modules: frozenset[str]) -> tuple[tuple[str, str], ...]:
    packages = frozenset({"biaslab"} | {module.partition(".")[0] for module in modules})
    reached: set[str] = set()
    waiting = set(modules)
    while waiting:
        module = waiting.pop()
        reached.add(module)
        waiting |= _imports(module, packages) - reached
    return tuple((module, _digest(module)) for module in sorted(reached))


@cache
def _source(module: str) -> Path | None:
    package, *parts = module.split(".")
    spec = find_spec(package)
    if spec and not parts and (spec.origin or "").endswith(".py"):
        return Path(str(spec.origin))  # Perhaps a module outside any package.
    for root in (spec and spec.submodule_search_locations) or ():
        stem = Path(root, *parts)
        for path in (stem / "__init__.py", stem.with_suffix(".py")):
            if path.is_file():
                return path
    return None


@cache
def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), path)
    except SyntaxError as error:
        raise UserError(
            f"Fix the syntax error in {path}, line {error.lineno}: {error.msg}"
        ) from None


def _tree(module: str) -> ast.Module:
    path = _source(module)
    if path is None:
        raise UserError(f"The module {module} does not exist. Check the name that refers to it.")
    return _parse(path)


@cache
def _digest(module: str) -> str:
    return hashlib.sha256(_canonical(_tree(module)).encode()).hexdigest()[:16]


def _canonical(node: object) -> str:
    """Like ast.dump, less what varies between Python versions: empty and absent fields."""
    if isinstance(node, list):
        return "[" + ",".join([_canonical(item) for item in node if not _is_inert(item)]) + "]"
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return ascii(node)
    if isinstance(node, ast.JoinedStr):
        parts = [p for p in node.values if not (isinstance(p, ast.Constant) and p.value == "")]
        return f"JoinedStr{_canonical(parts)}"
    fields = [
        f"{name}={text}"
        for name in node._fields
        if name not in _IGNORED_FIELDS
        and (value := getattr(node, name, None)) is not None
        and (text := _canonical(value)) != "[]"
    ]
    return f"{type(node).__name__}({','.join(fields)})"


def _is_inert(node: object) -> bool:
    """A docstring, or another bare constant."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@cache
def _imports(module: str, packages: frozenset[str]) -> frozenset[str]:
    found: set[str] = set()
    for node in _statements(_tree(module)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                if alias.name.partition(".")[0] in packages:
                    found.update(_whole(alias.name))
        elif isinstance(node, ast.ImportFrom):
            origin = _origin(node, module)
            if origin.partition(".")[0] in packages:
                for alias in node.names:
                    found.update(_providers(origin, alias.name))
    return frozenset(name for name in found if _source(name))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like ast.walk, but not into expressions, which hold most nodes and no import."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, field, ()):
            yield child
            yield from _statements(child)


def _origin(node: ast.ImportFrom, module: str) -> str:
    path = _source(module)
    package = module if path and path.name == "__init__.py" else module.rpartition(".")[0]
    return resolve_name("." * node.level + (node.module or ""), package)


def _providers(origin: str, name: str) -> Iterator[str]:
    """The modules behind `from origin import name`."""
    if name == "*":
        yield from _whole(origin)
    elif _source(f"{origin}.{name}"):
        yield from _whole(f"{origin}.{name}")
    else:
        yield _lazy_exports(origin).get(name, origin)


def _whole(module: str) -> list[str]:
    return [module, *_lazy_exports(module).values()]


def _lazy_exports(module: str) -> dict[str, str]:
    """What a package re-exports through lazy_loader's stub, and where each name is defined."""
    path = _source(module)
    if path is None or not path.with_suffix(".pyi").is_file():
        return {}
    return {
        alias.asname or alias.name: _origin(node, module)
        for node in _parse(path.with_suffix(".pyi")).body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
