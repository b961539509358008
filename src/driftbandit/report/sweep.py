"""What a sweep found, in the terminal and as a page."""

import math
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from driftbandit.display import style
from driftbandit.display.digits import number_format
from driftbandit.display.labels import label, labels
from driftbandit.display.style import COLORS, FAINT, new_figure
from driftbandit.display.text import Table, compact, counted, listed, number, shortened
from driftbandit.experiments.sweep.findings import Findings
from driftbandit.report.page import Section, write_page
from driftbandit.report.terminal import print_table, say, say_verdict

MOST_PRINTED, MOST_ROWS = 20, 200
MOST_FIGURES, MOST_LINES = 12, 100
RANKS = (
    "A ratio is a setting's regret over the lowest on the same scenario. Settings are ranked, and "
    "tested, by the geometric mean of their ratios."
)
SENSITIVITY = "The regret at each value, with the other parameters at their best."
BEST = (
    "Each policy's best values are compared only with its own other values. Picking the lowest of "
    "several noisy means flatters it, so it is run again on fresh seeds."
)


def print_findings(findings: Findings, folder: Path) -> None:
    say(_describe(findings), style="bold")
    say(f"Cells are kept in {folder}; {findings.reused:,} came from an earlier run.")
    for make in _ranks, _sensitivity, _best_values, _failures:
        if (table := make(findings)).rows:
            say("")
            print_table(shortened(table, MOST_PRINTED))
    say_verdict(_verdict(findings))
    say(RANKS, *[BEST] * bool(findings.rechecks), style="dim")


def write_sweep_report(
    findings: Findings, path: str | os.PathLike[str], *, title: str = "Sweep"
) -> None:
    write_page(path, title, _describe(findings), _verdict(findings), list(_sections(findings)))


def _sections(findings: Findings) -> Iterator[Section]:
    def section(heading: str, text: str, table: Table) -> list[Section]:
        return [Section(heading, text, table=shortened(table, MOST_ROWS))] if table.rows else []

    yield from section("Failures", "Running the sweep again retries them.", _failures(findings))
    yield from section("Ranks across scenarios", RANKS, _ranks(findings))
    text = "The regret at a parameter's worst value over that at its best, across the scenarios."
    yield from section("Which parameters matter", text, _sensitivity(findings))
    for (policy, parameter), rows in _parameters(findings)[:MOST_FIGURES]:
        yield Section(f"{policy}: {parameter}", SENSITIVITY, partial(_curves, rows))
    yield from section("Each policy's best values", BEST, _best_values(findings))
    yield from section("Every cell", "Each ± is one standard error.", _cells(findings))


def _describe(findings: Findings) -> str:
    cells = findings.cells
    parts = [
        counted(len({cell.setting for cell in cells}), "scenario"),
        counted(len({cell.policy for cell in cells}), "setting"),
        counted(cells[0].runs, "run"),
    ]
    return " · ".join([*parts, f"seed {cells[0].seed}"])


def _verdict(findings: Findings) -> list[str]:
    sentences = _ranking_verdict(findings)
    if others := [f"{name} on {listed(on, 3)}" for name, on in findings.preferences().items()]:
        sentences.append(f"{findings.leaders()[0]} is clearly beaten by {listed(others)}.")
    if findings.failures:
        sentences.append(f"{counted(len(findings.failures), 'cell')} failed.")
    return sentences + findings.notes


def _ranking_verdict(findings: Findings) -> list[str]:
    if not (leaders := findings.leaders()):
        return ["No scenario has a result for every setting, so none can be ranked."]
    names = [name.replace(",", ", ") for name in leaders]  # so that a narrow page can wrap them
    ranks = findings.ranks()
    if len(ranks) == 1:
        return [f"Only {names[0]} has results, so there is nothing to rank."]
    if findings.cells[0].runs == 1:
        return ["One run cannot tell the settings apart.", "Raise runs to find out which is best."]
    if len(leaders) > 1:
        return ["No setting is clearly best.", f"Over all scenarios, {listed(leaders)} are tied."]
    best = next(ranks.itertuples())
    sentences = [f"{names[0]} ranks best."]
    if best.worst_ratio > 1:
        ratio = number_format([1, best.worst_ratio])(best.worst_ratio)
        sentences.append(f"At worst it lost {ratio} times the lowest regret.")
    elif best.worst_ratio == 1:
        sentences.append("No setting lost less on any of the ranked scenarios.")
    return sentences


def _ranks(findings: Findings) -> Table:
    ranks = findings.ranks()
    rank, typical, worst = (
        number_format(ranks[column], noise=0.001)
        for column in ("mean_rank", "typical_ratio", "worst_ratio")
    )
    rows = [
        [row.policy, typical(row.typical_ratio), worst(row.worst_ratio), rank(row.mean_rank)]
        for row in ranks.itertuples()
    ]
    bars = (ranks["typical_ratio"] / ranks["typical_ratio"].max()).fillna(0).tolist()
    return Table(["setting", "typical ratio", "worst ratio", "mean rank"], rows, bars=bars)


def _parameters(findings: Findings) -> list[tuple[tuple[str, str], Any]]:
    return list(findings.sensitivity().groupby(["policy", "parameter"], sort=False))


def _sensitivity(findings: Findings) -> Table:
    rows = []
    for (policy, parameter), frame in _parameters(findings):
        regrets = frame.groupby(["scenario", "horizon"])["regret_mean"]
        spread = regrets.max() / regrets.min().where(regrets.min() > 0)
        rows.append([f"{policy}: {parameter}", _ratio(spread.median()), _ratio(spread.max())])
    return Table(["parameter", "worst over best, median", "at most"], rows)


def _best_values(findings: Findings) -> Table:
    frame = findings.to_frame().sort_values("regret_mean").drop_duplicates(["scenario", "horizon"])
    lowest = {(row.scenario, row.horizon): row for row in frame.itertuples()}
    rows = [
        [
            _setting(row.scenario, row.horizon),
            f"a tie of {len(row.ties) + 1:,}, including {row.policy}" if row.ties else row.policy,
            "" if best.policy == row.policy else f"{best.policy}, at {number(best.regret_mean)}",
            _regret(row.regret_mean, row.regret_se),
            _regret(row.fresh_mean, row.fresh_se),
        ]
        for row in findings.best_values().itertuples()
        for best in [lowest[row.scenario, row.horizon]]
    ]
    header = ["scenario", "the policy's best values", "beaten by", "their regret", "on fresh seeds"]
    return Table(header, rows, words=3)


def _cells(findings: Findings) -> Table:
    frame = findings.to_frame().sort_values(["scenario", "horizon", "regret_mean"])
    rows = []
    for setting, cells in frame.groupby(["scenario", "horizon"], sort=False):
        errors = cells["regret_se"].astype(float)
        show = number_format(cells["regret_mean"], noise=errors.fillna(0).min() / 2)
        rows += [
            [_setting(*setting), policy, show(mean) + f" ± {show(error)}" * (error >= 0)]
            for policy, mean, error in zip(
                cells["policy"], cells["regret_mean"], errors, strict=True
            )
        ]
    return Table(["scenario", "setting", "regret"], rows, words=2)


def _failures(findings: Findings) -> Table:
    cells: dict[str, list[str]] = {}
    for cell, message in findings.failures.items():
        cells.setdefault(message, []).append(str(cell))
    rows = [[listed(failed, 3), message] for message, failed in cells.items()]
    return Table(["failed cells", "error"], rows, words=2)


def _curves(frame: Any, width: float) -> Figure:
    """A line a scenario. Values are evenly spaced, since grids are as often geometric as not."""
    values = list(dict.fromkeys(frame["value"]))
    if all(isinstance(value, int | float) for value in values):
        values.sort()
    figure, places = new_figure(width, 2.8), {value: i for i, value in enumerate(values)}
    axes, groups = figure.subplots(), list(frame.groupby(["scenario", "horizon"], sort=False))
    lines: list[Line2D] = []
    for place, (_, rows) in enumerate(groups[:MOST_LINES]):
        points = sorted(zip(rows["value"].map(places), rows["regret_mean"], strict=True))
        color = COLORS[place] if place < len(COLORS) else FAINT
        lines += axes.plot(*zip(*points, strict=True), "o-", color=color, ms=3, zorder=200 - place)
    ticks = range(0, len(values), -(-len(values) // int(1.5 * width)))
    axes.set_xticks(ticks, labels([_value(values[tick]) for tick in ticks], 14))
    axes.set(xlabel=label(frame["parameter"].iloc[0]), ylabel="regret")
    if frame["regret_mean"].max() > 20 * frame["regret_mean"].min() > 0:
        axes.set_yscale("log")
        axes.minorticks_off()
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.yaxis.set_major_formatter(lambda value, _: compact(value))
    else:
        style.compact_ticks(axes, "y")
    named = [_setting(*key) for key, _ in groups[: len(COLORS)]]
    if rest := len(groups) - len(named):
        named.append(counted(rest, "other"))
    style.legend(figure, lines[: len(named)], named)
    return figure


def _setting(scenario: str, horizon: int) -> str:
    return f"{scenario} ({compact(horizon)} rounds)"


def _value(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _ratio(value: float) -> str:
    return f"{value:,.2f}" if math.isfinite(value) else "–"


def _regret(mean: float, error: float | None) -> str:
    return number(mean, None if error is None or math.isnan(error) else error)
