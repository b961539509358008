"""Takes each decision and outcome to the table, the learners and the guardrails."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from driftbandit.evidence import editing
from driftbandit.evidence.comparisons import Cells, cells_of
from driftbandit.evidence.observer import Observer, blank_observer
from driftbandit.evidence.overdue import Timing, blank_timing
from driftbandit.evidence.playback import ARM, VALUES
from driftbandit.evidence.stream import Review, Stream
from driftbandit.evidence.verdict import top_two
from driftbandit.kernel import pack, unpack
from driftbandit.kernel.state import restore, snapshot
from driftbandit.live.allocation import Allocator
from driftbandit.live.configuration import Configuration
from driftbandit.live.features import Inputs, RowEncoder
from driftbandit.live.guardrails import SHARED, Guardrails
from driftbandit.live.learning.changes import ChangeLog, Move
from driftbandit.live.learning.learner import LiveLearner, Setup
from driftbandit.live.learning.lift import Lift
from driftbandit.live.learning.segments import Segment, Segments, checked_like
from driftbandit.policies.policy import Trait
from driftbandit.protocol.events import Decided, Details
from driftbandit.protocol.results import Change
from driftbandit.protocol.values import Value
from driftbandit.store.snapshots import Arrays, Snapshot, prefixed, under

LEAST_UNANSWERED = 30  # trials, before silence is taken for 0
MOST_WEIGHT = 20.0  # of a trial that a contextual policy seldom gives to its arm
_MARKS = (
    *("default", "by_table", "asked", "answers", "zeros", "is_revised"),
    *("aimed", "banked", "settling", "reviewed", "heavy_keys"),
)


class Learning:
    """Call `pool.learner.start` or `load` first.

    `default` is what silence counts as now. With `by_table`, learners hear only from the table.
    """

    def __init__(self, config: Configuration, names: list[str], seed: int, now: float) -> None:
        self.config, self.names, n_arms = config, names, len(names)
        self.active = [True] * n_arms
        timing, encoder = blank_timing(n_arms), RowEncoder(config.settings, names, {})
        self.setup = Setup(config, n_arms, seed, encoder, Allocator(timing.arms), now)
        self.pool = Segment(None, -1, self._blank_stream(n_arms, timing))
        self.pool.learner = LiveLearner(self.setup, self.pool.stream)
        self.segments, self.changes = Segments(self.setup, self.pool), ChangeLog()
        self.lift: Lift | None = None
        self.guardrails = self._new_guardrails()
        self.alerts: list[Change] = []  # for the journal to pass on, and not part of a snapshot
        self.default, self.by_table = config.default, False
        self.heavy_keys: dict[str, int] = {}  # the visits of those that have far more than most
        self.asked = self.answers = 0  # trials, and their first outcomes
        self.zeros, self.is_revised = 0, False  # those of the outcomes that told of no gain
        self.reviewed = 0.0  # those two together, beyond which silence is worth judging again
        self.settling = 0  # where silence counts, a contextual policy waits for later trials
        self.shares: np.ndarray | None = None  # while the goal is to decide, and that is open
        self.aimed, self.banked = 0, (0.0, 0.0)  # the gain over removed arms, and its variance
        self.follow()

    def __iter__(self) -> Iterator[Segment]:
        return iter((self.pool, *self.segments))

    def prefer(self, name: str | None, rows: Any) -> None:
        """Write the chance that the learners give each arm that the allocation asks about."""
        segment = self.segments.by_name.get(name) if name else None
        if self.shares is not None and not (segment and self.segments.differs(segment)):
            self.setup.allocator.prefer(self.shares)
        elif segment and segment.learner:
            self.segments.prefer(segment, rows, self.is_planned)
        else:
            self.pool.prefer(self.setup, rows, self.is_planned)

    def segment(self, name: str | None) -> Segment | None:
        """Where a decision counts, beside the pool. A new name makes a new segment."""
        if name is None:
            return self.segments.rest
        if name not in self.segments.by_name:
            is_first, segment = not self.segments.by_name, self.segments.add(name)
            for new in self.segments if is_first else [segment]:
                self._instruct(new)
            self._start_learners([s for s in self.segments.without_learner() if s is segment])
            self.guardrails.make_room(segment.number + 1)
        return self.segments.by_name[name]

    def decided(
        self, made: Decided, at: float, arm: int, inputs: Inputs | None, offered: Any
    ) -> None:
        """`at` is when it was made. `offered` is its available arms, if some active one was not."""
        now, _, number, _, probability, details = made
        pool, name, weight, busier = self.pool, details.segment, 0.0, 0.0
        segment: Any = self.segment(name) if name else self.segments.rest
        if details.term is None:
            weight = self._weight(probability) if self.is_weighted else 1.0
            self.asked += 1
            if not self.is_planned:
                if not name or self.segments.trains_pool(segment):
                    pool.learner.played(arm, number)
                if segment and segment.learner:
                    segment.learner.played(arm, number)
            if details.holdout and self.lift:
                self.lift.decided(made, at)
        if inputs is not None:
            self.setup.encoder.note(inputs)
        if offered:
            self.offered[:] = offered
        if details.earlier:  # a returning key's draw repeats its first, so it shows no mismatch
            probability = 1.0
        if segment:
            busier = weight * segment.busier
            is_own_due = segment.stream.decide(now, at, number, arm, probability, weight, 0.0)
        is_due = pool.stream.decide(now, at, number, arm, probability, weight, busier)
        if offered:
            self.offered[:] = self.active
        if details.earlier and self.default is not None:
            self._note_repeat(details, 1.0, 0.0)
        if segment and is_own_due:
            self._review_segment(segment, is_routine=True)
        if is_due:
            self.review(after_decision=True)

    def observed(
        self, trial: Decided, at: float, arm: int, before: Any, after: Any, inputs: Inputs | None
    ) -> None:
        """A trial's value is now `after`. It is the trial's first outcome if `before` is None."""
        _, _, number, _, probability, details = trial
        config, now, name = self.config, self.setup.now, details.segment
        weight = self._weight(probability) if self.is_weighted else 1.0
        old, new = math.nan if before is None else before, after
        if config.metrics or type(after) is dict:
            old, new = config.weigh(old), config.weigh(new)
            self.after[1:] = config.listed(after)
            if before is not None:
                self.before[1:] = config.listed(before)
        observe = self.pool.stream.observe
        if before is not None and details.key in self.heavy_keys:  # no usual visitor's delays
            observe = self.pool.stream.observe_untimed
        is_due = observe(now, at, number, arm, weight, old, new)
        if segment := self.segments.by_name[name] if name else self.segments.rest:
            is_own_due = segment.stream.observe(now, at, number, arm, weight, old, new)
        is_settled = self.default is None or number <= self.settling
        if before is None:
            self.answers += 1
            if is_settled and not self.by_table:
                self.teach(trial, arm, after, new, inputs)
        else:
            self.is_revised = True
            if config.contextual and is_settled:
                # It cannot unlearn, so one more trial in that context makes up for the change.
                usual = float(np.nan_to_num(self.pool.stream.stretches[0, arm]["level"]))
                amends = usual + new - old
                self.teach(trial._replace(number=-1), arm, amends, amends, inputs)
        if details.earlier:
            is_new = before is None and self.default is None
            counted = 0.0 if is_new else self.silence[0] if before is None else old
            self._note_repeat(details, is_new, new - counted)
        if details.holdout and self.lift:
            self.lift.observed(trial, now, at, old, new)
        if segment and is_own_due:
            self._review_segment(segment, is_routine=True)
        if name and (lacking := self.segments.review_if_due(name, self.answers)):
            self._start_learners(lacking)
        if is_due:
            self.review()

    def teach(
        self, trial: Decided, arm: int, value: Value, reward: float, inputs: Inputs | None
    ) -> None:
        """Give one trial to the learners. `reward` is its value as one number."""
        _, _, number, _, probability, details = trial
        segment = (name := details.segment) and self.segments.by_name[name]
        if not segment or self.segments.trains_pool(segment):
            self.pool.learner.learn(arm, reward, probability, number, inputs)
        if name and segment:
            if segment.learner:
                segment.learner.learn(arm, reward, probability, number, inputs)
            self.segments.watch(name, arm, reward, inputs)
        if inputs is not None:
            self.setup.examples.append((arm, value, probability, inputs, name))

    def guard(self, arm: int, name: str | None, values: Any) -> None:
        """Give an outcome's metrics to the guardrails."""
        guardrails = self.guardrails
        row = self.segments.by_name[name].number + 1 if name else SHARED
        guardrails.values[:] = values
        if guardrails.observe(guardrails.packed, row, arm, True):
            for is_own, metric, limit, mean, recovered in guardrails.news(row, arm):
                what = self.setup.now, self.names[arm], limit, mean, recovered
                self.alerts.append(Change("guardrail", *what, name if is_own else None, metric))

    def withdrawn(
        self, made: Decided, at: float, arm: int, trial: Decided | None, trial_at: float
    ) -> None:
        """A decision was never acted on, and nor was any `trial` that it was the last visit of."""
        segment = self.segment(made.details.segment)
        for one in (self.pool, segment) if segment else (self.pool,):
            one.stream.withdraw(at, made.number, arm, 0.0, 0.0)
        if trial is None:
            return
        segment, weight = self.segment(trial.details.segment), self._weight(trial.probability)
        self.asked -= 1
        for one in (self.pool, segment) if segment else (self.pool,):
            one.stream.withdraw(trial_at, trial.number, arm, trial.probability, weight)
            if one.learner:
                one.learner.abandon(trial.number, trial.number)
        if self.lift:
            self.lift.withdrawn(trial, trial_at)

    def imported(self, made: Decided, arm: int, value: Value, inputs: Inputs | None) -> None:
        """A past trial, which tells nothing of the delays."""
        segment, reward = self.segment(made.details.segment), self.config.weigh(value)
        self.after[1:], weight = self.config.listed(value), self._weight(made.probability)
        if inputs is not None:
            self.setup.encoder.note(inputs)
        if not self.by_table:
            self.teach(made, arm, value, reward, inputs)
        for one in (self.pool, segment) if segment else (self.pool,):
            if one.stream.imported(made.time, arm, weight, reward):
                self.review() if one is self.pool else self._review_segment(one)
        if made.details.segment:
            self._start_learners(self.segments.review_if_due(made.details.segment, 0))
        if self.guardrails.limits.size and self.default is None:
            self.guard(arm, made.details.segment, self.config.listed(value))

    def counted(self, rows: Sequence[Any]) -> None:
        """Rows of time, arm, segment, counts, and any counts that they replace."""
        by_segment: dict[Segment | None, list[Any]] = {self.pool: list(rows)}
        for name in dict.fromkeys(row[2] for row in rows if row[2]):
            self.segment(name)
        for row in rows:
            by_segment.setdefault(self.segment(row[2]), []).append(row)
        for segment, own in by_segment.items():
            if segment is None:
                continue
            with segment.stream.editing() as observer:
                for time, arm, _, counts, before in own:
                    if before:
                        editing.add_counts(observer.evidence, time, arm, before, -1.0)
                    editing.add_counts(observer.evidence, time, arm, counts)
                editing.remeasure(observer.evidence)
                observer.late = 1.0
            if segment.name:
                self.segments.unreviewed += 10**6
                self.segments.stale.add(segment.name)
        if self.segments.stale:
            self._start_learners(self.segments.review_if_due(min(self.segments.stale), 0))
        self.aimed = 0
        self.review(everywhere=True)
        if not self.is_planned:
            self.restart()

    def review(self, after_decision: bool = False, everywhere: bool = False) -> None:
        """Between periods: see how the outcomes come, then plan, teach and look for changes."""
        for segment in self.segments if everywhere else ():
            self._review_segment(segment)
        found = self.pool.stream.review(self.setup.now, is_routine=not everywhere)
        if after_decision:
            self.reviewed = 1.05 * (self.asked + self.answers)
        default = self._silence(found, after_decision)
        by_table = not self.config.contextual and (default is not None or found.needs_table)
        if (default, by_table) != (self.default, self.by_table):
            self._switch(default, by_table)
        self._after_review(self.pool, found)
        events = self.asked + self.answers
        if self.config.settings.goal == "decide" and events >= self.aimed:
            self.aimed = events + min(events // 50, 5000)
            self._aim()

    @property
    def heard_zero(self) -> bool:
        """Whether zeros are reported. A free order now and then does not show that."""
        return self.zeros * (20 if self.default is None else 5) > self.answers

    def may_be_silent(self) -> bool:
        """Whether a review may find that silence counts as 0, which it does not yet."""
        is_open = self.config.may_be_silent and self.default is None and not self.heard_zero
        return is_open and 0 < self.answers < min(0.8 * self.asked, self.asked - LEAST_UNANSWERED)

    def wants_review(self) -> bool:
        """Whether a reader should wait for one, which may find that silence counts."""
        return self.may_be_silent() and self.asked + self.answers > self.reviewed

    def elapse(self, seconds: float) -> None:
        for learner in self.learners():
            learner.elapse(seconds / self.config.settings.round_seconds)

    def learners(self) -> Iterator[LiveLearner]:
        return (one.learner for one in self if one.learner)

    def strata(self) -> dict[str | None, Observer]:
        return {one.name: one.stream.view() for one in list(self.segments) or [self.pool]}

    def cells(self) -> Cells:
        """The objective, by the delays of the latest review."""
        strata = [observer.evidence for observer in self.strata().values()]
        return cells_of(strata, unpack(self.pool.stream.timing).delays, 0, self.setup.now)

    def restart(self, keep_horizon: bool = True) -> None:
        for learner in self.learners():
            learner.start(learner.horizon if keep_horizon else 0)

    def set_active(self, active: list[bool]) -> None:
        was, self.offered[:], self.active = self.active, active, active
        if self.shares is not None and was != active:
            self._aim()

    def dump(self) -> Snapshot:
        document = {name: getattr(self, name) for name in _MARKS} | {
            "seen": self.setup.encoder.seen,
            "examples": list(self.setup.examples),
            "changes": [astuple(move) for move in self.changes.moves],
            "shares": None if self.shares is None else self.shares.tolist(),
        }
        arrays = snapshot(self.pool.stream.timing, "timing.")
        arrays |= {"guardrails": self.guardrails.tests} | (self.lift.dump() if self.lift else {})
        for name in ("pool", "segments"):
            document[name], own = getattr(self, name).dump()
            arrays |= prefixed(f"{name}.", own)
        return Snapshot(document, arrays)

    def load(self, document: Mapping[str, Any], arrays: Arrays) -> None:
        for name in _MARKS:
            setattr(self, name, document[name])
        setup, fresh = self.setup, self.pool.stream.timing
        timing = checked_like(restore(fresh, arrays, "timing."), fresh)
        if not (timing.decisions["arm"] < setup.n_arms).all():
            raise ValueError("a decision is for an arm that it does not have")
        setup.encoder = RowEncoder(self.config.settings, self.names, document["seen"])
        setup.allocator, self.pool.stream.timing = Allocator(timing.arms), pack(timing)
        setup.examples.extend(map(tuple, document["examples"]))
        self.changes, self.shares = ChangeLog(document["changes"]), document["shares"]
        self.shares = None if self.shares is None else np.array(self.shares)
        self.guardrails = self._new_guardrails()
        self.guardrails.load(arrays["guardrails"])
        self.lift = Lift(arrays) if "lift.late" in arrays else None
        self.pool.load(setup, document["pool"], under("pool.", arrays))
        self.segments.load(document["segments"], under("segments.", arrays))
        self.guardrails.make_room(len(self.segments.by_name))
        self.follow()

    def follow(self, remeasure: bool = False) -> None:
        """Tell every table what the rewards now mean, and share one set of buffers among them."""
        config, default = self.config, self.default
        self.by_table = not config.contextual and (self.by_table or default is not None)
        self.is_planned = self.by_table and config.policy.has(Trait.PLANS)
        self.silence = [math.nan] * (len(config.metrics) + 1)
        if default is not None:
            self.silence = [config.weigh(default), *np.nan_to_num(config.listed(default)).tolist()]
        self.before, self.after = np.zeros(len(self.silence)), np.zeros(len(self.silence))
        self.offered, self.is_weighted = np.array(self.active), config.contextual
        for segment in self:
            self._instruct(segment, remeasure)
        if config.settings.holdout:
            self.lift = self.lift or Lift()
        if self.lift:
            self.lift.follow(config, self.silence[0])

    def _instruct(self, segment: Segment, remeasure: bool = False) -> None:
        config = self.config
        with segment.stream.editing() as observer:
            evidence, guarded = observer.evidence, config.settings.guardrails or ()
            evidence.silence[:], evidence.sign = self.silence, config.sign
            evidence.window, observer.offered = config.window, self.offered
            evidence.round_seconds = config.settings.round_seconds or 0.0
            observer.before, observer.after = self.before, self.after
            observer.watched = np.array([True, *(metric in guarded for metric in config.metrics)])
            observer.plans = segment.learner is not None and config.policy.has(Trait.PLANS)
            observer.by_table = self.by_table
            if remeasure:
                editing.remeasure(evidence)

    def _silence(self, found: Review, after_decision: bool) -> Value | None:
        """Within a batch of rewards most decisions are unanswered, so only a decision can tell."""
        if not self.config.may_be_silent:
            return self.config.default
        if self.heard_zero or (self.answers > 0.9 * self.asked):
            return None
        if self.default is not None:
            is_answered = 0.9 < found.answer_rate < 2 and not self.config.settings.sticky_for
            return None if is_answered and not found.is_constant else self.default
        # Where all rewards are equal, silence is all that tells the arms apart.
        is_rare = found.is_constant or found.answer_rate < 0.5
        return self.config.zero if after_decision and is_rare and self.may_be_silent() else None

    def _switch(self, default: Value | None, by_table: bool) -> None:
        is_reread, was_planned = (default is None) != (self.default is None), self.is_planned
        self.default, self.by_table = default, by_table
        self.settling = self.setup.number if is_reread else self.settling
        self.follow(is_reread)
        if self.is_planned:
            for segment in self:
                self._review_segment(segment)
        elif not self.config.contextual and (is_reread or was_planned or not by_table):
            self.restart()
        if is_reread:
            self.restart_guardrails()

    def _review_segment(self, segment: Segment, is_routine: bool = False) -> None:
        self._after_review(segment, segment.stream.review(self.setup.now, is_routine))

    def _after_review(self, segment: Segment, found: Review) -> None:
        stream, learner, now = segment.stream, segment.learner, self.setup.now
        is_pooled = segment is self.pool and self.segments.rest is not None
        is_taught = learner is not None and self.by_table and not self.is_planned
        is_guarded = self.guardrails.limits.size and self.default is not None and not is_pooled
        if is_taught or is_guarded:
            rows = stream.untaught(now, 50_000 // len(self.names))
            if is_taught:
                learner.teach(rows)
            for row in rows if is_guarded else ():
                self.guard(int(row[ARM]), segment.name, row[VALUES + 1 :])
        can_drift = (self.by_table or self.is_revised) and not self.config.contextual
        if learner and can_drift and not self.is_planned:
            wait = min(max(self.asked // 10, 100), 10_000)  # a rebuild takes some milliseconds
            if self.setup.number >= learner.started + wait and stream.has_drifted(now):
                learner.start(learner.horizon)
        if found.has_changed:
            for other in self.segments if is_pooled else ():  # the change may be one segment's
                self._review_segment(other)
            metrics = [None, *self.config.metrics]
            for metric, arm in np.argwhere(stream.stretches["is_new"]).tolist():
                own = stream.stretches[metric, arm]
                own["is_new"], numbers = False, own[["start", "before", "level", "error"]].tolist()
                move = Move(self.names[arm], segment.name, metrics[metric], *numbers)
                parts = [one.stream.stretches[metric, arm] for one in self.segments if is_pooled]
                self.alerts += filter(None, [self.changes.add(move, parts)])
        if self.changes.moves and (found.has_changed or segment is not self.segments.rest):
            self.changes.revise(
                segment.name, self.names, [None, *self.config.metrics], stream.stretches
            )

    def _start_learners(self, segments: list[Segment]) -> None:
        for segment in segments:
            segment.learner = LiveLearner(self.setup, segment.stream, segment.name)
            self._instruct(segment)
            segment.learner.start()
            if self.is_planned:
                self._review_segment(segment)

    def _aim(self) -> None:
        """An arm in an outage is no challenger."""
        plan, cells, active = self.pool.stream.view().plan, self.cells(), np.array(self.active)
        self.shares = top_two(cells, self.config.sign, active)
        if self.shares is not None and self.is_planned and plan.way > 0:
            self.shares[plan.outages[:, 0] > 0] *= 0.05

    def _weight(self, probability: float) -> float:
        """Arms that are chosen by context compare fairly only if each trial is weighted."""
        weight = 1 / (len(self.names) * probability) if self.is_weighted else 1.0
        return weight if weight < MOST_WEIGHT else MOST_WEIGHT

    def _note_repeat(self, details: Details, count: float, surplus: float) -> None:
        segment = self.segment(details.segment) or self.pool
        terms, total = details.earlier or (0, 0.0)
        segment.stream.note_repeat(terms, total, count, surplus)

    def _blank_stream(self, n_arms: int, timing: Timing) -> Stream:
        return Stream(blank_observer(n_arms, len(self.config.metrics) + 1), pack(timing), True)

    def _new_guardrails(self) -> Guardrails:
        limits, arrays = self.config.settings.guardrails or {}, self.setup.allocator.arrays
        arrays.ranks[:] = arrays.probes[:] = 0.0
        return Guardrails(limits, self.config.metrics, arrays)

    def restart_guardrails(self) -> None:
        self.guardrails = guardrails = self._new_guardrails()
        guardrails.make_room(len(self.segments.by_name))
        segments = self.pool, *self.segments.by_name.values()
        for segment in segments if guardrails.limits.size else ():
            most = len(self.names) * (200 if segment.name else 2000)
            for row in segment.stream.replayed(self.setup.now, most, for_good=False):
                guardrails.values[:] = row[VALUES + 1 :]
                guardrails.observe(guardrails.packed, segment.number + 1, int(row[ARM]), False)
        guardrails.load(guardrails.tests)
