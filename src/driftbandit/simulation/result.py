"""What a simulation found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from driftbandit.display.digits import apart
from driftbandit.display.latex import Column, regret_table
from driftbandit.errors import InputError, suggestion
from driftbandit.scenarios.scenario import Scenario
from driftbandit.scenarios.schedule import DAY

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def standard_error(values: np.ndarray) -> float | None:
    """Of the mean of the values; None when a single value cannot tell."""
    return float(values.std(ddof=1) / math.sqrt(len(values))) if len(values) > 1 else None


def margin(runs: int) -> float:
    """How many standard errors a 95% interval reaches on each side, by Student's t."""
    from scipy.special import stdtrit

    return float(stdtrit(max(runs - 1, 1), 0.975))


class Trace(NamedTuple):
    """Every round of every run, as [run, round]. Rewards are in the scenario's own units."""

    arms: np.ndarray
    rewards: np.ndarray


@dataclass(frozen=True, eq=False)
class Outcome:
    """One policy's runs, recorded at the result's `checkpoints`."""

    name: str
    parameters: dict[str, Any]  # with every default and tuning resolved
    told: tuple[str, ...]  # the parameters that were filled in from the scenario
    curves: np.ndarray  # [run, checkpoint]: regret so far
    shares: np.ndarray  # [checkpoint, arm]: of the pulls since the checkpoint before
    restart_curves: np.ndarray  # [run, checkpoint]: restarts so far
    seconds: float  # wall time of all the runs, without compiling or loading
    compiled: bool
    trace: Trace | None = None  # kept if the simulation was asked to
    tuned: dict[str, Any] | None = None  # the settings that tuning chose, if it was tuned

    @property
    def title(self) -> str:
        """The name, with any advantage that the policy had."""
        return self.name + " (told)" * bool(self.told) + " (tuned)" * (self.tuned is not None)

    def band(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean regret from round 0 on, and how far its 95% interval reaches on each side."""
        runs, curves = len(self.curves), np.pad(self.curves, ((0, 0), (1, 0)))
        return curves.mean(axis=0), margin(runs) * curves.std(axis=0) / math.sqrt(max(runs - 1, 1))

    @property
    def regrets(self) -> np.ndarray:
        """Each run's final regret."""
        return self.curves[:, -1]

    @property
    def regret_mean(self) -> float:
        return float(self.regrets.mean())

    @property
    def regret_se(self) -> float | None:
        return standard_error(self.regrets)

    @property
    def restarts_mean(self) -> float:
        return float(self.restart_curves[:, -1].mean())


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The outcomes, in the order in which the policies were given. Index it by name or number."""

    scenario: Scenario
    policies: tuple[Outcome, ...]
    checkpoints: np.ndarray
    runs: int
    seed: int
    delay: int
    batch: int
    notes: tuple[str, ...]
    instance_seeds: tuple[int, ...] | None = None  # of each run, if each had its own instance
    best_totals: np.ndarray | None = None  # [run]: the total that regret is measured against

    def __getitem__(self, key: int | str) -> Outcome:
        if not isinstance(key, str):
            return self.policies[key]
        named = {outcome.name: outcome for outcome in self.policies}
        if key not in named:
            raise InputError(f"The result has no policy {key!r}. {suggestion(key, named)}")
        return named[key]

    def __repr__(self) -> str:
        width = max(len(outcome.name) for outcome in self.policies)
        lines = [f"Mean regret on {self.scenario.name} over {self.runs} runs"]
        if self.instance_seeds:
            lines[0] += ", each on an instance of its own"
        for outcome in self.ranking:
            error = "" if outcome.regret_se is None else f" ± {outcome.regret_se:,.1f}"
            lines.append(f"{outcome.name:{width}} {outcome.regret_mean:12,.1f}{error}")
        return "\n".join([*lines, *self.notes])

    @property
    def ranking(self) -> list[Outcome]:
        """The outcomes, lowest regret first."""
        return sorted(self.policies, key=lambda outcome: outcome.regret_mean)

    @property
    def best_fixed_arm(self) -> tuple[str, float] | None:
        """The arm that is best in hindsight with its regret, where the scenario can tell."""
        if (regrets := self.scenario.fixed_regrets()) is None:
            return None
        return self.scenario.arms[int(regrets.argmin())], float(regrets.min())

    def behind(self, outcome: Outcome) -> tuple[float, float | None]:
        """How much more it lost than the winner, run by run: the mean and its standard error."""
        differences = outcome.regrets - self.ranking[0].regrets
        return float(differences.mean()), standard_error(differences)

    def is_tied(self, outcome: Outcome) -> bool:
        """Whether the 95% interval of `behind` includes 0. A single run can show no difference."""
        behind, error = self.behind(outcome)
        return error is None or behind <= margin(self.runs) * error

    def per_round(self, outcome: Outcome) -> tuple[float, float | None] | None:
        """Its mean reward or cost a round and the standard error, where the scenario can tell."""
        if self.best_totals is None:
            return None
        rewards = (self.best_totals - outcome.regrets) / self.scenario.horizon
        mean = float(rewards.mean())
        return 0.0 - mean if self.scenario.minimize else mean, standard_error(rewards)

    def switching_regret(self, segments: int) -> dict[str, float]:
        """Each policy's mean regret against the best arm sequence of at most so many segments."""
        from driftbandit.simulation.switching import best_sequence_regret

        best = best_sequence_regret(self.scenario, segments)
        return {outcome.name: outcome.regret_mean - best for outcome in self.policies}

    def to_dict(self) -> dict[str, Any]:
        """The summary that `compare --json` prints."""
        scenario, fixed = self.scenario, self.best_fixed_arm
        return {
            "scenario": scenario.name,
            "arms": list(scenario.arms),
            "horizon": scenario.horizon,
            "days": scenario.schedule and scenario.schedule.days,
            "changes": scenario.changes,
            "variation": scenario.variation,
            "runs": self.runs,
            "seed": self.seed,
            "delay": self.delay,
            "batch": self.batch,
            "minimize": scenario.minimize,
            "instance_seeds": self.instance_seeds and list(self.instance_seeds),
            "best_fixed_arm": fixed and {"arm": fixed[0], "regret": fixed[1]},
            "policies": [
                self._row(outcome)
                | {
                    "told": list(outcome.told),
                    "parameters": outcome.parameters,
                    "tuned": outcome.tuned,
                }
                for outcome in self.policies
            ],
            "notes": list(self.notes),
        }

    def to_frame(self) -> "pd.DataFrame":
        """A pandas DataFrame with a row a policy."""
        import pandas as pd

        return pd.DataFrame([self._row(outcome) for outcome in self.policies])

    def plot(
        self,
        ax: "Axes | None" = None,
        style: str = "paper",
        *,
        policies: Sequence[str] | None = None,
    ) -> "Figure":
        """Draw regret over time with 95% bands, and return the Matplotlib figure.

        Saved as PDF or EPS, the figure has TrueType fonts and none of Type 3.

        Args:
            ax: The axes to draw in. By default, those of a new figure that is one column wide.
            style: "paper" tells up to 8 lines apart by dashes and markers, so that it prints in
                grey. "color" draws up to 10 plain lines.
            policies: The names of those to draw. By default all, in the order given.
        """
        from driftbandit.display.regret import plot_regret

        names = [policies] if isinstance(policies, str) else policies
        shown = self.policies if names is None else [self[name] for name in names]
        bands = [(outcome.title, *outcome.band()) for outcome in shown]
        rounds, schedule = np.r_[0, self.checkpoints], self.scenario.schedule
        along = np.r_[0, schedule.times[self.checkpoints - 1] / DAY] if schedule else rounds
        figure = plot_regret(along, bands, self.scenario.minimize, ax, style)
        (ax or figure.axes[0]).xaxis.label.set_text("Day" if schedule else "Round")
        return figure

    def to_latex(
        self, *others: "Result", caption: str | None = None, label: str | None = None
    ) -> str:
        """A LaTeX table of mean regrets, with the best and those tied with it in bold.

        Args:
            *others: Results on other scenarios, each of which gets a column.
            caption: Plain text. With it the table is a float, whose caption explains the marks.
            label: The float's label.
        """
        for other in others:
            if not isinstance(other, Result):
                raise InputError(f"to_latex takes other results, not a {type(other).__name__}.")
        return regret_table([result._column() for result in (self, *others)], caption, label)

    def regret_text(self, regret: float, error: float | None = None) -> str:
        """With the digits that tell it from the other regrets, the best fixed arm's included."""
        fixed = [self.best_fixed_arm[1]] if self.best_fixed_arm else []
        return apart(regret, [outcome.regret_mean for outcome in self.policies] + fixed, error)

    def _column(self) -> Column:
        instances = ", each on its own instance" * bool(self.instance_seeds)
        instances += ", all on one instance" * (self.scenario.instance_seed is not None)
        return Column(
            self.scenario.name,
            f"{self.scenario.extent}, {self.runs:,} runs{instances}, seed {self.seed}",
            {o.title: self.regret_text(o.regret_mean, o.regret_se) for o in self.policies},
            [outcome.title for outcome in self.ranking if self.is_tied(outcome)],
        )

    def _row(self, outcome: Outcome) -> dict[str, Any]:
        behind, behind_se = self.behind(outcome)
        per_round, per_round_se = self.per_round(outcome) or (None, None)
        return {
            "name": outcome.name,
            "regret_mean": outcome.regret_mean,
            "regret_se": outcome.regret_se,
            "behind_mean": behind,
            "behind_se": behind_se,
            "restarts_mean": None if self.scenario.schedule else outcome.restarts_mean,
            "seconds": outcome.seconds,
            "rounds_per_second": self.runs * self.scenario.horizon / outcome.seconds,
            "per_round_mean": per_round,
            "per_round_se": per_round_se,
        }
