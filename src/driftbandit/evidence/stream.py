"""An observer in native memory, with its compiled calls. A bandit has one, and each segment."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from driftbandit.evidence import periods as column
from driftbandit.evidence.delays import Delays
from driftbandit.evidence.evidence import SCATTER, SUM, Evidence, N, read
from driftbandit.evidence.observer import Observer, needs_table, review
from driftbandit.evidence.overdue import Timing
from driftbandit.evidence.periods import routine
from driftbandit.evidence.plan import replan
from driftbandit.evidence.playback import has_drifted, untaught
from driftbandit.kernel import inline, pack, unpack
from driftbandit.kernel.background import compiled
from driftbandit.kernel.packing import part

RECENT = 1500.0  # trials, or so many rewards where those are rare


class Review(NamedTuple):
    has_changed: bool  # an arm's mean, as its stretch says
    needs_table: bool
    answer_rate: float  # the outcomes that a trial may have in the end
    is_constant: bool  # all the rewards are equal


class Stream:
    """Only the stream that has all of a bandit's decisions `is_timed`, and informs its timing."""

    def __init__(self, observer: Observer, timing: Any, is_timed: bool) -> None:
        self.packed, self.timing, self.is_timed = pack(observer), timing, is_timed
        self.stretches, self.taught = observer.stretches, observer.taught
        own, numbers = (self.packed, timing, is_timed), (0.0, 0.0, 0, 0, 0.0, 0.0, 0.0)
        self.decide, self.observe = bound(decide, own, *numbers), bound(observe, own, *numbers)
        self.observe_untimed = partial(self.observe.func, self.packed, timing, False)
        self.prefer = bound(_prefer, own[:1], observer.offered, observer.taught)
        self.is_planned = observer.plans and observer.by_table
        evidence, self._delays = part(self.packed, "evidence"), part(timing, "delays")
        self._review = bound(_review, (self.packed, self._delays, is_timed), 0.0, lean=False)
        planning = part(self.packed, "plan"), evidence, self._delays
        self._replan = bound(replan, planning, 0.0, False, False, lean=False)
        self._calls: dict[Callable[..., Any], Callable[..., Any]] = {}

    def view(self) -> Observer:
        """Its arrays are the live ones."""
        periods = (observer := unpack(self.packed)).evidence.periods
        periods.spans = periods.spans.view(column.SPAN)  # one that grew natively has no attributes
        return observer

    @contextmanager
    def editing(self) -> Iterator[Observer]:
        yield (observer := self.view())
        self.__init__(observer, self.timing, self.is_timed)  # type: ignore[misc]

    def review(self, now: float, is_routine: bool = False) -> Review:
        found = Review(*self._review(now))
        if self.is_planned:
            self._replan(now, False, is_routine)
        return found

    def delays(self, now: float) -> Delays:
        """A copy, which is up to date."""
        arguments = part(self.packed, "evidence"), copy.deepcopy(self._delays), float(now)
        compiled(_review_delays, *arguments, lean=False)(*arguments)
        return unpack(arguments[1])

    def imported(self, now: float, arm: int, weight: float, reward: float) -> bool:
        """A past trial with its outcome, which tells nothing of the delays."""
        place = now, now, 0, arm
        is_due = self.decide.func(self.packed, self.timing, False, *place, math.inf, weight, 0.0)
        self.observe_untimed(*place, weight, math.nan, reward)
        return is_due

    def withdraw(
        self, made: float, number: int, arm: int, probability: float, weight: float
    ) -> None:
        """Take out a trial or, with a weight of 0, a decision that was shown."""
        self._call(_withdraw, self.packed, self.is_timed, made, number, arm, probability, weight)

    def note_repeat(self, earlier: float, total: float, count: float, surplus: float) -> None:
        self._call(_note_repeat, self.packed, *map(float, (earlier, total, count, surplus)))

    def untaught(self, now: float, most: int) -> np.ndarray:
        """The settled trials that no learner has had, as rows of playback.py."""
        return self._call(_untaught, self.packed, now, most)

    def replayed(self, now: float, most: int, for_good: bool = True) -> np.ndarray:
        """The latest settled trials, for a new learner. Only the busiest arms' are cut short."""
        observer = self.view() if for_good else copy.deepcopy(self.view())
        periods = observer.evidence.periods
        periods.cells[..., column.TAUGHT] = observer.taught[:] = 0.0
        trials = np.sort(periods.cells[: periods.count, :, column.TRIALS].sum(axis=0))
        each = (most - trials.cumsum() + trials) / np.arange(len(trials), 0, -1)
        return self._call(_untaught, pack(observer), now, max(int(each.max()), 1))

    def has_drifted(self, now: float) -> bool:
        return self._call(_has_drifted, self.packed, now)

    def recent(self, now: float) -> np.ndarray:
        """[trials, mean or variance; arm], lately."""
        return self._call(_recent, self.packed, now)

    def _call(self, driver: Callable[..., Any], packed: Any, *numbers: Any) -> Any:
        if driver not in self._calls:
            self._calls[driver] = compiled(driver, packed, self.timing, *numbers, lean=False)
        return self._calls[driver](packed, self.timing, *numbers)


def bound(driver: Any, states: tuple[Any, ...], *examples: Any, **options: bool) -> Any:
    """A compiled driver that has been given its first arguments."""
    return partial(compiled(driver, *states, *examples, **options), *states)


@inline
def decide(
    observer: Observer,
    timing: Timing,
    is_timed: bool,
    now: float,
    made: float,
    number: int,
    arm: int,
    probability: float,
    weight: float,
    busier: float,
) -> bool:
    if is_timed and made == now and weight:
        timing.decided(now, number, arm)
    return observer.decide(made, number, arm, probability, weight, busier)


@inline
def observe(
    observer: Observer,
    timing: Timing,
    is_timed: bool,
    now: float,
    made: float,
    number: int,
    arm: int,
    weight: float,
    before: float,
    after: float,
) -> bool:
    """`before` is NaN for a trial's first outcome. The other metrics are in the observer."""
    observer.before[0], observer.after[0], is_first = before, after, math.isnan(before)
    if is_timed and (not is_first or timing.answered(number, arm, made)):
        observer.time_outcome(timing.delays, arm, made, now, is_first)
    if is_first:
        return observer.observe(made, number, arm, now, weight)
    return observer.revise(made, number, arm, weight)


def _withdraw(
    observer: Observer,
    timing: Timing,
    is_timed: bool,
    made: float,
    number: int,
    arm: int,
    probability: float,
    weight: float,
) -> None:
    period = observer.evidence.periods.find(made, number)
    if period >= 0:
        if weight:
            observer.evidence.add_trial(period, arm, probability, -weight)
        else:
            observer.evidence.show(period, arm, -1.0)
    if is_timed and not weight:
        timing.forget(number)


def _note_repeat(
    observer: Observer, timing: Timing, earlier: float, total: float, count: float, surplus: float
) -> None:
    observer.evidence.note_repeat(earlier, total, count, surplus)


def _prefer(observer: Observer, available: np.ndarray, out: np.ndarray) -> None:
    observer.plan.probabilities(available, out)


@routine
def _review_delays(evidence: Evidence, delays: Delays, now: float) -> None:
    if evidence.periods.count:
        memory = evidence.window if evidence.is_silent() else 0.0
        delays.review(evidence.periods, now, evidence.window, memory)


def _review(observer: Observer, delays: Delays, is_timed: bool, now: float) -> tuple[Any, ...]:
    evidence = observer.evidence
    if is_timed:
        _review_delays(evidence, delays, now)
    has_changed, common = review(observer, delays, now), len(observer.taught)
    rate = delays.rates[common] * (1.0 + min(delays.tails[common], 1.0))
    return has_changed, needs_table(observer), rate, evidence.least[0] == evidence.greatest[0]


def _untaught(observer: Observer, timing: Timing, now: float, most: int) -> np.ndarray:
    return untaught(observer.evidence, timing.delays, now, most, observer.taught)


def _has_drifted(observer: Observer, timing: Timing, now: float) -> bool:
    return has_drifted(observer.evidence, timing.delays, now, observer.taught)


def _recent(observer: Observer, timing: Timing, now: float) -> np.ndarray:
    evidence, cells = observer.evidence, read(observer.evidence, timing.delays, 0, now)
    rarity = evidence.trials * evidence.typical / max(evidence.gains + evidence.losses, 1e-300)
    left = RECENT * max(evidence.trials / max(evidence.outcomes, 1.0), 0.5 * rarity, 1.0)
    out = np.zeros((3, cells.shape[2]))
    for period in range(cells.shape[1] - 1, -1, -1):
        for arm in range(cells.shape[2] if left > 0.0 else 0):
            n = cells[N, period, arm]
            if n:
                apart, count = cells[SUM, period, arm] / n - out[1, arm], out[0, arm] + n
                out[2, arm] += cells[SCATTER, period, arm] + apart * apart * n * out[0, arm] / count
                out[0, arm], out[1, arm], left = count, out[1, arm] + apart * n / count, left - n
    for arm in range(cells.shape[2]):
        out[2, arm] /= max(out[0, arm], 1e-9)
    return out
