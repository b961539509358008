"""The HTML report of a replay."""

import os
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from driftbandit.display import style
from driftbandit.display.style import COLORS, MUTED, label, new_figure
from driftbandit.logs.bins import gaps
from driftbandit.logs.replay import Replay
from driftbandit.report import replay as tables
from driftbandit.report.diagnosis import columns_read
from driftbandit.report.page import Section, write_page

MOST_INTERVALS = 40


def write_report(result: Replay, path: str | os.PathLike[str]) -> None:
    earned, gain = ("cost", "saving") if result.units.costs else ("earned", "gain")
    sections = [
        Section(
            f"What each policy would have {earned}",
            tables.about_values(result)
            + f" The grey band is what the log itself {earned}." * bool(result.ranking)
            + _only(result, MOST_INTERVALS),
            partial(_values, result) if result.ranking else None,
            tables.values_table(result),
            result.notes,
        ),
        Section(
            f"{gain.capitalize()} over time",
            f"The estimated total {gain} over the log. A policy does better than the log where its "
            f"line rises.{_only(result, len(COLORS))}",
            partial(_gains, result),
        ),
        Section(
            "Four ways to estimate",
            "The values above are doubly robust. If the others disagree with them by more than "
            "the intervals allow, the probabilities may be wrong.",
            table=tables.estimators_table(result),
        ),
        Section("The log", columns_read(result)),
    ]
    if not result.ranking:
        del sections[1:3]
    title = os.path.basename(result.name)
    write_page(path, title, tables.describe(result), result.sentences, sections)


def _only(result: Replay, most: int) -> str:
    return f" The best {most} are drawn." * (len(result.ranking) > most)


def _values(result: Replay, width: float) -> Figure:
    shown, units = result.ranking[:MOST_INTERVALS], result.units
    figure = new_figure(width, 0.9 + (0.32 if len(shown) <= len(COLORS) else 0.24) * len(shown))
    axes = figure.subplots()
    value, low, high = units.interval(result.logged)
    axes.axvspan(low, high, color=MUTED, alpha=0.14, linewidth=0)
    axes.axvline(value, color=MUTED, linewidth=0.9)
    for place, policy in enumerate(shown):
        value, low, high = units.interval(policy)
        color = COLORS[place] if place < len(COLORS) else MUTED
        axes.plot([low, high], [place, place], color=color, linewidth=2)
        axes.plot(value, place, "o", color=color)
    axes.set_yticks(range(len(shown)), style.labels([p.name for p in shown], int(5.5 * width)))
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.set_xlabel(label(f"{units.heading} a decision"))
    style.compact_ticks(axes, "x", most=5 if width > 5 else 4)
    return figure


def _gains(result: Replay, width: float) -> Figure:
    shown, times = result.ranking[: len(COLORS)], result.checkpoints
    figure = new_figure(width, max(2.5, 0.38 * width))
    axes = figure.subplots()
    breaks = np.searchsorted(times.values, gaps(times.values)[:, 1])
    across = np.insert(times.values, breaks, np.nan)
    lines = [axes.plot(across, np.insert(policy.curve, breaks, np.nan))[0] for policy in shown]
    axes.axhline(0, color=MUTED, linewidth=0.8)
    axes.set_ylabel("cost saved so far" if result.units.costs else "reward gained so far")
    style.compact_ticks(axes, "y")
    style.time_axis(axes, times.values, times.calendar, width, times.zone, times.local)
    style.legend(figure, lines, [policy.name for policy in shown])
    return figure
