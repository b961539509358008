"""The regret chart, in colour for a screen, or for a paper: legible in one column and in grey."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from driftbandit.display.style import COLORS, compact_ticks, labels
from driftbandit.errors import InputError, suggestion

Band = tuple[str, np.ndarray, np.ndarray]  # a name, the mean, and the interval's reach

COLUMN = 3.3, 2.2  # inches, without the legend
POINTS = 8
_MARKERS_A_LINE = 5
# Dashes and markers alone tell the lines apart, and every colour prints dark.
_PAPER = [
    {"color": color, "linestyle": dashes, "marker": marker}
    for color, dashes, marker in (
        ("#000000", "-", "o"),
        ("#0b62a4", (0, (4, 1.5)), "s"),
        ("#c4500a", (0, (1, 1.2)), "^"),
        ("#14795a", (0, (5, 1.2, 1, 1.2)), "D"),
        ("#9c3f85", (0, (2, 2)), "v"),
        ("#666666", (0, (8, 2)), "X"),
        ("#8a6d00", (0, (3, 1, 1, 1, 1, 1)), "P"),
        ("#3b3b98", (0, (1, 2.5)), "*"),
    )
]
_STYLES: dict[str, list[Any]] = {"paper": _PAPER, "color": [{"color": color} for color in COLORS]}
_TRUETYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}


def draw_regret(
    axes: Axes, rounds: np.ndarray, bands: Sequence[Band], costs: bool, style: str
) -> list[Line2D]:
    lines, every = list[Line2D](), max(len(rounds) // _MARKERS_A_LINE, 1)
    for place, ((_, mean, reach), look) in enumerate(zip(bands, _STYLES[style], strict=False)):
        axes.fill_between(rounds, mean - reach, mean + reach, color=look["color"], alpha=0.15, lw=0)
        # Markers are staggered, so that lines that coincide still show them all.
        marks = {"markevery": (int(every * (0.5 + place / len(bands))), every), "markersize": 4}
        face = {"markerfacecolor": "white", "markeredgewidth": 0.8}
        lines += axes.plot(rounds, mean, lw=1.3, zorder=20 - place, **marks | face | look)
    axes.set(xlabel="Round", ylabel="Regret (extra cost)" if costs else "Regret")
    axes.margins(x=0)
    if all(mean.min() >= 0 for _, mean, _ in bands):
        axes.set_ylim(bottom=0)
    compact_ticks(axes)
    return lines


def plot_regret(
    rounds: np.ndarray, bands: Sequence[Band], costs: bool, ax: Axes | None, style: str
) -> Figure:
    """The chart with small type and a legend, in the user's axes or a figure one column wide."""
    if style not in _STYLES:
        raise InputError(f"There is no style {style!r}. {suggestion(str(style), _STYLES)}")
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
    if not 1 <= len(bands) <= len(_STYLES[style]):
        raise InputError(
            f"This style draws 1 to {len(_STYLES[style])} policies, not {len(bands)}. "
            "Name those to draw with policies=[...]."
        )
    axes = ax or Figure(figsize=COLUMN, dpi=300, layout="constrained").subplots()
    lines = draw_regret(axes, rounds, bands, costs, style)
    for line, name in zip(lines, labels([name for name, *_ in bands], 36), strict=True):
        line.set_label(name)
    for text in axes.xaxis.label, axes.yaxis.label:
        text.set_fontsize(POINTS)
    axes.tick_params(labelsize=POINTS, length=2.5)
    axes.spines[["top", "right"]].set_visible(False)
    figure: Any = axes.figure.figure  # the whole figure, also for axes in a subfigure
    _legend(axes, figure, lines, is_ours=ax is None)
    if "savefig" not in vars(figure):
        figure.savefig = partial(_save_with_truetype, figure)
    return figure


def _legend(axes: Axes, figure: Figure, lines: list[Line2D], is_ours: bool) -> None:
    """Above the axes of our own figure, which grows to make room; within those of the user's."""
    names = [str(line.get_label()) for line in lines]
    look: Any = {"fontsize": POINTS, "handlelength": 3, "labelspacing": 0.25, "frameon": False}
    if not is_ours:
        axes.legend(lines, names, loc="best", **look)
        return
    columns = next((count for count in (4, 3, 2) if _legend_width(names, count) < COLUMN[0]), 1)
    figure.set_figheight(COLUMN[1] + 0.15 * -(-len(names) // columns))
    figure.legend(lines, names, loc="outside upper center", ncols=columns, columnspacing=1, **look)


def _legend_width(names: list[str], columns: int) -> float:
    """Roughly, in inches. Matplotlib fills one column after another."""
    lengths = np.array_split([len(name) for name in names], columns)
    return sum(0.58 + 0.07 * column.max() for column in lengths if column.size)


def _save_with_truetype(figure: Figure, fname: Any, **options: Any) -> None:
    """Matplotlib chooses the type of font when it saves, from its global settings.

    `PdfPages` reads them again when it closes, and the two readings must agree.
    """
    with matplotlib.rc_context({} if isinstance(fname, PdfPages) else _TRUETYPE):
        type(figure).savefig(figure, fname, **options)
