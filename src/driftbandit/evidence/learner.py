"""Any policy's learner, behind the few calls that traffic in real time needs."""

from typing import Any

import numpy as np

from driftbandit.evidence.overdue import latest_place
from driftbandit.evidence.playback import ARM, SHARE, VALUES
from driftbandit.kernel import lean_kernel


@lean_kernel
class Wrapped:
    """Holds a request's arrays beside the learner, so that a call passes only numbers.

    The two rings hold its latest decisions. One that leaves them unanswered is abandoned, or it
    would count as pending for as long as its reward may come.
    """

    learner: Any
    origin: float  # the learner maximises (reward - origin) / unit
    unit: float
    least: float  # of the rewards that it may be given
    greatest: float
    available: np.ndarray
    context: np.ndarray
    preferences: np.ndarray
    numbers: np.ndarray
    waiting: np.ndarray  # each one's arm, or -1 once it has been answered
    first_number: int  # it has seen no earlier decision
    count: int = 0

    def prefer(self) -> None:
        self.learner.probabilities(self.available, self.context, self.preferences)

    def played(self, arm: int, number: int) -> int:
        """Gives the rounds so far."""
        slot = self.count % len(self.numbers)
        if self.waiting[slot] >= 0:
            self.learner.abandon(self.waiting[slot])
        self.numbers[slot], self.waiting[slot] = number, arm
        self.count += 1
        self.learner.played(arm)
        return self.learner.rounds

    def learn(self, arm: int, reward: float, probability: float, number: int) -> int:
        """A decision that it has not seen is first played. Gives the rounds so far."""
        learner, size = self.learner, len(self.numbers)
        place = latest_place(self.numbers, self.count, number) if number >= 0 else -1
        if place >= 0:
            self.waiting[place % size] = -1
        elif self.count > size and self.first_number <= number < self.numbers[self.count % size]:
            place = self.count - size - 1
        else:
            learner.played(arm)
            place = self.count - 1
        gain = (min(max(reward, self.least), self.greatest) - self.origin) / self.unit
        round = max(learner.rounds - self.count + place, 0)
        learner.learn(arm, gain, probability, round, self.context)
        return learner.rounds

    def abandon(self, first: int, last: int) -> None:
        """The decisions with these numbers, and between them, will get no reward."""
        if (
            self.count == 0
            or self.numbers[max(self.count - len(self.numbers), 0) % len(self.numbers)] > last
        ):
            return
        for slot in range(min(self.count, len(self.numbers))):
            if self.waiting[slot] >= 0 and first <= self.numbers[slot] <= last:
                self.learner.abandon(self.waiting[slot])
                self.waiting[slot] = -1

    def teach(self, rows: np.ndarray) -> int:
        """Trials from the table. Each answers the oldest waiting decision of its arm, if any."""
        size = len(self.numbers)
        oldest = max(self.count - size, 0)
        for row in range(len(rows)):
            arm, number = int(rows[row, ARM]), -1
            while oldest < self.count and self.waiting[oldest % size] < 0:
                oldest += 1
            for place in range(oldest, self.count):
                if self.waiting[place % size] == arm:
                    number = self.numbers[place % size]
                    break
            if number < 0 and self.count > size:
                number = self.first_number
            self.learn(arm, rows[row, VALUES], rows[row, SHARE], number)
        return self.learner.rounds


def wrap(
    learner: Any,
    scaling: tuple[float, float],
    bounds: tuple[float, float],
    available: np.ndarray,
    preferences: np.ndarray,
    first_number: int = 0,
    remembered: int = 1024,
) -> Wrapped:
    rings = np.zeros(remembered, np.int64), np.full(remembered, -1, np.int32)
    request = available, np.zeros_like(learner.context), preferences
    return Wrapped(learner, *scaling, *bounds, *request, *rings, first_number)
