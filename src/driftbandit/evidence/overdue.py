"""Finds arms that have stopped answering, before their decisions time out.

Suppose that an arm usually answers 90% of its decisions within a second. Six in a row that are
still unanswered after a second then have a chance of one in a million. An arm is overdue when its
latest decisions are that much likelier if all of them hang, or a part. This is for arms that
answer most decisions. Where conversions stop, the table shows it.
"""

import math
from collections.abc import Sequence

import numpy as np

from driftbandit.evidence.delays import Delays, bin_of, blank_delays
from driftbandit.evidence.periods import by_arm
from driftbandit.kernel import inline, lean_kernel
from driftbandit.kernel.state import record_dtype

RECENT = 4096  # decisions
CHECK_SECONDS = 0.1
OVERDUE, COMMON_ARMS = 14.0, 5  # nats; and so many overdue at once are no fault of theirs
ANSWERED = (0.5, 0.8)  # the parts of its usual answers that an arm which hangs in part still gives
HOLD_SECONDS = 40.0  # for such an arm. By then the policy has seen its timeouts, or none are coming
USUALLY = 0.75  # the share of its decisions that an arm must have answered, to be overdue
TIMELY = 0.97  # an answer that is slower than this share of the arm's may be a timeout
ENOUGH = 300  # answers, beyond which a check looks no further back

DECISION = record_dtype(time=float, arm=np.int32, answered=bool)
ARM = record_dtype(
    since=int,  # earlier decisions have been judged
    held_at=float,
    wanted=int,  # answers, which release it. 0 unless it is overdue
    whole=float,  # these are working space: the evidence for each kind of hang
    parts=(float, 2),
    worst=float,
    silent=int,
)


@inline
def latest_place(numbers: np.ndarray, count: int, number: int) -> int:
    """The place of a number among the `count` that were put into this ring in order, or -1."""
    low, high = max(count - len(numbers), 0), count
    middle = high - 1
    while low < high:
        found = numbers[middle % len(numbers)]
        if found == number:
            return middle
        low, high = (middle + 1, high) if found < number else (low, middle)
        middle = (low + high) // 2
    return -1


@lean_kernel
class Timing:
    """When a bandit's outcomes come, over all its segments."""

    delays: Delays
    numbers: np.ndarray  # two rings, of the latest decisions
    decisions: np.ndarray
    arms: np.ndarray
    count: int = 0
    answers: int = 0
    check_at: float = -math.inf
    newly: int = 0  # arms that have become overdue since any answered, or -1 if all are silent

    def decided(self, now: float, number: int, arm: int) -> None:
        if now >= self.check_at:
            self.check_at = now + CHECK_SECONDS
            if self.count > self.answers + 3 and self.newly >= 0:
                self._check(now)
        self.numbers[self.count % RECENT] = number
        decision = self.decisions[self.count % RECENT]
        decision.time, decision.arm, decision.answered = now, arm, False
        self.count += 1

    def answered(self, number: int, arm: int, made: float) -> bool:
        """Whether its delay is a usual one, and not the timeout of a hang."""
        own, place = self.arms[arm], latest_place(self.numbers, self.count, number)
        self.answers += 1
        if place >= 0:
            self.decisions[place % RECENT].answered = True
        if made >= own.held_at:
            for other in range(len(self.arms) if self.newly < 0 else 0):
                self.arms[other].since = self.count
            self.newly = 0
            waited = max(self.decisions[(self.count - 1) % RECENT].time - made, 0.0)
            if own.wanted and self.delays.arrived[arm, int(bin_of(waited))] < TIMELY:
                own.wanted -= 1
                own.since = place
        return made >= own.held_at or own.wanted == 0

    def forget(self, number: int) -> None:
        place = latest_place(self.numbers, self.count, number)
        if place >= 0:
            self.decisions[place % RECENT].arm, self.answers = -1, self.answers + 1

    def _check(self, now: float) -> None:
        delays, arms = self.delays, self.arms
        common = len(arms)
        oldest = self.decisions[self.count % RECENT if self.count >= RECENT else 0].time
        if delays.rates[common] < 0.5 or now - oldest <= 2.0 * delays.reports[common].interval:
            return
        for arm in range(common):
            own = arms[arm]
            own.whole, own.worst, own.silent, own.parts[0], own.parts[1] = 0.0, 0.0, 0, 0.0, 0.0
        answers, others = 0, 0.0
        for place in range(self.count - 1, max(self.count - RECENT, 0) - 1, -1):
            decision = self.decisions[place % RECENT]
            arm, own = decision.arm, arms[decision.arm]
            if arm < 0 or place < own.since:
                continue
            if decision.answered:
                answers, own.silent = answers + 1, -1
                own.parts[0] += math.log(ANSWERED[0])
                own.parts[1] += math.log(ANSWERED[1])
                if answers > ENOUGH:
                    break
                continue
            row = arm if delays.counts[arm] >= 4.0 else common
            interval = max(delays.reports[arm].interval, delays.reports[common].interval)
            age = now - decision.time - 2.0 * interval
            if age <= 0.0 or delays.counts[row] == 0.0:
                continue
            arrived = delays.arrived[arm, int(bin_of(age))]
            chance = min(delays.rates[row], 1.0) * arrived
            if answers == own.wanted == 0:  # this very silence has lowered a little-used arm's rate
                rate = delays.rates[arm if delays.counts[arm] >= ENOUGH else common]
                others -= math.log1p(-min(rate * arrived, 0.8))
            # Each silent decision counts among the usual ones for the next, as in Laplace's rule.
            chance *= delays.counts[row] / (delays.counts[row] + 1.0 + max(own.silent, 0))
            if own.silent >= 0:
                own.silent += chance > 0.0
                own.whole -= math.log1p(-chance) if delays.counts[arm] else 0.0
            if age < HOLD_SECONDS and row == arm:
                for kind in range(2):
                    odds = chance / (1.0 - min(chance, 0.97))
                    own.parts[kind] += math.log1p((1.0 - ANSWERED[kind]) * odds)
                    own.worst = max(own.worst, own.parts[kind])
        if answers == 0:  # such a check reads the whole ring, and long delays need few of them
            self.check_at = now + max(CHECK_SECONDS, 0.01 * delays.quantile(common, 0.5))
        held = 0
        for arm in range(common):
            own = arms[arm]
            answers_most = delays.rates[arm] > USUALLY or own.held_at != 0.0
            if own.wanted == 0 and answers_most and max(own.whole, own.worst - 4.0) > OVERDUE:
                own.wanted, own.held_at = 1 if own.whole > OVERDUE else 5, now
                self.newly, others = self.newly + 1, 0.0
            elif own.wanted > 1 and now > own.held_at + HOLD_SECONDS:
                own.wanted, own.since = 0, self.count
            held += own.wanted > 0
        # Traffic has moved to other arms. If they are silent too, the fault lies elsewhere.
        if self.newly and (others > 3.0 * OVERDUE or self.newly >= COMMON_ARMS or held == common):
            self.newly = -1
            for arm in range(common):
                arms[arm].wanted = 0

    def remap_arms(self, origins: Sequence[int]) -> None:
        self.delays.remap_arms(origins)
        numbers = np.full(len(self.arms) + 1, -1)
        numbers[list(origins)], numbers[-1] = range(len(origins)), -1
        self.decisions["arm"], self.arms = (
            numbers[self.decisions["arm"]],
            by_arm(self.arms, origins),
        )


def blank_timing(n_arms: int) -> Timing:
    rings = np.zeros(RECENT, np.int64), np.zeros(RECENT, DECISION)
    return Timing(blank_delays(n_arms), *rings, np.zeros(n_arms, ARM))
