"""The exact oracle, for a finite class of rules on one-hot contexts."""

import math

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.numerics import copy_into
from driftbandit.kernel.state import Scratch
from driftbandit.policies.contextual.classes.oracle import Oracle, common_fields
from driftbandit.policies.contextual.classes.rules import hot_feature
from driftbandit.policies.learner import Problem


@lean_kernel
class FiniteOracle(Oracle):
    """A rule lists an arm for each context."""

    rules: np.ndarray  # [rule, context]; with no rows, the class is every rule
    contexts: np.ndarray  # by round
    running: np.ndarray  # [context, arm]: the gains in all rounds so far
    running_counts: np.ndarray  # by context: its rounds so far
    sums: np.ndarray  # `running` at each checkpoint
    counts: np.ndarray  # `running_counts` at each checkpoint
    work: Scratch  # [context, arm]
    totals: Scratch  # by listed rule

    def record(self, context: np.ndarray, arm: int, gain: float) -> None:
        cell, n, running = hot_feature(context), self.length, self.running
        self.contexts[n], self.arms[n], self.gains[n] = cell, arm, gain
        if n == 0:
            running[:, :] = 0.0
            self.running_counts[:] = 0.0
        running[cell, arm] += gain
        self.running_counts[cell] += 1.0
        self.length += 1
        if self.length % len(running) == 0:  # a checkpoint every so often keeps memory small
            checkpoint = self.length // len(running)
            copy_into(self.counts[checkpoint], self.running_counts)
            copy_into(self.sums[checkpoint], running)

    def load(self, start: int, stop: int, first: int) -> int:
        cells, each = len(self.running), 1.0 / (stop - start)
        early, late, sums = start // cells, stop // cells, self.sums
        for cell in range(cells):
            self.sources[first + cell] = cell
            self.shares[first + cell] = each * (self.counts[late, cell] - self.counts[early, cell])
            for arm in range(self.rewards.shape[1]):
                gained = sums[late, cell, arm] - sums[early, cell, arm]
                self.rewards[first + cell, arm] = each * gained
        self.add_since_checkpoint(stop, each, first)
        self.add_since_checkpoint(start, -each, first)
        return first + cells

    def add_since_checkpoint(self, stop: int, weight: float, first: int) -> None:
        for n in range(stop - stop % len(self.running), stop):
            self.shares[first + self.contexts[n]] += weight
            self.rewards[first + self.contexts[n], self.arms[n]] += weight * self.gains[n]

    def maximise(self, first: int, end: int, rule: np.ndarray) -> None:
        work = self.work
        work[:, :] = 0.0
        for row in range(first, end):
            for arm in range(work.shape[1]):
                work[self.sources[row], arm] += self.payoffs[row, arm]
        if not len(self.rules):
            for cell in range(len(rule)):
                rule[cell] = self.highest(work[cell])
            return
        for index in range(len(self.rules)):
            self.totals[index] = 0.0
            for cell in range(len(rule)):
                self.totals[index] += work[cell, self.rules[index, cell]]
        copy_into(rule, self.rules[self.highest(self.totals)])

    def highest(self, scores: np.ndarray) -> int:
        """The place of the highest score, drawn evenly among ties."""
        top, ties = -math.inf, 0
        for place in range(len(scores)):
            if scores[place] >= top:
                top, ties = scores[place], ties + 1 if scores[place] == top else 1
        skip = self.rng.below(ties) if ties > 1 else 0
        for place in range(len(scores)):
            if scores[place] == top:
                if skip == 0:
                    return place
                skip -= 1
        return 0

    def action(self, rule: np.ndarray, row: int) -> int:
        return int(rule[self.sources[row]])

    def act(self, rule: np.ndarray, context: np.ndarray) -> int:
        return int(rule[hot_feature(context)])


def finite_oracle(problem: Problem, rounds: int, rules: np.ndarray) -> FiniteOracle:
    cells, k = rules.shape[1], problem.n_arms
    return FiniteOracle(
        **common_fields(problem, rounds, 2 * cells),
        rules=rules,
        contexts=np.zeros(rounds, np.int32),
        running=np.zeros((cells, k)),
        running_counts=np.zeros(cells),
        sums=np.zeros((rounds // cells + 1, cells, k)),
        counts=np.zeros((rounds // cells + 1, cells)),
        work=np.zeros((cells, k)),
        totals=np.zeros(len(rules)),
    )
