"""Records what time has done: pauses that end, and decisions that expire or settle."""

from collections import Counter
from itertools import islice
from typing import Any

from driftbandit.kernel import unpack
from driftbandit.live.calls.keys import term_of
from driftbandit.live.state.journal import Journal
from driftbandit.live.state.state import TICK, State
from driftbandit.protocol import events
from driftbandit.protocol.values import MAX_TIME

AT_ONCE = 20_000  # decisions that one transaction looks at
SETTLE_EVERY, SETTLED = 32, 0.9  # decisions; the share of its outcomes that a trial waits for


def is_due(state: State, now: float) -> bool:
    """Whether what a reader sees would differ."""
    return (
        now >= state.resumes
        or (state.counts.pending > 0 and now >= state.oldest + state.expire_after)
        or (state.is_timed and now >= state.time + TICK)
        or state.learning.wants_review()
    )


def catch_up(journal: Journal, for_reader: bool = False) -> None:
    state, now = journal.state, journal.now
    for arm in state.arms.values() if now >= state.resumes else ():
        if arm.resumes is not None and arm.resumes <= now:
            journal.write(events.ArmResumed(now, arm.name))
    if state.is_timed and now >= state.time + TICK:
        is_idle = now > state.time + 100 * state.settings.round_seconds
        journal.write(events.Ticked(now, (is_idle and state.learning.is_planned) or None))
    if for_reader and state.learning.wants_review():
        journal.write(events.Ticked(now, True))
    wait = state.expire_after + state.slack
    if state.counts.pending and now >= state.oldest + (state.expire_after if for_reader else wait):
        settle(journal)
        expire(journal)
    sweep = (state.oldest if state.counts.pending else now) + state.expire_after + state.slack
    tick = state.time + TICK if state.is_timed else MAX_TIME
    state.due_at = min(sweep, state.resumes, tick, MAX_TIME)


def expire(journal: Journal, at_least: int = 0) -> None:
    """The decisions whose time is up, and so many more of the oldest as make `at_least`."""
    state, now, counts = journal.state, journal.now, Counter[Any]()
    through, oldest = state.expired_through, now
    for looked, (made, outcome) in enumerate(journal.ledger.after(through)):
        time = state.capped(made.time, made.number)
        if at_least <= 0 and (time + state.expire_after > now or looked >= AT_ONCE):
            oldest = time
            break
        if outcome is None and not (made.details.fallback or made.details.forced):
            counts[made.arm if state.arm_of(made) else None, made.details.segment] += 1
            at_least -= 1
        through = made.number
    else:
        through = state.number
        oldest = now if at_least > 0 or counts.total() >= state.counts.pending else MAX_TIME
    rows = [[*place, count] for place, count in counts.items()]
    journal.write(events.Expired(now, through, oldest, rows, state.learning.default))


def settle(journal: Journal) -> None:
    """Where silence counts, teach a contextual policy each trial once most outcomes would be in."""
    state, learning = journal.state, journal.state.learning
    if not state.config.contextual or learning.default is None:
        return
    delays, wait = unpack(learning.pool.stream.timing).delays, state.config.window
    if delays.counts[-1]:
        wait = min(max(delays.quantile(arm, SETTLED) for arm in range(len(state.arms))), wait)
    through, trials = state.settled_through, []
    for made, outcome in islice(journal.ledger.after(through), AT_ONCE):
        if state.made_at(made) + wait > journal.now or (made.number == state.number and not wait):
            break
        details, through = made.details, made.number
        if not (details.term or details.fallback or details.forced or isinstance(outcome, str)):
            if details.key and (term := term_of(journal, made)):
                outcome = term.counted
            if outcome is None or made.number > learning.settling:  # else it was taught as it came
                trial = made._replace(details=details._replace(available=None))
                trials.append((trial, learning.default if outcome is None else outcome))
    if through > state.settled_through:
        journal.write(events.Settled(journal.now, through, trials))
