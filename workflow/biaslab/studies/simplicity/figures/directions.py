"""Where P lies on the image."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from biaslab.pipeline.task import Input, Task
from biaslab.report.style import panels, save_figure
from biaslab.studies.simplicity.labels import DATA, REGIMES

_MOST_DIRECTIONS = 5


def directions(task: Task) -> None:
    cases: dict[tuple[str, str], list[Input]] = {}
    for source in task.inputs.values():
        if "basis.npz" in source.record["files"]:
            settings = source.record["spec"]["trial"]["settings"]
            cases.setdefault((settings["data"], settings["regime"]), []).append(source)
    stored = {
        case: [dict(np.load(s.folder / "basis.npz")) for s in runs] for case, runs in cases.items()
    }
    shape = next(iter(cases.values()))[0].notes["image_shape"]
    shown = min(_MOST_DIRECTIONS, *(arrays[0]["basis"].shape[1] for arrays in stored.values()))
    is_collage = shape[0] > shape[1]
    # Collages are tall, so their cases sit side by side.
    columns, rows = ((shown + 2) * len(cases), 1) if is_collage else (shown + 2, len(cases))
    figure, axes = panels(columns, rows, height=2.6 if is_collage else 1.05 * rows + 0.2)
    tidy = []
    for index, ((data, regime), arrays) in enumerate(stored.items()):
        example, *vectors, weight = axes[index * (shown + 2) :][: shown + 2]
        titled = is_collage or index == 0
        mass = np.mean([(a["basis"] ** 2).mean(1) for a in arrays], 0).reshape(shape)
        _show(example, arrays[0]["example"].reshape(shape), titled * "An input", cmap="Greys")
        example.set_ylabel(DATA[data] if is_collage else REGIMES[regime])
        for k, (axis, vector) in enumerate(zip(vectors, arrays[0]["basis"].T, strict=False), 1):
            limit = np.abs(vector).max()
            style = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}
            _show(axis, vector.reshape(shape), titled * f"Direction {k}", **style)
        _show(weight, mass, titled * "Mass of P", cmap="viridis", vmin=0)
        if is_collage:
            weight.set_xlabel(f"{mass[: shape[0] // 2].sum():.0%} on top")
        row, column = np.indices(shape).reshape(2, -1)
        pixels = {"row": row, "column": column, "mass": mass.ravel()}
        tidy.append(pd.DataFrame({"data": data, "regime": regime, **pixels}))
    caption = (
        "The leading directions of P for the first seed (red positive, blue negative), and each "
        "pixel's share of P's squared mass over all seeds (yellow is most). "
    ) + (
        "Look for the mass on the easy top half, although the bottom half also gives the label."
        if is_collage
        else "Look for stroke-like templates in the middle, and little mass on the blank border."
    )
    save_figure(task, figure, pd.concat(tidy), caption)


def _show(axis: Axes, image: np.ndarray, title: str, **style: Any) -> None:
    axis.imshow(image, interpolation="nearest", **style)
    axis.set(xticks=[], yticks=[], title=title)
    axis.spines[:].set(visible=True, color="0.8")
