"""A snapshot of format 2 as a state and its ledger."""

from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from driftbandit.live.configuration import OwnPolicies
from driftbandit.live.counts import Counts
from driftbandit.live.features import ARMS
from driftbandit.live.ledger import ledger as kinds
from driftbandit.live.ledger.ledger import Ledger, Person, Term, alias_key
from driftbandit.live.metrics import plus, times
from driftbandit.live.migration.format1 import as_format_2
from driftbandit.live.migration.learned import fill_learning
from driftbandit.live.migration.rows import LATEST
from driftbandit.live.state import snapshot
from driftbandit.live.state.state import Arm, State, plain_digest
from driftbandit.live.state.transitions import apply
from driftbandit.protocol import events
from driftbandit.protocol.events import Decided, Details, Holdout
from driftbandit.protocol.settings import AUTO
from driftbandit.store.snapshots import Snapshot, damaged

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
        names, time = [arm["name"] for arm in old["arms"]], min(old["time"], LATEST)
        state = State(time, names, config, old["seed"], secret, salt or str(old["seed"]))
        decisions = sorted([*_open(state, old), *_ended(state, old)], key=lambda one: one[0].number)
        order = [made.number for made, _ in decisions]
        number: Any = (lambda sequence: bisect_right(order, sequence)) if renumber else int
        _fill_state(state, old, number)
        _fill_decisions(state, ledger, decisions, number, renumber)
        _fill_records(state, ledger, old, decisions, number)
        fill_learning(state, old, arrays)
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
    state.learning.zeros = state.learning.answers * bool(evidence.least[0] <= 0)
    sequence = state.sequence
    for event in (events.Configured(state.time, changes), events.Ticked(state.time, True)):
        apply(state, event)
    state.sequence = sequence
    state.learning.alerts.clear()


def person(state: State, key: str, record: list[Any], number: Callable[[int], int] = int) -> Person:
    """`key` is the old digest."""
    time, arm, probability, latest, started, visits, trial, rewards, total, paid, _, held = record
    _, began, segment = trial or (0, time, None)
    details = Details(segment, holdout=held and Holdout(*held), key=state.keyed(key), visit=1)
    added = state.arms[arm].added if arm in state.arms and not started else -1
    first, latest = max(number(started), 1, added + 1), latest or ""
    made, default = Decided(began, latest, first, arm, probability, details), state.config.default
    counted = None
    if rewards and default is None:
        counted = times(total, 1 / rewards)
    elif rewards:
        counted = plus(total, default, 1 - rewards)
    visited = max(time, began)
    term = Term(made, began, time, visited, latest, None, visits, rewards, total, counted, paid)
    return Person((term,) if visits else ())


def _number(id: str) -> int:
    return int(first) if (first := id.partition("-")[0]).isdigit() else 0


def _open(state: State, old: dict[str, Any]) -> list[tuple[Decided, Any]]:
    """The pending decisions and unused fallbacks, numbered by their place in the sequence."""
    found: list[tuple[Decided, Any]] = []
    for kind in ("pending", "fallbacks"):
        for id, arm, (_, time, probability, inputs, segment, *_), details in old[kind]:
            sequence, holdout, term, *_ = details or [_number(id), None, None]
            name, context = state.names[arm] if arm >= 0 else "", dict(inputs or {})
            more: dict[str, Any] = {"fallback": kind == "fallbacks" or None}
            if ARMS in context:
                more["arm_features"] = {name: context.pop(ARMS)[0]}
            if term:
                more |= {"key": state.keyed(term[0]), "visit": 1}
                if term[1] != sequence:
                    more |= {"visit": 2, "term": max(term[1], 1)}
            more |= {"context": context or None, "holdout": holdout and Holdout(*holdout)}
            made = Decided(min(time, LATEST), id, sequence, name, probability)
            found.append((made._replace(details=Details(segment, **more)), None))
    return found


def _ended(state: State, old: dict[str, Any]) -> list[tuple[Decided, Any]]:
    """The decisions whose outcomes a bandit in memory remembered."""
    found = []
    for generation in old.get("memory", {}).get("outcomes", []):
        for id, (outcome, arm, origin) in generation.items():
            sequence, segment, holdout, key = origin or [_number(id), None, None, None]
            holdout, key = holdout and Holdout(*holdout), key and state.keyed(key)
            details = Details(segment, holdout=holdout, key=key)
            made = Decided(state.time, id, sequence, arm or "", 1.0, details)
            found.append((made, kinds.EXPIRED if outcome is None else outcome))
    return found


def _fill_state(state: State, old: dict[str, Any], number: Callable[[int], int]) -> None:
    learning, state.sequence, state.refused = state.learning, old["sequence"], old["refused"]
    state.draws = old["learning"]["draws"]
    state.removed.extend(old["removed"])
    learning.setup.number = state.settled_through = learning.settling = number(old["sequence"])
    learning.pool.counts = Counts(*old["counts"])
    for place, arm in enumerate(old["arms"]):
        counts = learning.pool.arm_counts[place] = Counts(*arm["counts"])
        name, added = arm["name"], number(arm["added"]) if arm["added"] else -1
        state.arms[name] = Arm(name, place, added, arm["paused"], None, counts.rewards > 0)
        state.arms_changed |= arm["paused"] or added >= 0 or bool(state.removed)
    learning.asked, learning.answers = learning.pool.counts.decisions, learning.pool.counts.rewards
    state.refresh()


def _fill_decisions(
    state: State, ledger: Ledger, decisions: list[Any], number: Any, renumber: bool
) -> None:
    first_open = None
    for place, (made, outcome) in enumerate(decisions, 1):
        if renumber:  # details that are its own make a ledger in memory keep its id
            term = made.details.term and max(number(made.details.term), 1)
            details = made.details._replace(made_at=made.time, term=term)
            made = made._replace(number=place, details=details)
        ledger.add(made)
        if outcome is not None:
            ledger.settle(made, kinds.CANCELLED if type(outcome) is str else outcome)
        elif not made.details.fallback:
            first_open = first_open or made
        if renumber or not _number(made.id):
            known = 0 if outcome == kinds.EXPIRED else made.number
            ledger.put(kinds.ALIAS, alias_key(state, made.id), known, state.time)
    state.expired_through = first_open.number - 1 if first_open else state.number
    state.oldest = first_open.time if first_open else state.time


def _fill_records(
    state: State, ledger: Ledger, old: dict[str, Any], decisions: list[Any], number: Any
) -> None:
    visited = {made.details.key: made.time for made, outcome in decisions if outcome is None}
    replaced = old.get("replaced_terms", [])
    for key, record, *_ in (*replaced, *old["keys"]["terms"]):
        former = ledger.get(kinds.PERSON, state.keyed(key)) if replaced else None
        terms, digest = former.terms if former else (), state.keyed(key)
        for term in person(state, key, record, number).terms:
            terms += (term._replace(visited=max(term.visited, visited.get(digest, 0.0))),)
        ledger.put(kinds.PERSON, digest, Person(terms), state.time)
    for key, time, value in old["keys"]["receipts"]:
        ledger.put(kinds.RECEIPT, state.keyed(key), value, time)
    retries = dict(old["retries"])
    for key, (time, _, *decision) in retries.items():
        answer = [decision]
        while later := retries.get(plain_digest(f"{key}\0{len(answer)}")):  # a ranking's positions
            answer.append(later[2:])
        ledger.put(kinds.RETRY, state.keyed(key), (time, None, answer), time)
