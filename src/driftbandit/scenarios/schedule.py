"""Puts a scenario in real time: when each visit comes, and when its outcome is reported."""

from dataclasses import dataclass

import numpy as np

HOUR, DAY = 3600.0, 86_400.0
MONDAY = 1_704_067_200.0  # a midnight in UTC
MAX_VISITS = 2 * 10**7  # a run holds seven numbers for each
_UNITS = (DAY, "day"), (HOUR, "hour"), (60, "minute"), (1, "second")


@dataclass(frozen=True, eq=False)
class Schedule:
    """A round is a visit. Times are in seconds from `start`, which is a midnight."""

    times: np.ndarray
    delay: float = 0.0  # the median, of lognormal delays
    interval: float = 0.0  # between the jobs that report outcomes, if they come in batches
    lag: float = 3 * HOUR  # from the end of an interval to its job
    silent: bool = True  # a reward of 0 is never reported
    sigma: float = 1.2
    lifetimes: np.ndarray | None = None  # [arm]: its first round, and the round after its last
    start: float = MONDAY

    @property
    def days(self) -> int:
        return int(self.times[-1] // DAY) + 1

    def describe(self) -> str:
        """
        >>> Schedule(np.zeros(1), delay=2 * HOUR).describe()
        'Half of the outcomes come within 2 hours. A 0 is never reported.'
        """
        size, unit = next(pair for pair in _UNITS if self.delay >= pair[0] or pair[0] == 1)
        count = self.delay / size
        late = f"Half of the outcomes come within {count:.3g} {unit}{'s' * (count != 1)}."
        parts = [late] * (self.delay > 0)
        if self.interval:
            parts.append(f"A nightly job reports {'them' if parts else 'every outcome'}.")
        return (
            " ".join(parts + ["A 0 is never reported."] * self.silent) or "Outcomes come at once."
        )

    def reported(self, seed: int) -> np.ndarray:
        """When each visit's outcome is reported."""
        times, every = self.times, self.interval
        if self.delay:
            factors = np.random.default_rng(seed).standard_normal(len(times))
            times = times + self.delay * np.exp(self.sigma * factors)
        return (np.floor(times / every) + 1) * every + self.lag if every else times

    def offered(self, round: int, n_arms: int) -> tuple[np.ndarray, int]:
        """Which arms exist in this round, and the round in which that next changes."""
        if self.lifetimes is None:
            return np.ones(n_arms, np.bool_), len(self.times)
        first, end = self.lifetimes.T
        following = self.lifetimes.min(initial=len(self.times), where=self.lifetimes > round)
        return (first <= round) & (round < end), int(following)
