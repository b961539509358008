"""A diagnosis in words and tables, the same for the terminal and the page."""

import math
import shlex
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from driftbandit.display.digits import number_format
from driftbandit.display.text import Table, counted, interval, shortened
from driftbandit.logs.changes import Change
from driftbandit.logs.diagnosis import Diagnosis
from driftbandit.logs.replay import Replay
from driftbandit.protocol.results import ArmResult
from driftbandit.report.terminal import print_table, say, say_notes, say_verdict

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
    """The leader first, and then the others by their means. One that ran apart has its own mean."""
    results, bins, units = found.results, found.bins, found.units
    changes = Counter(arm for change in found.changes for arm in change.arms or [change.arm])
    counts = dict(zip(found.arms, bins.decisions.sum(axis=0), strict=True))
    means = dict(zip(found.arms, units.shown(bins.rates), strict=True))
    compared = {name: arm for name, arm in results.arms.items() if arm.mean is not None}
    means |= {name: arm.mean for name, arm in compared.items()}
    order = sorted(means, key=lambda a: (a not in compared, -units.shown(means[a])))
    order = sorted(order, key=lambda a: a != results.leader) if found.best_arm else list(means)
    reach = min((a.high - a.low for a in compared.values() if a.high > a.low), default=math.inf)
    shown = [means[name] for name in order[: most + 1]]
    reach = reach if reach < math.inf else max(map(abs, shown)) / 200
    show, rows = number_format(shown, reach / 50, step=reach / 2), []
    for name in order:
        difference, chance = "did not run together" * (len(order) > 1), ""
        if arm := compared.get(name):
            difference = "baseline" if name == results.baseline else _difference(arm, show)
            chance = _chance(arm.chance_best) * (len(compared) > 1)
        count = max(counts.get(name, 0), arm.trials if arm else 0)
        rows.append(
            [
                name,
                f"{count:,.0f}",
                show(means[name]),
                difference,
                chance,
                str(changes[name] or "–"),
            ]
        )
    header = [
        "arm",
        "decisions",
        units.heading,
        f"against {results.baseline if len(results.baseline) < 20 else 'the baseline'}",
        "chance best",
        "changes",
    ]
    return shortened(Table(header, rows), most)


def about_arms(found: Diagnosis) -> str:
    """How to read their table."""
    trials = sum(arm.trials for arm in found.results.arms.values())
    by_key = "key" in found.columns and trials < found.decisions
    return (
        "Arms are compared within the periods in which they ran together"
        + f", as {trials:,} trials: a key's visits to one arm are one" * by_key
        + ", on more decisions than the charts and changes have" * (trials > found.decisions)
        + ". The intervals hold at 95% however often you look, if chance decided who got which arm."
    )


def _difference(arm: ArmResult, show: Callable[..., str]) -> str:
    if math.isfinite(arm.high - arm.low):
        return interval(arm.difference or 0.0, arm.low, arm.high, "+")
    return f"{show(arm.difference, '+')} (no interval yet)"


def _chance(chance: float) -> str:
    return ">99%" if chance > 0.99 else "<1%" if chance < 0.01 else f"{chance:.0%}"


def segments_table(found: Diagnosis, most: int) -> Table:
    rows = [[s.name or NO_SEGMENT, s.best_arm or "–", f"{s.decisions:,}"] for s in found.segments]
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
    say(describe(found), columns_read(found), "")
    print_table(arms_table(found, MOST_PRINTED))
    say("", found.results.text, style="bold")
    for make in segments_table, changes_table, leaders_table:
        if (table := make(found, MOST_PRINTED)).rows:
            say("")
            print_table(table)
    say_verdict(found.sentences)
    say_notes(about_arms(found), *found.notes)
    if scenario:
        noise = "" if found.scenario.noise is None else f" --noise {found.scenario.noise:.3g}"
        if found.units.costs:
            turned = "1 minus each cost" if found.units.cost_origin else "the costs, negated"
            say(f"The table holds rewards ({turned}), so compare needs no --minimize.", style="dim")
        say(f"Next: driftbandit compare {shlex.quote(str(scenario))}{noise}")
