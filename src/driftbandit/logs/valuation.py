"""Values one policy after another on a log."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

import numpy as np

from driftbandit.kernel.cache import on_compile
from driftbandit.kernel.random import derive_seed
from driftbandit.logs.covariates import covariates
from driftbandit.logs.dependence import assignments, clusters
from driftbandit.logs.estimators import Estimate, Sample, Z
from driftbandit.logs.evaluation import RECORD
from driftbandit.logs.log import Log
from driftbandit.logs.model import Model, fit_models
from driftbandit.logs.playback import LONG_LOG, Candidate

CHECKPOINTS = 200
FEW_SAMPLES = 100
Progress = Callable[[str, float | None], None]  # a policy, and its share done; None if compiling


@dataclass(frozen=True)
class Valuation:
    """One policy's mean reward a decision. `value`, `low` and `high` are doubly robust."""

    name: str
    value: float
    low: float
    high: float
    effective_samples: float
    gain: Estimate  # over the logging policy, row by row
    estimates: dict[str, Estimate]
    learned_from: int | None  # rows; None for a policy that does not learn
    mean_weight: float  # near 1 if the probabilities are right and cover what the policy plays
    unsupported: float  # the share of its play that the log lacks
    curve: np.ndarray = field(repr=False, compare=False)  # the total gain at each checkpoint
    correction: float = 0.0  # for learning at full speed; every estimate includes it
    doubt: str = ""  # why the log cannot value it, if it cannot
    rank: int | None = None  # among the policies that the log can value; 1 is the best


@dataclass(frozen=True)
class Correction:
    """What a learner gains by learning from every row, as measured in the fitted worlds."""

    rows: np.ndarray  # in the world of proven changes
    amounts: tuple[float, ...] = (0.0,)  # the mean in each world, that one first
    error: float = 0.0  # the standard error that comes from the luck of the runs

    def apply(self, slowed: Estimate) -> Estimate:
        """Add the first amount. The interval allows for any of them, or for none."""
        below, above = np.hypot(
            [slowed.value - slowed.low, slowed.high - slowed.value], Z * self.error
        )
        value = slowed.value + self.amounts[0]
        low = float(slowed.value + min(0, *self.amounts) - below)
        high = float(slowed.value + max(0, *self.amounts) + above)
        return replace(slowed, value=value, low=low, high=high)


class Valuer:
    def __init__(self, log: Log, runs: int, seed: int, progress: Progress | None = None) -> None:
        self.log, self.runs, self.seed = log, runs, seed
        self.progress = progress or (lambda name, share: None)
        self.draws, origins = assignments(log)
        self.origins = slice(None) if origins is None else origins
        self.sample = Sample(log.decisions, log.reward_range, clusters(log), log.summed)
        self.checkpoints = np.unique(np.linspace(0, log.decisions - 1, CHECKPOINTS).astype(int))

    @cached_property
    def models(self) -> tuple[Model, Model]:
        keys = self.log.keys if self.draws is self.log else None
        return fit_models(replace(self.draws, summed=False, keys=keys))

    @cached_property
    def earned(self) -> tuple[float, float]:
        """What playing the worst and the best arm of each moment would have earned, at most.

        A policy that chooses by segment or context, or a sticky key's visits, can go beyond it.
        """
        if covariates(self.log) or self.draws is not self.log:
            return self.sample.limits
        lows, highs = (
            [extreme(model.means, axis=1)[model.bins].mean() for model in self.models]
            for extreme in (np.min, np.max)
        )
        return tuple(np.clip([min(lows), max(highs)], *self.sample.limits))

    def logged(self) -> Estimate:
        found = self.sample.averaged(self.log.rewards, np.ones(self.log.decisions))
        return found.within(self.sample.limits, self.sample.limits)

    def value(self, candidate: Candidate) -> Valuation:
        with on_compile(lambda: self.progress(candidate.name, None)):
            records, correction = self._play(candidate)
        rewards, sample, seen = self.log.rewards, self.sample, records["seen"].sum()
        records = records[self.origins]
        weights = records["weight"]
        terms = records["predicted"] + weights * (rewards - records["forecast"])
        slowed = {
            "doubly_robust": sample.averaged(terms, weights),
            "self_normalised": sample.normalised(rewards, weights),
            "inverse_propensity": sample.averaged(weights * rewards, weights),
            "rejection": sample.normalised(rewards, records["accepted"]),
        }
        estimates = {
            name: correction.apply(sample.widened(found, rewards, weights)).within(
                self.earned, sample.limits
            )
            for name, found in slowed.items()
        }
        gain = sample.of_differences().averaged(terms - rewards, weights)
        gain = correction.apply(sample.widened(gain, rewards, weights, baseline=rewards))
        headline, logged = estimates["doubly_robust"], float(rewards.mean())
        gains = (
            (headline.value - logged,) * 2,
            (sample.limits[0] - logged, sample.limits[1] - logged),
        )
        doubt, unsupported = self.log.doubt, sample.unsupported(weights)
        if unsupported:
            doubt = f"about {unsupported:.0%} of what it plays has no support in the log"
        elif candidate.arm >= 0 and (absent := candidate.share_without_arm()) > 0.01:
            doubt = f"its arm was not on offer for {absent:.0%} of the decisions"
        elif headline.effective_samples < FEW_SAMPLES:
            doubt = f"fewer than {FEW_SAMPLES} effective samples match it"
        elif weights.mean() > 1.1 + 3 / headline.effective_samples**0.5:
            doubt = (
                f"its weights average {weights.mean():.2g}, not 1, so the probabilities are wrong"
            )
        return Valuation(
            name=candidate.name,
            **asdict(headline),
            gain=gain.within(*gains),
            estimates=estimates,
            learned_from=round(seen) if candidate.learns else None,
            mean_weight=float(weights.mean()),
            unsupported=unsupported,
            doubt=doubt,
            curve=np.cumsum(terms + correction.rows - rewards)[self.checkpoints],
            correction=correction.amounts[0],
        )

    def _play(self, candidate: Candidate) -> tuple[np.ndarray, Correction]:
        """The records of the log, averaged over the runs, and the correction."""
        size, runs = self.draws.decisions, self.runs if candidate.learns else 1
        model_runs = max(runs // 4, 2 if size <= LONG_LOG else 1) * candidate.learns
        total, done = size * (runs + 4 * model_runs), 0

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            self.progress(candidate.name, done / total)

        def play(count: int, model: Model | None, full_speed: bool) -> tuple[np.ndarray, float]:
            """The mean records, and the variance between the runs' predicted values."""
            records, totals = np.zeros(size, RECORD), [0.0]
            for run in range(count):
                candidate.play(derive_seed(self.seed, run), records, advance, model, full_speed)
                totals.append(records["predicted"].mean())
            records.view(float)[:] /= count
            return records, float(np.diff(totals).var() * count / max(count - 1, 1))

        records = play(runs, None, False)[0]
        if not candidate.learns:
            return records, Correction(np.zeros(1))
        gains, variances = [], []
        for model in self.models:
            (fast, of_fast), (slow, of_slow) = (play(model_runs, model, s) for s in (True, False))
            gains.append((fast["predicted"] - slow["predicted"])[self.origins])
            variances.append((of_fast + of_slow) / model_runs + of_slow / runs)
        amounts = tuple(float(gain.mean()) for gain in gains)
        return records, Correction(gains[0], amounts, float(np.sqrt(np.mean(variances))))
