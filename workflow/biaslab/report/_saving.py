"""Write a figure as PNG and PDF, with one layout and one draw of each."""

from pathlib import Path

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

_DPI = 200


def save_png_and_pdf(figure: Figure, folder: Path, name: str) -> None:
    figure.set_dpi(_DPI)
    FigureCanvasAgg(figure)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    # With any engine, even "none", savefig would first draw the figure only to measure it.
    figure.set_layout_engine(None)
    figure.savefig(folder / f"{name}.png", dpi=_DPI)
    figure.savefig(folder / f"{name}.pdf", dpi=_DPI, metadata={"CreationDate": None})
