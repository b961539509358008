"""The HTML report of a diagnosis."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from driftbandit.display import style
from driftbandit.display.style import COLORS, INK, MUTED, label, new_figure
from driftbandit.display.text import Table, counted, listed
from driftbandit.logs.diagnosis import Diagnosis
from driftbandit.logs.estimators import Z
from driftbandit.report import diagnosis as tables
from driftbandit.report.page import Section, write_page
from driftbandit.trends.bins import MIN_SAMPLES, Bins
from driftbandit.trends.movement import as_one, noise

MOST_ROWS = 50
MOST_PANELS = 40
MOST_PERIODS = 48
MOST_MARKS = 20


def write_report(found: Diagnosis, path: str | os.PathLike[str]) -> None:
    title, sections = os.path.basename(found.name), list(_sections(found))
    write_page(
        path, title, tables.describe(found), [*found.sentences, found.results.text], sections
    )


def _sections(found: Diagnosis) -> Iterator[Section]:
    noun, n_arms = found.units.noun, len(found.arms)
    adjusted = f", adjusted for {listed(found.adjusted_for)}" if found.adjusted_for else ""
    table = tables.arms_table(found, MOST_ROWS)
    yield Section("How the arms compare", tables.about_arms(found), table=table)
    yield Section(
        "Each arm over time",
        f"Each arm's mean {noun} in each period{adjusted}, with a 95% interval. The thin line is "
        "the smoothed mean, which steps only where the evidence is strong."
        + _only(found, MOST_PANELS),
        lambda width: _each_arm(found, width),
        _key(found),
    )
    if n_arms > 1:
        shared = sum(change.arm is None for change in found.changes)
        yield Section(
            "The average of the arms",
            "Each arm counts equally, however often it was played. A change in one arm moves this "
            f"average too. The log shows {counted(shared, 'change') if shared else 'no change'} "
            "that all arms shared.",
            lambda width: _shared(found, width),
        )
        told = "Some of this movement is" if found.between_arms else "None of this movement is"
        marks = " Dotted lines mark a new leader." * (0 < len(found.leader_changes) <= MOST_MARKS)
        yield Section(
            "Each arm against the average",
            f"The {'lowest' if found.units.costs else 'highest'} line is the best arm. When one "
            f"arm changes, the others move the opposite way here. {told} clearly more than chance "
            f"and shared movement explain.{marks}{_only(found, len(COLORS))}",
            lambda width: _apart(found, width),
        )
    if found.leader_changes:
        yield Section("When the leader changed", table=tables.leaders_table(found, MOST_ROWS))
    if found.changes:
        yield Section(f"When the {noun}s changed", table=tables.changes_table(found, MOST_ROWS))
    if found.segments:
        yield Section("The largest segments", table=tables.segments_table(found, MOST_ROWS))
    yield Section("The log", tables.columns_read(found), notes=found.notes)


def _only(found: Diagnosis, most: int) -> str:
    which = "leaders first, then arms that changed, then the best of the rest"
    return f" {most} of the {len(found.arms):,} arms are drawn: {which}." * (len(found.arms) > most)


def _panels(found: Diagnosis, width: float) -> tuple[int, list[str]]:
    """How many panels stand side by side, and their titles."""
    names = [found.arms[arm] for arm in _drawn_arms(found, MOST_PANELS)]
    columns = 1 + sum(len(names) > most for most in ((5, 16, 30) if width > 5 else (16,)))
    names = ["arm " * name.isdigit() + name for name in names]
    return columns, style.labels(names, int(11 * (width - 0.6) / columns))


def _key(found: Diagnosis) -> Table | None:
    """The arms' full names, if the panels could be told apart only by numbers."""
    names = [found.arms[arm] for arm in _drawn_arms(found, MOST_PANELS)]
    titles = (_panels(found, width)[1][0] for width in (style.NARROW, style.WIDE))
    if names[0].startswith("1. ") or not any(title.startswith("1. ") for title in titles):
        return None
    return Table(["panel"], [[f"{place}. {name}"] for place, name in enumerate(names, 1)])


def _parted(found: Diagnosis, edges: np.ndarray, values: np.ndarray) -> tuple[Any, Any]:
    """Steps with a further one for each gap in the log, whose value is NaN."""
    finer = np.union1d(edges, found.gaps.clip(edges[0], edges[-1]))
    values = values[np.searchsorted(edges, finer[:-1], "right") - 1]
    values[np.searchsorted(found.gaps.ravel(), finer[:-1], "right") % 2 == 1] = np.nan
    return finer, values


def _stairs(
    found: Diagnosis, axes: Axes, edges: np.ndarray, *heights: np.ndarray, **look: Any
) -> None:
    """A line of steps, or a band between two."""
    edges, values = _parted(found, edges, np.column_stack(heights))
    baseline = values[:, 1] if len(heights) > 1 else None
    axes.stairs(values[:, 0], edges, baseline=baseline, fill=baseline is not None, **look)


def _each_arm(found: Diagnosis, width: float) -> Figure:
    periods, arms = _periods(found), _drawn_arms(found, MOST_PANELS)
    limits = (0, 1) if found.scenario.noise is None else (-np.inf, np.inf)
    rates, low, high = found.units.shown(np.clip(_intervals(periods), *limits))
    columns, titles = _panels(found, width)
    rows = -(-len(arms) // columns)
    figure = new_figure(width, 0.5 + max((1.15 if rows <= 7 else 0.9) * rows, 2))
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    edges, scenario = _edges(periods), found.scenario
    steps = _times(found, np.r_[0, scenario.ends] / scenario.horizon * found.decisions)
    smoothed = found.units.shown(scenario.means)
    colors = dict(zip(_drawn_arms(found, len(COLORS)), COLORS, strict=False))
    for axes, arm, title in zip(grid.flat, arms, titles, strict=False):
        color = colors.get(arm, MUTED)
        _stairs(found, axes, edges, high[:, arm], low[:, arm], color=color, alpha=0.22)
        _stairs(found, axes, edges, rates[:, arm], color=color, linewidth=1.3)
        first, last = np.flatnonzero(found.bins.counts[:, arm])[[0, -1]]
        played = _edges(found.bins)[[first, last + 1]]
        _stairs(found, axes, steps.clip(*played), smoothed[:, arm], color=INK, lw=0.7, alpha=0.7)
        axes.set_title(title, pad=3)
        axes.use_sticky_edges = False
        style.compact_ticks(axes, "y", most=3)
    for spare in range(len(arms), grid.size):
        grid.flat[spare].set_visible(False)
    for axes in grid.flat[len(arms) - columns : len(arms)]:  # the last of each column
        axes.tick_params(labelbottom=True)
        _time_axis(axes, periods, width / columns)
        axes.xaxis.label.set_visible(axes is grid.flat[len(arms) - 1])  # the dates, once
    figure.supylabel(label(found.units.heading), color=MUTED, fontsize="medium")
    return figure


def _shared(found: Diagnosis, width: float) -> Figure:
    periods, figure = _periods(found), new_figure(width, 2.1)
    axes, edges = figure.subplots(), _edges(periods)
    shared, counts = found.units.shown(_average(periods)), periods.counts.sum(axis=1)
    variance = periods.deviations(as_one(periods, "add")[0])[1].sum() / counts.sum()
    reach = Z * np.sqrt(variance / counts)
    _stairs(found, axes, edges, shared + reach, shared - reach, color=MUTED, alpha=0.18)
    _stairs(found, axes, edges, shared, color=INK, linewidth=1.4)
    axes.use_sticky_edges = False
    axes.set_ylabel(label(found.units.heading))
    style.compact_ticks(axes, "y")
    _time_axis(axes, periods, width)
    return figure


def _apart(found: Diagnosis, width: float) -> Figure:
    periods, arms = _periods(found, 0.5), _drawn_arms(found, len(COLORS))
    figure = new_figure(width, max(2.5, 0.38 * width))
    axes, edges, shown = figure.subplots(), _edges(periods), found.units.shown
    gaps = shown(_intervals(periods)[0]) - shown(_average(periods))[:, None]
    edges, gaps = _parted(found, edges, gaps)
    middles = (edges[1:] + edges[:-1]) / 2
    lines: list[Line2D] = []
    for arm, color in zip(arms, COLORS, strict=False):
        lines += axes.plot(middles, gaps[:, arm], color=color, marker="o", markersize=2.5)
    axes.axhline(0, color=MUTED, linewidth=0.8)
    if len(found.leader_changes) <= MOST_MARKS:
        for when in _times(found, np.array([step.decision for step in found.leader_changes])):
            axes.axvline(when, color=MUTED, linewidth=0.9, linestyle=":")
    axes.set_ylabel(f"{found.units.noun} above the average")
    style.compact_ticks(axes, "y")
    _time_axis(axes, periods, width)
    style.legend(figure, lines, [found.arms[arm] for arm in arms])
    return figure


def _time_axis(axes: Axes, periods: Bins, width: float) -> None:
    style.time_axis(
        axes,
        _edges(periods),
        periods.starts.calendar,
        width,
        periods.starts.zone,
        periods.starts.local,
    )


def _periods(found: Diagnosis, fineness: float = 1.0) -> Bins:
    """Periods long enough for a typical arm's mean to be worth drawing."""
    typical = float(np.median(found.bins.counts.sum(axis=0)))
    count = typical if found.bins.min_samples < MIN_SAMPLES else fineness * typical**0.5 / 2
    bins, count = found.bins, int(np.clip(count, 4, MOST_PERIODS))
    after_gaps = np.searchsorted(bins.starts.values, found.gaps[:, 1])
    return bins.merged(np.union1d(np.arange(count) * len(bins) // count, after_gaps))


def _edges(bins: Bins) -> np.ndarray:
    starts = bins.starts.values
    # If the last bin has a single time, as in a daily export, it lasts like the one before.
    last = np.median(np.diff(starts)) if len(bins) > 1 else 1.0
    return np.r_[starts, bins.ends[-1] + last * (bins.ends[-1] == starts[-1])]


def _times(found: Diagnosis, decisions: np.ndarray) -> np.ndarray:
    return np.interp(decisions, found.bins.elapsed, _edges(found.bins))


def _average(periods: Bins) -> np.ndarray:
    return as_one(periods, "add")[0].mean(axis=1)


def _intervals(periods: Bins) -> np.ndarray:
    """Each [period, arm]'s mean with its 95% interval; NaN where the arm was not played."""
    counts = np.where(periods.counts > 0, periods.counts, np.nan)
    rates = periods.sums / counts
    if np.array_equal(periods.sums, periods.squares):  # Agresti and Coull's, as a live bandit's
        centres = (periods.sums + 2) / (counts + 4)
        reach = Z * np.sqrt(centres * (1 - centres) / (counts + 4))
    else:  # a few rewards say little about their own spread, so they borrow the arm's
        own, usual = periods.deviations(np.nan_to_num(rates))[1], noise(periods, periods.rates)
        centres, reach = rates, Z * np.sqrt((own + 4 * usual) / (counts + 3) / counts)
    return np.array([rates, centres - reach, centres + reach])


def _drawn_arms(found: Diagnosis, most: int) -> list[int]:
    """Leaders first, then arms that changed, then the best of the rest."""
    leaders = {found.best_arm, *(n for s in found.leader_changes for n in (s.before, s.after))}
    changed, rates = {change.arm for change in found.changes}, found.bins.rates
    weights = [
        (a == found.best_arm, a in leaders, a in changed, r)
        for a, r in zip(found.arms, rates, strict=True)
    ]
    return sorted(sorted(range(len(weights)), key=weights.__getitem__)[-most:])
