"""Applies an event to the state. Nothing else changes it, so all processes agree."""

from collections.abc import Callable
from typing import Any

from driftbandit.evidence.periods import DAY, WEEK
from driftbandit.live.configuration import Configuration
from driftbandit.live.counts import Counts
from driftbandit.live.features import ARMS, Inputs
from driftbandit.live.learning import revising
from driftbandit.live.state.state import Arm, State
from driftbandit.protocol import events
from driftbandit.protocol.events import Decided, Event
from driftbandit.protocol.values import Context

WAIT = WEEK  # for which a reward waits for its decision
LEAST_HEAVY, MOST_HEAVY = 50, 5  # visits that a key always counts in full; keys that are named
SWEEP = 500  # pending decisions, which are counted as expired together
_OTHER_ARMS = 3  # whose features are kept with an outcome


def apply(state: State, event: Event) -> None:
    now = event.time
    if state.is_timed and now > state.time:
        state.learning.elapse(now - state.time)
    state.sequence += 1
    state.time = state.learning.setup.now = now
    _TRANSITIONS.get(type(event), _administered)(state, event)


def usual_visits(state: State) -> float:
    """The most visits, or orders, for which a key's term counts."""
    return max(LEAST_HEAVY, 10 * state.visits / state.terms) if state.terms >= 20 else float("inf")


def _decided(state: State, made: Decided) -> None:
    learning, details = state.learning, made.details
    learning.setup.number = made.number
    state.draws += 1
    if details.fallback or details.forced:
        return
    counts = state.counts
    if counts.decisions == counts.rewards + counts.expired:
        state.expired_through, state.oldest = made.number - 1, made.time
    counts.decisions += 1
    if details.segment:
        for own in _segment_counts(state, state.arms.get(made.arm), details.segment):
            own.decisions += 1
    if (arm := state.arms.get(made.arm)) is None:
        if details.made_at is None:  # only a client can have drawn a removed arm
            raise KeyError(made.arm)
        return
    learning.pool.arm_counts[arm.number].decisions += 1
    if details.visit:
        _visited(state, details)
    at = made.time if details.made_at is None else state.made_at(made)
    inputs = _inputs(state, made) if details.arm_features else details.context
    offered = details.available and [name in details.available for name in state.names]  # type: ignore[misc]
    learning.decided(made, at, arm.number, inputs, offered)


def _visited(state: State, details: Any) -> None:
    state.visits, state.terms = state.visits + 1, state.terms + (details.term is None)
    if details.visit > LEAST_HEAVY and details.visit > usual_visits(state):
        heavy = state.learning.heavy_keys
        heavy[details.key] = details.visit
        if len(heavy) > MOST_HEAVY:
            del heavy[min(heavy, key=heavy.__getitem__)]


def _rewarded(state: State, event: events.Rewarded) -> None:
    _, made, amount, value, trial, before, after = event
    learning, details, arm = state.learning, made.details, state.arm_of(made)
    if details.forced:
        return
    is_first = type(event) is events.Rewarded
    for counts in _all_counts(state, arm, details.segment):
        counts.total += amount
        if is_first:
            counts.rewards += 1
            if details.fallback:
                counts.decisions += 1
            elif made.number <= state.expired_through:
                counts.expired -= 1
    if arm is None or details.fallback:
        return
    if is_first:
        if amount <= 0 and not (type(value) is dict and state.config.has_gain(value)):
            learning.zeros += 1
        if not arm.tried:
            _tried(state, arm)
        if state.config.is_guarded and learning.default is None:
            learning.guard(arm.number, details.segment, state.config.listed(value))
    if trial is not None:
        inputs = _inputs(state, trial) if trial.details.arm_features else trial.details.context
        learning.observed(trial, state.made_at(trial), arm.number, before, after, inputs)


def _cancelled(state: State, event: events.Cancelled) -> None:
    _, made, trial = event
    if made.details.fallback or made.details.forced:
        return
    arm = state.arm_of(made)
    for counts in _all_counts(state, arm, made.details.segment):
        counts.decisions, counts.cancelled = counts.decisions - 1, counts.cancelled + 1
        counts.expired -= made.number <= state.expired_through
    if arm is not None:
        times = state.made_at(made), state.made_at(trial or made)
        state.learning.withdrawn(made, times[0], arm.number, trial, times[1])


def _expired(state: State, event: events.Expired) -> None:
    learning = state.learning
    for name, segment, count in event.counts:
        for counts in _all_counts(state, state.arms.get(name), segment):
            counts.expired += count
    state.expired_through, state.oldest = event.through, event.oldest
    state.slack = state.expire_after * SWEEP / max(state.counts.pending, 16 * SWEEP)
    if learning.default is None:
        for learner in learning.learners() if event.counts else ():
            learner.abandon(0, event.through)
    elif event.counts and not state.counts.pending:  # no later period will end to show it
        learning.review(everywhere=True)


def _settled(state: State, event: events.Settled) -> None:
    for trial, value in event.trials:
        if arm := state.arm_of(trial):
            reward = state.config.weigh(value)
            state.learning.teach(trial, arm.number, value, reward, _inputs(state, trial))
    state.settled_through = event.through
    state.learning.settling = max(state.learning.settling, event.through)


def _refused(state: State, event: events.Refused) -> None:
    state.refused += 1


def _unmatched(state: State, event: events.Unmatched) -> None:
    if event.since is None:
        state.unmatched += event.rewards
    elif (day := str(int(event.since // DAY))) in state.waiting or event.rewards > 0:
        state.waiting[day] = state.waiting.get(day, 0) + event.rewards
    else:
        state.unmatched += event.rewards
    for day, count in list(state.waiting.items()):
        if not count or has_waited_out(day, event.time):
            state.unmatched += state.waiting.pop(day)


def has_waited_out(day: str, now: float) -> bool:
    return (int(day) + 1) * DAY + WAIT <= now


def _imported(state: State, event: events.Imported) -> None:
    made = Decided(event.time, "", -1, event.arm, event.probability, event.details)
    _tried(state, arm := state.arms[event.arm])
    state.learning.imported(made, arm.number, event.value, _inputs(state, made))


def _counted(state: State, event: events.Counted) -> None:
    for _, name, segment, counts, before in event.rows:
        _tried(state, arm := state.arms[name])
        trials, total = (now - was for now, was in zip(counts[:2], before or (0, 0), strict=False))
        for own in _all_counts(state, arm, segment):
            own.decisions, own.rewards = own.decisions + trials, own.rewards + trials
            own.total += total
    state.learning.counted([(t, state.arms[name].number, *rest) for t, name, *rest in event.rows])


def _ticked(state: State, event: events.Ticked) -> None:
    if event.review:
        state.learning.review(after_decision=True, everywhere=True)


def _administered(state: State, event: Event) -> None:
    state.arms_changed |= hasattr(event, "arm")
    match event:
        case events.ArmAdded():
            state.arms[event.arm] = Arm(event.arm, -1, state.number)
            _renumber(state, state.config.with_arm(event.arm, event.features))
        case events.ArmRemoved():
            del state.arms[event.arm]
            state.removed.append(event.arm)
            _renumber(state, state.config.without_arm(event.arm))
        case events.ArmPaused() | events.ArmResumed():
            arm = state.arms[event.arm]
            arm.paused, arm.resumes = type(event) is events.ArmPaused, getattr(event, "until", None)
        case events.Configured():
            if not state.config.contextual:
                state.settled_through = state.number
            state.config = state.config.changed(event.changes)
            revising.configure(state.learning, state.config)
            state.slack = 0.0
        case events.ClockReset():
            state.reset, state.oldest = (state.number, event.time), min(state.oldest, event.time)
            revising.reset_clock(state.learning, event.time)
            for arm in state.arms.values():
                arm.resumes = arm.resumes and event.time
    state.refresh()


def _renumber(state: State, config: Configuration) -> None:
    origins = [arm.number for arm in state.arms.values()]
    for number, arm in enumerate(state.arms.values()):
        arm.number = number
    state.config = config
    revising.remap_arms(state.learning, config, list(state.arms), origins)


def _tried(state: State, arm: Arm) -> None:
    arm.tried = state.learning.setup.allocator.arrays.tried[arm.number] = True


def _all_counts(state: State, arm: Arm | None, name: str | None) -> tuple[Counts, ...]:
    pool = state.learning.pool
    found = (pool.counts,) if arm is None else (pool.counts, pool.arm_counts[arm.number])
    return found if name is None else found + _segment_counts(state, arm, name)


def _segment_counts(state: State, arm: Arm | None, name: str) -> tuple[Counts, ...]:
    segment: Any = state.learning.segment(name)
    return (segment.counts,) if arm is None else (segment.counts, segment.arm_counts[arm.number])


def _inputs(state: State, made: Decided) -> Inputs | None:
    context, given = made.details.context, made.details.arm_features
    if not given or made.arm not in given:
        return context
    known: dict[str, Context] = given if len(given) > 1 else state.settings.arm_features or {}
    others = [features for name, features in known.items() if name != made.arm]
    start = (made.number if made.number >= 0 else state.sequence) % max(len(others), 1)
    sample = (others[start:] + others[:start])[:_OTHER_ARMS]
    return (context or {}) | {ARMS: [given[made.arm], *sample]}


_TRANSITIONS: dict[type, Callable[[State, Any], None]] = {
    events.Decided: _decided,
    events.Rewarded: _rewarded,
    events.Adjusted: _rewarded,
    events.Cancelled: _cancelled,
    events.Expired: _expired,
    events.Settled: _settled,
    events.Refused: _refused,
    events.Unmatched: _unmatched,
    events.Imported: _imported,
    events.Counted: _counted,
    events.Ticked: _ticked,
}
