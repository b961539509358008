"""Draws and tabulates what an experiment found, and gives its verdict."""

import math
import textwrap
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from driftbandit.display import style
from driftbandit.display.text import Table, compact, number
from driftbandit.experiments.reproductions.findings import Findings, Panel, Series
from driftbandit.files import replacing
from driftbandit.report.page import Section, write_page

_LOOKS: dict[str, dict[str, Any]] = {
    "line": {},
    "joined": {"marker": "o", "markersize": 3.5, "linewidth": 1.3},
    "dots": {"marker": "o", "markersize": 4.5, "linestyle": ""},
    "ticks": {"marker": "|", "markersize": 7, "markeredgewidth": 0.8, "linestyle": ""},
    "band": {"linewidth": 9, "solid_capstyle": "butt"},
    "dashed": {"linestyle": (0, (4, 2)), "linewidth": 1.0},
}


def verdict(findings: Findings, quick: bool) -> list[str]:
    judged = [row for row in findings.rows if row.holds is not None]
    sentences = [
        f"The claim {'holds' if findings.holds else 'does not hold'}.",
        f"Criterion: {findings.criterion} Two standard errors are allowed for noise.",
        f"Values that meet it: {sum(bool(row.holds) for row in judged)} of {len(judged)}.",
    ]
    return sentences + ["This was a quick run. At full size the verdict may differ."] * quick


def write_report(findings: Findings, path: Path, claim: str, command: str, quick: bool) -> None:
    sections = [
        Section("The experiment", findings.setting, partial(_figure, findings)),
        Section("Measurements", table=table(findings), notes=findings.notes),
    ]
    write_page(path, claim, command, verdict(findings, quick), sections)


def table(findings: Findings) -> Table:
    rows = [
        (
            row.quantity,
            _number(row.measured, row.error),
            row.expected if isinstance(row.expected, str) else _number(row.expected),
            {True: "met", False: "NOT MET", None: ""}[row.holds],
        )
        for row in findings.rows
    ]
    return Table(("Quantity", "Measured", "Published or predicted", "Criterion"), rows)


def as_dict(findings: Findings) -> dict[str, Any]:
    return {
        "setting": findings.setting,
        "criterion": findings.criterion,
        "holds": findings.holds,
        "rows": [asdict(row) for row in findings.rows],
        "notes": list(findings.notes),
    }


@style.styled()
def save_figure(findings: Findings, path: Path) -> None:
    with replacing(path.expanduser()) as draft:
        _figure(findings, style.WIDE).savefig(draft, format=path.suffix[1:].lower(), dpi=120)


def _figure(findings: Findings, width: float) -> Figure:
    columns = min(findings.columns, len(findings.panels)) if width == style.WIDE else 1
    rows = math.ceil(len(findings.panels) / columns)
    colors = _colors([series for panel in findings.panels for series in panel.series])
    across = max(1, min(len(colors), 5, int(13.9 * width) // (max(map(len, colors)) + 6)))
    named = max(len(panel.y_names) for panel in findings.panels)
    panel_height = max(2.7 if rows <= 2 else 1.7 if columns == 1 else 2.1, 0.33 * named)
    height = panel_height * rows + 0.22 * math.ceil(len(colors) / across)
    figure = style.new_figure(width, height)
    handles: dict[str, Any] = {}
    for place, panel in enumerate(findings.panels, 1):
        axes = figure.add_subplot(rows, columns, place)
        for series in panel.series:
            handles.setdefault(series.name, _draw(axes, series, colors[series.name]))
        _frame(axes, panel)
    figure.legend(handles.values(), handles.keys(), loc="outside lower left", ncols=across)
    return figure


def _number(value: float, error: float | None = None) -> str:
    return f"{value:,}" if isinstance(value, int) and error is None else number(value, error)


def _colors(series: list[Series]) -> dict[str, str]:
    measured = dict.fromkeys(each.name for each in series if each.look != "dashed")
    colors = {name: style.COLORS[i % len(style.COLORS)] for i, name in enumerate(measured)}
    return {each.name: colors.get(each.name, style.MUTED) for each in series}


def _draw(axes: Axes, series: Series, color: str) -> Any:
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    if series.errors is not None:
        low, high = y - np.asarray(series.errors), y + np.asarray(series.errors)
        if series.look == "line":
            axes.fill_between(x, low, high, color=color, alpha=0.2, linewidth=0)
        else:
            axes.vlines(x, low, high, color=color, linewidth=1.0)
    return axes.plot(x, y, color=color, **_LOOKS[series.look])[0]


def _frame(axes: Axes, panel: Panel) -> None:
    room = int(14.5 * axes.figure.get_figwidth())  # type: ignore[union-attr]
    axes.set(title=textwrap.fill(panel.title, room), xlabel=panel.x_label, ylabel=panel.y_label)
    for event in panel.events:
        axes.axvline(event, color=style.MUTED, linewidth=0.8, linestyle=":", zorder=1)
    style.compact_ticks(axes, "".join(name for name in "xy" if name not in panel.log))
    for name in panel.log:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        low, high = axis.get_view_interval()
        if high < 120 * low:
            crowded = name == "x" and high > 20 * low
            axis.set_major_locator(LogLocator(subs=(1, 3) if crowded else (1, 2, 5)))
        axis.set_major_formatter(lambda value, _: compact(value))
        axis.set_minor_formatter(NullFormatter())
    if panel.y_names:
        axes.set_yticks(list(panel.y_names), panel.y_names.values())
        axes.margins(y=0.5 / len(panel.y_names))
