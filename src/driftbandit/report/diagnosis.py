"""A diagnosis in words and tables, the same for the terminal and the page."""

import shlex
from pathlib import Path

import numpy as np

from driftbandit.display.digits import number_format
from driftbandit.display.text import Table, counted, shortened
from driftbandit.logs.changes import Change
from driftbandit.logs.diagnosis import Diagnosis
from driftbandit.logs.replay import Replay
from driftbandit.report.terminal import print_table, say, say_notes, say_verdict
from driftbandit.trends.movement import noise

MOST_PRINTED = 12  # rows of each table; the page and the JSON have more
NO_SEGMENT = "(none)"


def describe(found: Diagnosis) -> str:
    span = " to ".join(dict.fromkeys(map(found.bins.label, (0, len(found.bins)))))
    span = f"{span} {found.bins.starts.zone}".rstrip()
    parts = [counted(found.decisions, "decision"), counted(len(found.arms), "arm"), span]
    if "time" not in found.columns:
        parts.pop()
    return " · ".join(parts + ["lower is better"] * found.units.costs)


def columns_read(found: Diagnosis | Replay) -> str:
    return "Columns: " + ", ".join(f"{role} = {name}" for role, name in found.columns.items()) + "."


def arms_table(found: Diagnosis, most: int) -> Table:
    """The best arm first, and then the others by their means."""
    bins, changes = found.bins, [a for change in found.changes for a in change.arms or [change.arm]]
    counts, means = bins.decisions.sum(axis=0), found.units.shown(bins.rates)
    order = np.lexsort([-bins.rates, np.array(found.arms) != found.best_arm])
    errors = np.sqrt(noise(bins, bins.rates) / bins.counts.sum(axis=0))
    show = number_format(means[order[: most + 1]], errors.min() / 4, step=2 * errors.min())
    rows = [
        [name, f"{counts[arm]:,.0f}", show(means[arm]), str(changes.count(name) or "–")]
        for arm in order
        for name in [found.arms[arm]]
    ]
    return shortened(Table(["arm", "decisions", found.units.heading, "changes"], rows), most)


def segments_table(found: Diagnosis, most: int) -> Table:
    rows = [[s.name or NO_SEGMENT, s.best_arm, f"{s.decisions:,}"] for s in found.segments]
    return shortened(Table(["segment", "its best arm", "decisions"], rows, words=2), most)


def leaders_table(found: Diagnosis, most: int) -> Table:
    rows = [[step.time, step.after, step.before] for step in found.leader_changes]
    return shortened(
        Table([_zoned(found, "from"), "the leader is", "in place of"], rows, words=3), most
    )


def changes_table(found: Diagnosis, most: int) -> Table:
    """In order of time. Where not all fit, arms' own changes go first, and then the largest.

    A shared change has a row for each arm if there is room.
    """
    by_weight = sorted(found.changes, key=lambda c: (c.arm is None, -abs(c.after - c.before)))
    roomy = sum(1 + len(change.arms) for change in by_weight) <= most
    steps = []
    for change in sorted(by_weight[:most], key=lambda change: change.decision):
        steps.append((change.time, _what_changed(change), change.before, change.after))
        steps += [("", f"· {arm}", *means) for arm, means in change.arms.items() if roomy]
    means = found.units.shown(np.array([step[2:] for step in steps]).reshape(-1, 2))
    least = np.abs(np.diff(means)).min(initial=np.inf)
    show = number_format(means.ravel(), least / 2, step=least)
    rows = [[*step[:2], *map(show, pair)] for step, pair in zip(steps, means, strict=True)]
    if rest := len(by_weight[most:]):
        rows.append([f"and {rest:,} more", "", "", ""])
    return Table(
        [_zoned(found, "when"), "what changed", f"{found.units.heading} before", "after"],
        rows,
        words=2,
    )


def _zoned(found: Diagnosis, heading: str) -> str:
    return f"{heading} ({zone})" if (zone := found.bins.starts.zone) else heading


def _what_changed(change: Change) -> str:
    if change.arm is None:
        return "all arms (average)"
    return (
        change.arm if change.segment is None else f"{change.arm} in {change.segment or NO_SEGMENT}"
    )


def print_diagnosis(found: Diagnosis, scenario: Path | None = None) -> None:
    """`scenario` is where the smoothed table was written."""
    say(found.name, style="bold")
    say(describe(found), columns_read(found))
    for make in arms_table, segments_table, changes_table, leaders_table:
        if (table := make(found, MOST_PRINTED)).rows:
            say("")
            print_table(table)
    say_verdict(found.sentences)
    say_notes(*found.notes)
    if scenario:
        noise = "" if found.scenario.noise is None else f" --noise {found.scenario.noise:.3g}"
        if found.units.costs:
            turned = "1 minus each cost" if found.units.cost_origin else "the costs, negated"
            say(f"The table holds rewards ({turned}), so compare needs no --minimize.", style="dim")
        say(f"Next: driftbandit compare {shlex.quote(str(scenario))}{noise}")
