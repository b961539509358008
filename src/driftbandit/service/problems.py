"""What has gone wrong with a bandit, in words: for the dashboard, the metrics and the webhook."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from driftbandit.protocol.results import Change, Results, Stats

MOST_NAMED = 5  # segments, in a sentence
RECENT = 7 * 86_400  # seconds, after which a mean that has fallen counts as usual
LEAST_LOST, LOST_SHARE = 10, 0.05  # of the rewards


def described(change: Change) -> str:
    """As an alert says it, where `recovered` is the way back."""
    digits = next((n for n in range(3, 11) if len({*_numbers(change, n)}) == 2), 3)
    (before, after), where = _numbers(change, digits), _where([change.segment])
    if change.kind == "lead":
        return f"{change.arm} took most of the traffic"
    if change.kind == "guardrail":
        if change.recovered:
            return f"{change.arm} keeps its guardrail on {change.metric} again{where}"
        return (
            f"{change.arm} breaks its guardrail on {change.metric}{where}: {after}, limit {before}"
        )
    verb = "recovered" if change.recovered else "rose" if change.after > change.before else "fell"
    subject = f"{change.metric} of {change.arm}" if change.metric else change.arm
    return f"{subject} {verb} from {before} to {after}{where}"


def is_worse(change: Change, settings: Mapping[str, Any]) -> bool:
    """A metric is worse if it has moved towards a limit."""
    has_risen = change.after > change.before
    if change.metric is None:
        return has_risen == settings["minimize"]
    return (settings["guardrails"] or {}).get(change.metric, (None, None))[has_risen] is not None


def net_changes(stats: Stats) -> list[Change]:
    """For each arm, segment and metric: all its standing changes as one, or else its latest."""
    net: dict[Any, Change] = {}
    for change in (change for change in stats.changes if change.kind == "mean"):
        earlier = net.get(series := (change.arm, change.segment, change.metric))
        if earlier is None or earlier.recovered:
            net[series] = change
        elif not change.recovered:
            net[series] = replace(change, before=earlier.before)
    return list(net.values())


def overdue_arms(stats: Stats) -> list[str]:
    """Where silence is a reward, an arm that is known to have fallen is not merely late."""
    fallen = {change.arm for change in net_changes(stats) if not change.recovered}
    fallen = set() if stats.default_reward is None else fallen
    return [name for name, arm in stats.arms.items() if arm.overdue and name not in fallen]


def problems(
    stats: Stats, results: Results, settings: Mapping[str, Any], now: float
) -> Iterator[str]:
    """The worst first. An arm that is paused has been dealt with."""
    serving = {name: arm for name, arm in stats.arms.items() if not arm.paused}
    if stats.guardrails_met is False:
        where = " in some segment" if any(arm.broken_in for arm in serving.values()) else ""
        yield f"Every arm breaks a guardrail{where}, so the least bad one serves."
    for name, arm in serving.items():
        for metric in arm.broken_guardrails:
            yield f"{name} breaks its guardrail on {metric}{_where(arm.broken_in.get(metric, []))}."
    yield from (f"{name} is not answering." for name in overdue_arms(stats) if name in serving)
    falls: dict[Any, list[Change]] = {}
    for change in net_changes(stats):
        arm = stats.arms[change.arm]
        is_news = change.time > now - RECENT and change.metric not in arm.broken_guardrails
        if is_news and not (arm.paused or change.recovered) and is_worse(change, settings):
            falls.setdefault((change.arm, change.metric), []).append(change)
    for alike in falls.values():
        worst, *rest = sorted(alike, key=lambda c: (not c.segment, -abs(c.after - c.before)))
        others = _where([change.segment for change in rest if change.segment])
        yield f"{described(worst)}{others and ', and has got worse' + others}."
    for name in results.mismatched:
        yield f"{name} has had more traffic than its probabilities allow. Check the integration."
    for count, fate in (
        (stats.unmatched, "never matched a decision"),
        (stats.waiting, "wait for a decision that has not come"),
        (stats.refused, "came after their decisions had expired"),
    ):
        if count > LEAST_LOST + LOST_SHARE * stats.rewards:
            yield f"{count:,} rewards {fate}."
    for digest, visits in stats.heavy_keys.items():
        yield f"One key ({digest[:8]}) has made {visits:,} visits. Is it a placeholder, or a robot?"


def _numbers(change: Change, digits: int) -> list[str]:
    return [f"{float(f'{x:.{digits}g}'):z,.12g}" for x in (change.before, change.after)]


def _where(segments: Sequence[str | None]) -> str:
    names, more = [*filter(None, segments[:MOST_NAMED])], len(segments) - MOST_NAMED
    return f" in {', '.join(names)}{f' and {more:,} more' * (more > 0)}" if names else ""
