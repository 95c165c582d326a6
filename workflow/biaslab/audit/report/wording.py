"""An audit's finding in plain words, and the commands to try next."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from biaslab._phrases import counted
from biaslab.audit.report.result import Result, change, title

_NAMED = 3
_FEW_TO_LEARN = 10


def headline(result: Result) -> str:
    subject = _subject(result)
    if result.has_groups:
        old, new = (
            result.methods[m]["worst_group_accuracy"] for m in (result.before, result.chosen)
        )
        doubt = any(result.worst(m)["too_small"] for m in (result.before, result.chosen))
        verb = "rises" if new > old else "falls"
        trend = f"stays at {old:.0%}" if f"{new:.0%}" == f"{old:.0%}" else ""
        return (
            f"Accuracy in the worst group {trend or f'{verb} from {old:.0%} to {new:.0%}'}"
            f"{', on too few rows to be sure' if doubt else ''}."
        )
    if not result.suspects:
        return "Nothing stands out."
    words = [suspect for suspect in result.suspects if suspect["kind"] == "word"]
    if words:
        return f"{subject} leans on single words."
    names = [suspect["column"] for suspect in result.suspects]
    return f"{subject} {'seems to lean' if _is_indirect(result) else 'leans'} on {_some(names)}."


def sentences(result: Result) -> list[str]:
    parts = [_repair, _doubts, _leaning]
    if not result.has_groups:
        parts = [_leaning, _failing, _repair, _doubts]
    return [sentence for part in parts for sentence in part(result)]


def next_steps(result: Result) -> list[dict[str, str]]:
    """Each has the case in which it helps, `when`, and its `command`."""
    settings, steps = result.settings, list[tuple[str, dict[str, Any]]]()
    grouped = list(settings.get("group", []))
    columns = [s["column"] for s in result.suspects if s["kind"] != "word"]
    if inputs := [s["column"] for s in result.suspects if s["kind"] not in ("word", "companion")]:
        dropped = {"drop": [*settings.get("drop", []), *inputs]}
        when = f"If {_some(inputs)} will be missing or different in use"
        steps.append((when + " (keep any that you trust)" * (len(inputs) > 1), dropped))
    if not grouped:
        columns = columns or [found["column"] for found in result.slices if found["is_column"]]
        if columns:
            when = f"If the model should be as good for every value of {_some(columns[:1])}"
            steps.append((when, {"group": columns[:1]}))
        else:
            steps.append(("If you know which groups matter", {"group": ["COLUMN"]}))
    if not grouped and result.chosen != "xrm" and not inputs:
        steps.append(("To take XRM's guess at the groups instead", {"method": "xrm"}))
    base = {key: value for key, value in settings.items() if key != "method"}
    return [{"when": when, "command": command(base | changes)} for when, changes in steps]


def command(settings: Mapping[str, Any]) -> str:
    """For a POSIX shell."""
    file = settings["file"]
    words = ["biaslab", "audit", f"./{file}" if file.startswith("-") else file]
    for key, given in settings.items():
        flag = "--kind" if key == "kinds" else f"--{key.replace('_', '-')}"
        given = [f"{name}={kind}" for name, kind in given.items()] if key == "kinds" else given
        values = [] if given is True else given if isinstance(given, list) else [given]
        words += [flag] * (given is True)
        for value in map(str, values if key != "file" else []):
            words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return shlex.join(words)


def _subject(result: Result) -> str:
    return "Your model" if result.before == "existing" else "A plain model"


def _is_indirect(result: Result) -> bool:
    return result.before == "existing" or result.suspects[0]["kind"] == "companion"


def _leaning(result: Result) -> Iterator[str]:
    for suspect in result.suspects[: 2 * _NAMED]:
        yield f"“{suspect['column']}” {suspect['reason']}."
    if result.suspects:
        yield "A file cannot tell a shortcut from a strong true cause. Only you know which this is."
    elif "columns" in result.found:
        used = [entry["column"] for entry in result.found["columns"] if entry["lost"] >= 0.005]
        yield (
            "No column dominates, and none looks like a trace of how rows were recorded."
            + (f" {_subject(result)} leans most on {_some(used[:_NAMED])}." if used else "")
        )
    elif not result.has_groups:
        yield (
            "No suspect was found, but a shortcut inside the inputs can go unnoticed. Look at the "
            "report's examples at both ends of each direction."
        )


def _failing(result: Result) -> Iterator[str]:
    if not result.slices:
        yield "No slice of the rows does clearly worse than its class."
        return
    worst = result.slices[0]
    yield (
        f"Its weakest slice is “{worst['name']}”: {worst['accuracy']:.0%} right of "
        f"{counted(worst['count'], 'row')}, against {worst['class_accuracy']:.0%} for that class."
    )


def _repair(result: Result) -> Iterator[str]:
    old, new = result.methods[result.before], result.methods[result.chosen]
    first, last, noun = result.worst(result.before), result.worst(result.chosen), result.noun
    yield (
        f"{_subject(result)} gets {old['accuracy']:.1%} of the test rows right, and "
        f"{old['worst_group_accuracy']:.1%} in its worst {noun}, “{first['name']}” "
        f"({counted(first['test_rows'], 'row')})."
    )
    if not result.has_groups and not result.settings.get("method"):
        yield "No group was named, so the returned model only balances the classes."
    if result.chosen == result.before:
        asked = result.settings.get("method")
        yield f"It is returned, as {'asked' if asked else 'no repair beat it in validation'}."
    else:
        yield (
            f"The returned model ({title(result.chosen)}) gets {new['worst_group_accuracy']:.1%} "
            f"in its worst {noun}, “{last['name']}” ({counted(last['test_rows'], 'row')}). "
            + _price(old, new)
        )
        yield _losers(result)
    if "xrm" in result.methods and result.chosen != "xrm":
        guess = result.methods["xrm"]
        yield (
            f"XRM, which guesses at groups, would get {guess['accuracy']:.1%} overall and "
            f"{guess['worst_group_accuracy']:.1%} in its worst class."
        )
    if result.has_groups and new["worst_group_accuracy"] < old["worst_group_accuracy"]:
        yield "So on the test rows the returned model is no improvement."


def _doubts(result: Result) -> Iterator[str]:
    related, tested = (
        result.facts["related_to_training"],
        sum(g["test_rows"] for g in result.groups),
    )
    if related > tested / 50:
        yield (
            f"Of the test rows that the file marks, {related:,} are copies of training rows or "
            "share an identifier with one, which flatters every score. Leave out --split for an "
            "honest one."
        )
    if small := [group for group in result.groups if group["too_small"]]:
        small.sort(key=lambda group: group["test_rows"])
        yield f"Too small to measure: {_some([group['name'] for group in small])}."
    rarest = min(result.groups, key=lambda group: group["training_rows"])
    if rarest["training_rows"] < _FEW_TO_LEARN:
        yield (
            f"“{rarest['name']}” has {counted(rarest['training_rows'], 'training row')}, which is "
            "little to learn from. More such rows would help more than any method."
        )
    possible = len(result.facts["classes"]) * len(result.facts["attributes"])
    if absent := possible - len(result.groups):
        yield (
            f"Of the {possible:,} pairs of class and group value, the file has no row of "
            f"{absent:,}. Nothing is known of the model there."
        )


def _price(old: Mapping[str, float], new: Mapping[str, float]) -> str:
    gain = 100 * (new["accuracy"] - old["accuracy"])
    text = f"Overall it gets {new['accuracy']:.1%}"
    if abs(gain) >= 0.05:
        text += f", a {'price' if gain < 0 else 'gain'} of {abs(gain):.1f} points"
    at_mix = 100 * (new["accuracy_at_training_mix"] - old["accuracy_at_training_mix"])
    if abs(at_mix - gain) >= 2:
        effect = "loses" if at_mix < 0 else "gains"
        text += f". With groups as common as in training, it {effect} {abs(at_mix):.1f} points"
    return f"{text}."


def _losers(result: Result) -> str:
    if not (worse := result.worse):
        return f"No {result.noun} got worse."
    shown = [f"“{group['name']}” by {-100 * change(group):.1f} points" for group in worse[:_NAMED]]
    more = f", and {len(worse) - _NAMED:,} more" if len(worse) > _NAMED else ""
    return f"These got worse: {', '.join(shown)}{more}."


def _some(names: Sequence[str]) -> str:
    shown = [f"“{name}”" for name in names[:_NAMED]]
    shown += [f"{len(names) - _NAMED:,} more"] * (len(names) > _NAMED)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
