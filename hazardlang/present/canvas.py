"""The look that every plot shares, and writing one to a file. Pyplot and its global state are not used."""

from __future__ import annotations

import io
import os
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from hazardlang.answers.quantity import Band
from hazardlang.arrays import Floats
from hazardlang.output import replacing
from hazardlang.present.kinds import check_plot_path
from hazardlang.present.text import visible

# The first six are from Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = "#0072B2 #D55E00 #009E73 #CC79A7 #E69F00 #56B4E9 #6A3D9A #8C564B #7F7F7F #A6A61C".split()  # noqa: SIM905
INK, FAINT = "#222222", "#777777"
WIDTH, HEIGHT = 6.4, 4.2
_LONGEST_LABEL = 48
_STYLE: Any = {
    "font.size": 9.5,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.use_mathtext": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "axes.axisbelow": True,
    "legend.edgecolor": "none",
    "legend.framealpha": 0.75,
    "legend.fontsize": 9,
    "lines.linewidth": 1.6,
    "text.usetex": False,
    "text.parse_math": True,
    "svg.fonttype": "none",
    "svg.hashsalt": "hazardlang",
    "pdf.fonttype": 42,
}
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


class Plot(Figure):
    """A figure that a notebook shows although pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png", dpi=110)


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # A letter that the font lacks shows as a box, which says the same thing.
        warnings.filterwarnings(
            "ignore", message="Glyph .* missing from|Matplotlib currently does not support"
        )
        yield


def new_figure(height: float = HEIGHT, width: float = WIDTH) -> Figure:
    return Plot(figsize=(width, height), layout="constrained")


def colour(place: int) -> str:
    return _COLOURS[place % len(_COLOURS)]


def literal(text: str) -> str:
    """Users' text, which matplotlib must neither read as mathematics nor hide for a leading `_`."""
    text = visible(text)
    text = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def caption(figure: Figure, sentences: Sequence[str]) -> None:
    """Small print under the plot, so that it explains itself wherever it is pasted."""
    lines = textwrap.fill(visible(" ".join(filter(None, sentences))), int(figure.get_figwidth() * 18))
    figure.supxlabel(lines, x=0.012, ha="left", fontsize=7.5, color="#555555", parse_math=False)


def draw_band(axes: Axes, times: Floats, band: Band, shade: str, label: str = "", **line: Any) -> None:
    axes.fill_between(times, band.lower, band.upper, color=shade, alpha=0.15, linewidth=0)
    axes.plot(times, band.estimate, color=shade, label=literal(label), **line)


def legend(axes: Axes, title: str = "", **options: Any) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(title=literal(title), alignment="left", **options)


def plain_log_axis(axis: Any, low: float, high: float) -> None:
    """Ticks such as 0.5, 1 and 2, and not powers of ten."""
    if high / low < 4:
        axis.set_major_locator(MaxNLocator(6))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 1000 else (1,), numticks=12))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def rendered(figure: Figure, kind: str, dpi: int = 200) -> bytes:
    content = io.BytesIO()
    with styled():
        figure.savefig(content, format=kind, dpi=dpi, metadata=_UNDATED[kind])
    return content.getvalue()


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    content = rendered(figure, check_plot_path(path))
    with replacing(path) as file:
        file.write(content)
