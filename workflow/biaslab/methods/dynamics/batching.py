"""Let a function of many alike problems take one problem, or any list of them."""

from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from inspect import signature
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, get_args, overload

import numpy as np

Problem = TypeVar("Problem", contravariant=True)
Result = TypeVar("Result")
Options = ParamSpec("Options")
Seeds = int | Sequence[int]


class OneOrMany(Protocol[Problem, Options, Result]):
    @overload
    def __call__(
        self, problems: Sequence[Problem], /, *args: Options.args, **kwargs: Options.kwargs
    ) -> list[Result]: ...

    @overload
    def __call__(
        self, problem: Problem, /, *args: Options.args, **kwargs: Options.kwargs
    ) -> Result: ...


def one_or_many(
    function: Callable[Concatenate[Sequence[Problem], Options], list[Result]],
) -> OneOrMany[Problem, Options, Result]:
    """The function sees problems of one shape and kind, and a `seed` for each if it takes one.

    Several seeds for one problem repeat the problem. One seed for several gives them equal draws.
    """
    parameters = signature(function).parameters
    listed, plan, *_ = parameters.values()
    (problem_type,), is_random = get_args(listed.annotation), "seed" in parameters

    @wraps(function)
    def call(problems: Any, *args: Any, **kwargs: Any) -> Any:
        seed = kwargs.get("seed", 0)
        many_problems, many_seeds = isinstance(problems, Sequence), np.ndim(seed) > 0
        problems = problems if many_problems else [problems] * np.size(seed)
        for value in problems:
            _require(problem_type, value, function)
        _require(plan.annotation, args[0] if args else kwargs.get(plan.name), function)
        seeds = list(seed) if many_seeds else [seed] * len(problems)
        if len(seeds) != len(problems):
            raise ValueError(f"Give one seed, or one for each of the {len(problems)} problems.")
        batches: dict[Hashable, list[int]] = {}
        for index, problem in enumerate(problems):
            batches.setdefault(_kind(problem), []).append(index)
        results: dict[int, Result] = {}
        for batch in batches.values():
            own = kwargs | {"seed": [seeds[index] for index in batch]} if is_random else kwargs
            found = function([problems[index] for index in batch], *args, **own)
            results.update(zip(batch, found, strict=True))
        ordered = [results[index] for index in range(len(problems))]
        return ordered if many_problems or many_seeds else ordered[0]

    return cast(OneOrMany[Problem, Options, Result], call)


def seed_list(seed: Seeds) -> list[int]:
    return list(seed) if isinstance(seed, Sequence) else [seed]


def distinct_seeds(seed: Seeds) -> tuple[list[int], np.ndarray]:
    """Runs of one seed share their draws. Gives each seed once, and each run's place among them."""
    seeds = seed_list(seed)
    places = {each: place for place, each in enumerate(dict.fromkeys(seeds))}
    return list(places), np.array([places[each] for each in seeds])


def stack(problems: Sequence[Any], name: str) -> np.ndarray:
    return np.array([getattr(problem, name) for problem in problems], dtype=np.float64)


def _require(kind: type, value: Any, function: Callable[..., Any]) -> None:
    """A Descent in place of a Flow would run, and read its steps as time."""
    if not isinstance(value, kind):
        raise TypeError(f"{function.__name__} takes a {kind.__name__}, not {type(value).__name__}.")


def _kind(problem: Any) -> Hashable:
    return tuple(v if isinstance(v, str) else np.shape(v) for v in vars(problem).values())
