"""Labelled examples played as a bandit: an arm pays 1 if it is the example's label."""

from collections.abc import Sequence

import numpy as np

from driftbandit.errors import InputError, whole_number
from driftbandit.kernel import lean_kernel
from driftbandit.kernel.numerics import copy_into
from driftbandit.limits import MAX_HORIZON
from driftbandit.scenarios.scenario import Scenario, World


class Examples(Scenario):
    """Round t shows `contexts[t]`, and `answers[t]` is the right arm. Regret counts mistakes."""

    def __init__(
        self,
        name: str,
        contexts: np.ndarray,
        answers: np.ndarray,
        arms: Sequence[str],
        horizon: int | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        rows = len(answers)
        self.horizon = rows if horizon is None else whole_number("horizon", horizon, 1, MAX_HORIZON)
        if self.horizon > rows:
            raise InputError(
                f"{name} has {rows:,} rows, and each is played once, "
                f"so the horizon cannot be {self.horizon:,}."
            )
        if self.horizon < rows:
            notes = [*notes, f"Plays {self.horizon:,} evenly spaced rows of {rows:,}."]
            played = np.arange(self.horizon) * rows // self.horizon
            contexts, answers = contexts[played], answers[played]
        self.name, self.arms, self.notes = name, tuple(arms), tuple(notes)
        self.contexts = np.ascontiguousarray(contexts, dtype=float)
        self.answers = np.ascontiguousarray(answers, dtype=np.int64)
        self.n_features = contexts.shape[1]

    def world(self, seed: int) -> World:
        return ExamplesWorld(self.contexts, self.answers, np.zeros((1, self.n_features)))

    def fixed_regrets(self) -> np.ndarray:
        return self.horizon - np.bincount(self.answers, minlength=self.n_arms).astype(float)


@lean_kernel
class ExamplesWorld(World):
    contexts: np.ndarray
    answers: np.ndarray
    context: np.ndarray
    answer: int = 0

    def advance(self, round: int) -> None:
        self.answer = self.answers[round]
        copy_into(self.context, self.contexts[round])

    def draw(self, arm: int) -> float:
        return 1.0 * (arm == self.answer)

    def gap(self, arm: int) -> float:
        return 1.0 - self.draw(arm)
