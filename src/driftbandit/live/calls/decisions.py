"""Takes a checked request through the learners, the allocation and the draw, to an event."""

import os
import secrets
from itertools import compress
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np

from driftbandit.errors import InputError
from driftbandit.kernel.random import uniform_at
from driftbandit.live.calls import keys, outcomes
from driftbandit.live.calls.requests import Request, earlier_answer
from driftbandit.live.calls.time import SETTLE_EVERY, expire, settle
from driftbandit.live.guardrails import SHARED
from driftbandit.live.ledger.ledger import ALIAS, RETRY, Term, alias_key
from driftbandit.live.state.journal import Journal
from driftbandit.live.state.state import State
from driftbandit.protocol.draws import is_held_out, race
from driftbandit.protocol.events import PLAIN, Decided, Details, Holdout, new
from driftbandit.protocol.requests import LocalDecision
from driftbandit.protocol.results import Decision

_HOLDOUT_STREAM = 0x686F6C64  # sets the holdout's random numbers apart from the arms'


class Group(NamedTuple):
    """Whether a request is held out, and the chance of that given the arms drawn for it so far."""

    holdout: Holdout
    chance: float


class Decider:
    """Call its methods in a transaction. Draws depend on this process's seed and their number."""

    def __init__(self, journal: Journal, seed: int | None) -> None:
        self.journal, self._given_seed = journal, seed
        self.reseed()
        _DECIDERS.add(self)

    def reseed(self) -> None:
        self.seed = secrets.randbits(63) if self._given_seed is None else self._given_seed

    def decide(self, request: Request, n: int = 0, fallback: bool = False) -> list[Decision]:
        """One decision, or `n` in a ranking."""
        journal, state = self.journal, self.journal.state
        if request.retry and (earlier := earlier_answer(journal, request.retry)):
            return earlier[1]
        more: dict[str, Any] = {"position": 1} if n else {}
        left = request.available  # a key's first position may be drawn from fewer
        if request.force:
            more["forced"] = True
            arm, chance, group, term = request.force, 1.0, None, None
        elif request.key is None:
            group, term = self._group(None) if state.settings.holdout else None, None
            arm, chance, group = self._draw(state, request, group)
        else:
            arm, chance, group, term = self._visit(state, request, more)
        if group:
            more["holdout"] = group.holdout
        decisions = [self._record(request, arm, chance, more, term)]
        while len(decisions) < n:
            request.available = left = list(left)
            left[state.arms[arm].number], request.key, request.digest = False, None, None
            arm, chance, group = self._draw(state, request, group)
            more = {"position": len(decisions) + 1, "fallback": fallback or None}
            more |= {"holdout": group and group.holdout, "forced": bool(request.force) or None}
            decisions.append(self._record(request, arm, chance, more, None))
        if request.retry:
            answer = journal.now, request.content, decisions
            journal.ledger.put(RETRY, request.retry, answer, journal.now)
        return decisions

    def record_local(self, request: Request, local: LocalDecision) -> None:
        journal, state, term = self.journal, self.journal.state, None
        more: dict[str, Any] = {"made_at": journal.now - local.age, "position": local.position}
        more |= {"fallback": local.fallback or None, "forced": local.forced or None}
        if local.fallback or (local.position or 1) > 1:
            request.key = request.digest = None
        if request.digest and not local.forced:
            person = keys.person_of(journal, request.digest)[1]
            term = keys.running_term(state, person, more["made_at"])
            term = term if term and term.trial.arm == local.arm else None
        if local.held_out is not None and state.settings.holdout:
            more["holdout"] = Holdout(local.held_out, state.settings.holdout)
        self._record(request, local.arm, local.probability, more, term, local.id)
        if request.digest and not term:
            outcomes.move_later_orders(journal, request.digest, more["made_at"])
        outcomes.join_waiting(journal, local.id, request.digest)

    def _visit(
        self, state: State, request: Request, more: dict[str, Any]
    ) -> tuple[str, float, Group | None, Term | None]:
        """A key keeps its term, unless its arm cannot be chosen, or another is held back less."""
        person = keys.person_of(self.journal, request.digest or "")[1]
        if (term := keys.running_term(state, person, self.journal.now)) is None:
            group = self._group(request.key) if state.settings.holdout else None
            return *self._draw(state, request, group), None
        trial, arm, offered = term.trial, state.arm_of(term.trial), request.available
        holdout = trial.details.holdout  # a key stays in its group, even if it changes arm
        group = holdout and Group(holdout, float(holdout.held_out))
        if arm and offered[arm.number]:
            is_held = holdout and holdout.held_out
            if is_held or not (better := _healthier(state, request, arm.number)):
                return trial.arm, trial.probability, group, term
            request.available = better
        if not (holdout and state.settings.holdout):
            return *self._draw(state, request, None, trial.arm), None
        more["unit"] = trial.details.unit or (state.made_at(trial), trial.number, term.counted)
        return *self._draw(state, request, group, trial.arm), None

    def _group(self, key: str | None) -> Group:
        state, share = self.journal.state, self.journal.state.settings.holdout
        if key is not None:
            return Group(Holdout(is_held_out(state.salt, key, share), share), share)
        luck = uniform_at(self.seed ^ _HOLDOUT_STREAM, state.draws)
        return Group(Holdout(bool(luck < share), share), share)

    def _draw(
        self, state: State, request: Request, group: Group | None, leaving: str = ""
    ) -> tuple[str, float, Group | None]:
        """An arm, and exactly the chance that it had."""
        held_out, held = (group.holdout.held_out, group.chance) if group else (False, 0.0)
        number, chance = _allocate(state, request, held_out, held, self.seed)
        if request.key is not None:
            arrays = state.learning.setup.allocator.arrays
            holdout, rest = arrays.held.tolist(), arrays.shares.tolist()
            chances = zip(state.names, holdout if held_out else rest, strict=True)
            number = state.arms[race(state.salt, request.key, chances, leaving)].number
            chance = min(held * holdout[number] + (1 - held) * rest[number], 1.0)
        if group:
            held *= state.learning.setup.allocator.arrays.held.item(number)
            group = Group(group.holdout, held / chance)
        return state.names[number], chance, group

    def _record(
        self,
        request: Request,
        arm: str,
        probability: float,
        more: dict[str, Any],
        term: Term | None,
        local_id: str | None = None,
    ) -> Decision:
        journal, available, digest = self.journal, request.available, request.digest
        state, ledger, now = journal.state, journal.ledger, journal.now
        if available is not state.active and available != state.active:
            more["available"] = list(compress(state.names, available))
        if state.config.by_arm:
            standing = state.settings.arm_features or {}
            own = {arm: standing[arm]} if arm in standing else {}
            more["arm_features"] = own | (request.arm_features or {})
        if digest:
            digest, person = keys.person_of(journal, digest)
            more["key"], more["visit"] = digest, term.visits + 1 if term else 1
            if term:
                more["term"] = term.trial.number
                if term.trial.details.key != digest:
                    more["linked"] = term.trial.details.key
            elif person.terms:
                more["earlier"] = keys.earlier(state, person, arm)
        details = PLAIN
        if more or request.segment or request.context is not None:
            details = Details(request.segment, context=request.context, **more)
        number, id = ledger.new_id(state, now)
        id = local_id or id
        journal.write(made := new(Decided, (now, id, number, arm, probability, details)))
        ledger.add(made)
        if local_id:
            ledger.put(ALIAS, alias_key(state, local_id), number, now)
        if digest:
            keys.visit(journal, digest, person, term, made)
        if state.config.contextual and state.draws % SETTLE_EVERY == 0:
            settle(journal)
        if state.max_pending and (excess := state.counts.pending - state.max_pending) > 0:
            expire(journal, excess)
        return new(Decision, (id, arm, probability))


def probabilities(state: State, request: Request) -> list[float]:
    """The chance that each arm would have in this request."""
    _allocate(state, request, False, 0.0, 0)
    arrays, share = state.learning.setup.allocator.arrays, state.settings.holdout
    return np.minimum(share * arrays.held + (1 - share) * arrays.shares, 1.0).tolist()


def size_of_ranking(request: Request, n: int, fallback: bool) -> int:
    """Fallbacks are as many as there are arms for."""
    count = sum(request.available) + (not request.available) * n  # a retry has its own
    if n > count and not fallback:
        raise InputError(f"n is {n}, but only {count} arms can be chosen.")
    return min(n, count)


def _allocate(
    state: State, request: Request, held_out: bool, held: float, seed: int
) -> tuple[int, float]:
    learning, rows = state.learning, None
    allocator = learning.setup.allocator
    if allocator.mask is not request.available:
        allocator.arrays.available[:] = allocator.mask = request.available
    if state.config.contextual:
        rows = learning.setup.encoder.for_request(request.context, request.arm_features)
    if state.config.is_guarded:
        _restrict(state, request.segment)
    allocator.begin()
    while True:
        learning.prefer(request.segment, rows)
        drawn = allocator.draw(held_out, held, seed, state.draws)
        if drawn[0] >= 0:
            return drawn


def _restrict(state: State, name: str | None) -> None:
    guardrails, segment = state.learning.guardrails, state.learning.segments.by_name.get(name)  # type: ignore[arg-type]
    guardrails.restrict(guardrails.packed, segment.number + 1 if segment else SHARED)


def _healthier(state: State, request: Request, arm: int) -> list[bool] | None:
    """The available arms that are held back least, if this one is held back clearly more."""
    if state.config.is_guarded:
        _restrict(state, request.segment)
    allocator = state.learning.setup.allocator
    if not allocator.is_held_back(arm):
        return None
    ranks = np.where(allocator.arrays.timing["wanted"], 1e300, allocator.arrays.ranks)
    ranks = np.where(request.available, ranks, np.inf)
    return (ranks == ranks.min()).tolist() if ranks[arm] > ranks.min() + 0.1 else None


def _reseed() -> None:
    for decider in _DECIDERS:
        decider.reseed()


_DECIDERS: WeakSet[Decider] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reseed)
