"""Estimates how many days a test needs, by playing it with the rule that will judge it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from driftbandit.display.text import Table, counted, listed, number
from driftbandit.errors import InputError, whole_number
from driftbandit.kernel.random import derive_seed
from driftbandit.limits import MAX_RUNS, MAX_SEED
from driftbandit.policies.registry import as_policy
from driftbandit.scenarios import builtin
from driftbandit.scenarios.piecewise import NO_PULLS, Piecewise
from driftbandit.scenarios.reporting import with_reporting
from driftbandit.scenarios.schedule import MAX_VISITS, Schedule
from driftbandit.scenarios.trace import Trace
from driftbandit.scenarios.traffic import arrivals
from driftbandit.simulation.traffic import CompiledBandit
from driftbandit.simulation.visits import visits_of

DESIGNS: dict[str, tuple[str, dict[str, Any]]] = {
    'goal="decide"': ("tracker", {"goal": "decide"}),
    "even split": ("uniform", {}),
}
# A run that needs longer is played again for the next, so most need only a few days' visits.
DAYS = 10, 30, 90
MAX_VISITORS = MAX_VISITS // DAYS[0]


@dataclass(frozen=True)
class Design:
    """The runs of one way to share the traffic. Each ends when it first names a winner."""

    name: str
    days: np.ndarray  # infinite if it named none
    is_right: np.ndarray  # the winner is a best arm
    regrets: np.ndarray  # until it ended

    def days_for(self, share: float) -> int | None:
        """The days within which this share of the runs named a winner, if so many did."""
        days = np.quantile(self.days, share, method="inverted_cdf")
        return int(days) if math.isfinite(days) else None

    def to_dict(self) -> dict[str, Any]:
        named = np.isfinite(self.days)
        return {
            "name": self.name,
            "days_median": self.days_for(0.5),
            "days_9_in_10": self.days_for(0.9),
            "right": float(self.is_right.mean()),
            "wrong": float((named & ~self.is_right).mean()),
            "undecided": float((~named).mean()),
            "regret_mean": float(self.regrets.mean()),
        }


@dataclass(frozen=True, repr=False)
class Forecast:
    """How long a test takes with `goal="decide"`, and with an even split."""

    means: dict[str, float]
    visitors: int
    most_days: int  # for which a run was played
    designs: tuple[Design, ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return " ".join(self.verdict())

    def describe(self) -> str:
        arms = listed([f"{arm} {mean:.4g}" for arm, mean in self.means.items()], 8)
        runs = counted(len(self.designs[0].days), "run")
        return f"{arms} · {counted(self.visitors, 'visitor')} a day · {runs}"

    def verdict(self) -> list[str]:
        decide, even = (design.days_for(0.5) for design in self.designs)
        limit = counted(self.most_days, "day")
        if decide is None:
            advice = "It needs more visitors, fewer arms or arms that differ more."
            return [f"Most runs named no winner within {limit}.", advice]
        late = self.designs[0].days_for(0.9)
        rest = f"9 runs in 10 had a winner within {counted(late, 'day')}." if late else ""
        return [
            f'With goal="decide", expect a winner after about {counted(decide, "day")}.',
            rest or f"More than 1 run in 10 had no winner within {limit}.",
            f"An even split needs {'about ' + counted(even, 'day') if even else 'over ' + limit}.",
        ]

    def table(self) -> Table:
        rows = [
            [
                row["name"],
                *(f"{row[k] or f'over {self.most_days}'}" for k in ("days_median", "days_9_in_10")),
                *(f"{row[k]:.0%}" for k in ("right", "wrong", "undecided")),
                number(row["regret_mean"]),
            ]
            for row in map(Design.to_dict, self.designs)
        ]
        days = "days: median", "9 in 10"
        return Table(["traffic", *days, "right", "wrong", "no winner", "regret"], rows)

    def to_dict(self) -> dict[str, Any]:
        """What `compare --visitors --json` prints."""
        return vars(self) | {"designs": [design.to_dict() for design in self.designs]}


def days_needed(
    rates: Any,
    visitors: int,
    *,
    delay: str | None = None,
    batch: str | None = None,
    runs: int = 20,
    seed: int = 0,
    progress: Callable[[str, float | None], None] | None = None,
) -> Forecast:
    """Play a planned test many times, and read its `results()` at the end of each day.

    Args:
        rates: Each arm's expected conversion rate, as a list or a dict by name. Or a table or a
            scenario, whose arms keep their averages.
        visitors: New visitors a day, over all arms.
        delay: The time within which half of the outcomes come, such as "6h".
        batch: "nightly", if a job reports the outcomes on the next morning.
        runs: How often each of the two designs is played.
        seed: Fixes every draw.
        progress: As in `simulate`.
    """
    visitors = whole_number("visitors", visitors, 1, MAX_VISITORS)
    runs, seed = whole_number("runs", runs, 1, MAX_RUNS), whole_number("seed", seed, 0, MAX_SEED)
    given, stages = _as_table(rates), [days for days in DAYS if days * visitors <= MAX_VISITS]
    reporting = with_reporting(given, delay, batch)

    @cache
    def lasting(days: int) -> Any:
        test = given.steady(days * visitors)
        test.schedule = replace(reporting, times=arrivals(days * visitors, days))
        return test

    def play(name: str, run: int) -> tuple[float, bool, float]:
        (policy, settings), day = DESIGNS[name], 0
        world_seed, delay_seed, own_seed = (derive_seed(seed, run, stream) for stream in range(3))
        for test in map(lasting, stages):
            visits = visits_of(test.world(world_seed), test.schedule, delay_seed)
            site = CompiledBandit(as_policy(policy), test, visits, own_seed, **settings)
            while day < test.horizon // visitors:
                site.play((day := day + 1) * visitors)
                if (winner := site.results().winner) is not None:
                    return day, test.means[0, int(winner)] == test.means.max(), visits.gaps.sum()
        return math.inf, False, visits.gaps.sum()

    first, designs = lasting(stages[0]), []
    for name in DESIGNS:
        played = []
        for run in range(runs):
            played.append(play(name, run))
            if progress:
                progress(name, (run + 1) / runs)
        designs.append(Design(name, *map(np.array, zip(*played, strict=True))))
    means = dict(zip(first.arms, (first.means[0] * (-1) ** first.minimize).tolist(), strict=True))
    return Forecast(means, visitors, stages[-1], tuple(designs), _notes(given, reporting))


def _as_table(rates: Any) -> Piecewise:
    if isinstance(rates, dict) and all(map(np.isscalar, rates.values())):
        rates = Piecewise([list(rates.values())], [1], arms=list(rates), name="rates")
    elif isinstance(rates, list | tuple | np.ndarray) and all(map(np.isscalar, rates)):
        rates = Piecewise([rates], [1], name="rates")
    table = builtin.scenario(rates)
    if (
        not isinstance(table, Piecewise)
        or isinstance(table, Trace)
        or table.fixed_regrets() is None
    ):
        raise InputError(f"{table.name} has no fixed table of means, so no test can be planned.")
    if table.n_arms < 2:
        raise InputError("A test needs the rates of two arms or more.")
    return table


def _notes(given: Piecewise, schedule: Schedule) -> tuple[str, ...]:
    notes = [note for note in given.notes if not note.startswith(NO_PULLS)]
    notes += ["Each arm keeps its average over the table's periods."] * (len(given.means) > 1)
    notes.append("Results are read each day. Regret is the reward lost until a winner is named.")
    notes.append(schedule.describe())
    notes += ["No winner is named within a week, since orders may yet come."] * schedule.silent
    return tuple(notes)
