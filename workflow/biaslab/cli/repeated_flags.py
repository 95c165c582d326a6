"""Refuse an option that is given twice, where the parser would keep only the last."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

CONFIG = ("--config", "-C")
# These add up, so they may be repeated.
CONFIG_FLAGS = (*CONFIG, "--configfile", "--configfiles")


class RefusesRepeats(TyperCommand):
    """Also for the flags that a command hands on to Snakemake."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        own = {flag: option for option in self.params for flag in option.opts}
        given = Counter[str]()
        for word, following in zip(args, [*args[1:], "-"], strict=False):
            flag, equals, _ = word.partition("=")
            if flag in own:
                given[flag] += not (own[flag].multiple or getattr(own[flag], "is_flag", False))
            elif flag.startswith("-") and flag not in CONFIG_FLAGS and ctx.ignore_unknown_options:
                given[flag] += bool(equals) or not following.startswith("-")
        for flag, count in given.items():
            if count > 1:
                fix = "It takes one value" if flag in own else "Put its values after one"
                ctx.fail(
                    f"{flag} is given {count} times, and all but the last would be lost. {fix}."
                )
        return super().parse_args(ctx, args)
