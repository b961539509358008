"""How Tracker decides: it plays the leader, and looks at another arm when that is overdue.

Looking costs the gap to the leader. Not looking costs the arm's upside, every round. An arm is due
when its upside times its wait reaches `DUE_THRESHOLD` gaps. A look uses up half of the wait, but a
good sign gives it back, so an arm that has improved is confirmed in one short burst.
"""

import math

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.state import PerArm, Scratch
from driftbandit.policies.learner import Learner
from driftbandit.policies.reward_models.outliers import OutlierClipper
from driftbandit.policies.reward_models.protocol import RewardModel
from driftbandit.policies.tracker.elementary import out_of_line
from driftbandit.policies.tracker.estimator import Estimator
from driftbandit.policies.tracker.hypotheses import inside

DUE_THRESHOLD = 2.85
WAIT_KEPT = 0.5  # the share of its wait that an arm keeps when played
BURST = 0.7  # after a good sign, the wait grows back by this power of the rise in the upside
WAIT_DAMPING = 0.047  # an arm that has waited long is drawn less promptly once it is due
NOISE_COST = 0.3  # an upside is worth less where one look says little
AMOUNTS_UPSIDE = 0.5  # the share of its upside that counts where rewards are far from two-valued
UNTRIED_UPSIDE = 0.03  # an untried arm's least upside, as a share of its gap
TIE = 0.063  # an arm this near the leader, in the leader's standard deviations, is played as often
UNIFORM_SHARE = 0.001  # of the traffic, spread evenly over the available arms

# These save time. The leader's rewards are held, and filtered as one block.
BLOCK = 32.0  # the most that are held
FIRST_BLOCK = 2.0  # the same for a new leader, or after an outlier; each block is four times longer
BLOCK_DEVIATION = 1.5  # a block ends once its sum strays this far from its mean, in wins
OUTLYING = 10.0  # a reward whose squared error is so many variances is filtered alone
REVIEW = 128  # rewards between updates of where a jump may land
# Another arm's forecast is kept until one of these has happened.
STALE_WAIT = 0.4  # its wait has grown by this share
STALE_GAP = 0.2  # the leader's mean has moved by this share of the gap
PAUSE = 16  # the clock has leapt by so many rounds


@lean_kernel
class TrackerLearner(Learner):
    estimator: Estimator
    clipper: OutlierClipper
    reward_model: RewardModel
    means: PerArm
    upsides: PerArm
    waits: PerArm
    bars: PerArm  # the leader's mean when each arm's forecast was made
    expiries: PerArm  # the round in which that forecast must be renewed
    counts: PerArm  # of each arm's rewards, and a checksum of them in their order
    checksums: PerArm
    fallback: Scratch  # means and upsides for a request that the leader cannot serve
    leader: int = 0
    expiry: float = 0.0  # the first of the expiries
    rewards: int = 0
    held: float = 0.0  # the number of rewards in the block, and the sum of their shares
    held_sum: float = 0.0
    held_at: float = 0.0  # the time of its last reward
    block: float = 1.0  # how many it may hold now
    timed: bool = False
    outdated: bool = False  # the arms have changed, so the next reward refreshes every forecast

    def probabilities(self, available: np.ndarray, context: np.ndarray, out: np.ndarray) -> None:
        leader, means, upsides = self.leader, self.means, self.upsides
        if not available[leader]:
            leader, means, upsides = self._fall_back(available), self.fallback[0], self.fallback[1]
        tie = TIE * math.sqrt(self.estimator.histories[leader].latest_variance) + 1e-12
        total = count = 0.0
        rewards, checksum = self.counts[leader], self.checksums[leader]
        for arm in range(self.n_arms):
            wait, gap = self.waits[arm], max(means[leader] - means[arm], tie)
            behind = min(gap / tie - 1.0, 1.0)  # 0 for the leader and its equals
            if self.checksums[arm] == checksum and self.counts[arm] == rewards:
                behind = 0.0  # the same rewards, whichever arm had each of them first
            due = 1.0 + behind * (min(upsides[arm] * wait / (DUE_THRESHOLD * gap), 3.0) - 1.0)
            due *= due
            due *= due  # a steep power is nearly a schedule, but has known chances
            out[arm] = due * due / (1.0 + WAIT_DAMPING * behind * wait) if available[arm] else 0.0
            total += out[arm]
            count += available[arm]
        scale, floor = (1.0 - UNIFORM_SHARE) / total, UNIFORM_SHARE / count
        for arm in range(self.n_arms):
            out[arm] = scale * out[arm] + floor if available[arm] else 0.0

    def played(self, arm: int) -> None:
        self.rounds += 1
        if not self.timed:
            self.estimator.clock += 1.0
        for other in range(self.n_arms):
            self.waits[other] += 1.0
        self.waits[arm] *= WAIT_KEPT

    def elapse(self, rounds: float) -> None:
        self.timed = True
        self.estimator.clock += rounds
        if rounds > PAUSE and self.rewards > 0:
            self.refresh_all()

    def learn(
        self, arm: int, reward: float, probability: float, round: int, context: np.ndarray
    ) -> None:
        model, estimator = self.reward_model, self.estimator
        self.counts[arm] += 1.0
        self.checksums[arm] = 0.99371 * self.checksums[arm] + reward
        reward, refund, stale = self.clipper.admit(arm, reward)
        if stale:
            model.restart(self.clipper.low, self.clipper.high)
            estimator.restart()
            self.rewards, self.held, self.held_sum = 0, 0.0, 0.0
            self.refresh_all()
        if not model.low <= reward <= model.high:
            self._widen(reward)
        share = model.measure(arm, reward)
        if model.low == model.high:  # nothing tells the arms apart yet
            return

        self.rewards += 1
        mean, trials, leads = self.means[arm], estimator.histories[arm].trials, arm == self.leader
        outlying = (share - mean) * (share - mean) * trials > OUTLYING * mean * (1.0 - mean)
        if not leads:
            upside = self.upsides[arm]
            self._observe(arm, estimator.clock, share + refund / (model.high - model.low), 1.0)
            if self.upsides[arm] > upside > 0.0:
                regrowth = min((self.upsides[arm] / upside) ** BURST, 1.0 / WAIT_KEPT)
                self.waits[arm] = min(regrowth * self.waits[arm], self.rounds)
        elif outlying or refund != 0.0 or self.rewards < REVIEW:
            self._flush()
            self._observe(arm, estimator.clock, share + refund / (model.high - model.low), 1.0)
            self.block = FIRST_BLOCK
        else:
            self.held += 1.0
            self.held_sum += share
            self.held_at = estimator.clock
            stray = self.held_sum - self.held * mean
            strays = stray * stray * trials >= BLOCK_DEVIATION * BLOCK_DEVIATION
            if strays or self.held >= self.block:
                self._flush()
                self.block = min(4.0 * self.block, BLOCK)

        if self.outdated:
            self.refresh_all()
        elif not leads or self.held == 0.0 or self.rounds >= self.expiry:
            if self.rewards - estimator.reviewed > min(REVIEW, self.rewards // 8):
                estimator.review(self.rewards)
            self._update_leader()

    def estimates(self, out: np.ndarray) -> None:
        """Write each arm's mean as last worked out, in the rewards' own units."""
        model = self.reward_model
        low, span = (model.low, model.high - model.low) if model.low <= model.high else (0.0, 1.0)
        for arm in range(self.n_arms):
            out[arm] = low + span * self.means[arm]

    def remap_arms(self, origins: np.ndarray) -> None:
        """This runs uncompiled, so a newcomer gets a rough forecast until the next reward."""
        kept, new, past = np.flatnonzero(origins == self.leader), origins < 0, self.estimator.past
        self.means[new] = past
        self.leader = int(kept[0] if len(kept) else self.means.argmax())
        if not len(kept):
            self.held = self.held_sum = 0.0
        if self.rewards:
            gap, spread = self.means[self.leader] - past, math.sqrt(self.estimator.past_variance)
            self.upsides[new] = UNTRIED_UPSIDE * max(gap, spread)
            self.outdated = True

    @out_of_line
    def refresh_all(self) -> None:
        """Work out every arm's forecast afresh, and with them the leader."""
        self.outdated = False
        self._flush()
        self._refresh(self.leader)
        self.expiries[:] = 0.0
        self._update_leader()

    @out_of_line
    def _fall_back(self, available: np.ndarray) -> int:
        """The best available arm. Writes every arm's forecast against it to `fallback`."""
        best, means = self.leader, self.means
        for arm in range(self.n_arms):
            if available[arm] and (not available[best] or means[arm] > means[best]):
                best = arm
        for arm in range(self.n_arms):
            self.fallback[0, arm], self.fallback[1, arm] = self._forecast(arm, best)
        return best

    def _widen(self, reward: float) -> None:
        model = self.reward_model
        was_constant = model.low == model.high
        slope, shift = model.widen(reward)
        if was_constant:  # the one value so far turns out to be the least or the greatest
            for arm in range(self.n_arms):
                if model.count(arm) > 0.0:
                    self._observe(arm, self.estimator.clock, shift, model.count(arm))
        elif model.low < model.high:
            self.estimator.rescale(slope, shift)
            self.held_sum = slope * self.held_sum + shift * self.held
            for arm in range(self.n_arms):
                self.means[arm] = slope * self.means[arm] + shift
                self.upsides[arm] *= slope
                self.expiries[arm] = self.expiry = 0.0

    @out_of_line
    def _flush(self) -> None:
        if self.held > 0.0:
            self._observe(self.leader, self.held_at, self.held_sum / self.held, self.held)
            self.held = self.held_sum = 0.0

    @out_of_line
    def _observe(self, arm: int, time: float, share: float, rewards: float) -> None:
        trials = evidence = self.reward_model.trials(arm)
        if trials > 1.0:
            evidence = self.reward_model.evidence(share, inside(self.means[arm]), trials)
        self.means[arm] = self.estimator.observe(arm, time, share, rewards, trials, evidence)
        if arm != self.leader:
            self._refresh(arm)

    @out_of_line
    def _update_leader(self) -> None:
        """Renew the forecasts that are old, or were made against a leader that has since moved."""
        means, bars = self.means, self.bars
        while True:
            best, bar, self.expiry = self.leader, means[self.leader], math.inf
            for arm in range(self.n_arms):
                if arm != self.leader:
                    moved = abs(bar - bars[arm]) > STALE_GAP * (bars[arm] - means[arm])
                    if moved or self.rounds >= self.expiries[arm]:
                        self._refresh(arm)
                    self.expiry = min(self.expiry, self.expiries[arm])
                    if means[arm] > means[best] + 1e-12:  # rounding does not choose the leader
                        best = arm
            if best == self.leader:
                return
            if self.held > 0.0:
                self._flush()
            else:
                self.expiries[self.leader], self.leader, self.block = 0.0, best, FIRST_BLOCK

    @out_of_line
    def _refresh(self, arm: int) -> None:
        histories = self.estimator.histories
        mean, upside = self._forecast(arm, self.leader)
        untried = histories[arm].seen < 0.0  # such arms are alike
        for other in range(0 if untried else arm, self.n_arms if untried else arm + 1):
            if other == arm or histories[other].seen < 0.0:
                self.means[other], self.upsides[other] = mean, upside
                self.bars[other] = self.means[self.leader]
                self.expiries[other] = self.rounds + 1.0 + STALE_WAIT * self.waits[arm]

    @out_of_line
    def _forecast(self, arm: int, leader: int) -> tuple[float, float]:
        estimator, trials = self.estimator, self.reward_model.trials(arm)
        mean, upside = estimator.forecast(arm, leader, trials)
        gap = self.means[leader] - mean
        looks = mean * (1.0 - mean) / trials / (gap * gap + estimator.past_variance)
        upside /= 1.0 + NOISE_COST * math.sqrt(looks)
        upside *= AMOUNTS_UPSIDE + (1.0 - AMOUNTS_UPSIDE) / trials
        upside += self.reward_model.unseen_gain(arm, trials)
        if estimator.histories[arm].seen < 0.0:  # it may lie beyond the range so far
            upside = max(upside, UNTRIED_UPSIDE * gap)
        return mean, upside
