"""Turn pydantic's errors into one message: the key, what is allowed, and the nearest name."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ValidationError

from biaslab._settings import Conflict

_Schema = dict[str, Any]

_NOUNS = {
    "integer": "a whole number",
    "number": "a number",
    "string": "text",
    "boolean": "true or false",
    "null": "null",
}
_SYNONYMS = {"gpu": "cuda", "lr": "learning_rate"}
_BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}


def problems(error: ValidationError, model: type[BaseModel]) -> list[str]:
    schema = model.model_json_schema()
    root = _inline(schema, schema.get("$defs", {}))
    return list(dict.fromkeys(_problem(dict(detail), root) for detail in error.errors()))


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    lines = [f"  {problem}" for problem in problems(error, model)]
    return "\n".join(["The config is not valid:", *lines, "config/README.md describes every key."])


def _problem(detail: dict[str, Any], root: _Schema) -> str:
    path, node = _locate(detail["loc"], root)
    key, value = _dotted(path), detail["input"]
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, Conflict):
        return f"{_dotted([*path, cause.key])}: {cause}"
    if detail["type"] in ("extra_forbidden", "invalid_key"):
        unknown = str(detail["loc"][-1])
        if not node.get("properties"):
            return f"{_dotted([*path, unknown])} is not a known key. None is allowed here."
        return (
            f"{_dotted([*path, unknown])} is not a known key. "
            f"Did you mean {_nearest_key(unknown, path, node, root)}? "
            f"Allowed here: {', '.join(node['properties'])}."
        )
    if detail["loc"][-1] == "[key]":
        return f"{key} is not a usable name. Use lower-case letters, digits and underscores."
    if detail["type"] == "missing":
        return f"{key} is missing. Allowed: {_allowed(node)}."
    options = [name for arm in node.get("anyOf", [node]) for name in arm.get("enum", [])]
    names = [name for name in options if isinstance(name, str)]
    hint = f" Did you mean {_nearest(str(value), names)}?" if names else ""
    return f"{key} cannot be {value!r}.{hint} Allowed: {_allowed(node)}."


def _inline(node: Any, definitions: _Schema) -> Any:
    if isinstance(node, list):
        return [_inline(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _inline(definitions[node["$ref"].rpartition("/")[2]], definitions)
    return {key: _inline(value, definitions) for key, value in node.items() if key != "$defs"}


def _locate(location: Sequence[str | int], root: _Schema) -> tuple[list[str | int], _Schema]:
    """Follow a location as far as the schema goes. What is left is a stray key or a union's arm."""
    path: list[str | int] = []
    node = root
    for part in location:
        # Into a section or a list that may also be null.
        node = next((a for a in node.get("anyOf", []) if {"properties", "items"} & {*a}), node)
        named = next(iter(node.get("patternProperties", {}).values()), None)
        child = node.get("properties", {}).get(part) or node.get("items") or named
        child = child or (isinstance(free := node.get("additionalProperties"), dict) and free)
        if not child:
            break
        path.append(part)
        node = child
    return path, node


def _dotted(path: Iterable[str | int]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)[1:]


def _allowed(node: _Schema) -> str:
    if "anyOf" in node:
        return ", or ".join(_allowed(option) for option in node["anyOf"])
    if "enum" in node or "const" in node:
        return ", ".join(map(str, node.get("enum") or [node["const"]]))
    if node["type"] == "object":
        keys = ", ".join(node.get("properties", []))
        entries = "named sections" if "patternProperties" in node else "`key: value` lines"
        return f"a section with the keys {keys}" if keys else f"a section of {entries}"
    if node["type"] == "array":
        fewest = node.get("minItems", 0)
        count = f"{fewest}" if node.get("maxItems") == fewest else f"{fewest} or more"
        kind = "different values" if node.get("uniqueItems") else "values"
        return f"a list [a, b, ...] of {count} {kind}, each: {_allowed(node['items'])}"
    bounds = [f"{words} {node[name]:g}" for name, words in _BOUNDS.items() if name in node]
    return ", ".join([_NOUNS[node["type"]], *bounds])


def _nearest(name: str, names: Iterable[str]) -> str:
    return get_close_matches(_SYNONYMS.get(name.lower(), name.lower()), list(names), n=1, cutoff=0)[
        0
    ]


def _nearest_key(name: str, path: list[str | int], node: _Schema, root: _Schema) -> str:
    """A misspelt neighbour, or else the same name at another level."""
    siblings = list(node["properties"])
    elsewhere = [key for key in _all_keys(root, "") if f".{key}".endswith(f".{name}")]
    if elsewhere and not get_close_matches(name, siblings, cutoff=0.8):
        return _nearest(_dotted([*path, name]), elsewhere)
    return _dotted([*path, _nearest(name, siblings)])


def _all_keys(node: _Schema, prefix: str) -> Iterator[str]:
    for name, child in node.get("properties", {}).items():
        yield prefix + name
        yield from _all_keys(child, f"{prefix}{name}.")
