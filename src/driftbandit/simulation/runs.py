"""Plays all the runs of one policy, on several threads, in slices that can be interrupted."""

import threading
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.kernel import compiled
from driftbandit.simulation.loop import play
from driftbandit.simulation.policy_setup import PolicySetup
from driftbandit.simulation.result import Outcome, Trace

SLICE_SECONDS = 0.05  # compiled code cannot be interrupted, so it is entered for about this long
SLICE_VISITS = 10_000


class Runs:
    """Compiles when created, so that `play` times the playing alone."""

    def __init__(
        self, setup: PolicySetup, runs: int, seed: int, ends: np.ndarray, trace: bool = False
    ) -> None:
        self.setup, self.seed, self.ends = setup, seed, ends
        self._edges: list[int] = ends.tolist()  # quicker to search than the array
        self.regrets = np.zeros((runs, len(ends)))
        self.restarts = np.zeros((runs, len(ends)), np.int64)
        self._waiting, self._stopped = iter(range(runs)), threading.Event()
        self._reached = np.zeros(runs, np.int64)
        shape = runs, int(ends[-1])
        self._trace: tuple[np.ndarray, ...] = (
            (np.zeros(shape, np.int32), np.zeros(shape)) if trace else ()
        )
        self._loops: dict[tuple[Any, ...], Callable[..., int]] = {}
        if setup.scenario.schedule:
            self._is_compiled = setup.site(seed, 0).is_compiled
        else:
            self._is_compiled = self._loop(self._pair(0)) is not play

    def play(self, jobs: int, progress: Callable[[float], None]) -> Outcome:
        is_compiled, runs = self._is_compiled, len(self.regrets)
        threads = min(jobs, runs) if is_compiled else 1  # plain Python gains nothing from more
        began = time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            try:
                workers = [pool.submit(self._work) for _ in range(threads)]
                while wait(workers, 0.1, FIRST_EXCEPTION).not_done and not self._stopped.is_set():
                    progress(float(self._reached.mean() / self.ends[-1]))
            finally:
                self._stopped.set()
        pulls = np.sum([worker.result() for worker in workers], axis=0)
        seconds = time.perf_counter() - began
        if not np.isfinite(self.regrets).all():
            raise InputError(f"{self.setup.scenario.name}: a gap was not a finite number.")
        progress(1.0)
        return Outcome(
            name=self.setup.name,
            parameters=self.setup.parameters,
            told=tuple(self.setup.told),
            curves=np.cumsum(self.regrets, axis=1),
            shares=pulls / pulls.sum(axis=1, keepdims=True),
            restart_curves=self.restarts,
            seconds=seconds,
            compiled=is_compiled,
            trace=self._in_users_units() if self._trace else None,
        )

    def _pair(self, run: int) -> tuple[Any, Any]:
        return self.setup.learner_and_world(self.seed, run, *(rows[run] for rows in self._trace))

    def _loop(self, pair: tuple[Any, Any]) -> Callable[..., int]:
        """Compiled code checks no types, and one run's world may differ from another's."""
        kinds = tuple(getattr(part, "_numba_type_", None) for part in pair)
        if kinds not in self._loops:
            records = self.ends, self.regrets[0], self._no_pulls(), self.restarts[0]
            self._loops[kinds] = compiled(play, *pair, 0, 0, *records, nogil=True)
        return self._loops[kinds]

    def _in_users_units(self) -> Trace:
        arms, rewards = self._trace
        if self.setup.scenario.minimize:
            np.subtract(0.0, rewards, out=rewards)
        return Trace(arms, rewards)

    def _work(self) -> np.ndarray:
        pulls, rounds = self._no_pulls(), 64
        try:
            for run in self._waiting:
                if self._stopped.is_set():
                    break
                if self.setup.scenario.schedule:
                    self._serve(run, pulls)
                else:
                    rounds = self._run(run, pulls, rounds)
        except BaseException:
            self._stopped.set()
            raise
        return pulls

    def _run(self, run: int, pulls: np.ndarray, rounds: int) -> int:
        """Play one run in slices, the first of `rounds`; returns the length that suits a slice."""
        pair, horizon = self._pair(run), self._edges[-1]
        start, loop = 0, self._loop(pair)
        while start < horizon and not self._stopped.is_set():
            stop, began = min(start + rounds, horizon), time.perf_counter()
            part = slice(bisect_right(self._edges, start), bisect_left(self._edges, stop) + 1)
            records = (
                self.ends[part],
                self.regrets[run, part],
                pulls[part],
                self.restarts[run, part],
            )
            if (reached := loop(*pair, start, stop, *records)) != stop:
                raise InputError(
                    f"{self.setup.name} did not select an arm from 0 to {pulls.shape[1] - 1} "
                    f"in round {reached + 1:,}."
                )
            pace = (stop - start) / (time.perf_counter() - began + 1e-9)
            rounds = max(1, min(4 * rounds, int(pace * SLICE_SECONDS)))
            self._reached[run] = start = stop
        return rounds

    def _serve(self, run: int, pulls: np.ndarray) -> None:
        """Play one run of a scenario in real time."""
        site, horizon = self.setup.site(self.seed, run), self._edges[-1]
        while site.count < horizon and not self._stopped.is_set():
            site.play(min(site.count + SLICE_VISITS, horizon))
            self._reached[run] = site.count
        visits, starts = site.visits, np.r_[0, self.ends[:-1]]
        self.regrets[run] = np.add.reduceat(visits.gaps, starts)
        for row, arms in zip(pulls, np.split(visits.arms, starts[1:]), strict=True):
            row += np.bincount(arms, minlength=len(row))
        for rows, values in zip(self._trace, (visits.arms, visits.rewards), strict=False):
            rows[run] = values

    def _no_pulls(self) -> np.ndarray:
        return np.zeros((len(self.ends), self.setup.scenario.n_arms), np.int64)
