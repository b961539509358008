"""ADR, adaptive resetting, and its variant that shrinks a window."""

from dataclasses import dataclass

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.state import PerArm
from driftbandit.parameters import parameter
from driftbandit.policies.adaptive_window import resetting_window, shrinking_window
from driftbandit.policies.index import KlUcbLearner
from driftbandit.policies.learner import Learner, Problem, begin
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.sampling import BetaLearner, posterior_table
from driftbandit.policies.wrapper import WrapperLearner


@dataclass(frozen=True, kw_only=True)
class Adr(Policy):
    """A stationary policy that forgets all arms when one changes, with no forced exploration.

    Rule: play `base`. Cut the played arm's rewards into an older n₁ and a newer n₂. If for any cut
        the means differ by more than √(ln(1/δ) / 2n₁) + √(ln(1/δ) / 2n₂), forget every arm.
    Parameters: `base` is "thompson" or "kl-ucb"; `delta` (δ). `forget=older` is the variant ADS,
        which keeps the rewards that came after the cut. `block` turns on monitoring: blocks of
        rewards double from that length, and one round in K goes to the arm that was played most
        in the block before.
    Guarantee: none here; δ is that of the authors' experiments. With a far smaller δ and its own
        monitoring, the paper has logarithmic regret if nothing changes, and Õ(√(KLT)) if all arms
        change together by comparable amounts. A neglected arm that changes alone may be missed.
    Departures: the authors' code tests every third cut in every tenth round, once an arm
        has eleven rewards; here every cut is tested after every reward. Its latest version always
        monitors, with a first block of K⌈log₂ T⌉ rounds, gives a second round in K to the present
        block's leader, and leaves those rounds out when it picks a leader. With "thompson", a
        fractional reward counts here as a success with that probability, also in the test. ADS
        drops up to the cut that passes by the most. Late rewards are tested in order of arrival.
    Cost: O(K + ln T) a round. ADS keeps 12 bytes for each reward in its window.
    Reference: after Komiyama, Fouché and Honda, arXiv:2107.11419.

    >>> learner = Adr().start(n_arms=1)
    >>> for reward in [1.0] * 50 + [0.0] * 10:
    ...     learner.update(0, reward)
    >>> learner.restarts
    1
    """

    name = "adr"
    traits = Trait.BOUNDED | Trait.RESTARTS | Trait.LIVE | Trait.NEW_ARMS

    base: str = parameter("thompson", choices=("thompson", "kl-ucb"))
    delta: float = parameter(0.001, above=0, below=1)
    forget: str = parameter("all", choices=("all", "older"))
    block: int | None = parameter(at_least=1)

    def has(self, trait: Trait) -> bool:
        return self.base == "kl-ucb" if trait is Trait.DETERMINISTIC else super().has(trait)

    def learner(self, problem: Problem) -> Learner:
        k = problem.n_arms
        memory = (resetting_window if self.forget == "all" else shrinking_window)(k, self.delta)
        base: Learner = BetaLearner(memory, posterior_table(k))
        if self.base == "kl-ucb":
            base = KlUcbLearner(memory, np.zeros(k), 1.0)
        block = self.block or 0
        return AdrLearner(begin(base, problem.nested()), np.zeros(k), block, block, block)


@lean_kernel
class AdrLearner(WrapperLearner):
    block_pulls: PerArm
    first_block: int  # 0 for no monitoring
    block: int
    left: int  # rewards until the block ends
    monitored: int = -1

    def forced(self, context: np.ndarray) -> int:
        return self.monitored if self.rounds % self.n_arms == 0 else -1

    def after_reward(self, arm: int, reward: float) -> None:
        if self.base.memory.changes > self.restarts:
            self.restarts += 1
            self.open_block(self.first_block, -1)
        elif self.block > 0:
            self.block_pulls[arm] += 1.0
            self.left -= 1
            if self.left == 0:
                self.open_block(2 * self.block, int(self.block_pulls.argmax()))

    def open_block(self, length: int, monitored: int) -> None:
        self.block, self.left, self.monitored = length, length, monitored
        self.block_pulls[:] = 0.0

    def remap_arms(self, origins: np.ndarray) -> None:
        if self.monitored >= 0:
            self.monitored = next(iter(np.flatnonzero(origins == self.monitored).tolist()), -1)
