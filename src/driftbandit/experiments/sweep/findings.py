"""What a finished grid says: ranks, each parameter's sensitivity, and the best values."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from driftbandit import __version__
from driftbandit.experiments.sweep.cell import Cell, Measured
from driftbandit.simulation.result import margin, standard_error

if TYPE_CHECKING:
    import pandas as pd


@dataclass(eq=False, repr=False)
class Findings:
    """The tables are pandas DataFrames."""

    cells: list[Cell]
    measured: dict[Cell, Measured] = field(default_factory=dict)
    failures: dict[Cell, str] = field(default_factory=dict)
    rechecks: dict[Cell, Cell] = field(default_factory=dict)  # a best cell, on fresh seeds
    reused: int = 0

    def winners(self) -> list[Cell]:
        """For each scenario and each policy with several settings, the cell that lost least."""
        return [min(group, key=self._mean) for group in self._groups.values() if len(group) > 1]

    def leaders(self) -> list[str]:
        """The setting that ranks best, and then all that the runs cannot tell from it."""
        scores = sorted(self._scores.items(), key=lambda item: item[1].mean())
        return [policy for policy, runs in scores if not _beats(scores[0][1], runs)]

    def preferences(self) -> dict[str, list[str]]:
        """For each setting that clearly beats the overall leader somewhere, those scenarios."""
        found: dict[str, list[str]] = {}
        leader = "".join(self.leaders()[:1])
        for cells in self._complete:
            best = min(cells.values(), key=self._mean)
            if _beats(self.measured[best].regrets, self.measured[cells[leader]].regrets):
                found.setdefault(best.policy, []).append(best.setting.label)
        return found

    @property
    def notes(self) -> list[str]:
        """A warning if cells on disk were measured by another version or with other defaults."""
        outdated = [cell for cell in self._finished if self._is_outdated(cell)]
        if not outdated:
            return []
        policies = ", ".join(dict.fromkeys(cell.name_and_settings[0] for cell in outdated))
        return [
            f"Another version of driftbandit, or other defaults, gave {len(outdated):,} of the "
            f"cells ({policies}). To measure this version, delete the folder of cells."
        ]

    def to_frame(self) -> "pd.DataFrame":
        """A row a finished cell. `ratio` is its regret over the lowest on the same scenario."""
        import pandas as pd

        columns = ["scenario", "horizon", "policy", "regret_mean", "regret_se"]
        frame = pd.DataFrame([self._row(cell) for cell in self._finished], columns=columns)
        regrets = frame.groupby(["scenario", "horizon"])["regret_mean"]
        lowest = regrets.transform("min")
        # A ratio to a regret of zero or less means nothing.
        return frame.assign(rank=regrets.rank(), ratio=frame["regret_mean"] / lowest[lowest > 0])

    def ranks(self) -> "pd.DataFrame":
        """A row a policy, by typical ratio, over the scenarios on which every cell finished."""
        frame = self.to_frame()
        sizes = frame.groupby(["scenario", "horizon"])["policy"].transform("size")
        complete = frame[sizes == frame["policy"].nunique()]
        table = complete.groupby("policy").agg(
            mean_rank=("rank", "mean"),
            typical_ratio=("ratio", lambda ratios: np.exp(np.log(ratios).mean())),
            worst_ratio=("ratio", "max"),
        )
        return table.loc[sorted(self._scores, key=lambda p: self._scores[p].mean())].reset_index()

    def sensitivity(self) -> "pd.DataFrame":
        """The regret at each value of each varied parameter, with the others at their best."""
        import pandas as pd

        rows = [
            (name, parameter, value, cell.setting.label, cell.setting.horizon, self._mean(cell))
            for cell in self._finished
            for name, settings in [cell.name_and_settings]
            for parameter, value in settings.items()
        ]
        keys = ["policy", "parameter", "value", "scenario", "horizon"]
        frame = pd.DataFrame(rows, columns=[*keys, "regret_mean"], dtype=object)
        frame = frame.astype({"regret_mean": float}).groupby(keys, sort=False).min().reset_index()
        varied = frame.groupby(["policy", "parameter"])["value"].transform("nunique") > 1
        return frame[varied].reset_index(drop=True)

    def best_values(self) -> "pd.DataFrame":
        """Each winner with its regret on fresh seeds, since picking the lowest flatters it.

        `ties` lists the policy's other settings that the runs cannot tell from the winner.
        """
        import pandas as pd

        rows = [
            (*self._row(cell), *self._row(again)[-2:], self._ties(cell))
            for cell, again in self.rechecks.items()
            if again in self.measured
        ]
        columns = ["regret_mean", "regret_se", "fresh_mean", "fresh_se", "ties"]
        return pd.DataFrame(rows, columns=["scenario", "horizon", "policy", *columns])

    @cached_property
    def _finished(self) -> list[Cell]:
        return [cell for cell in self.cells if cell in self.measured]

    @cached_property
    def _complete(self) -> list[dict[str, Cell]]:
        """The cells of each scenario on which every policy finished."""
        scenarios: dict[Any, dict[str, Cell]] = {}
        for cell in self._finished:
            scenarios.setdefault(cell.setting, {})[cell.policy] = cell
        policies = {cell.policy for cell in self._finished}
        return [cells for cells in scenarios.values() if len(cells) == len(policies)]

    @cached_property
    def _scores(self) -> dict[str, np.ndarray]:
        """For each policy and run, a score whose mean is the logarithm of the typical ratio.

        It serves both to rank and to test. A run's part in a logarithm is its linear
        approximation. Where a regret is zero or less, shares of the largest stand in for ratios.
        """
        scores: dict[str, np.ndarray] = {}
        for cells in self._complete:
            regrets = np.array([self.measured[cell].regrets for cell in cells.values()])
            means = regrets.mean(axis=1, keepdims=True)
            if means.min() > 0:
                parts = np.log(means / means.min()) + regrets / means - 1
            else:
                parts = (regrets - means.min()) / (np.abs(means).max() or 1.0)
            for policy, part in zip(cells, parts / len(self._complete), strict=True):
                scores[policy] = scores.get(policy, 0) + part
        return scores

    @cached_property
    def _groups(self) -> dict[Any, list[Cell]]:
        groups: dict[Any, list[Cell]] = {}
        for cell in self._finished:
            groups.setdefault((cell.setting, cell.name_and_settings[0]), []).append(cell)
        return groups

    def _ties(self, winner: Cell) -> list[str]:
        rivals = sorted(self._groups[winner.setting, winner.name_and_settings[0]], key=self._mean)
        runs = {cell: self.measured[cell].regrets for cell in rivals}
        return [c.policy for c in rivals if c != winner and not _beats(runs[winner], runs[c])]

    def _is_outdated(self, cell: Cell) -> bool:
        measured = self.measured[cell]
        then, now = (json.dumps(p, sort_keys=True) for p in (measured.parameters, cell.parameters))
        return measured.version != __version__ or (then != now and not cell.own)

    def _mean(self, cell: Cell) -> float:
        return float(self.measured[cell].regrets.mean())

    def _row(self, cell: Cell) -> tuple[Any, ...]:
        error = standard_error(self.measured[cell].regrets)
        return cell.setting.label, cell.setting.horizon, cell.policy, self._mean(cell), error


def _beats(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the first loses less, by a paired t-test at the 5% level. Cells share their seeds."""
    error = standard_error(gaps := second - first)
    return error is not None and gaps.mean() > margin(len(gaps)) * error + 1e-9
