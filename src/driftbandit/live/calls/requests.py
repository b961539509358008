"""The first step of a decision: checks a caller's arguments, alone and against the bandit.

Every check comes before the first change, so a batch is taken whole or not at all.
"""

import json
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any

from driftbandit.errors import Conflict, InputError
from driftbandit.live.configuration import check_arm
from driftbandit.live.features import check_features, inferred
from driftbandit.live.learning.learner import new_learner, problem_of
from driftbandit.live.ledger.ledger import RETRY
from driftbandit.live.state.journal import Journal
from driftbandit.live.state.state import State, plain_digest
from driftbandit.protocol import events
from driftbandit.protocol.requests import DecisionRequest, Excluded
from driftbandit.protocol.results import Decision
from driftbandit.protocol.values import (
    MAX_SEGMENTS,
    Context,
    FeaturesByArm,
    Names,
    as_features,
    as_key,
    as_text,
    checked,
    converted,
)

MAX_CELLS = 100_000  # segments times arms
MAX_SEGMENT_BYTES = 2**29  # of all their learners
_FIELDS = DecisionRequest.model_fields.keys()
_NONE: dict[str, Any] = {}  # never changed, so that most calls need make no dictionary


class Request:
    """Only what was given is set, so that a short request is quick to make."""

    available: list[bool]  # by arm number
    context: Context | None = None
    segment: str | None = None
    arm_features: dict[str, Context] | None = None
    key: str | None = None
    digest: str | None = None  # of the key. The next two are digests too
    retry: str | None = None  # the idempotency key
    content: str | None = None  # all that was asked, if it may be retried
    force: str | None = None


def request_of(available: list[bool], segment: str | None) -> Request:
    request = Request()
    request.available, request.segment = available, segment
    return request


class RequestChecker:
    """Checks the requests of one call. `accept` then records what the first of them fixed."""

    implied = contents = keys = segments = _NONE

    def __init__(self, journal: Journal) -> None:
        self.journal, self.state, self.config = journal, journal.state, journal.state.config

    def check(
        self,
        context: Any = None,
        available: Any = None,
        exclude: Any = None,
        segment: Any = None,
        arm_features: Any = None,
        key: Any = None,
        idempotency_key: Any = None,
        force: Any = None,
        *,
        ranking: Any = None,
        is_past: bool = False,
    ) -> Request:
        """The arms may have changed since a decision that `is_past` was drawn."""
        state, request = self.state, Request()
        request.available = state.active
        if context is not None:
            request.context = self._context(converted("context", as_features, context))
        if available is not None:
            available = checked("available", Names, available)
        if exclude is not None:
            exclude = checked("exclude", Excluded, exclude)
        if segment is not None:
            request.segment = segment = converted("segment", as_text, segment)
        if arm_features is not None:
            given = checked("arm_features", FeaturesByArm, arm_features)
            request.arm_features = self._arm_features(given)
        if key is not None:
            request.key = converted("key", as_key, key)
            request.digest = state.digest(request.key)
        if force is not None:
            request.force = force = converted("force", as_text, force)
        if idempotency_key is not None:
            request.retry = state.digest(converted("idempotency_key", as_text, idempotency_key))
            masks = available and sorted(available), sorted(exclude or ())
            asked = request.context, *masks, segment, request.arm_features, request.digest, force
            request.content = plain_digest(json.dumps([*asked, ranking], sort_keys=True))
            if self._is_retry(request.retry, request.content):
                request.available = []  # it gets its decision even if the arms have changed
                return request
        if key is not None:
            if state.settings.sticky_for is None:
                raise InputError("key: set sticky_for, the seconds for which a key keeps its arm.")
            self.keys = self.keys or {}
            self.keys[request.digest or ""] = True
        if segment is not None and segment not in state.learning.segments.by_name:
            self.segments = self.segments | {segment: True}
            check_room_for_segments(state, len(self.segments))
        if is_past:
            offered, excluded = set(available or state.names), set(exclude or ())
            request.available = [name in offered and name not in excluded for name in state.names]
        elif force is not None:
            check_arm("force", force, state.arms)
            if force in (exclude or ()) or force not in (available or [force]):
                raise InputError(f"force: {force!r} is not among the arms that may be chosen.")
            return request
        elif available is not None or exclude:
            request.available = self._mask(available, exclude)
        if self.config.contextual:
            mask = () if is_past else request.available
            self._check_features_given(request.context, request.arm_features, mask)
        return request

    def check_fields(self, fields: Any, **more: Any) -> Request:
        if not (isinstance(fields, dict | Mapping) and fields.keys() <= _FIELDS):
            DecisionRequest.of(fields)  # which says what is wrong
        return self.check(**fields, **more)

    def accept(self, decisions: int = 1) -> None:
        journal = self.journal
        if decisions >= journal.ledger.room or self.keys:
            journal.ledger.make_room(self.state, journal.now, decisions, self.keys)
        if self.implied:
            self.config.check(self.state.arms)
            new_learner(self.config, problem_of(self.config, len(self.state.arms)))
            journal.write(events.Configured(journal.now, self.implied))

    def _is_retry(self, retry: str, content: str) -> bool:
        earlier, self.contents = earlier_answer(self.journal, retry), self.contents or {}
        first = earlier[0] or content if earlier else self.contents.setdefault(retry, content)
        if first != content:
            raise Conflict("idempotency_key was already used for a different request.")
        return earlier is not None

    def _context(self, context: Context) -> Context:
        config = self.config
        if not (config.contextual or self.journal.durable):
            raise InputError(
                f"context: {config.policy.name} does not read it, and there is no store to "
                "log it in. For a policy that reads it, try linear-tracker."
            )
        if config.settings.features is None and context:
            self._imply(features=inferred(context))
        kinds = self.config.settings.features or {}
        check_features("context", context, kinds)
        return context if list(context) == list(kinds) else {name: context[name] for name in kinds}

    def _arm_features(self, given: dict[str, Context]) -> dict[str, Context] | None:
        for name, features in given.items():
            check_arm("arm_features", name, self.state.arms)
            if self.config.settings.arm_feature_kinds is None:
                self._imply(arm_feature_kinds=inferred(features))
            check_features(f"arm_features.{name}", features, self.config.settings.arm_feature_kinds)
        return given or None

    def _mask(self, available: list[str] | None, exclude: list[str] | None) -> list[bool]:
        active = self.state.active
        mask = list(active) if available is None else [False] * len(active)
        for number in self._numbers("available", available or ()):
            mask[number] = active[number]
        if not any(mask):
            raise InputError("available: all of these arms are paused.")
        for number in self._numbers("exclude", exclude or ()):
            mask[number] = False
        if not any(mask):
            raise InputError("exclude: no arm is left to choose.")
        return mask

    def _check_features_given(self, context: Any, arm_features: Any, mask: Any) -> None:
        settings = self.config.settings
        if context is None and (settings.features or (mask and not settings.arm_feature_kinds)):
            raise InputError(f"context is missing, and {self.config.policy.name} needs one.")
        known = settings.arm_features or {}, arm_features or {}
        for name in compress(self.state.names, mask) if settings.arm_feature_kinds else ():
            if name not in known[0] and name not in known[1]:
                raise InputError(f"arm_features.{name} is missing.")

    def _numbers(self, field: str, names: Iterable[str]) -> Iterable[int]:
        for name in names:
            check_arm(field, name, self.state.arms)
            yield self.state.arms[name].number

    def _imply(self, **settings: Any) -> None:
        self.implied = self.implied | settings
        self.config = self.config.changed(settings)


def check_room_for_segments(
    state: State, more: int, n_arms: int = 0, learner_bytes: int = 0
) -> None:
    count, n_arms = len(state.learning.segments.by_name) + more, n_arms or len(state.arms)
    learner_bytes = learner_bytes or state.learning.pool.learner.size
    if count > (most := MAX_SEGMENT_BYTES // max(learner_bytes, 1)):
        raise InputError(
            f"segment: a learner of this policy takes {learner_bytes >> 10:,} kB, so the bandit "
            f"may have at most {most:,}."
        )
    if count > (most := min(MAX_SEGMENTS, MAX_CELLS // n_arms)):
        raise InputError(f"segment: a bandit with {n_arms:,} arms may have at most {most:,}.")


def earlier_answer(journal: Journal, retry: str) -> tuple[str | None, list[Decision]] | None:
    """The content and decisions of the request that first used an idempotency key."""
    entry = journal.ledger.get(RETRY, retry)
    if entry and entry[0] + journal.state.expire_after > journal.now:
        return entry[1], [Decision(*decision) for decision in entry[2]]
    return None
