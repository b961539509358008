"""Deletes a stored bandit's old events, in small transactions, so that a full disk allows it."""

from driftbandit.evidence.periods import DAY
from driftbandit.live.ledger.ledger import ALIAS, RECEIPT, lifetimes
from driftbandit.live.state.state import State
from driftbandit.live.state.stored import StoredJournal
from driftbandit.protocol.events import Decided

TAIL = 2000  # events that are left
CHUNK = 2000  # events in a transaction


def prune(journal: StoredJournal, before: float) -> int:
    """What the latest snapshot does not need goes first, which makes room for a new one."""
    records, deleted, start = journal.records, 0, 0
    for needs_snapshot in (False, True):
        with journal.transaction:
            journal.read_clock()
            journal.must_save, state = needs_snapshot, journal.state
            last = state.sequence if needs_snapshot else records.saved_sequence()
            end = records.first_at(before, 1, max(min(last, state.sequence - TAIL), 1))
        while start < end:
            with journal.transaction:
                start = max(start, records.events_since(start, 1)[0][0])
                stop = min(start + CHUNK, end)
                decisions = records.decisions_between(start, stop)
                unanswered = (
                    journal.ledger.decode(n, row) for n, row, ended in decisions if not ended
                )
                kept = [
                    made.number
                    for made in unanswered
                    if _is_needed(journal.state, made, journal.now)
                ]
                deleted += records.delete_events(start, stop, kept)
                journal.ledger.forget()
                start = max(start, stop)
    for first in "0123456789abcdef":
        with journal.transaction, records.database.slow_statements():
            ends = {
                kind: journal.now - seconds for kind, seconds in lifetimes(journal.state).items()
            }
            begins = records.events_since(records.log_start(), 1)[0][1]
            ends[RECEIPT] = ends[ALIAS] = min(
                before, begins, journal.now - journal.state.config.window
            )
            records.delete_keys(ends, first, first + "g")
    return deleted


def _is_needed(state: State, made: Decided, now: float) -> bool:
    """Whether it is still to be counted as expired, or may yet get a reward."""
    if made.details.fallback:  # one that has not been used within a day never will be
        return made.time + min(state.expire_after, DAY) > now
    if made.details.forced:
        return made.time + state.expire_after > now
    is_in_term = made.details.key is not None and made.time + state.config.window > now
    return is_in_term or made.number > state.expired_through
