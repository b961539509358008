"""The good arms' rewards in an episode, kept so that any start's sums are near at hand."""

import numpy as np

from driftbandit.kernel import allocates, lean_kernel
from driftbandit.kernel.numerics import copy_into
from driftbandit.policies.arrays import enlarged

FIRST_ROOM = 4  # blocks


@lean_kernel
class History:
    """A log of rewards in equal blocks, with every arm's pulls and total as each block began.

    Its clock counts sweeps: runs of rewards in which no arm appears twice. So while the clock
    advances by h no arm gains more than h pulls, in whatever order the rewards arrive.
    """

    block: int  # rewards in a block
    closed: int  # full blocks; the next one is open
    length: int
    arms: np.ndarray
    rewards: np.ndarray
    pulls_before: np.ndarray  # [block, arm]; the row after the open block holds the running sums
    totals_before: np.ndarray
    due: np.ndarray  # for the eviction test: blocks [first, end) are entry first + end − 1
    sweep: int
    seen: np.ndarray  # the sweep of each arm's latest reward

    def add(self, arm: int, reward: float) -> None:
        if self.seen[arm] == self.sweep:
            self.sweep += 1
        self.seen[arm] = self.sweep
        now = self.closed + 1
        self.arms[self.length], self.rewards[self.length] = arm, reward
        self.pulls_before[now, arm] += 1.0
        self.totals_before[now, arm] += reward
        self.length += 1
        if self.length == now * self.block:
            if self.length == len(self.rewards):
                self._grow()
            self.closed = now
            copy_into(self.pulls_before[now + 1], self.pulls_before[now])
            copy_into(self.totals_before[now + 1], self.totals_before[now])

    def clear(self) -> None:
        for node in range(2 * self.closed):
            self.due[node] = 0
        self.length = self.closed = 0
        for arm in range(len(self.seen)):
            self.pulls_before[1, arm] = self.totals_before[1, arm] = 0.0

    @allocates
    def _grow(self) -> None:
        """By half, and an array at a time, to keep the peak low."""
        blocks, n_arms = self.length // self.block * 3 // 2, len(self.seen)
        self.rewards = enlarged(self.rewards, (blocks * self.block,))
        self.arms = enlarged(self.arms, (blocks * self.block,))
        self.pulls_before = enlarged(self.pulls_before, (blocks + 1, n_arms))
        self.totals_before = enlarged(self.totals_before, (blocks + 1, n_arms))
        self.due = enlarged(self.due, (2 * blocks,))


def new_history(n_arms: int) -> History:
    block = max(8, 3 * n_arms)  # so that the blocks' sums cost about 5 bytes a reward
    return History(
        block=block,
        closed=0,
        length=0,
        arms=np.zeros(FIRST_ROOM * block, np.int16),
        rewards=np.zeros(FIRST_ROOM * block),
        pulls_before=np.zeros((FIRST_ROOM + 1, n_arms)),
        totals_before=np.zeros((FIRST_ROOM + 1, n_arms)),
        due=np.zeros(2 * FIRST_ROOM, np.int64),
        sweep=1,
        seen=np.zeros(n_arms, np.int64),
    )
