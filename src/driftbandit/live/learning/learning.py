"""Takes each decision and outcome to the table, the learners and the guardrails."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from driftbandit.evidence import editing
from driftbandit.evidence.comparisons import cells_of, gain
from driftbandit.evidence.observer import Observer, blank_observer
from driftbandit.evidence.overdue import Timing, blank_timing
from driftbandit.evidence.playback import ARM, VALUES
from driftbandit.evidence.stream import Review, Stream
from driftbandit.evidence.verdict import top_two
from driftbandit.kernel import pack, unpack
from driftbandit.kernel.state import restore, snapshot
from driftbandit.live.allocation import Allocator
from driftbandit.live.configuration import Configuration
from driftbandit.live.counts import Counts
from driftbandit.live.features import Inputs, RowEncoder
from driftbandit.live.guardrails import SHARED, Guardrails
from driftbandit.live.learning.changes import ChangeLog, Move
from driftbandit.live.learning.learner import LiveLearner, Setup
from driftbandit.live.learning.segments import Segment, Segments, checked_like
from driftbandit.policies.policy import Trait
from driftbandit.protocol.events import Decided, Details
from driftbandit.protocol.results import Change
from driftbandit.protocol.values import Value
from driftbandit.store.snapshots import Arrays, Snapshot, prefixed, under

LEAST_UNANSWERED = 30  # trials, before silence is taken for 0
MOST_WEIGHT = 20.0  # of a trial that a contextual policy seldom gives to its arm
_MARKS = (
    "default",
    "by_table",
    "asked",
    "answers",
    "heard_zero",
    "is_revised",
    "aimed",
    "banked",
    "settling",
    "reviewed",
)


class Learning:
    """Call `pool.learner.start` or `load` first.

    `default` is what silence counts as now. With `by_table`, learners hear only from the table.
    """

    def __init__(self, config: Configuration, names: list[str], seed: int, now: float) -> None:
        self.config, self.names, self.active, n_arms = (
            config,
            names,
            [True] * len(names),
            len(names),
        )
        timing, encoder = blank_timing(n_arms), RowEncoder(config.settings, names, {})
        self.setup = Setup(config, n_arms, seed, encoder, Allocator(timing.arms), now)
        self.pool = Segment(None, -1, self._blank_stream(n_arms, timing))
        self.pool.learner = LiveLearner(self.setup, self.pool.stream)
        self.segments, self.changes = Segments(self.setup, self.pool), ChangeLog()
        self.lift: Stream | None = None  # its two arms are the bandit and the holdout
        self.guardrails = self._new_guardrails()
        self.alerts: list[Change] = []  # for the journal to pass on, and not part of a snapshot
        self.default, self.by_table = config.default, False
        self.asked = self.answers = 0  # trials, and their first outcomes
        self.heard_zero = self.is_revised = False
        self.reviewed = 0.0  # those two together, beyond which silence is worth judging again
        self.settling = 0  # where silence counts, a contextual policy waits for later trials
        self.shares: np.ndarray | None = None  # while the goal is to decide, and that is open
        self.aimed, self.banked = 0, (0.0, 0.0)  # the gain over removed arms, and its variance
        self._follow()

    def prefer(self, name: str | None, rows: Any) -> None:
        """Write the chance that the learners give each arm that the allocation asks about."""
        if self.shares is not None:
            arrays = self.setup.allocator.arrays
            np.divide(
                self.shares * arrays.among, self.shares @ arrays.among, out=arrays.preferences
            )
        elif (
            name is None or not (segment := self.segments.by_name.get(name)) or not segment.learner
        ):
            self.pool.prefer(self.setup, rows, self.is_planned)
        else:
            self.segments.prefer(segment, rows, self.is_planned)

    def segment(self, name: str | None) -> Segment | None:
        """Where a decision counts, beside the pool. A new name makes a new segment."""
        if name is None:
            return self.segments.rest
        if name not in self.segments.by_name:
            segment = self.segments.add(name)
            self._instruct(segment)
            self._start_learners([s for s in self.segments.without_learner() if s is segment])
            self.guardrails.make_room(segment.number + 1)
        return self.segments.by_name[name]

    def decided(
        self, made: Decided, at: float, arm: int, inputs: Inputs | None, offered: Any = None
    ) -> None:
        """`at` is when it was made. `offered` is its available arms, if not all active ones were."""
        now, _, number, _, probability, details = made
        pool, weight, stream = self.pool, 0.0, self.pool.stream
        if details.term is None:
            weight, self.asked = self._weight(probability), self.asked + 1
        if inputs is not None:
            self.setup.encoder.note(inputs)
        segment = self.segment(details.segment) if details.segment else self.segments.rest
        if weight and not self.is_planned:
            if not details.segment or self.segments.trains_pool(segment):  # type: ignore[arg-type]
                pool.learner.played(arm, number)  # type: ignore[union-attr]
            if segment and segment.learner:
                segment.learner.played(arm, number)
        if offered is not None:
            self.offered[:] = offered
        busier = weight * segment.busier if segment else 0.0
        is_due = stream.decide(
            stream.packed, stream.timing, True, now, at, number, arm, probability, weight, busier
        )
        if segment:
            own = segment.stream
            if own.decide(
                own.packed, own.timing, False, now, at, number, arm, probability, weight, 0.0
            ):
                self._review_segment(segment)
        if offered is not None:
            self.offered[:] = self.active
        if details.earlier and self.default is not None:
            self._note_repeat(details, 1.0, 0.0)
        if weight and (group := self._group(details)) is not None and not details.unit:
            lift: Any = self.lift
            if lift.decide(lift.packed, lift.timing, True, now, at, number, group, 0.5, 1.0, 0.0):
                lift.review(now)
        if is_due:
            self.review(after_decision=True)

    def observed(
        self,
        trial: Decided,
        at: float,
        arm: int,
        before: Value | None,
        after: Value,
        inputs: Inputs | None,
    ) -> None:
        """A trial's value is now `after`. It is the trial's first outcome if `before` is None."""
        _, _, number, _, probability, details = trial
        config, stream, now, weight = (
            self.config,
            self.pool.stream,
            self.setup.now,
            self._weight(probability),
        )
        old, new = math.nan if before is None else config.weigh(before), config.weigh(after)
        if config.metrics:
            self.after[1:] = config.listed(after)
            self.before[1:] = config.listed(before) if before is not None else 0.0
        is_due = stream.observe(
            stream.packed, stream.timing, True, now, at, number, arm, weight, old, new
        )
        segment = self.segments.by_name[details.segment] if details.segment else self.segments.rest
        if segment:
            own = segment.stream
            is_own_due = own.observe(
                own.packed, own.timing, False, now, at, number, arm, weight, old, new
            )
        if before is None:
            self.answers += 1
            if not self.by_table and not (
                config.contextual and self.default is not None and number > self.settling
            ):
                self.teach(trial, arm, after, inputs)
        else:
            self.is_revised = True
            if config.contextual and (self.default is None or number <= self.settling):
                # It cannot unlearn, so it gets one more trial in that context, which makes up for it.
                usual = float(np.nan_to_num(stream.stretches[0, arm]["level"]))
                self.teach(trial._replace(number=-1), arm, usual + new - old, inputs)
        if details.earlier:
            is_new = before is None and self.default is None
            self._note_repeat(
                details,
                is_new,
                new - (self.silence[0] if before is None and not is_new else np.nan_to_num(old)),
            )
        if details.holdout and (group := self._group(details)) is not None:
            self._observe_unit(trial, at, group, old, new)
        if segment:
            if is_own_due:
                self._review_segment(segment)
            if details.segment and (
                lacking := self.segments.review_if_due(details.segment, self.answers)
            ):
                self._start_learners(lacking)
        if is_due:
            self.review()

    def teach(self, trial: Decided, arm: int, value: Value, inputs: Inputs | None) -> None:
        """Give one trial to the learners."""
        _, _, number, _, probability, details = trial
        reward, name = self.config.weigh(value), details.segment
        segment = name and self.segments.by_name[name]
        if not segment or self.segments.trains_pool(segment):
            self.pool.learner.learn(arm, reward, probability, number, inputs)  # type: ignore[union-attr]
        if segment:
            if segment.learner:
                segment.learner.learn(arm, reward, probability, number, inputs)
            self.segments.watch(name, arm, reward, inputs)  # type: ignore[arg-type]
        if inputs is not None:
            self.setup.examples.append((arm, value, probability, inputs, name))

    def guard(self, arm: int, name: str | None, values: Any) -> None:
        """Give an outcome's metrics to the guardrails."""
        guardrails, row = (
            self.guardrails,
            self.segments.by_name[name].number + 1 if name else SHARED,
        )
        guardrails.values[:], was = values, guardrails.was_broken.get((row, arm), ())
        if guardrails.observe(guardrails.packed, row, arm, True):
            tests = guardrails.tests[row, arm]
            guardrails.was_broken[row, arm] = broken = np.flatnonzero(tests["broken"]).tolist()
            for place in sorted({*was} ^ {*broken}):
                metric, limit, sign = guardrails.limits[place].tolist()
                means = limit, limit + sign * float(tests[place]["level"]), place in was
                where = name, self.config.metrics[metric]
                self.alerts.append(
                    Change("guardrail", self.setup.now, self.names[arm], *means, *where)
                )

    def withdrawn(
        self, made: Decided, at: float, arm: int, trial: Decided | None, trial_at: float
    ) -> None:
        """A decision was never acted on, and nor was any `trial` that it was the last visit of."""
        segment = self.segment(made.details.segment)
        for one in (self.pool, segment) if segment else (self.pool,):
            one.stream.withdraw(at, made.number, arm, 0.0, 0.0)
        if trial is None:
            return
        segment, weight, self.asked = (
            self.segment(trial.details.segment),
            self._weight(trial.probability),
            self.asked - 1,
        )
        for one in (self.pool, segment) if segment else (self.pool,):
            one.stream.withdraw(trial_at, trial.number, arm, trial.probability, weight)
            if one.learner:
                one.learner.abandon(trial.number, trial.number)
        if (group := self._group(trial.details)) is not None and not trial.details.unit:
            self.lift.withdraw(trial_at, trial.number, group, 0.5, 1.0)  # type: ignore[union-attr]

    def imported(self, made: Decided, arm: int, value: Value, inputs: Inputs | None) -> None:
        """A past trial, which tells nothing of the delays."""
        now, segment = made.time, self.segment(made.details.segment)
        self.after[1:], weight = self.config.listed(value), self._weight(made.probability)
        if inputs is not None:
            self.setup.encoder.note(inputs)
        if not self.by_table:
            self.teach(made, arm, value, inputs)
        for one in (self.pool, segment) if segment else (self.pool,):
            stream, place = one.stream, (False, now, now, 0, arm)
            is_due = stream.decide(stream.packed, stream.timing, *place, math.inf, weight, 0.0)
            stream.observe(
                stream.packed, stream.timing, *place, weight, math.nan, self.config.weigh(value)
            )
            if is_due:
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
                        editing.add_counts(observer.evidence, time, arm, *before, -1.0)
                    editing.add_counts(observer.evidence, time, arm, *counts)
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
        found = self.pool.stream.review(self.setup.now)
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
        return (one.learner for one in (self.pool, *self.segments) if one.learner)

    def strata(self) -> dict[str | None, Observer]:
        return {one.name: one.stream.view() for one in list(self.segments) or [self.pool]}

    def restart(self, keep_horizon: bool = True) -> None:
        for learner in self.learners():
            learner.start(learner.horizon if keep_horizon else 0)

    def set_active(self, active: list[bool]) -> None:
        was, self.offered[:], self.active = self.active, active, active
        if self.shares is not None and was != active:
            self._aim()

    def configure(self, config: Configuration) -> None:
        """Learners start again only if they depend on what has changed."""
        old, self.config, setup = self.config, config, self.setup
        was, now = old.settings, config.settings
        setup.config, setup.encoder = config, RowEncoder(now, self.names, setup.encoder.seen)
        is_reweighed = bool(was.objective and now.objective and was.objective != now.objective)
        for segment in (self.pool, *self.segments):
            with segment.stream.editing() as observer:
                if old.metrics != config.metrics:
                    places = {metric: place for place, metric in enumerate(old.metrics, 1)}
                    editing.change_metrics(observer, [places.get(m, -1) for m in config.metrics])
                if is_reweighed:
                    editing.reweigh(
                        observer, np.array([now.objective.get(m, 0.0) for m in config.metrics])
                    )
        if is_reweighed:
            needed = {metric for metric, weight in now.objective.items() if weight}
            kept = [
                e for e in setup.examples if not isinstance(e[1], dict) or needed <= e[1].keys()
            ]
            setup.examples.clear()
            setup.examples.extend(kept)
        if (was.objective, was.minimize) != (now.objective, now.minimize):
            self.changes, self.banked = ChangeLog(), (0.0, 0.0)
            self.segments.differences.recent[:] = 0.0
        if any(
            getattr(was, n) != getattr(now, n) for n in ("objective", "baseline", "default_reward")
        ):
            self.lift = None
        stays = config.may_be_silent and old.may_be_silent and self.default is not None
        default = config.zero if stays else config.default
        is_rebuilt = _learner_differs(old, config) or _reading(old, self.default) != _reading(
            config, default
        )
        self.settling = (
            setup.number if self.default is None or not old.contextual else self.settling
        )
        self.default, self.shares, self.aimed = default, None, 0
        self._follow(is_reweighed or is_rebuilt)
        if is_rebuilt:
            self.restart(keep_horizon=False)
        for learner in () if is_rebuilt else self.learners():
            learner.follow()
        if (was.guardrails, old.metrics) != (now.guardrails, config.metrics):
            self._restart_guardrails()
        if self.is_planned or now.goal == "decide":
            self.review(everywhere=True)

    def remap_arms(self, config: Configuration, names: list[str], origins: list[int]) -> None:
        """`config` differs from the present one at most in what it says of single arms."""
        earned = self._gain() if -1 not in origins else None
        former, timing = self.setup, unpack(self.pool.stream.timing)
        timing.remap_arms(origins)
        self.config, self.names, self.active = config, names, [True] * len(names)
        numbers = {old: new for new, old in enumerate(origins)}
        examples = [(numbers[arm], *rest) for arm, *rest in former.examples if arm in numbers]
        encoder = RowEncoder(config.settings, names, former.encoder.seen)
        parts = {"encoder": encoder, "allocator": Allocator(timing.arms), "examples": examples}
        self.setup = replace(former, config=config, n_arms=len(names), **parts)
        packed, self.shares, self.aimed = pack(timing), None, 0
        self.changes.moves = [move for move in self.changes.moves if move.arm in names]
        self.guardrails.remap_arms(origins, self.setup.allocator.arrays)
        self.segments.remap_arms(self.setup, origins)
        for segment in (self.pool, *self.segments):
            segment.arm_counts = [segment.arm_counts[o] if o >= 0 else Counts() for o in origins]
            segment.stream.timing = packed
            with segment.stream.editing() as observer:
                observer.remap_arms(origins)
        self._follow()
        for learner in self.learners():
            learner.setup = self.setup
            learner.remap_arms(former, origins)
        if earned is not None:
            self.banked = tuple(
                np.maximum(np.add(self.banked, earned) - self._gain(), [-np.inf, 0]).tolist()
            )
        if self.is_planned or config.settings.goal == "decide":
            self.review(everywhere=True)

    def reset_clock(self, now: float) -> None:
        streams = [one.stream for one in (self.pool, *self.segments)]
        for stream in (*streams, *filter(None, [self.lift])):
            editing.reset_clock(stream.view(), now)
        timing = blank_timing(len(self.names))
        timing.arms = self.setup.allocator.arrays.timing
        timing.arms[:], packed = np.zeros_like(timing.arms), pack(timing)
        for stream in streams:
            stream.timing = packed
        self._follow()
        if self.config.settings.round_seconds is not None:  # it has forgotten all, or overflowed
            self.restart()

    def dump(self) -> Snapshot:
        document = {name: getattr(self, name) for name in _MARKS} | {
            "seen": self.setup.encoder.seen,
            "examples": list(self.setup.examples),
            "changes": [astuple(move) for move in self.changes.moves],
            "shares": None if self.shares is None else self.shares.tolist(),
        }
        arrays = snapshot(self.pool.stream.timing, "timing.") | {
            "guardrails": self.guardrails.tests
        }
        if self.lift:
            arrays |= snapshot(self.lift.packed, "lift.") | snapshot(
                self.lift.timing, "lift-timing."
            )
        for name in ("pool", "segments"):
            document[name], own = getattr(self, name).dump()
            arrays |= prefixed(f"{name}.", own)
        return Snapshot(document, arrays)

    def load(self, document: Mapping[str, Any], arrays: Arrays) -> None:
        def loaded(fresh: Any, prefix: str) -> Any:
            return checked_like(restore(fresh, arrays, prefix), fresh)

        for name in _MARKS:
            setattr(self, name, document[name])
        setup, timing = self.setup, loaded(self.pool.stream.timing, "timing.")
        if not (timing.decisions["arm"] < setup.n_arms).all():
            raise ValueError("a decision is for an arm that it does not have")
        setup.encoder = RowEncoder(self.config.settings, self.names, document["seen"])
        setup.allocator, self.pool.stream.timing = Allocator(timing.arms), pack(timing)
        setup.examples.extend(map(tuple, document["examples"]))
        self.changes, self.shares = ChangeLog(document["changes"]), document["shares"]
        self.shares = None if self.shares is None else np.array(self.shares)
        self.guardrails = self._new_guardrails()
        self.guardrails.load(arrays["guardrails"])
        if "lift.late" in arrays:
            timing = pack(loaded(blank_timing(2), "lift-timing."))
            self.lift = Stream(loaded(blank_observer(2), "lift."), timing, True)
        self.pool.load(setup, document["pool"], under("pool.", arrays))
        self.segments.load(document["segments"], under("segments.", arrays))
        self.guardrails.make_room(len(self.segments.by_name))
        self._follow()

    def _follow(self, remeasure: bool = False) -> None:
        """Tell every table what the rewards now mean, and share one set of buffers among them."""
        config, default = self.config, self.default
        self.by_table = not config.contextual and (self.by_table or default is not None)
        self.is_planned = self.by_table and config.policy.has(Trait.PLANS)
        self.silence = [math.nan] * (len(config.metrics) + 1)
        if default is not None:
            self.silence = [config.weigh(default), *np.nan_to_num(config.listed(default)).tolist()]
        self.before, self.after = np.zeros(len(self.silence)), np.zeros(len(self.silence))
        self.offered, self._is_weighted = np.array(self.active), config.contextual
        for segment in (self.pool, *self.segments):
            self._instruct(segment, remeasure)
        if self.lift is None and config.settings.holdout:
            self.lift = Stream(blank_observer(2), pack(blank_timing(2)), True)
        if self.lift:
            with self.lift.editing() as observer:
                observer.evidence.silence[0], observer.evidence.window = (
                    self.silence[0],
                    config.window,
                )
                observer.watched[0] = False

    def _instruct(self, segment: Segment, remeasure: bool = False) -> None:
        config = self.config
        with segment.stream.editing() as observer:
            evidence, guarded = observer.evidence, config.settings.guardrails or ()
            evidence.silence[:], evidence.sign, evidence.window = (
                self.silence,
                config.sign,
                config.window,
            )
            evidence.round_seconds = config.settings.round_seconds or 0.0
            observer.before, observer.after, observer.offered = (
                self.before,
                self.after,
                self.offered,
            )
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
            return None if 0.9 < found.answer_rate < 2 else self.default
        # Where all rewards are equal, silence is all that tells the arms apart.
        is_rare = found.answer_rate < (0.8 if found.is_constant else 0.5)
        return self.config.zero if after_decision and is_rare and self.may_be_silent() else None

    def _switch(self, default: Value | None, by_table: bool) -> None:
        is_reread, was_planned = (default is None) != (self.default is None), self.is_planned
        self.default, self.by_table = default, by_table
        self.settling = self.setup.number if is_reread else self.settling
        self._follow(is_reread)
        if self.is_planned:
            for segment in (self.pool, *self.segments):
                self._after_review(segment, segment.stream.review(self.setup.now))
        elif not self.config.contextual and (is_reread or was_planned or not by_table):
            self.restart()
        if is_reread:
            self._restart_guardrails()

    def _review_segment(self, segment: Segment) -> None:
        self._after_review(segment, segment.stream.review(self.setup.now))

    def _after_review(self, segment: Segment, found: Review) -> None:
        stream, learner, now = segment.stream, segment.learner, self.setup.now
        is_pooled = segment is self.pool and self.segments.rest is not None
        is_taught = learner is not None and self.by_table and not self.is_planned
        is_guarded = self.guardrails.limits.size and self.default is not None and not is_pooled
        if is_taught or is_guarded:
            rows = stream.untaught(now, 50_000 // len(self.names))
            if is_taught:
                learner.teach(rows)  # type: ignore[union-attr]
            for row in rows if is_guarded else ():
                self.guard(int(row[ARM]), segment.name, row[VALUES + 1 :])
        if (
            learner
            and not (self.is_planned or self.config.contextual)
            and (self.by_table or self.is_revised)
        ):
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
                self.alerts += filter(None, [self.changes.add(move, is_pooled)])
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
        pool, strata = self.pool.stream.view(), [one.evidence for one in self.strata().values()]
        cells = cells_of(strata, unpack(self.pool.stream.timing).delays, 0, self.setup.now)
        active = np.array(self.active)
        self.shares = (
            top_two(cells, self.config.sign, active) if cells.trials.any() else active + 1e-9
        )
        if self.shares is not None and self.is_planned and pool.plan.way > 0:
            self.shares[pool.plan.outages[:, 0] > 0] *= 0.05

    def _gain(self) -> tuple[float, float]:
        strata = [observer.evidence for observer in self.strata().values()]
        return gain(cells_of(strata, unpack(self.pool.stream.timing).delays, 0, self.setup.now))

    def _weight(self, probability: float) -> float:
        """Arms that are chosen by context compare fairly only if each trial is weighted."""
        return min(1 / (len(self.names) * probability), MOST_WEIGHT) if self._is_weighted else 1.0

    def _group(self, details: Details) -> int | None:
        is_unit = details.holdout and self.lift and (details.position or 1) == 1
        return int(details.holdout.held_out) if is_unit else None  # type: ignore[union-attr]

    def _observe_unit(self, trial: Decided, at: float, group: int, old: float, new: float) -> None:
        """A key that had to change arm is still one trial of its group."""
        lift, number = self.lift, trial.number
        if unit := trial.details.unit:
            at, number, earlier = unit
            if earlier is not None:
                if self.default is None:
                    return
                surplus = self.config.weigh(earlier) - self.silence[0]
                old, new = surplus + (self.silence[0] if math.isnan(old) else old), surplus + new
        if lift.observe(
            lift.packed, lift.timing, True, self.setup.now, at, number, group, 1.0, old, new
        ):  # type: ignore[union-attr]
            lift.review(self.setup.now)  # type: ignore[union-attr]

    def _note_repeat(self, details: Details, count: float, surplus: float) -> None:
        segment = self.segment(details.segment) or self.pool
        segment.stream.note_repeat(*details.earlier, count, surplus)  # type: ignore[misc]

    def _blank_stream(self, n_arms: int, timing: Timing) -> Stream:
        return Stream(blank_observer(n_arms, len(self.config.metrics) + 1), pack(timing), True)

    def _new_guardrails(self) -> Guardrails:
        limits, arrays = self.config.settings.guardrails or {}, self.setup.allocator.arrays
        arrays.ranks[:] = arrays.probes[:] = 0.0
        return Guardrails(limits, self.config.metrics, arrays)

    def _restart_guardrails(self) -> None:
        self.guardrails = guardrails = self._new_guardrails()
        guardrails.make_room(len(self.segments.by_name))
        for segment in (
            (self.pool, *self.segments.by_name.values()) if guardrails.limits.size else ()
        ):
            most = max(2000 // (10 if segment.name else 1), 1)
            for row in segment.stream.replayed(self.setup.now, most, for_good=False):
                guardrails.values[:] = row[VALUES + 1 :]
                guardrails.observe(guardrails.packed, segment.number + 1, int(row[ARM]), False)
        guardrails.load(guardrails.tests)


def _reading(config: Configuration, default: Value | None) -> float | None:
    """What silence counts as, for a learner that reads the table."""
    return None if default is None or config.contextual else config.weigh(default)


def _learner_differs(old: Configuration, new: Configuration) -> bool:
    was, now = old.settings, new.settings
    inputs = [(s.features or {}, s.arm_feature_kinds or {}) for s in (was, now)]
    return (
        (was.policy, was.horizon, was.minimize) != (now.policy, now.horizon, now.minimize)
        or (now.objective is not None and was.objective != now.objective)
        or (old.scaling != new.scaling and not new.policy.has(Trait.SCALE_FREE))
        or (new.contextual and repr(inputs[0]) != repr(inputs[1]))  # their order matters too
        or (was.round_seconds is not None and now.round_seconds is None)
    )
