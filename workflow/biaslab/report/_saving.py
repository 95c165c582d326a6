"""Write a figure as PNG and PDF, with one layout and one draw of each."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fontTools import subset
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

_DPI = 200
# A PDF places each glyph itself, so it has no use for a font's rules of layout.
_LAYOUT_TABLES = ["GSUB", "GPOS", "GDEF", "MATH", "kern"]


def save_png_and_pdf(figure: Figure, folder: Path, name: str) -> None:
    figure.set_dpi(_DPI)
    FigureCanvasAgg(figure)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    # With any engine, even "none", savefig would first draw the figure only to measure it.
    figure.set_layout_engine(None)
    figure.savefig(folder / f"{name}.png", dpi=_DPI)
    with _fonts_without_layout_tables():
        figure.savefig(folder / f"{name}.pdf", dpi=_DPI, metadata={"CreationDate": None})


@contextmanager
def _fonts_without_layout_tables() -> Iterator[None]:
    """Cutting them down takes a quarter of a figure's time, and matplotlib has no option for it."""
    load_font = subset.load_font

    def load_without(*arguments: Any, **options: Any) -> Any:
        font = load_font(*arguments, **options)
        for table in _LAYOUT_TABLES:
            if table in font:
                del font[table]
        return font

    subset.load_font = load_without
    try:
        yield
    finally:
        subset.load_font = load_font
