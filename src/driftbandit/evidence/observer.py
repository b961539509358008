"""Takes one stream of decisions and outcomes into its table, and reviews that between periods.

A learner hears of a prompt outcome at once. Where silence counts, or outcomes are late or often
revised, the table stands between: the default policy allocates by its plan, and any other learner
is taught the periods that have settled.
"""

import math
from collections.abc import Sequence

import numpy as np

from driftbandit.evidence import changes
from driftbandit.evidence import periods as column
from driftbandit.evidence.delays import Delays
from driftbandit.evidence.evidence import ROOM, Evidence, blank_evidence
from driftbandit.evidence.periods import LEAST_SIZE, by_arm, routine
from driftbandit.evidence.plan import Plan, blank_plan
from driftbandit.kernel import inline, lean_kernel

LATE_SECONDS, LATE_TRIALS = 60.0, 20  # an outcome is late after both
LATELY = 200.0  # outcomes
PROMPT_SIZE, MOST_SIZE = 128.0, 1000.0  # decisions in a period
COUNTS_A_PERIOD = 20.0  # where outcomes are late


@lean_kernel
class Observer:
    """Write an outcome's metrics to `after`, and a revised one's former ones to `before`.

    Each method says whether a review is due, which must then come before the next.
    """

    evidence: Evidence
    plan: Plan
    stretches: np.ndarray  # [metric, arm]
    watched: np.ndarray  # the metrics whose changes matter
    taught: np.ndarray
    before: np.ndarray
    after: np.ndarray
    offered: np.ndarray
    plans: bool = False  # the policy allocates by the plan, when it is `by_table`
    by_table: bool = False
    has_ended: bool = False  # time ended the period before the latest decision's
    late: float = 0.0  # the shares of recent outcomes that were late, and that were revisions
    revised: float = 0.0
    news: float = 0.0  # outcomes since the last review

    def show(self, time: float, number: int, arm: int) -> int:
        """Count a decision, and give its period."""
        periods = self.evidence.periods
        count, was_open = periods.count, periods.is_open
        period = periods.place(time, number)
        self.has_ended = was_open and period == count
        self.evidence.show(period, arm, 1.0)
        return period

    def decide(
        self, time: float, number: int, arm: int, probability: float, weight: float, busier: float
    ) -> bool:
        """A decision among the `offered` arms. With a weight of 0 it is no trial."""
        period = self.show(time, number, arm)
        if weight > 0.0:
            self.evidence.add_trial(period, arm, probability, weight)
            self.evidence.offer(period, self.offered)
            self.evidence.periods.cells[period, arm, column.BUSIER] += busier
        return self.is_due(period)

    def is_due(self, period: int) -> bool:
        periods = self.evidence.periods
        is_full = period == periods.count - 1 and periods.spans[period].shown >= periods.size
        return is_full or self.has_ended or periods.count + 2 > len(periods.spans)

    def observe(self, made: float, number: int, arm: int, now: float, weight: float) -> bool:
        """A trial's first outcome."""
        evidence = self.evidence
        period = evidence.periods.find(made, number)
        if period < 0:
            return False
        evidence.add_outcomes(period, arm, weight, self.after)
        if not self.by_table:
            evidence.periods.cells[period, arm, column.TAUGHT] += weight
            self.taught[arm] += weight * self.after[0]
        spans, latest = evidence.periods.spans, evidence.periods.count - 1
        is_late = now - made > LATE_SECONDS and period < latest
        is_late &= period < latest - 1 or spans[latest].shown >= LATE_TRIALS
        rate = 1.0 / min(max(evidence.outcomes, 10.0), LATELY)
        self.late += rate * (is_late - self.late)
        self.revised -= rate * self.revised
        is_prompt = period >= latest - 1 and not evidence.is_silent()
        if is_prompt and changes.is_surprised(self.stretches[0, arm], self.after[0]):
            return True
        return self._has_news()

    def revise(self, made: float, number: int, arm: int, weight: float) -> bool:
        evidence = self.evidence
        period = evidence.periods.find(made, number)
        if period < 0:
            return False
        evidence.revise(period, arm, weight, self.before, self.after)
        self.revised += (1.0 - self.revised) / min(max(evidence.outcomes, 50.0), LATELY)
        return self._has_news()

    def time_outcome(
        self, delays: Delays, arm: int, made: float, now: float, is_first: bool
    ) -> None:
        """Where silence counts, an outcome that equals it tells nothing of the delays."""
        evidence = self.evidence
        if not evidence.is_silent():
            weight = 1.0 if is_first else 0.0
        elif is_first:
            weight = 0.0
            for metric in range(len(self.after)):
                weight = 1.0 if self.after[metric] != evidence.silence[metric] else weight
        else:
            way = math.copysign(max(evidence.typical, 1e-300), evidence.gains - evidence.losses)
            weight = min(max((self.after[0] - self.before[0]) / way, -3.0), 3.0)
        if weight != 0.0:
            delays.observe(arm, made, now, weight)

    def _has_news(self) -> bool:
        self.news += 1.0
        return self.news > min(0.1 * self.evidence.outcomes, 4.0 * self.evidence.periods.size)

    def remap_arms(self, origins: Sequence[int]) -> None:
        self.evidence.periods.remap_arms(origins)
        blank = changes.blank_stretches(1, len(self.watched))
        self.stretches = np.concatenate([self.stretches, blank], axis=1).take(origins, axis=1)
        self.taught, self.plan = by_arm(self.taught, origins), blank_plan(len(origins))
        self.offered = np.ones(len(origins), np.bool_)


@routine
def review(observer: Observer, delays: Delays, now: float) -> bool:
    """End the period, and say whether an arm's mean has changed. A plan is then due too."""
    evidence, plan, found = observer.evidence, observer.plan, False
    periods, arms = evidence.periods, len(observer.taught)
    periods.make_room(evidence.silence)
    if periods.count == 0:
        return False
    latest = periods.spans[periods.count - 1]
    is_planned = observer.plans and observer.by_table
    # A period that has just begun goes on, and so does a short one unless the plan has changed.
    if latest.shown > 1.0 and (is_planned or latest.shown >= 4.0):
        periods.is_open = False
    is_late = observer.late > 0.3 or (evidence.is_silent() and delays.rates[arms] < 0.5)
    for metric in range(len(observer.watched)):
        if observer.watched[metric]:
            stretches = observer.stretches[metric]
            found |= changes.scan(stretches, evidence, delays, metric, now, is_late)
    most = PROMPT_SIZE
    if is_planned:  # long enough for some news, however rare the rewards are
        most = min(COUNTS_A_PERIOD * evidence.trials / max(plan.fitted_at, 1e-9), MOST_SIZE)
    periods.size = max(min(evidence.trials / 40.0, most), LEAST_SIZE, 2.0 * arms)
    observer.news = 0.0
    return found


@inline
def needs_table(observer: Observer) -> bool:
    """Whether outcomes are so late, or so often revised, that the table must stand between."""
    bar = 0.1 if observer.by_table else 0.3
    return (observer.plans and observer.late > bar) or observer.revised > bar / 6


def blank_observer(n_arms: int, n_metrics: int = 1, room: int = ROOM) -> Observer:
    """The objective is one of the metrics, and the only one that is watched."""
    evidence, watched = blank_evidence(n_arms, n_metrics, room), np.arange(n_metrics) == 0
    stretches, values = changes.blank_stretches(n_arms, n_metrics), np.zeros((2, n_metrics))
    rest = np.zeros(n_arms), values[0], values[1], np.ones(n_arms, np.bool_)
    return Observer(evidence, blank_plan(n_arms), stretches, watched, *rest)
