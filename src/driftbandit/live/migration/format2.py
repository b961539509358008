"""A snapshot of format 2 as a state and its ledger.

Its history becomes the table. That history dated an outcome by when it was taught, and held no
metrics or segments, so those are taken from its summary of each arm's latest outcomes.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from driftbandit.evidence import editing
from driftbandit.evidence import periods as column
from driftbandit.evidence.observer import Observer
from driftbandit.kernel import unpack
from driftbandit.live.configuration import OwnPolicies
from driftbandit.live.counts import Counts
from driftbandit.live.features import ARMS, RowEncoder
from driftbandit.live.guardrails import TEST
from driftbandit.live.learning import revising
from driftbandit.live.learning.changes import Move
from driftbandit.live.learning.learner import LiveLearner
from driftbandit.live.learning.segments import Segment
from driftbandit.live.ledger.ledger import (
    ALIAS,
    CANCELLED,
    PERSON,
    RECEIPT,
    RETRY,
    Ledger,
    Person,
    Term,
    alias_key,
)
from driftbandit.live.metrics import plus, times
from driftbandit.live.migration.format1 import as_format_2
from driftbandit.live.state import snapshot
from driftbandit.live.state.state import Arm, State, plain_digest
from driftbandit.live.state.transitions import apply
from driftbandit.protocol import events
from driftbandit.protocol.events import Decided, Details, Holdout
from driftbandit.protocol.settings import AUTO
from driftbandit.store.snapshots import Arrays, Snapshot, damaged, under

OLD_DEFAULTS = {"expire_after": 3600.0, "default_reward": None, "max_pending": 100_000}


def migrate(
    saved: Snapshot, own: OwnPolicies, secret: str, salt: str | None, ledger: Ledger, renumber: bool
) -> State:
    """In memory, decisions are numbered afresh. Call `finish` once any later events are applied."""
    try:
        old, arrays = as_format_2(saved) if saved.document["format"] == 1 else saved
        old["settings"] = OLD_DEFAULTS | old["settings"]
    except Exception as error:
        raise damaged(error) from error
    config = snapshot.configuration(old, own)
    try:
        names = [arm["name"] for arm in old["arms"]]
        state = State(old["time"], names, config, old["seed"], secret, salt or str(old["seed"]))
        waiting = _waiting(old)
        outcomes = [
            pair for part in old.get("memory", {}).get("outcomes", []) for pair in part.items()
        ]
        places = {id: (origin or [_number(id)])[0] for id, (_, _, origin) in outcomes}
        order = sorted([*places.values(), *(sequence for sequence, *_ in waiting)])
        number: Any = (lambda sequence: bisect_right(order, sequence)) if renumber else int
        _fill_state(state, old, number)
        _fill_ledger(
            state, ledger, old, waiting, [(places[id], id, rest) for id, rest in outcomes], number
        )
        _fill_learning(state, old, arrays)
    except Exception as error:  # a damaged document can fail anywhere
        raise damaged(error) from error
    return state


def finish(state: State) -> None:
    """No cap cuts a reward's time short, and silence may count unless the rewards vary."""
    evidence, changes = state.learning.pool.stream.view().evidence, dict[str, Any]()
    if state.settings.max_pending == OLD_DEFAULTS["max_pending"]:
        changes["max_pending"] = None
    if state.settings.default_reward is None and not evidence.least[0] < evidence.greatest[0]:
        changes["default_reward"] = AUTO
    state.learning.heard_zero = bool(evidence.least[0] <= 0)
    sequence = state.sequence
    for event in (events.Configured(state.time, changes), events.Ticked(state.time, True)):
        apply(state, event)
    state.sequence = sequence
    state.learning.alerts.clear()


def person(state: State, key: str, record: list[Any], number: Callable[[int], int] = int) -> Person:
    """`key` is the old digest."""
    time, arm, probability, latest, started, visits, trial, rewards, total, paid, _, holdout = (
        record
    )
    _, began, segment = trial or (0, time, None)
    details = Details(segment, holdout=holdout and Holdout(*holdout), key=state.keyed(key), visit=1)
    first = max(
        number(started), 1, state.arms[arm].added + 1 if arm in state.arms and not started else 0
    )
    made, default = (
        Decided(began, latest or "", first, arm, probability, details),
        state.config.default,
    )
    counted = None
    if rewards:
        counted = (
            times(total, 1 / rewards) if default is None else plus(total, default, 1 - rewards)
        )
    term = Term(
        made,
        began,
        time,
        max(time, began),
        latest or "",
        None,
        visits,
        rewards,
        total,
        counted,
        paid,
    )
    return Person((term,) if visits else ())


def _number(id: str) -> int:
    return int(first) if (first := id.partition("-")[0]).isdigit() else 0


def _waiting(old: dict[str, Any]) -> list[Any]:
    """Each open decision's sequence number, id, arm's number, trial, details, and if a fallback."""
    both = [(*one, name == "fallbacks") for name in ("pending", "fallbacks") for one in old[name]]
    return sorted(((one[3] or [_number(one[0])])[0], *one) for one in both)


def _fill_state(state: State, old: dict[str, Any], number: Callable[[int], int]) -> None:
    learning = state.learning
    state.sequence, state.refused, state.draws = (
        old["sequence"],
        old["refused"],
        old["learning"]["draws"],
    )
    state.removed.extend(old["removed"])
    learning.setup.number = state.settled_through = learning.settling = number(old["sequence"])
    learning.pool.counts = Counts(*old["counts"])
    for place, arm in enumerate(old["arms"]):
        counts = learning.pool.arm_counts[place] = Counts(*arm["counts"])
        added = number(arm["added"]) if arm["added"] else -1
        state.arms[arm["name"]] = Arm(
            arm["name"], place, added, arm["paused"], None, counts.rewards > 0
        )
    learning.asked, learning.answers = learning.pool.counts.decisions, learning.pool.counts.rewards
    state.arms_changed = bool(state.removed) or any(
        a.paused or a.added >= 0 for a in state.arms.values()
    )
    state.refresh()


def _fill_ledger(
    state: State,
    ledger: Ledger,
    old: dict[str, Any],
    waiting: list[Any],
    outcomes: list[Any],
    number: Any,
) -> None:
    now, decisions = state.time, []
    visited: dict[str, float] = {}
    for sequence, id, arm, trial, details, is_fallback in waiting:
        _, time, probability, inputs, segment, *_ = trial
        _, holdout, term, *_ = details or [None] * 3
        name = state.names[arm] if arm >= 0 else ""
        context = inputs and {
            feature: value for feature, value in inputs.items() if feature != ARMS
        }
        more = {
            "context": context or None,
            "arm_features": (inputs and ARMS in inputs and {name: inputs[ARMS][0]}) or None,
        }
        if term:
            is_first, visited[term[0]] = term[1] == sequence, time
            more |= {
                "key": state.keyed(term[0]),
                "visit": 2 - is_first,
                "term": None if is_first else max(number(term[1]), 1),
            }
        found = Details(
            segment, None, is_fallback or None, None, holdout and Holdout(*holdout), **more
        )
        decisions.append((sequence, Decided(time, id, 0, name, probability, found), None))
    for sequence, id, (outcome, arm, origin) in outcomes:
        _, segment, holdout, key = origin or [None] * 4
        found = Details(
            segment, holdout=holdout and Holdout(*holdout), key=key and state.keyed(key)
        )
        decisions.append(
            (
                sequence,
                Decided(now, id, 0, arm or "", 1.0, found),
                outcome or (outcome is None and "expired") or outcome,
            )
        )
    is_memory, first_open = "memory" in old, None
    for place, (sequence, made, outcome) in enumerate(sorted(decisions, key=lambda one: one[0]), 1):
        # Details that are its own make a ledger in memory keep its id.
        details = made.details._replace(made_at=made.time) if is_memory else made.details
        made = made._replace(number=place if is_memory else sequence, details=details)
        if outcome is None and not details.fallback:
            first_open = first_open or made
        ledger.add(made)
        if outcome is not None:
            ledger.settle(made, CANCELLED if outcome == "expired" else outcome)
        if is_memory or not _number(made.id):
            ledger.put(
                ALIAS, alias_key(state, made.id), 0 if outcome == "expired" else made.number, now
            )
    state.expired_through = first_open.number - 1 if first_open else state.number
    state.oldest = first_open.time if first_open else now

    replaced = old.get("replaced_terms", [])
    for key, record, *_ in (*replaced, *old["keys"]["terms"]):
        former = ledger.get(PERSON, state.keyed(key)) if replaced else None
        terms = [
            t._replace(visited=max(t.visited, visited.get(key, 0.0)))
            for t in person(state, key, record, number).terms
        ]
        ledger.put(
            PERSON, state.keyed(key), Person((*(former.terms if former else ()), *terms)), now
        )
    for key, time, value in old["keys"]["receipts"]:
        ledger.put(RECEIPT, state.keyed(key), value, time)
    retries = dict(old["retries"])
    for key, (time, _, *decision) in retries.items():
        answer = [decision]
        while later := retries.get(plain_digest(f"{key}\0{len(answer)}")):  # a ranking's positions
            answer.append(later[2:])
        ledger.put(RETRY, state.keyed(key), (time, None, answer), time)


def _fill_learning(state: State, old: dict[str, Any], arrays: Arrays) -> None:
    learning, saved, monitoring = state.learning, old["learning"], old["monitoring"]
    setup, pool = learning.setup, learning.pool
    setup.encoder = RowEncoder(state.settings, state.names, saved["seen"])
    segments = saved.get("segments", {"segments": []})
    for one in segments["segments"]:
        segment: Any = learning.segment(one["name"])
        segment.counts, *segment.arm_counts = (Counts(*counts) for counts in one["counts"])
        segment.learner, own = None, under(f"segments.{segment.number}.", arrays)
        with segment.stream.editing() as observer:
            _fill_from_summary(state, observer, one["summary"], under("summary.", own), one["name"])
        if one["learner"]:
            _load_learner(state, segment, one["learner"], under("learner.", own), [])
    with pool.stream.editing() as observer:
        _fill_history(state, observer, old, arrays)
    if segments["segments"]:
        differences, own = learning.segments.differences, under("segments.differences.", arrays)
        differences.evidence, differences.separate, differences.candidates = (
            own[n] for n in ("evidence", "separate", "candidates")
        )
        differences.most_differ, learning.segments.stale = (
            segments["differences"]["most_differ"],
            set(learning.segments.by_name),
        )
    summary = under("summary.", arrays)
    details = saved["summary"]["details"] or []
    for row in np.argsort(summary["orders"])[-setup.examples.maxlen :].tolist() if details else ():
        if (inputs := details[row][0]) is not None:
            value = details[row][1] or float(summary["rewards"][row])
            setup.examples.append(
                (int(summary["arms"][row]), value, 1 / len(state.names), inputs, None)
            )
    pending = [
        arm for _, arm, _, details in old["pending"] if arm >= 0 and (not details or details[3])
    ]
    if delays := saved.get("delays"):
        pending = [arm for arm, trials in enumerate(delays["untaught"]) for _ in trials]
        if state.config.contextual and pending:
            learning.settling = state.settled_through = state.expired_through
    _load_learner(state, pool, saved["pool"], under("pool.", arrays), pending)

    tests = learning.guardrails.tests.copy()
    for name, arm, rows in saved.get("guardrails", []):
        row = 0 if name is None else learning.segments.by_name[name].number + 1
        tests[row, arm] = np.array(list(map(tuple, rows)), TEST)
    learning.guardrails.load(tests)
    for arm, time, before, after, recovered in monitoring.get("changes", {}).get("changes", []):
        learning.changes.moves.append(Move(state.names[arm], None, None, time, before, after, 0.0))
        if recovered:
            learning.changes.moves.append(
                Move(state.names[arm], None, None, time, after, before, 0.0)
            )
        stretch = pool.stream.stretches[0, arm]
        stretch["start"], stretch["earlier"] = (
            (-math.inf, math.nan) if recovered else (time, before)
        )
    if learning.lift and (lift := monitoring.get("lift")) and lift["origin"] is not None:
        with learning.lift.stream.editing() as observer:
            period = _new_period(observer, state.time - state.config.window, state.time)
            for group, (units, weight, total, own, _) in enumerate(
                (lift["bandit"], lift["holdout"])
            ):
                if units:
                    variance = max(own[2] / own[0] - (own[1] / own[0]) ** 2, 0.0)
                    _fill_cell(
                        observer, period, group, units, lift["origin"] + total / weight, variance
                    )
            editing.remeasure(observer.evidence)
    revising.configure(learning, state.config)


def _fill_history(state: State, observer: Observer, old: dict[str, Any], arrays: Arrays) -> None:
    saved, history, evidence = old["learning"], old["monitoring"]["history"], observer.evidence
    tallies, is_silent = under("history.", arrays), evidence.is_silent()
    for arm, reward, _ in np.reshape(saved.get("taught", []), (-1, 3)):
        for name, part in (("outcomes", 1), ("total", reward), ("squares", reward * reward)):
            tallies[name][-1, int(arm)] += part
        evidence.least[0], evidence.greatest[0] = (
            min(evidence.least[0], reward),
            max(evidence.greatest[0], reward),
        )
    made = np.array([arm["counts"][0] for arm in old["arms"]])
    tallies["decisions"][-1] += np.maximum(made - history["counted"], 0)
    ends = [*(end for level in history["ends"] for end in level), state.time]
    levels = [-level for level, spans in enumerate(history["ends"]) for _ in spans]
    start = None
    for span in np.lexsort((range(len(ends)), [*levels, 1])).tolist():
        end = min(ends[span], state.time)
        period = _new_period(observer, end if start is None else min(start, end), end)
        for arm in range(len(made)):
            n, total, squares, shown = (
                tallies[f][span, arm] for f in ("outcomes", "total", "squares", "decisions")
            )
            if n:
                _fill_cell(
                    observer,
                    period,
                    arm,
                    n,
                    total / n,
                    max(squares / n - (total / n) ** 2, 0.0),
                    False,
                )
            evidence.show(period, arm, shown)
            evidence.periods.cells[period, arm, column.TRIALS] = n if is_silent else max(n, shown)
        start = end
    evidence.least[0] = min(evidence.least[0], tallies["least"].min())
    evidence.greatest[0] = max(evidence.greatest[0], tallies["greatest"].max())
    _fill_metrics(state, observer, saved["summary"], under("summary.", arrays))
    cells, delays = evidence.periods.cells, saved.get("delays", {})
    for arm, _, amount, *_ in saved.get("corrections", []):
        cells[cells[:, arm, column.OUTCOMES].argmax(), arm, column.TOTAL] += state.config.weigh(
            amount
        )
    for arm, trials in enumerate(delays.get("untaught", [])):
        held = {number: value for number, value, _ in delays["rewards"][arm]}
        for number, time, *_ in trials:
            period = max(evidence.periods.find(time, 2**62), 0)
            cells[period, arm, column.TRIALS] += 1
            if value := held.pop(number, None) or (
                held.pop(min(held)) if held and min(held) < trials[0][0] else None
            ):
                values = np.array([state.config.weigh(value), *state.config.listed(value)])
                evidence.add_outcomes(period, arm, 1.0, values)
    editing.remeasure(evidence)
    unpack(state.learning.pool.stream.timing).delays.arrivals[:] = 0.0


def _fill_from_summary(
    state: State, observer: Observer, saved: Any, arrays: Arrays, name: str
) -> None:
    older, recent = (
        _new_period(observer, state.time - age, state.time - age) for age in (2e-3, 1e-3)
    )
    for arm in range(len(state.names)):
        rewards, (count, total) = arrays["rewards"][arrays["arms"] == arm], arrays["older"][:, arm]
        if len(rewards):
            _fill_cell(observer, recent, arm, len(rewards), rewards.mean(), rewards.var())
            observer.evidence.least[0] = min(observer.evidence.least[0], rewards.min())
            observer.evidence.greatest[0] = max(observer.evidence.greatest[0], rewards.max())
            if count:
                _fill_cell(observer, older, arm, count, total / count, rewards.var())
    _fill_metrics(state, observer, saved, arrays)
    editing.remeasure(observer.evidence)


def _fill_metrics(state: State, observer: Observer, saved: Any, arrays: Arrays) -> None:
    """An arm's latest periods get its recent means, and earlier ones none."""
    evidence, step = observer.evidence, column.PER_METRIC
    for arm in range(len(state.names) if state.config.metrics else 0):
        details = zip(arrays["arms"], saved["details"] or (), strict=False)
        rows = np.array(
            [
                state.config.listed(metrics)
                for own, (_, metrics) in details
                if own == arm and metrics
            ]
        )
        cells = evidence.periods.cells[:, arm]
        n = cells[:, [column.OUTCOMES]]
        is_known = (n[::-1].cumsum(axis=0)[::-1] - n < len(rows)) | (n == 0)
        means, variances = (rows.mean(axis=0), rows.var(axis=0)) if len(rows) else (0.0, 0.0)
        cells[:, column.TOTAL + step :: step] = np.where(is_known, n * means, np.nan)
        cells[:, column.SCATTER + step :: step] = np.nan_to_num(n * variances)
        if len(rows):
            evidence.least[1:] = np.fmin(evidence.least[1:], rows.min(axis=0))
            evidence.greatest[1:] = np.fmax(evidence.greatest[1:], rows.max(axis=0))


def _new_period(observer: Observer, start: float, end: float) -> int:
    periods = observer.evidence.periods
    periods.make_room(observer.evidence.silence)
    period = periods.insert(periods.count, start, 0)
    periods.spans[period].end, periods.is_open = end, False
    return period


def _fill_cell(
    observer: Observer,
    period: int,
    arm: int,
    n: float,
    mean: float,
    variance: float,
    show: bool = True,
) -> None:
    evidence = observer.evidence
    cells = evidence.periods.cells[period]
    cells[arm, [column.TRIALS, column.OUTCOMES, column.TAUGHT]] = n
    cells[arm, [column.TOTAL, column.SCATTER]] = n * mean, n * variance
    cells[:, column.OFFERED] += n / len(cells)
    observer.taught[arm] += n * (mean - evidence.base())
    if show:
        evidence.show(period, arm, n)
        evidence.least[0], evidence.greatest[0] = (
            min(evidence.least[0], mean - variance**0.5),
            max(evidence.greatest[0], mean + variance**0.5),
        )


def _load_learner(
    state: State, segment: Segment, saved: Mapping[str, Any], arrays: Arrays, pending: list[int]
) -> None:
    learner = segment.learner = LiveLearner(state.learning.setup, segment.stream, segment.name)
    rings = {":numbers": np.zeros(learner.remembered), ":waiting": np.full(learner.remembered, -1)}
    learner.load({**saved, "marks": (state.number, state.number + 1, 0)}, arrays | rings)
    plain = unpack(learner.packed).learner
    for arm in pending:  # each will be played again when its reward comes
        plain.abandon(arm)
