"""Takes a checked request through the learners, the allocation and the draw, to an event."""

import os
import secrets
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
from driftbandit.protocol.events import PLAIN, Decided, Details, Holdout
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
        if request.force:
            decision, group = (
                self._record(request, request.force, 1.0, more | {"forced": True}),
                None,
            )
        elif request.key is None:
            group = self._group(None) if state.settings.holdout else None
            arm, chance, group = self._draw(state, request, group)
            decision = self._record(
                request, arm, chance, more | {"holdout": group.holdout} if group else more
            )
        else:
            decision, group = self._visit(state, request, more)
        decisions = [decision]
        for position in range(2, n + 1):
            left = [
                free and name != decision.arm
                for free, name in zip(request.available, state.names, strict=True)
            ]
            request = request._replace(available=left, key=None, digest=None)
            arm, chance, group = self._draw(state, request, group)
            more = {
                "position": position,
                "fallback": fallback or None,
                "holdout": group and group.holdout,
            }
            decisions.append(
                decision := self._record(
                    request, arm, chance, more | {"forced": bool(request.force) or None}
                )
            )
        if request.retry:
            journal.ledger.put(
                RETRY, request.retry, (journal.now, request.content, decisions), journal.now
            )
        return decisions

    def record_local(self, request: Request, local: LocalDecision) -> None:
        journal, state, term = self.journal, self.journal.state, None
        more: dict[str, Any] = {"made_at": journal.now - local.age, "position": local.position}
        more |= {"fallback": local.fallback or None, "forced": local.forced or None}
        if local.fallback or (local.position or 1) > 1:
            request = request._replace(key=None, digest=None)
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
    ) -> tuple[Decision, Group | None]:
        """A key keeps its arm, unless that cannot be chosen, or is held back while another is not."""
        person = keys.person_of(self.journal, request.digest)[1]  # type: ignore[arg-type]
        term, group = keys.running_term(state, person, self.journal.now), None
        if term is None:
            group = self._group(request.key) if state.settings.holdout else None
        else:
            trial, arm = term.trial, state.arm_of(term.trial)
            if holdout := trial.details.holdout:  # a key stays in its group, even if it changes arm
                group = Group(holdout, float(holdout.held_out))
            is_kept = arm is not None and request.available[arm.number]
            if (
                is_kept
                and not (holdout and holdout.held_out)
                and (better := _healthier(state, request, arm.number))
            ):  # type: ignore[union-attr]
                is_kept, request = False, request._replace(available=better)
            if is_kept:
                return self._record(
                    request, trial.arm, trial.probability, more | {"holdout": holdout}, term
                ), group
            if holdout and state.settings.holdout:
                more["unit"] = trial.details.unit or (
                    state.made_at(trial),
                    trial.number,
                    term.counted,
                )
            else:
                group = None
        name, chance, group = self._draw(state, request, group, term.trial.arm if term else "")
        return self._record(
            request, name, chance, more | {"holdout": group and group.holdout}
        ), group

    def _group(self, key: str | None) -> Group:
        state, share = self.journal.state, self.journal.state.settings.holdout
        if key is not None:
            return Group(Holdout(is_held_out(state.salt, key, share), share), share)
        return Group(
            Holdout(bool(uniform_at(self.seed ^ _HOLDOUT_STREAM, state.draws) < share), share),
            share,
        )

    def _draw(
        self, state: State, request: Request, group: Group | None, leaving: str = ""
    ) -> tuple[str, float, Group | None]:
        """An arm, and exactly the chance that it had."""
        held_out, held = (group.holdout.held_out, group.chance) if group else (False, 0.0)
        number, chance = _allocate(state, request, held_out, held, self.seed)
        name, arrays = state.names[number], state.learning.setup.allocator.arrays
        if request.key is not None:
            chances = (arrays.held if held_out else arrays.shares).tolist()
            name = race(state.salt, request.key, zip(state.names, chances, strict=True), leaving)
            number = state.arms[name].number
            chance = min(
                float(held * arrays.held[number] + (1 - held) * arrays.shares[number]), 1.0
            )
        return (
            name,
            chance,
            group and Group(group.holdout, held * float(arrays.held[number]) / chance),
        )

    def _record(
        self,
        request: Request,
        arm: str,
        probability: float,
        more: dict[str, Any],
        term: Term | None = None,
        local_id: str | None = None,
    ) -> Decision:
        journal, state = self.journal, self.journal.state
        available, context, segment, arm_features, _, digest = request[:6]
        if available is not state.active and available != state.active:
            more["available"] = [n for n, free in zip(state.names, available, strict=True) if free]
        if state.config.by_arm:
            standing = state.settings.arm_features or {}
            more["arm_features"] = ({arm: standing[arm]} if arm in standing else {}) | (
                arm_features or {}
            )
        if digest:
            digest, person = keys.person_of(journal, digest)
            if term is None:
                more |= {"key": digest, "visit": 1, "earlier": keys.earlier(state, person, arm)}
            else:
                more |= {"key": digest, "visit": term.visits + 1, "term": term.trial.number}
        details = (
            Details(segment, context=context, **more)
            if more or segment or context is not None
            else PLAIN
        )
        number, id = journal.ledger.new_id(state, journal.now)
        journal.write(
            made := Decided(journal.now, local_id or id, number, arm, probability, details)
        )
        journal.ledger.add(made)
        if local_id:
            journal.ledger.put(ALIAS, alias_key(state, local_id), number, journal.now)
        if digest:
            keys.visit(journal, digest, person, term, made)
        if state.config.contextual and state.draws % SETTLE_EVERY == 0:
            settle(journal)
        if state.max_pending and (excess := state.counts.pending - state.max_pending) > 0:
            expire(journal, excess)
        return Decision(made.id, arm, probability)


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
    allocator.begin(allocator.packed)
    while True:
        learning.prefer(request.segment, rows)
        drawn = allocator.draw(allocator.packed, held_out, held, seed, state.draws)
        if drawn[0] >= 0:
            return drawn


def _restrict(state: State, name: str | None) -> None:
    guardrails, segment = state.learning.guardrails, state.learning.segments.by_name.get(name)  # type: ignore[arg-type]
    guardrails.restrict(guardrails.packed, segment.number + 1 if segment else SHARED)


def _healthier(state: State, request: Request, arm: int) -> list[bool] | None:
    """The available arms that are held back least, if this one is held back clearly more."""
    if state.config.is_guarded:
        _restrict(state, request.segment)
    arrays = state.learning.setup.allocator.arrays
    if not (arrays.ranks[arm] or arrays.timing[arm]["wanted"]):
        return None
    ranks = np.where(
        request.available, np.where(arrays.timing["wanted"], 1e300, arrays.ranks), np.inf
    )
    return (ranks == ranks.min()).tolist() if ranks[arm] > ranks.min() + 0.1 else None


def _reseed() -> None:
    for decider in _DECIDERS:
        decider.reseed()


_DECIDERS: WeakSet[Decider] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reseed)
