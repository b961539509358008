"""One run of a scenario in real time: its visits, and their outcomes in the order of reporting."""

from typing import Any

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.scenarios.scenario import World
from driftbandit.scenarios.schedule import Schedule


@lean_kernel
class Visits:
    """Take `report` until it gives -1, then choose an arm for the next visit and `serve` it."""

    world: Any
    times: np.ndarray
    reported: np.ndarray
    order: np.ndarray  # of the reports
    silent: bool
    arms: np.ndarray  # these four are filled in, visit by visit
    rewards: np.ndarray
    gaps: np.ndarray
    chances: np.ndarray  # that each visit's arm had
    count: int = 0  # visits served
    heard: int = 0
    now: float = 0.0

    def report(self) -> int:
        """A visit whose outcome is reported before the next visit comes, or -1. Sets `now`."""
        self.now = self.times[self.count]
        while self.heard < self.count and self.reported[self.order[self.heard]] < self.now:
            visit = self.order[self.heard]
            self.heard += 1
            if self.rewards[visit] != 0.0 or not self.silent:
                self.now = self.reported[visit]
                return visit
        return -1

    def serve(self, arm: int) -> None:
        world, visit = self.world, self.count
        world.advance(visit)
        self.gaps[visit] = world.gap(arm)
        self.arms[visit], self.rewards[visit] = arm, world.pull(arm)
        self.count += 1


def visits_of(world: World, schedule: Schedule, seed: int) -> Visits:
    reported, count = schedule.reported(seed), len(schedule.times)
    order = reported.argsort(kind="stable" if schedule.interval else None)
    played = np.zeros(count, np.int32), np.zeros(count), np.zeros(count), np.zeros(count)
    times = schedule.start + schedule.times, schedule.start + reported
    return Visits(world, *times, order, schedule.silent, *played)
