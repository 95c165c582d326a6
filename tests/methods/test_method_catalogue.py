"""What the registry says of each method is true, and so is its row in docs/reference/methods.md."""

import re
from dataclasses import replace
from inspect import signature
from pathlib import Path

import pytest
import torch
from algorithms import OPTIONS
from shortcut import predicted, shortcut_rows, small_model
from steps import sgd
from torch import nn

from biaslab import methods
from biaslab._errors import UserError
from biaslab._ranges import distribution
from biaslab._registry import METHODS
from biaslab.methods import Monitor, NotApplicable, Objective, Schedule
from biaslab.models import Classifier, linear_classifier, mlp_classifier
from biaslab.pipeline.plan.code import code_digests
from biaslab.studies.shared.choices import method_parts, options_of

pytestmark = pytest.mark.filterwarnings("ignore:.*training rows wrong")

each_method = pytest.mark.parametrize("name", methods.available())
ROWS, HELD = shortcut_rows(120), shortcut_rows(120, seed=1)
PAGE = (Path(__file__).parents[2] / "docs/reference/methods.md").read_text(encoding="utf-8")
MARKS = {"uniform": "U", "log_uniform": "L", "integer": "I", "log_integer": "LI"}


def own_defaults(name):
    found = {key: each.default for key, each in signature(METHODS[name].load()).parameters.items()}
    return vars(Objective()) | found if METHODS[name].is_penalty else found


def spread(given):
    ((kind, values),) = (item for item in given.items() if item[0] not in ("default", "of_steps"))
    return distribution(kind, values)


def drawn(name, steps, place=None):
    """Draw 0, or each range's value at that place, for a run of that many steps."""
    options, defaults = {}, own_defaults(name)
    for key, given in METHODS[name].ranges.items():
        value = (
            given.get("default", defaults[key]) if place is None else spread(given).values[place]
        )
        value = max(1, round(value * steps / given["of_steps"])) if "of_steps" in given else value
        assert isinstance(value, int | float | str)
        options[key] = [value] if isinstance(defaults[key], tuple) else value
    return options_of(METHODS[name])(**options).model_dump() if options else {}


def train(name, rows=ROWS, held=HELD, model=None, schedule=None, **options):
    schedule = schedule or Schedule(steps=3, batch_size=24)
    options = OPTIONS.get(name, {}) | options
    return methods.train(name, model or small_model(), rows, schedule, validation=held, **options)


@each_method
def test_it_runs_at_the_ends_of_its_ranges(name):
    assert METHODS[name].ranges or not options_of(METHODS[name]) or name == "dfr"
    for place in (0, -1):
        assert not any(each.diverged for each in train(name, **drawn(name, 3, place)))


def easy_rows(environments, seed):
    """The label shows plainly, but for a few rows. The attribute is mostly the label."""
    rows = shortcut_rows(240, agreement=(0.8, 0.6, 0.7)[:environments], seed=seed)
    return rows.with_x((rows.x + 1.2 * torch.eye(4)[rows.y]).float())


@each_method
@pytest.mark.parametrize("environments", [2, 3])
def test_its_defaults_learn_an_easy_problem(name, environments):
    rows, held = easy_rows(environments, 0), easy_rows(environments, 1)
    # A strong penalty holds back a model that has had only a few steps before it.
    steps = 300 if "anneal_steps" in METHODS[name].ranges and environments == 3 else 60
    schedule = Schedule(steps=steps, learning_rate=0.01, batch_size=96)
    model = mlp_classifier(4, width=16, depth=1)
    # The function's own defaults with two environments, and a comparison's draw 0 with three.
    options = drawn(name, steps) if environments == 3 else {}
    options |= {"head_steps": 20} if name in ("afr", "self") else {}
    found = methods.train(name, model, rows, schedule, validation=held, **options)
    assert (predicted(model(held.x)) == held.y).double().mean() < 0.7
    assert max((predicted(each.model(held.x)) == held.y).double().mean() for each in found) > 0.8


@each_method
def test_it_needs_what_it_declares_and_no_more(name):
    entry = METHODS[name]
    tokens = [each.with_x(each.x.argsort(1)) for each in (ROWS, HELD)]
    embedding = nn.Sequential(nn.Embedding(4, 2), nn.Flatten())
    withheld = replace(ROWS, attribute=0 * ROWS.y)
    cases = [
        (entry.environments, {"rows": replace(ROWS, environment=None)}),
        (entry.group_labels == "training", {"rows": replace(ROWS, attribute=None)}),
        (entry.group_labels == "validation", {"held": replace(HELD, attribute=None)}),
        (False, {"rows": withheld, "held": withheld, "schedule": sgd(3, 0.01)}),
        (entry.needs_features, {"model": linear_classifier(4)}),
        (
            entry.moves_inputs,
            {"rows": tokens[0], "held": tokens[1], "model": Classifier(embedding, nn.Linear(8, 1))},
        ),
    ]
    for is_refused, changes in cases:
        if is_refused:
            with pytest.raises(NotApplicable):
                train(name, **changes)
        else:
            assert not train(name, **changes)[-1].diverged


@pytest.mark.parametrize("name", [n for n in METHODS.replaceable if not METHODS[n].extends_erm])
def test_its_last_snapshot_is_its_model_even_with_tiny_batches(name):
    monitor = Monitor(snapshots=2, observe=lambda model: {"logits": model(HELD.x)})
    (trained,) = train(name, schedule=Schedule(steps=4, batch_size=2), monitor=monitor)
    assert list(trained.snapshots) == [2, 4]
    assert torch.equal(trained.snapshots[4]["logits"], trained.model(HELD.x))


def test_a_key_covers_the_method_that_is_named_or_wrapped():
    modules = {entry.function.partition(":")[0] for entry in METHODS.values()}
    assert modules <= set(code_digests(["biaslab.methods.by_name"]))
    params, calls = method_parts("swad", {"method": "fish", "method_options": {"meta_rate": "0.1"}})
    assert params["options"]["method_options"] == {"meta_rate": 0.1}
    covered = set(code_digests(calls.values()))
    assert (
        "biaslab.methods.gradients.fish" in covered and "biaslab.methods.groups.lff" not in covered
    )
    with pytest.raises(UserError, match="must be options of erm"):
        method_parts("swad", {"method_options": {"meta_rate": 0.1}})


def written(value):
    if isinstance(value, tuple):
        return f"[{', '.join(map(written, value))}]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return (
        value if isinstance(value, str) else f"{value:.4g}".replace("e+0", "e").replace("e-0", "e-")
    )


def row_of(name):
    entry, defaults, cells = METHODS[name], own_defaults(name), []
    for key in dict.fromkeys(
        [*entry.ranges, *(entry.options.model_fields if entry.options else ())]
    ):
        given = entry.ranges.get(key, {})
        cell = f"`{key}` {written(given.get('default', defaults[key]))}"
        if given and len((law := spread(given)).values) > 1:
            values = ", ".join(map(written, law.values))
            cell += f" {{{values}}}" if law.name == "choice" else f" {MARKS[law.name]}({values})"
        cells.append(cell + "†" * ("of_steps" in given))
    needs = {
        "environments": entry.environments,
        "learnt features": entry.needs_features,
        f"groups ({entry.group_labels})": entry.group_labels != "none",
        "shifted inputs": entry.needs_shift,
        "no tokens": entry.moves_inputs,
    }
    needed = ", ".join(key for key, is_needed in needs.items() if is_needed)
    about = ", ".join(filter(None, [entry.title, entry.paper]))
    return f"| `{name}` | {about} | {needed} | {'; '.join(cells)} |"


def test_the_documented_table_is_the_registry():
    table = PAGE.partition("## All methods")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `.*", table, re.M) == [row_of(name) for name in methods.available()]
