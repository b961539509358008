"""The look that all figures share. No figure touches pyplot or Matplotlib's global settings."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from matplotlib import rcsetup, style
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, MaxNLocator

from driftbandit.display.digits import number_format
from driftbandit.display.labels import label as label
from driftbandit.display.labels import labels as labels
from driftbandit.display.labels import width_of
from driftbandit.display.text import compact

WIDE, NARROW = 7.6, 3.7  # inches: a desktop's column of text, and a phone's
_LETTER, _LINE = 0.072, 0.2  # inches, in a legend
INK, MUTED, FAINT = "#1f2933", "#616e7c", "#d5dae0"
COLORS = (
    *("#2369bd", "#e8871e", "#2a9d78", "#cf3f4f", "#8460b8"),
    *("#56b4e9", "#8c6239", "#e58fc0", "#b5b532", "#17505c"),
)
_SETTINGS = {
    "axes.edgecolor": FAINT,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.labelcolor": MUTED,
    "axes.prop_cycle": rcsetup.cycler(color=COLORS),
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "font.size": 9,
    "grid.color": "#eceff2",
    "legend.frameon": False,
    "legend.handlelength": 1.3,
    "lines.linewidth": 1.6,
    "svg.fonttype": "none",  # the browser sets the text, so every script shows
    "svg.hashsalt": "driftbandit",
    "text.color": INK,
    "xtick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.major.size": 0,
    "ytick.minor.size": 0,
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw within this block, or in a function decorated with `@styled()`."""
    with style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Short names go beside a wide figure. Others go below it, and it grows to make room."""
    width = figure.get_figwidth()
    shown = labels(names, int((width - 0.6) / _LETTER))
    longest = max(map(width_of, shown))
    if width > 5 and longest <= 20 and _LINE * len(shown) < figure.get_figheight():
        figure.legend(handles, shown, loc="outside right upper")
        return
    columns = max(1, min(4, int(width / (0.5 + _LETTER * longest))))
    figure.set_figheight(figure.get_figheight() + _LINE * -(-len(shown) // columns))
    figure.legend(handles, shown, loc="outside lower left", ncols=columns, columnspacing=1.0)


def compact_ticks(axes: Axes, which: str = "xy", most: int = 5) -> None:
    """A few round ticks, written as 20k or 1.5M, or in full where that would blur them."""
    for name in which:
        axis = getattr(axes, f"{name}axis")
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(_CompactFormatter())


class _CompactFormatter(Formatter):
    def __call__(self, value: float, pos: int | None = None) -> str:
        return compact(value)

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        step = np.ptp(values) / len(values) if len(values) else 0
        if all(abs(float(f"{value:.4g}") - value) <= step / 1000 for value in values):
            return [compact(value * (abs(value) > step / 1000)) for value in values]
        # A fifth of a step must show, so that a step of 2.5 is not rounded.
        return list(map(number_format([*values, values[0] + step / 5]), values))


def time_axis(
    axes: Axes,
    times: np.ndarray,
    calendar: bool,
    width: float,
    zone: str = "",
    local: Callable[[Any], Any] = lambda times: times,
) -> None:
    """The x axis of a log: seconds since 1970 if `calendar`, and else plain numbers.

    `local` gives the times that the zone's clocks show.
    """
    first, last = float(times[0]), float(times[-1] if times[-1] > times[0] else times[0] + 1)
    if calendar:
        epoch = datetime(1970, 1, 1, tzinfo=UTC)
        locator = AutoDateLocator(UTC, minticks=2, maxticks=max(5, int(1.7 * width)))
        ends = local(np.array([first, last]))
        days = locator.tick_values(*(epoch + timedelta(seconds=end) for end in ends))
        seconds = (np.asarray(days) - date2num(epoch)) * 86_400
        seconds -= local(seconds) - seconds
        inside = (seconds > first - 1e-3) & (seconds < last + 1e-3)
        formatter = ConciseDateFormatter(locator, UTC)
        axes.set_xticks(
            seconds[inside], formatter.format_ticks(days[inside]) if inside.any() else []
        )
        axes.set_xlabel(f"{_dates(*ends)} {zone}".strip(), loc="right")
    elif last - first > 0.1 * abs(last) and last >= 10_000:
        compact_ticks(axes, "x")
    else:  # years, or counts far from zero
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:.12g}")
    axes.set_xlim(first, last)


def _dates(first: float, last: float) -> str:
    """The days that an axis covers, since its ticks may show only hours, or lack the year."""
    days = ((datetime(1970, 1, 1) + timedelta(seconds=end)).date() for end in (first, last))
    return " to ".join(dict.fromkeys(map(str, days)))


@styled()
def as_svg(figure: Figure) -> bytes:
    drawn = io.BytesIO()
    figure.savefig(drawn, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))
    return drawn.getvalue()
