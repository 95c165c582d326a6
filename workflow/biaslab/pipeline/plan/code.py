"""Fingerprint the source that a function depends on, without importing it."""

from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

from biaslab._errors import UserError
from biaslab.pipeline.plan.syntax import Import, Source, read_source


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
    return tuple((module, _read(module).digest) for module in sorted(reached))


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


def _read(module: str) -> Source:
    path = _source(module)
    if path is None:
        raise UserError(f"The module {module} does not exist. Check the name that refers to it.")
    return read_source(path)


@cache
def _imports(module: str, packages: frozenset[str]) -> frozenset[str]:
    found: set[str] = set()
    for each in _read(module).imports:
        origin = _origin(each, module)
        if origin.partition(".")[0] in packages:
            found.update(_providers(origin, each.name) if each.name else _whole(origin))
    return frozenset(name for name in found if _source(name))


def _origin(imported: Import, module: str) -> str:
    if not imported.origin.startswith("."):
        return imported.origin
    path = _source(module)
    package = module if path and path.name == "__init__.py" else module.rpartition(".")[0]
    return resolve_name(imported.origin, package)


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


@cache
def _lazy_exports(module: str) -> dict[str, str]:
    """What a package re-exports through its stub, and where each name is defined."""
    path = _source(module)
    if path is None or not path.with_suffix(".pyi").is_file():
        return {}
    imports = read_source(path.with_suffix(".pyi")).imports
    return {each.alias or each.name: _origin(each, module) for each in imports if each.name}
