"""What a bandit of format 2 had learned, as tables of evidence and their learners.

Its history becomes the table. That history dated an outcome by when it was taught, and held no
metrics or segments, so those are taken from its summary of each arm's latest outcomes.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from driftbandit.evidence import editing
from driftbandit.evidence import periods as column
from driftbandit.evidence.delays import Delays, bin_of
from driftbandit.evidence.evidence import Evidence
from driftbandit.evidence.observer import Observer
from driftbandit.kernel import pack, unpack
from driftbandit.live.counts import Counts
from driftbandit.live.features import RowEncoder
from driftbandit.live.guardrails import TEST
from driftbandit.live.learning import revising
from driftbandit.live.learning.changes import Move
from driftbandit.live.learning.learner import LiveLearner
from driftbandit.live.learning.segments import Segment
from driftbandit.live.state.state import State
from driftbandit.store.snapshots import Arrays, under

LEAST_BLOCK = 500  # outcomes
# The ends of its bins of delay, as parts of the longest.
_EDGES = 2.0 ** np.concatenate([np.arange(-39.75, -20, 2), np.arange(-19.75, 0.1, 0.25)])


def fill_learning(state: State, old: dict[str, Any], arrays: Arrays) -> None:
    learning, saved, monitoring = state.learning, old["learning"], old["monitoring"]
    setup, pool = learning.setup, learning.pool
    setup.encoder = RowEncoder(state.settings, state.names, saved["seen"])
    segments = saved.get("segments", {"segments": []})
    for one in segments["segments"]:
        segment: Any = learning.segment(one["name"])
        segment.counts, *segment.arm_counts = (Counts(*counts) for counts in one["counts"])
        segment.learner, own = None, under(f"segments.{segment.number}.", arrays)
        with segment.stream.editing() as observer:
            _fill_from_summary(state, observer, one["summary"], under("summary.", own))
        if one["learner"]:
            _load_learner(state, segment, one["learner"], under("learner.", own), [])
    _fill_history(state, old, arrays)
    if segments["segments"]:
        differences, own = learning.segments.differences, under("segments.differences.", arrays)
        vars(differences).update({n: own[n] for n in ("evidence", "separate", "candidates")})
        differences.most_differ = segments["differences"]["most_differ"]
        learning.segments.stale = set(learning.segments.by_name)
    summary = under("summary.", arrays)
    details = saved["summary"]["details"] or []
    for row in np.argsort(summary["orders"])[-setup.examples.maxlen :].tolist() if details else ():
        if (inputs := details[row][0]) is not None:
            arm, value = int(summary["arms"][row]), details[row][1] or summary["rewards"].item(row)
            setup.examples.append((arm, value, 1 / len(state.names), inputs, None))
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
        tests[row, arm] = np.array([(*test, test[0]) for test in rows], TEST)
    learning.guardrails.load(tests)
    for arm, time, before, after, recovered in monitoring.get("changes", {}).get("changes", []):
        move = Move(state.names[arm], None, None, time, before, after, 0.0, recovered)
        learning.changes.moves.append(move)
        stretch = pool.stream.stretches[0, arm]
        stretch["start"], stretch["earlier"] = (
            (-math.inf, math.nan) if recovered else (time, before)
        )
    if learning.lift and (lift := monitoring.get("lift")) and lift["origin"] is not None:
        with learning.lift.stream.editing() as observer:
            period = _new_period(observer, state.time - state.config.window, state.time)
            for group, name in enumerate(("bandit", "holdout")):
                units, weight, total, own, _ = lift[name]
                if units:
                    mean = lift["origin"] + total / weight
                    variance = max(own[2] / own[0] - (own[1] / own[0]) ** 2, 0.0)
                    _fill_cell(observer, period, group, units, mean, variance)
            editing.remeasure(observer.evidence)
    revising.configure(learning, state.config)


def _fill_history(state: State, old: dict[str, Any], arrays: Arrays) -> None:
    saved, history = old["learning"], old["monitoring"]["history"]
    stream = state.learning.pool.stream
    tallies, delays = under("history.", arrays), saved.get("delays", {})
    made = np.array([arm["counts"][0] for arm in old["arms"]])
    tallies["decisions"][-1] += np.maximum(made - history["counted"], 0)
    held = [(arm, one[1]) for arm, own in enumerate(delays.get("rewards", [])) for one in own]
    for arm, value, *_ in (*np.reshape(saved.get("taught", []), (-1, 3)).tolist(), *held):
        reward = state.config.weigh(value)
        for name, part in (("outcomes", 1), ("total", reward), ("squares", reward * reward)):
            tallies[name][-1, int(arm)] += part
        tallies["least"][-1] = np.fmin(tallies["least"][-1], reward)
        tallies["greatest"][-1] = np.fmax(tallies["greatest"][-1], reward)
    for arm, _, amount, *_ in saved.get("corrections", []):
        tallies["total"][tallies["outcomes"][:, arm].argmax(), arm] += state.config.weigh(amount)
    ends = [*(end for level in history["ends"] for end in level), state.time]
    levels = [-level for level, spans in enumerate(history["ends"]) for _ in spans]
    order = np.lexsort((range(len(ends)), [*levels, 1]))
    ends = np.maximum.accumulate(np.minimum(ends, state.time)[order]).tolist()
    # It did not say when its first span began, but that is old enough for the longest delay seen.
    came = arrays.get("delays.arrivals", np.zeros((0, 1)))[: len(_EDGES)].any(axis=1)
    longest = _EDGES[np.flatnonzero(came)].max(initial=0) * delays.get("longest", 0)
    began = min(state.oldest, 2 * ends[0] - ends[:2][-1], 2 * state.time - 3 * longest - ends[0])
    shown, *sums = (tallies[name][order] for name in ("decisions", "outcomes", "total", "squares"))
    with stream.editing() as observer:
        evidence = observer.evidence
        evidence.periods.capacity = max(evidence.periods.capacity, len(ends) + 3)
        _widen(evidence, tallies["least"].min(), tallies["greatest"].max())
        for start, end, counts in zip([began, *ends], ends, shown, strict=False):
            period = _new_period(observer, start, end)
            evidence.periods.spans[period].shown = counts.sum()
        evidence.periods.make_room(evidence.silence)
        cells, trials = evidence.periods.cells[: len(ends)], shown
        if evidence.is_silent():  # a key's later visits were no trials
            waiting = np.array([len(own) for own in delays.get("untaught", [[]])])
            answered = np.bincount([arm for arm, _ in held], None, len(made))
            trials = shown * (sums[0].sum(0) + waiting - answered) / np.maximum(shown.sum(0), 1)
        cells[..., column.SHOWN], cells[..., column.TRIALS] = shown, trials
        cells[..., column.OFFERED] = trials.mean(axis=1, keepdims=True)
    _fill_delays(state, delays, arrays.get("delays.arrivals"))
    timing = stream.delays(state.time)
    with stream.editing() as observer:
        evidence = observer.evidence
        if evidence.is_silent() or 0 < evidence.least[0] == evidence.greatest[0]:
            sums = _by_decision(evidence, timing, state.time, *sums)
        n, total, squares = sums
        if evidence.is_silent():  # a term may be worth more than any one reward
            means = total[n > 1e-6] / n[n > 1e-6]
            _widen(evidence, means.min(initial=math.inf), means.max(initial=-math.inf))
        cells[..., column.TRIALS] = np.maximum(trials, n)
        cells[..., column.OUTCOMES], cells[..., column.TOTAL] = n, total
        cells[..., column.SCATTER] = np.maximum(squares - total**2 / np.maximum(n, 1e-9), 0.0)
        cells[..., column.TAUGHT] = trials if evidence.is_silent() else n
        observer.taught[:] = (total - n * evidence.base()).sum(axis=0)
        _fill_metrics(state, observer, saved["summary"], under("summary.", arrays))
        editing.remeasure(evidence)


def _by_decision(
    evidence: Evidence, delays: Delays, now: float, n: Any, total: Any, squares: Any
) -> list[Any]:
    """Conversions were dated by when they came. Within blocks that are much longer than their
    delays, they are shared among the decisions, as far as each has had time to convert.
    """
    spans, base = evidence.periods.spans[: len(n)], evidence.base()
    surplus, squares = total - n * base, squares - base * (2 * total - n * base)
    weights = evidence.periods.cells[: len(n), :, column.TRIALS] + 1e-9
    for period, arm in np.ndindex(*n.shape) if delays.counts[-1] else ():
        weights[period, arm] *= delays.share(
            arm, (spans[period].start + spans[period].end) / 2, now
        )
    length = 10 * delays.quantile(len(delays.counts) - 1, 0.9) * bool(delays.counts[-1])
    blocks, end, count = np.zeros(len(n), int), len(n), 0.0
    for period in range(len(n) - 1, -1, -1):
        blocks[period], count = end, count + n[period].sum()
        if count > LEAST_BLOCK and spans[end - 1].end - spans[period].start >= length:
            end, count = period, 0.0
    same = blocks[:, None] == blocks
    surplus, squares = (
        weights * (same @ part) / np.maximum(same @ weights, 1e-300) for part in (surplus, squares)
    )
    n = np.minimum(surplus**2 / np.maximum(squares, 1e-300), weights)  # so both moments are kept
    return [n, surplus + n * base, squares + base * (2 * surplus + n * base)]


def _fill_delays(state: State, saved: Mapping[str, Any], arrivals: np.ndarray | None) -> None:
    """Only a bandit with a default reward timed its outcomes. Another begins to do so now."""
    stream = state.learning.pool.stream
    timing, evidence = unpack(stream.timing), stream.view().evidence
    if arrivals is None or not arrivals.any():
        timing.delays.began = timing.delays.renewed = state.time
    else:
        cells = evidence.periods.cells
        trials = cells[..., column.TRIALS]
        cells[..., column.INVERSE] = trials.sum(axis=1, keepdims=True) * (trials > 0)
        rewards = [counts.rewards for counts in state.learning.pool.arm_counts]
        arrivals = arrivals * rewards / np.maximum(arrivals.sum(axis=0), 1e-9)  # they had faded
        for edge, counts in zip(_EDGES * saved["longest"], arrivals, strict=False):
            timing.delays.arrivals[1, :, int(bin_of(0.9 * edge))] += [*counts, counts.sum()]
    packed = pack(timing)
    for segment in state.learning:
        segment.stream.timing = packed


def _widen(evidence: Evidence, least: float, greatest: float) -> None:
    evidence.least[0] = min(evidence.least[0], least)
    evidence.greatest[0] = max(evidence.greatest[0], greatest)


def _fill_from_summary(state: State, observer: Observer, saved: Any, arrays: Arrays) -> None:
    older, recent = (
        _new_period(observer, state.time - age, state.time - age) for age in (2e-3, 1e-3)
    )
    for arm in range(len(state.names)):
        rewards, (count, total) = arrays["rewards"][arrays["arms"] == arm], arrays["older"][:, arm]
        if len(rewards):
            _fill_cell(observer, recent, arm, len(rewards), rewards.mean(), rewards.var())
            _widen(observer.evidence, rewards.min(), rewards.max())
            if count:
                _fill_cell(observer, older, arm, count, total / count, rewards.var())
    _fill_metrics(state, observer, saved, arrays)
    editing.remeasure(observer.evidence)


def _fill_metrics(state: State, observer: Observer, saved: Any, arrays: Arrays) -> None:
    """An arm's latest periods get its recent means, and earlier ones none."""
    evidence, step = observer.evidence, column.PER_METRIC
    for arm in range(len(state.names) if state.config.metrics else 0):
        details = zip(arrays["arms"], saved["details"] or (), strict=False)
        rows = np.array([state.config.listed(m) for own, (_, m) in details if own == arm and m])
        cells = evidence.periods.cells[:, arm]
        n = cells[:, [column.OUTCOMES]]
        is_known = (n[::-1].cumsum(axis=0)[::-1] - n < len(rows)) | (n == 0)
        means, variances = (rows.mean(axis=0), rows.var(axis=0)) if len(rows) else (0.0, 0.0)
        totals = n * means
        if evidence.is_silent():  # the means are of all trials
            trials = cells[:, [column.TRIALS]]
            totals = trials * means - (trials - n) * evidence.silence[1:]
        cells[:, column.TOTAL + step :: step] = np.where(is_known, totals, np.nan)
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


def _fill_cell(observer: Observer, period: int, arm: int, n: Any, mean: Any, variance: Any) -> None:
    evidence = observer.evidence
    cells = evidence.periods.cells[period]
    cells[arm, [column.TRIALS, column.OUTCOMES, column.TAUGHT]] = n
    cells[arm, [column.TOTAL, column.SCATTER]] = n * mean, n * variance
    cells[:, column.OFFERED] += n / len(cells)
    observer.taught[arm] += n * (mean - evidence.base())
    evidence.show(period, arm, n)
    _widen(evidence, mean - variance**0.5, mean + variance**0.5)


def _load_learner(
    state: State, segment: Segment, saved: Mapping[str, Any], arrays: Arrays, pending: list[int]
) -> None:
    learner = segment.learner = LiveLearner(state.learning.setup, segment.stream, segment.name)
    rings = {":numbers": np.zeros(learner.remembered), ":waiting": np.full(learner.remembered, -1)}
    learner.load({**saved, "marks": (state.number, state.number + 1, 0)}, arrays | rings)
    plain = unpack(learner.packed).learner
    for arm in pending:  # each will be played again when its reward comes
        plain.abandon(arm)
