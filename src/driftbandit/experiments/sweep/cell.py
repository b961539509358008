"""One cell of a grid: what a worker is sent, and the Parquet file that keeps its runs."""

import glob
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from driftbandit import __version__
from driftbandit.errors import InputError
from driftbandit.scenarios import builtin
from driftbandit.scenarios.scenario import Scenario
from driftbandit.simulation.simulate import simulate
from driftbandit.specs import parse_spec
from driftbandit.tables import write_table

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Setting:
    """A scenario at one horizon. A user's table travels whole, so workers need no shared disk."""

    label: str
    horizon: int
    identity: str  # changes whenever the scenario does
    source: str | Scenario = field(compare=False)
    options: dict[str, Any] = field(compare=False)

    def scenario(self) -> Scenario:
        return builtin.scenario(self.source, **self.options)


@dataclass(frozen=True)
class Measured:
    """A cell's runs."""

    regrets: np.ndarray
    restarts: np.ndarray
    parameters: dict[str, Any]
    seconds: float
    version: str


@dataclass(frozen=True)
class Cell:
    setting: Setting
    policy: str
    runs: int
    seed: int
    delay: int
    batch: int
    own: Any = field(default=None, compare=False, repr=False)  # the policy, if it has a user's code
    fingerprint: str = ""  # of that code and its settings
    variant: tuple[str, dict[str, Any]] | None = field(default=None, compare=False, repr=False)
    parameters: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)  # today's

    @property
    def name_and_settings(self) -> tuple[str, dict[str, Any]]:
        return self.variant or parse_spec(self.policy)

    def __str__(self) -> str:
        return f"{self.policy} on {self.setting.label} ({self.setting.horizon:,} rounds)"

    @cached_property
    def file_name(self) -> str:
        """Named after all that decides its result, so an edit reruns only the cells it changes."""
        policy = self.fingerprint or self.policy
        key = self.setting.identity, policy, self.runs, self.seed, self.delay, self.batch
        return f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:20]}.parquet"

    def save(self, folder: Path, measured: Measured) -> None:
        common = {
            "format_version": FORMAT_VERSION,
            "driftbandit_version": measured.version,
            "scenario": self.setting.label,
            "horizon": self.setting.horizon,
            "policy": self.policy,
            "parameters": json.dumps(measured.parameters),
            "seed": self.seed,
            "delay": self.delay,
            "batch": self.batch,
            "cell_seconds": measured.seconds,
        }
        each = zip(range(self.runs), measured.regrets, measured.restarts, strict=True)
        rows = ([*common.values(), *run] for run in each)
        write_table(folder / self.file_name, [*common, "run", "regret", "restarts"], rows)

    def load(self, folder: Path, database: duckdb.DuckDBPyConnection) -> Measured | None:
        """What an earlier sweep saved; None if the file is missing or damaged."""
        path = folder / self.file_name
        if not path.exists():
            return None
        try:
            table = database.read_parquet(glob.escape(str(path.resolve())))
            if table.max("format_version").fetchall()[0][0] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer driftbandit. Upgrade to read it.")
            names = "regret, restarts, parameters, cell_seconds, driftbandit_version"
            rows = table.order("run").select(names).fetchall()
        except duckdb.Error:
            return None
        if len(rows) != self.runs:
            return None
        regrets, restarts, parameters, seconds, version = zip(*rows, strict=True)
        details = json.loads(parameters[0]), seconds[0], version[0]
        return Measured(np.array(regrets), np.array(restarts), *details)


def measure(cell: Cell, progress: Callable[[str, float | None], None] | None = None) -> Measured:
    """What a worker does."""
    scenario, policy = cell.setting.scenario(), cell.own or cell.policy
    conditions = {name: getattr(cell, name) for name in ("runs", "seed", "delay", "batch")}
    outcome = simulate(scenario, [policy], jobs=1, progress=progress, **conditions)[0]
    runs = outcome.regrets.copy(), outcome.restart_curves[:, -1].copy()
    return Measured(*runs, outcome.parameters, outcome.seconds, __version__)
