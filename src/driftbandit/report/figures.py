"""The figures of a comparison, for its report and for papers."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from driftbandit.display import style
from driftbandit.display.labels import label, labels
from driftbandit.display.regret import draw_regret
from driftbandit.display.style import COLORS, FAINT, MUTED, WIDE, new_figure
from driftbandit.display.text import counted
from driftbandit.errors import InputError, suggestion
from driftbandit.report.means import best_shares, drawn_means, is_dense, smoothed
from driftbandit.scenarios.schedule import DAY
from driftbandit.scenarios.trace import Trace
from driftbandit.simulation.result import Outcome, Result

MOST_POLICIES = len(COLORS)
MOST_MARKS = 50  # more true changes than this would hide the restarts
MOST_GREY_ARMS = 100
_STRIP_PIXELS = 60
_DATE = re.compile(r"\b(1[89]|20)\d\d\b|\d[./]\d+[./]\d")


@style.styled()
def plot(result: Result, kind: str = "regret", *, width: float = WIDE) -> Figure:
    """A Matplotlib figure, `width` inches wide: "regret", "means", "choices" or "restarts"."""
    if kind not in _KINDS:
        raise InputError(f"There is no figure {kind!r}. {suggestion(kind, _KINDS)}")
    if not 2 <= width <= 100:
        raise InputError(f"width must be from 2 to 100 inches, not {width!r}.")
    return _KINDS[kind](result, width)


def restarters(result: Result) -> list[Outcome]:
    return [outcome for outcome in result.ranking if outcome.restarts_mean][:MOST_POLICIES]


def _regret(result: Result, width: float) -> Figure:
    figure = new_figure(width, max(2.7, 0.45 * width))
    axes, shown = figure.subplots(), result.ranking[:MOST_POLICIES]
    bands = [(outcome.title, *outcome.band()) for outcome in shown]
    lines = draw_regret(
        axes, np.r_[0, result.checkpoints], bands, result.scenario.minimize, "color"
    )
    _time_axis(axes, result)
    style.legend(figure, lines, [outcome.title for outcome in shown])
    return figure


def means_caption(result: Result) -> str:
    """What a reader of the "means" figure must be told about it, if anything."""
    if (means := drawn_means(result.scenario, result.checkpoints)) is None:
        return ""
    parts = ["There are too many periods to draw one by one, so each line is a smoothed average."]
    parts *= is_dense(result.scenario)
    if means.limits:
        parts.append("A few extreme values, which count in full, lie outside the chart.")
    elif parts:
        parts.append("Its band reaches the lowest and the highest value of each stretch.")
    return " ".join(parts)


def _means(result: Result, width: float) -> Figure:
    scenario = result.scenario
    if (means := drawn_means(scenario, result.checkpoints)) is None:
        raise InputError(f"{scenario.name} has no means to draw: they differ between runs.")
    figure = new_figure(width, max(2.4, 0.38 * width))
    axes, named, sign = figure.subplots(), _named_arms(result), -1 if scenario.minimize else 1
    others = [arm for arm in np.argsort(-means.heights.max(axis=0)) if arm not in named]

    def band(arms: list[int], color: str) -> None:
        if means.low is not None and means.high is not None:
            low, high = (
                sign * means.low[:, arms].min(axis=1),
                sign * means.high[:, arms].max(axis=1),
            )
            paint: dict[str, Any] = {
                "facecolor": (color, 0.16),
                "edgecolor": (color, 0.55),
                "linewidth": 0.4,
            }
            axes.stairs(high, means.edges, baseline=low, fill=True, **paint).sticky_edges.y.clear()

    if others:
        band(others, FAINT)
        lines = [
            np.c_[means.rounds, sign * means.heights[:, arm]] for arm in others[:MOST_GREY_ARMS]
        ]
        axes.add_collection(LineCollection(lines, colors=FAINT, linewidths=0.6, rasterized=True))
    thickness = 0.7 if means.low is None and len(means.rounds) > 100 * width else 1.6
    for place, (arm, color) in enumerate(zip(named, COLORS, strict=False)):
        band([arm], color)
        heights = sign * means.heights[:, arm]
        axes.plot(means.rounds, heights, color=color, linewidth=thickness, zorder=20 - place)
    if means.limits:
        axes.set_ylim(*sorted(sign * end for end in means.limits))
    what = "cost" if scenario.minimize else "reward"
    axes.set_ylabel(what if isinstance(scenario, Trace) else f"mean {what}")
    style.compact_ticks(axes, "y")
    _time_axis(axes, result)
    _arm_legend(figure, result, named)
    return figure


def _choices(result: Result, width: float) -> Figure:
    strips = [(outcome.title, outcome.shares) for outcome in result.ranking[:MOST_POLICIES]]
    if (best := best_shares(result.scenario, result.checkpoints)) is not None:
        strips.insert(
            0, ("best arm on average" if result.scenario.n_features else "best arm", best)
        )
        shared = (best.max(axis=1) < 0.999).mean()
        if shared > 0.25 and len(result.scenario.change_rounds()) > len(best):
            strips = [(title, smoothed(shares, 8)) for title, shares in strips]
    named = _named_arms(result)
    palette = np.array([to_rgb(color) for color in (*COLORS[: len(named)], FAINT)])
    levels = (np.arange(_STRIP_PIXELS) + 0.5) / _STRIP_PIXELS
    figure, rows = _rows(result, width, [title for title, _ in strips], 0.6)
    for axes, (_, shares) in zip(rows, strips, strict=True):
        layers = (levels[:, None, None] > np.cumsum(shares[:, named], axis=1)).sum(axis=2)
        extent = (0, result.scenario.horizon, 0, 1)
        axes.imshow(palette[layers], extent=extent, aspect="auto", interpolation="none")
    _arm_legend(figure, result, named)
    return figure


def _restarts(result: Result, width: float) -> Figure:
    if not (shown := restarters(result)):
        raise InputError("No policy restarted, so there are no restarts to draw.")
    titles = [f"{outcome.title}: {outcome.restarts_mean:,.1f} a run" for outcome in shown]
    figure, rows = _rows(result, width, titles, 0.75)
    changes = result.scenario.change_rounds()
    for axes, outcome in zip(rows, shown, strict=True):
        counts = np.diff(outcome.restart_curves.mean(axis=0), prepend=0)
        axes.stairs(counts, np.r_[0, result.checkpoints], fill=True, color=COLORS[0])
        axes.spines["bottom"].set_visible(True)
        for change in changes if len(changes) <= MOST_MARKS else ():
            axes.axvline(change, color=MUTED, linewidth=0.8, linestyle=":")
    return figure


def _rows(
    result: Result, width: float, titles: list[str], each: float
) -> tuple[Figure, list[Axes]]:
    figure = new_figure(width, max(0.5 + each * len(titles), 2.3 * (width > 5 and each < 0.7)))
    rows = list(figure.subplots(len(titles), sharex=True, squeeze=False)[:, 0])
    for axes, title in zip(rows, labels(titles, int(12 * width)), strict=True):
        axes.set_title(title, pad=3, fontsize=9)
        axes.set_yticks([])
        axes.spines["bottom"].set_visible(False)
        axes.tick_params(bottom=axes is rows[-1])
    _time_axis(rows[-1], result)
    return figure, rows


def _named_arms(result: Result) -> list[int]:
    """The arms that get a colour, in the order in which they first lead.

    If there are too many, the best one, those that lead longest, and then those played most.
    """
    scenario = result.scenario
    weight = result.ranking[0].shares.mean(axis=0)
    leaders = np.zeros(0, int)
    if (best := best_shares(scenario, result.checkpoints)) is not None:
        leaders, weight = best.argmax(axis=1), weight + best.sum(axis=0)
    if fixed := result.best_fixed_arm:
        weight[scenario.arms.index(fixed[0])] = np.inf
    named = sorted(np.argsort(-weight)[: len(COLORS)].tolist())
    return [arm for arm in dict.fromkeys([*leaders.tolist(), *named]) if arm in named]


def _arm_legend(figure: Figure, result: Result, named: list[int]) -> None:
    names = [result.scenario.arms[arm] for arm in named]
    handles = [Patch(color=color) for color in COLORS[: len(named)]]
    if rest := result.scenario.n_arms - len(named):
        names.append(counted(rest, "other"))
        handles.append(Patch(color=FAINT))
    style.legend(figure, handles, names)


def _time_axis(axes: Axes, result: Result) -> None:
    """In rounds or days, or in the table's own periods where they are dates, or many have names."""
    scenario = result.scenario
    axes.set_xlim(0, scenario.horizon)
    axes.set_xlabel("")
    names = list(getattr(scenario, "labels", None) or ())
    dated = len(names) > 1 and _DATE.search(names[0])
    if not dated and (schedule := scenario.schedule):
        steps = MaxNLocator(7, steps=[1, 2, 5, 10], integer=True).tick_values(0, schedule.days)
        days = np.array([day for day in steps if day <= schedule.days])
        axes.set_xticks(schedule.times.searchsorted(days * DAY), [f"{day:g}" for day in days])
        axes.set_xlabel("day")
        return
    if not dated and (len(names) < 8 or names[0] in ("0", "1")):
        style.compact_ticks(axes, "x")
        axes.set_xlabel("round")
        return
    starts = np.r_[0, getattr(scenario, "ends")]  # noqa: B009 (only tables have labels)
    inches = axes.figure.bbox.width / axes.figure.dpi
    lines = [_two_lines(name) for name in names[:: max(1, len(names) // 100)]]
    longest = max(len(line) for name in lines for line in name.split("\n"))
    room = max(2, min(7, int(7.5 * inches / (longest + 2))))
    ticks = MaxNLocator(room, steps=[1, 2, 5, 10], integer=True).tick_values(0, len(names) - 1)
    periods = [0]
    for period in (int(tick) for tick in ticks if 0 < tick < len(names)):
        # Periods may differ in length, so evenly numbered ones can still collide.
        if starts[period] - starts[periods[-1]] >= scenario.horizon / room:
            periods.append(period)
    axes.set_xticks(starts[periods], [_two_lines(names[period]) for period in periods])
    axes.get_xticklabels()[0].set_horizontalalignment("left")


def _two_lines(name: str) -> str:
    """A date above its time of day, with the zone that the table gave it."""
    name = re.sub(r"(?<=:\d\d)(Z|\+00(:?00)?)$", " UTC", re.sub(r"[T ]00:00:00$", "", name))
    return "\n".join(
        label(part, 20) for part in re.split(r"(?<=\d)[T ](?=\d\d?:)", name, maxsplit=1)
    )


_KINDS: dict[str, Callable[[Result, float], Figure]] = {
    "regret": _regret,
    "means": _means,
    "choices": _choices,
    "restarts": _restarts,
}
