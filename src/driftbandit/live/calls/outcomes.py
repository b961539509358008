"""Checks rewards, orders, adjustments and cancellations, and makes them events.

Call in a transaction. `time` is when the outcome happened, or None for now. With `wait`, an outcome
whose decision has not come is kept, and joined to it when it does.
"""

import json
import math
from typing import Any

from driftbandit.errors import Conflict, ExpiredDecision, InputError, UnknownDecision
from driftbandit.live.calls import keys
from driftbandit.live.configuration import Configuration
from driftbandit.live.ledger.ledger import (
    CANCELLED,
    EXPIRED,
    PERSON,
    RECEIPT,
    WAITING,
    Order,
    Outcome,
    Person,
    Term,
    may_be_id,
)
from driftbandit.live.metrics import alike, plus, times
from driftbandit.live.state.journal import Journal
from driftbandit.live.state.state import plain_digest
from driftbandit.protocol import events
from driftbandit.protocol.events import Decided
from driftbandit.protocol.results import LOCAL_PREFIX, RETRY_PREFIX
from driftbandit.protocol.values import Value, as_key, as_text, as_time, converted, shown

MAX_WAITING, MAX_WAITING_EACH = 10**6, 100  # outcomes: in all, and for one decision or key
AHEAD = 3600.0  # seconds by which a caller's clock may lead the bandit's


class NothingToRefund(Conflict):
    """A key's refund has no order before it."""


def reward(journal: Journal, id: Any, given: Any, time: Any = None, wait: bool = False) -> bool:
    value = journal.state.config.reward(given)
    when = journal.now if time is None else happened(journal, time)
    if wait and _is_to_come(journal, id):
        return _wait(journal, id, ["reward", id, value, when])
    if made := _unrewarded(journal, id, value, when):
        credit(journal, made, value)
        if journal.state.waiting:
            join_waiting(journal, id)
    return made is not None


def reward_all(journal: Journal, items: list[Any]) -> int:
    config, new = journal.state.config, dict[str, tuple[Decided, Value]]()
    for place, item in enumerate(items):
        try:
            id, given, time = _item(item)
            if type(value := config.reward(given)) is dict and config.settings.metrics is None:
                config = config.changed({"metrics": list(value)})
            when = journal.now if time is None else happened(journal, time)
            made = _unrewarded(journal, id, value, when)
            if made and new.setdefault(id, (made, value))[1] != value:
                raise Conflict(f"reward: decision {id} already has {new[id][1]}, not {value}.")
        except InputError as error:
            raise type(error)(f"rewards[{place}]: {error}") from None
    for id, (made, value) in new.items():
        credit(journal, made, value)
        if journal.state.waiting:
            join_waiting(journal, id)
    return len(new)


def reward_each(journal: Journal, items: list[Any], wait: bool) -> list[bool | InputError]:
    results: list[bool | InputError] = []
    for item in items:
        try:
            results.append(reward(journal, *_item(item), wait))
        except InputError as error:
            results.append(error.with_traceback(None))
    return results


def reward_key(
    journal: Journal, key: Any, given: Any, name: Any = None, time: Any = None, wait: bool = False
) -> bool:
    """`name` is the idempotency key."""
    plain, config = plain_digest(converted("key", as_key, key)), journal.state.config
    name = None if name is None else converted("idempotency_key", as_key, name)
    when = journal.now if time is None else happened(journal, time)
    if name is None and time is not None and _sells(journal):
        name = f"at {converted('time', as_time, time)!r}"  # two orders are two times
    is_order = name is not None and not name.startswith(RETRY_PREFIX)
    is_refund = is_order and _is_refund(journal, given)
    value = _amount(config, given, "reward") if is_refund else config.reward(given)
    names = name and [
        receipt_key(journal, plain, name),
        is_order and journal.state.digest(f"order\0{name}"),
    ]
    return _order(journal, journal.state.keyed(plain), value, names, is_refund, when, wait)


def adjust(journal: Journal, id: Any, given: Any, name: Any, wait: bool = False) -> bool:
    amount = _amount(journal.state.config, given, "amount")
    name = converted("idempotency_key", as_text, name)
    if wait and (_is_to_come(journal, id) or _is_open(journal, *_found(journal, id), journal.now)):
        return _wait(journal, id, ["adjust", id, amount, name])
    made, outcome = _found(journal, id)
    if _is_open(journal, made, outcome, journal.now):
        raise Conflict(f"id: decision {id} has no reward to adjust yet. Give it one first.")
    if _is_repeat(journal, receipt := receipt_key(journal, id, name), amount):
        return False
    if made is None:
        raise ExpiredDecision(f"id: decision {id} is no longer kept, so it cannot be adjusted.")
    add_amount(journal, made, _reward_of(journal, id, outcome, amount), amount)
    journal.ledger.put(RECEIPT, receipt, _content(amount), journal.now)
    return True


def cancel(journal: Journal, id: Any, wait: bool = False) -> bool:
    if wait and _is_to_come(journal, id):
        return _wait(journal, id, ["cancel", id])
    made, outcome = _found(journal, id)
    if made is None or not _is_open(journal, made, outcome, journal.now):
        if outcome in (None, EXPIRED):
            raise ExpiredDecision(f"id: decision {id} has expired, so it cannot be cancelled.")
        if outcome != CANCELLED:
            raise Conflict(f"id: decision {id} has a reward, so it cannot be cancelled.")
        return False
    withdraw(journal, made)
    return True


def withdraw(journal: Journal, made: Decided) -> None:
    trial: Decided | None = made
    if made.details.key:
        term, trial = keys.term_of(journal, made), None
        if term:
            term = keys.without_visit(term, made)
            keys.keep(journal, *keys.person_of(journal, made.details.key), term)
            trial = None if term.visits else term.trial  # the key never met its arm
    journal.write(events.Cancelled(journal.now, made, trial))
    journal.ledger.settle(made, CANCELLED)


def join_waiting(journal: Journal, *targets: str | None) -> None:
    """Give the outcomes that waited for these decisions or keys, in the order of their times."""
    for target in filter(None, targets) if journal.state.waiting else ():
        key = journal.state.digest(f"waiting\0{target}")
        if not (calls := journal.ledger.get(WAITING, key)):
            continue
        journal.ledger.put(WAITING, key, None, journal.now)
        for since, (kind, *arguments) in sorted(
            calls, key=lambda one: (one[1][0] == "adjust", one[1][0] == "order" and one[1][5])
        ):
            journal.write(events.Unmatched(journal.now, -1, since))
            try:
                _WAITING_CALLS[kind](journal, *arguments, True)
            except InputError:  # its caller has long gone
                journal.write(events.Unmatched(journal.now, 1))


def move_later_orders(journal: Journal, digest: str, start: float) -> None:
    """A term has come to light that began then, so later orders may have gone to the wrong one."""
    digest, person = keys.person_of(journal, digest)
    for order in [order for order in person.orders if order.time >= start]:
        made, outcome = journal.ledger.find(journal.state, order.decision) or (None, None)
        term = keys.term_at(keys.person_of(journal, digest)[1], order.time)
        if made and term and term.trial.number != (made.details.term or made.number):
            add_amount(journal, made, outcome, times(order.value, -1.0))
            _credit_term(journal, digest, term, order, is_refund=False)


def happened(journal: Journal, time: Any) -> float:
    if (when := converted("time", as_time, time)) > journal.now + AHEAD:
        hours = (when - journal.now) / 3600
        raise InputError(
            f"time is {hours:,.0f} hours ahead of the bandit's clock. Is its zone right?"
        )
    return min(when, journal.now)


def _order(
    journal: Journal,
    digest: str,
    value: Value,
    names: Any,
    is_refund: bool,
    when: float,
    wait: bool,
) -> bool:
    """`names` are the digests of its receipt and, if it has a name of its own, of that."""
    state, (own, person) = journal.state, keys.person_of(journal, digest)
    receipt, name = names or (None, None)
    if receipt and _is_repeat(journal, receipt, value):
        return False
    if name and any(order.name == name and order.value == value for order in person.orders):
        return False  # it came under a key that has since been linked
    term = keys.term_at(person, when)
    if is_refund:  # of the latest order before it
        paid = [t for t in person.terms if t.paid and t.start <= when + keys.SKEW]
        term = term if term and term.paid else max(paid, key=lambda t: t.start, default=term)
    ends = max(keys.ends(state, term), term.visited + state.expire_after) if term else math.inf
    is_over = when >= ends and not is_refund
    if wait and (term is None or is_over or (is_refund and not term.paid)):
        return _wait(journal, digest, ["order", digest, value, names, is_refund, when])
    if term is None:
        before = " before that time" * bool(person.terms)
        raise UnknownDecision(f"key: this bandit has no recent decision for it{before}.")
    if is_refund and not term.paid:
        raise NothingToRefund("key: it has no order to refund. Use adjust, with an id.")
    if is_over:
        _reward_of(journal, term.latest, EXPIRED, value)
    is_new = _credit_term(journal, own, term, Order(name or "", when, value, ""), is_refund)
    if receipt:
        journal.ledger.put(RECEIPT, receipt, _content(value), journal.now)
    if is_new and not is_refund:
        join_waiting(journal, digest)
    return is_new


def _credit_term(journal: Journal, digest: str, term: Term, order: Order, is_refund: bool) -> bool:
    id = term.latest if term.visited <= order.time + keys.SKEW else term.trial.id
    id = term.paid or id if is_refund else id
    made, outcome = journal.ledger.find(journal.state, id) or (None, EXPIRED)
    if made is not None and outcome is None:
        credit(journal, made, order.value)
    elif order.name or isinstance(outcome, str):
        if made is None or outcome == CANCELLED:
            made, outcome = term.trial, EXPIRED
        add_amount(journal, made, outcome, order.value)
    elif outcome == order.value:
        return False
    else:
        raise Conflict(
            f"reward: decision {id} already has {outcome}, not {order.value}. "
            "To add another order, give each an idempotency_key."
        )
    person = journal.ledger.get(PERSON, digest)
    orders = [one for one in person.orders if one[:3] != order[:3]][1 - keys.MOST_ORDERS :]
    orders.append(Order(order.name, order.time, order.value, id))
    journal.ledger.put(PERSON, digest, Person(person.terms, tuple(orders)), journal.now)
    return True


def credit(journal: Journal, made: Decided, value: Any, before: Any = None) -> None:
    """A first reward, or with what the decision had `before`, an amount to add."""
    now, details, is_first, amount = journal.now, made.details, before is None, value
    if type(value) is dict:
        amount, settings = journal.state.config.weigh(value), journal.state.settings
        if settings.objective and settings.metrics is None:  # the first reward fixes their names
            journal.write(events.Configured(now, {"metrics": list(value)}))
    trial: Any = None if details.fallback or details.forced else made
    before = None if type(before) is str else before
    after = value if before is None else plus(before, value)
    if details.key:
        if term := keys.term_of(journal, made):
            credited = keys.credited(journal.state, term, value, int(is_first), made.id)
            keys.keep(journal, *keys.person_of(journal, details.key), credited)
            trial, before, after = trial and term.trial, term.counted, credited.counted
        elif is_first and details.term:
            trial = None
    kind = events.Rewarded if is_first else events.Adjusted
    journal.write(events.new(kind, (now, made, amount, value, trial, before, after)))
    if is_first:
        journal.ledger.settle(made, value)


def add_amount(journal: Journal, made: Decided, first: Outcome, amount: Value) -> None:
    config, key = journal.state.config, journal.state.digest(f"total\0{made.id}")
    before = first if (adjusted := journal.ledger.get(RECEIPT, key)) is None else adjusted
    total = amount
    if not isinstance(before, str | None):
        if not alike(before, amount):
            raise Conflict(
                f"amount: decision {made.id} was rewarded when the metrics were different."
            )
        config.check_range(config.weigh(total := plus(before, amount)), "the adjusted reward")
    credit(journal, made, amount, EXPIRED if before is None else before)
    journal.ledger.put(RECEIPT, key, total, journal.now)


def _found(journal: Journal, id: Any) -> tuple[Decided | None, Outcome]:
    if isinstance(id, str) and (found := journal.ledger.find(journal.state, id)):
        return found
    raise UnknownDecision(f"id: this bandit made no decision {shown(id)}.")


def _is_open(journal: Journal, made: Decided | None, outcome: Outcome, when: float) -> bool:
    """Whether it would take a reward that happened then. A key's does so throughout its term."""
    if made is None or outcome is not None:
        return False
    state, details = journal.state, made.details
    if when < state.capped(made.time, made.number) + state.expire_after:
        is_swept = made.number <= state.expired_through and not (details.fallback or details.forced)
        if not is_swept or journal.now >= made.time + state.expire_after:
            return True
    return bool(
        details.key and (term := keys.term_of(journal, made)) and when < keys.ends(state, term)
    )


def _unrewarded(journal: Journal, id: Any, value: Value, when: float) -> Decided | None:
    """The decision, if the reward is still to be counted."""
    made, outcome = _found(journal, id)
    if made and when < journal.now and when < journal.state.made_at(made) - AHEAD:
        raise InputError(f"time is before decision {id} was made. Is its zone right?")
    if _is_open(journal, made, outcome, when):
        return made
    if (earlier := _reward_of(journal, id, outcome, value)) != value:
        raise Conflict(f"reward: decision {id} already has {earlier}, not {value}.")
    return None


def _reward_of(journal: Journal, id: str, outcome: Outcome, offered: Value) -> Value:
    """The reward that a decision has. If it has expired, what is offered counts as refused."""
    if outcome in (None, EXPIRED):
        journal.write(events.Refused(journal.now, id, offered))
        raise ExpiredDecision(f"id: decision {id} has expired, so its reward is not counted.")
    if outcome == CANCELLED:
        raise Conflict(f"id: decision {id} was cancelled.")
    return outcome  # type: ignore[return-value]


def _is_to_come(journal: Journal, id: Any) -> bool:
    """Only a client's own decision can be outrun by its outcome."""
    is_local = isinstance(id, str) and id.startswith(LOCAL_PREFIX) and may_be_id(id)
    return is_local and journal.ledger.find(journal.state, id) is None


def _wait(journal: Journal, target: str, call: list[Any]) -> bool:
    key, now = journal.state.digest(f"waiting\0{target}"), journal.now
    calls = journal.ledger.get(WAITING, key) or []
    same = slice(0, 3 if call[0] == "reward" else 4 if call[0] == "order" and call[3] else None)
    if any(json.dumps(one[same]) == json.dumps(call[same]) for _, one in calls):
        return False
    if len(calls) >= MAX_WAITING_EACH or sum(journal.state.waiting.values()) >= MAX_WAITING:
        journal.write(events.Unmatched(now, 1))
        raise UnknownDecision(
            "Its decision has not come, and too many outcomes are waiting for theirs."
        )
    journal.ledger.put(WAITING, key, [*calls, [now, call]], now)
    journal.write(events.Unmatched(now, 1, now))
    return True


def _item(item: Any) -> tuple[Any, Any, Any]:
    if not isinstance(item, tuple | list) or len(item) not in (2, 3):
        raise InputError(f"expected (id, reward) or (id, reward, time), not {shown(item)}.")
    return item[0], item[1], item[2] if len(item) == 3 else None


def _amount(config: Configuration, given: Any, field: str) -> Value:
    amount = config.amount(given, field)
    return dict.fromkeys(config.metrics, 0.0) | amount if isinstance(amount, dict) else amount


def _sells(journal: Journal) -> bool:
    """Where silence counts for nothing, a key's rewards are measurements, and not orders."""
    learning = journal.state.learning
    may_sell = journal.state.config.may_be_silent and learning.answers and not learning.heard_zero
    return bool(learning.default is not None or may_sell)


def _is_refund(journal: Journal, given: Any) -> bool:
    amount = journal.state.config.amount(given, "reward")
    parts = amount.values() if isinstance(amount, dict) else [amount]
    return min(parts) < 0 >= max(parts) and _sells(journal)


def receipt_key(journal: Journal, target: str, name: str) -> str:
    return journal.state.digest(f"receipt\0{target}\0{name}")


def _content(value: Value) -> str:
    return plain_digest(repr(value) if type(value) is float else json.dumps(value, sort_keys=True))


def _is_repeat(journal: Journal, receipt: str, value: Value) -> bool:
    if (earlier := journal.ledger.get(RECEIPT, receipt)) and earlier != _content(value):
        raise Conflict("idempotency_key was already used for a different amount.")
    return earlier is not None


_WAITING_CALLS: dict[str, Any] = {
    "reward": reward,
    "order": _order,
    "adjust": adjust,
    "cancel": cancel,
}
