"""Write a table as Markdown and as LaTeX (booktabs)."""

import re
from collections.abc import Callable, Collection, Iterable

import numpy as np
import pandas as pd

from biaslab.pipeline.task import Task

# Those that LaTeX has a command for. The others look like Latin letters.
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"
_GREEK += " upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_COMMANDS = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True))
_COMMANDS |= {"±": "pm", "×": "times", "≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq"}
_LATEX = str.maketrans(
    {
        **{symbol: f"\\{symbol}" for symbol in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": "$<$",
        ">": "$>$",
        "⊥": r"$_\perp$",
        **{symbol: f"$\\{name}$" for symbol, name in _COMMANDS.items()},
        **{symbol: f"$_{digit}$" for digit, symbol in enumerate("₀₁₂")},
        **{symbol: f"$^{digit}$" for digit, symbol in enumerate("⁰¹²³⁴⁵")},
        "″": "$''$",
        "−": "$-$",
        "–": "--",
        "`": r"\textasciigrave{}",
    }
)
# What starts markup in CommonMark or on GitHub, where bare addresses become links too.
_MARKUP = re.compile(
    r"""[\\|*<`~$@] | ^[#>] | &(?=\#?\w+;)
    | (?<![^\W_])_ | _(?![^\W_])  # not within a word
    | \[(?=\^|.*\][(\[:])  # not an interval
    | :(?=//|[\w+-]+:) | (?<=www)\.""",
    re.IGNORECASE | re.VERBOSE,
)


def mean_and_spread(values: pd.Series, digits: int = 1) -> str:
    """Mean ± standard deviation of those `values` that are defined, to `digits` decimals.

    >>> mean_and_spread(pd.Series([1.0, 2.0, 3.0, None]))
    '2.0 ± 1.0 (3 of 4)'
    """
    defined = values.to_numpy(float, na_value=np.nan)
    defined = defined[~np.isnan(defined)]
    if not len(defined):
        return "–"
    text = f"{defined.mean():.{digits}f}"
    if defined.min() < defined.max():
        text += f" ± {defined.std(ddof=1):.{digits}f}"
    return text if len(defined) == len(values) else f"{text} ({len(defined)} of {len(values)})"


def save_table(
    task: Task,
    table: pd.DataFrame,
    labels: int,
    caption: str,
    bold: Collection[tuple[int, int]] = (),
) -> None:
    """Write `table` and its `caption` as the `task`'s Markdown and LaTeX.

    The first `labels` columns name the rows; the rest hold numbers. `bold` has cells by their row
    and column, from 0.
    """
    name = task.params["name"]
    header = [str(column) for column in table.columns]
    rows = table.fillna("–").astype(str).to_numpy().tolist()
    numbers = len(header) - labels

    def written(escape: Callable[[str], str], strong: str) -> list[list[str]]:
        cells = [[*map(escape, row)] for row in rows]
        for row, column in bold:
            cells[row][column] = strong % cells[row][column]
        return cells

    def markdown(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    def latex(cells: Iterable[str]) -> str:
        row = " & ".join(cells)
        # The end of the row before would take either as its own argument.
        return "{}" * row.startswith(("[", "*")) + row + r" \\"

    files = {
        "md": [
            markdown(map(_as_markdown, header)),
            "|" + ":--|" * labels + "--:|" * numbers,
            *map(markdown, written(_as_markdown, "**%s**")),
            "",
            _as_markdown(caption),
        ],
        "tex": [
            rf"\gdef\biaslabcaption{{{_as_latex(caption)}}}%",
            rf"\begin{{tabular}}{{{'l' * labels}{'r' * numbers}}}",
            r"\toprule",
            latex(map(_as_latex, header)),
            r"\midrule",
            *map(latex, written(_as_latex, r"\textbf{%s}")),
            r"\bottomrule",
            r"\end{tabular}",
        ],
    }
    for ending, lines in files.items():
        (task.folder / f"{name}.{ending}").write_text("\n".join(lines) + "\n", encoding="utf-8")
    shown = {"header": header, "rows": rows, "labels": labels, "bold": [*map(list, bold)]}
    task.notes.update(caption=caption, table=shown)


def _as_markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _on_one_line(text))


def _as_latex(text: str) -> str:
    return _on_one_line(text).translate(_LATEX)


def _on_one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()
