"""What one source file says: a digest of its code, and its imports.

Comments, docstrings and layout do not count, and Python versions agree.
"""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from biaslab._errors import UserError
from biaslab.pipeline.files import read_json, write_json
from biaslab.pipeline.paths import STATE

_IGNORED_FIELDS = {"ctx", "kind", "type_comment", "type_ignores"}
# Parsing is a tenth of a run that has nothing to do, so its results are kept by the file's bytes.
_KNOWN = STATE / "sources.json"


class Import(NamedTuple):
    """`origin` keeps a relative import's dots, and `name` is None in a plain `import origin`."""

    origin: str
    name: str | None = None
    alias: str | None = None


class Source(NamedTuple):
    digest: str
    imports: list[Import]


_used: dict[str, Source] = {}


@cache
def read_source(path: Path) -> Source:
    content = path.read_bytes()
    identity = hashlib.sha256(_own_bytes() + content).hexdigest()[:32]
    if known := _known().get(identity):
        _used[identity] = Source(known[0], [Import(*each) for each in known[1]])
    else:
        tree = _parse(content, path)
        digest = hashlib.sha256(_canonical(tree).encode()).hexdigest()[:16]
        _used[identity] = Source(digest, list(_imports(tree)))
    return _used[identity]


def remember_sources() -> None:
    write_json(_KNOWN, _used, indent=None)


@cache
def _known() -> dict[str, list[Any]]:
    return read_json(_KNOWN) or {}


@cache
def _own_bytes() -> bytes:
    """So that nothing is taken from a version that read source in another way."""
    return hashlib.sha256(Path(__file__).read_bytes()).digest()


def _parse(content: bytes, path: Path) -> ast.Module:
    try:
        return ast.parse(content, path)
    except SyntaxError as error:
        raise UserError(
            f"Fix the syntax error in {path}, line {error.lineno}: {error.msg}"
        ) from None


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


def _imports(tree: ast.Module) -> Iterator[Import]:
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            yield from (Import(alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = "." * node.level + (node.module or "")
            yield from (Import(origin, alias.name, alias.asname) for alias in node.names)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like ast.walk, but not into expressions, which hold most nodes and no import."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, field, ()):
            yield child
            yield from _statements(child)
