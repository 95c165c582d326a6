"""Fingerprint the source that a function depends on, without importing it."""

import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

from biaslab._errors import UserError
from biaslab.pipeline.plan.syntax import Import, Source, read_source


def code_digests(functions: Iterable[str]) -> dict[str, str]:
    """A digest for each module that the `module:function` strings reach, however deeply.

    Imports are followed within biaslab, within each function's own package, and from a user's
    module into any other that is no installed library.
    """
    return dict(_digests(frozenset(function.partition(":")[0] for function in functions)))


def forget_sources() -> None:
    """For a process that lives on while files are edited, such as a notebook's."""
    for cached in (_digests, _source, _imports, _lazy_exports, read_source):
        cached.cache_clear()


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
    found, is_users = set[str](), module.partition(".")[0] != "biaslab"
    for each in _read(module).imports:
        origin = _origin(each, module)
        top = origin.partition(".")[0]
        if top in packages or (is_users and _is_local(top)):
            found.update(_providers(origin, each.name) if each.name else _whole(origin))
    if is_users:  # Python runs each package's __init__.py first. Ours only list names.
        found.add(module.rpartition(".")[0] or module)
    return frozenset(name for name in found if _source(name))


def _is_local(top: str) -> bool:
    spec = None if top in sys.stdlib_module_names else find_spec(top)
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    parts = {part for place in places if place for part in Path(place).parts}
    return bool(parts) and not parts & {"site-packages", "dist-packages"}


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
