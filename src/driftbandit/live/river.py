"""Any live policy as a River bandit policy. River is not a dependency: install it to use this."""

from collections import deque
from copy import deepcopy
from typing import Any, Self

from river import metrics
from river.bandit.base import Policy
from river.metrics.base import ClassificationMetric, MeanMetric, Metric, RegressionMetric

from driftbandit.errors import ExpiredDecision
from driftbandit.live.bandit import Bandit

_OPEN = 1000  # pulls that may await their rewards


class RiverPolicy(Policy):
    """Arms join when they are first offered. A reward goes to the latest pull of its arm.

    `update` for an arm that was not pulled, as in offline evaluation, counts as a forced pull.
    If `reward_obj` is a metric, as River's model selection makes it, `update` takes a true and a
    predicted value, and the reward is the metric of that one prediction. A metric that one
    prediction does not define, such as R², F1 or ROC AUC, is replaced by the squared error,
    accuracy or cross-entropy. A model learns only when pulled, so each gets √n of n pulls.
    """

    def __init__(
        self,
        policy: str = "tracker",
        reward_range: tuple[float, float] | None = None,
        seed: int | None = None,
        reward_obj: Any = None,
        burn_in: int = 0,
    ) -> None:
        super().__init__(reward_obj=reward_obj, burn_in=burn_in)
        self.policy, self.reward_range, self.seed = policy, reward_range, seed
        self._bandit: Bandit | None = None
        self._arms: list[Any] = []  # each is named by its place here
        self._pulled: dict[Any, deque[str]] = {}

    def __copy__(self) -> Self:
        return deepcopy(self)

    def _pull(self, arm_ids: list[Any]) -> Any:
        bandit = self._admit(arm_ids)
        if isinstance(self.reward_obj, Metric):
            arm_ids = [arm for arm in arm_ids if self._counts[arm] ** 2 < self._n] or arm_ids
        decision = bandit.choose(available={str(self._arms.index(arm)) for arm in arm_ids})
        arm = self._arms[int(decision.arm)]
        self._pulled[arm].append(decision.id)
        return arm

    def update(self, arm_id: Any, reward: Any, *more: Any, **options: Any) -> None:
        bandit, value = self._admit([arm_id]), reward
        if isinstance(self.reward_obj, Metric):
            (metric := _of_one_prediction(self.reward_obj)).update(reward, *more, **options)
            value = metric.get()
        pulled = self._pulled[arm_id]
        if not pulled:
            self._pull([arm_id])
        try:
            bandit.reward(pulled[-1], value)
        except ExpiredDecision:
            pulled.clear()
            return self.update(arm_id, reward, *more, **options)
        pulled.pop()
        super().update(arm_id, reward, *more, **options)

    def _admit(self, arm_ids: list[Any]) -> Bandit:
        new = [arm for arm in dict.fromkeys(arm_ids) if arm not in self._arms]
        names = [str(len(self._arms) + place) for place in range(len(new))]
        if self._bandit is None:
            self._bandit = Bandit(
                names,
                self.policy,
                self.seed,
                clock=float,  # always 0, so that no pull expires
                reward_range=self.reward_range,
                minimize=isinstance(self.reward_obj, Metric)
                and not _of_one_prediction(self.reward_obj).bigger_is_better,
                max_pending=_OPEN,
                default_reward=None,
                floor=0,
            )
        else:
            for name in names:
                self._bandit.add_arm(name)
        self._arms += new
        self._pulled |= {arm: deque(maxlen=_OPEN) for arm in new}
        return self._bandit


def _of_one_prediction(metric: Metric) -> Metric:
    if isinstance(metric, MeanMetric):
        return metric.clone()
    if isinstance(metric, RegressionMetric):
        return metrics.MSE()
    takes_labels = isinstance(metric, ClassificationMetric) and metric.requires_labels
    return metrics.Accuracy() if takes_labels else metrics.CrossEntropy()
