"""Bandit over bandit."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.kernel import lean_kernel
from driftbandit.limits import MAX_HORIZON, MAX_WINDOW
from driftbandit.parameters import parameter
from driftbandit.policies.adversarial.exp3 import Exp3
from driftbandit.policies.adversarial.exp3s import Exp3S, Exp3SLearner
from driftbandit.policies.index import UcbLearner
from driftbandit.policies.learner import Learner, Problem, begin
from driftbandit.policies.masters import ucb_master
from driftbandit.policies.memory import Window
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.wrapper import WrapperLearner

NOISE_SCALE = 0.5  # rewards in [0, 1] are sub-Gaussian with this scale


@dataclass(frozen=True, kw_only=True)
class Bob(Policy):
    """A bandit that learns how fast another bandit should forget.

    Rule: for each block of H = ⌊√(KT)⌋ rounds, EXP3 picks one of the windows ⌊H^(j/J)⌋, where
        J = ⌈ln H⌉, and a blank learner plays the block with it. EXP3 earns the block's total,
        scaled into [0, 1].
    Parameters: `base` is "sw-ucb", with the bonus √(ln(2KT²) / (2 pulls)), or "exp3s". Told the
        `variation` V, "sw-ucb" keeps the one window ⌈K^⅓ (T/V)^⅔⌉ and there are no blocks.
        `master=ucb` picks the windows by UCB, which learns sooner. `scale` multiplies the bonus.
    Guarantee: with the defaults, regret Õ((KV)^⅓ T^⅔ + K^¼ T^¾); told V, the first term alone.
    Departures: none by default. The UCB master is this library's, as is tuning "exp3s" to one
        segment a window; neither has a bound. Blocks are counted in rewards, so a late one counts
        towards a later block.
    Cost: O(K) a round, and memory for the longest window.
    Reference: after Cheung, Simchi-Levi and Zhu, "Hedging the drift", Management Science 2022.
    """

    name = "bob"
    traits = Trait.BOUNDED | Trait.HORIZON | Trait.LIVE | Trait.RESTARTS
    exclusive = (("variation", "master"),)

    base: str = parameter("sw-ucb", choices=("sw-ucb", "exp3s"))
    variation: float | None = parameter(at_least=0, told=True)
    master: str = parameter("exp3", choices=("exp3", "ucb"))
    scale: float = parameter(1.0, above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in sorted(self.settings().keys() & {"variation", "scale"}):
            if self.base != "sw-ucb":
                raise InputError(f"bob: {name} tunes a window's UCB, so it needs base=sw-ucb.")

    def practical_form(self) -> str | None:
        as_published = self.scale >= 1 and self.master == "exp3" and self.variation is None
        return "bob:master=ucb,scale=0.3" if as_published else None

    def tuning(self, problem: Problem) -> dict[str, Any]:
        k, t = problem.n_arms, problem.horizon
        if self.variation is None:
            return {"block": max(2, math.isqrt(k * t))}
        ideal = k ** (1 / 3) * (t / self.variation) ** (2 / 3) if self.variation else t
        return {"window": math.ceil(min(ideal, t, MAX_WINDOW))}

    def learner(self, problem: Problem) -> Learner:
        tuning, t = self.tuning(problem), problem.horizon
        block = tuning.get("block", MAX_HORIZON + 1)
        windows = np.array([tuning["window"]]) if "window" in tuning else candidate_windows(block)
        ucb = self.base == "sw-ucb"
        base = _window_ucb(problem, windows, self.scale) if ucb else _exp3s(problem, windows)
        begin(base, problem.nested(0))
        blocks = problem.nested(1, n_arms=len(windows), horizon=-(-t // block))
        master = ucb_master(len(windows)) if self.master == "ucb" else Exp3().build(blocks)
        spread = math.sqrt(block * max(math.log(t / math.sqrt(block)), 0.0))
        learner = BobLearner(base, master, block, 2 * block + 4 * NOISE_SCALE * spread)
        learner.open_block()
        return learner


def candidate_windows(block: int) -> np.ndarray:
    """Windows from 1 to the block's length, in roughly equal ratios."""
    steps = math.ceil(math.log(block))
    return (block ** (np.arange(steps + 1) / steps) + 1e-9).astype(np.int64)


def _window_ucb(problem: Problem, windows: np.ndarray, scale: float) -> Learner:
    k, longest = problem.n_arms, int(windows[-1])
    ring = np.full(longest, -1, np.int32), np.zeros(longest)
    memory = ShortWindow(np.zeros(k), np.zeros(k), 0.0, *ring, math.log(2 * k * problem.horizon**2))
    return TunableUcb(memory, np.zeros(k), 2 * (scale * NOISE_SCALE) ** 2, windows)


def _exp3s(problem: Problem, windows: np.ndarray) -> Learner:
    k, block = problem.n_arms, int(windows[-1])
    tunings = [Exp3S(changes=block // window - 1).tuning(Problem(k, block)) for window in windows]
    explorations = np.array([tuning["exploration"] for tuning in tunings])
    return TunableExp3S(1.0, 1 / block, np.full(k, 1 / k), explorations)


@lean_kernel
class ShortWindow(Window):
    """Uses the first `length` slots of its ring, and keeps the bonus's logarithm fixed."""

    length: int = 1

    push = Window.add

    def log_count(self) -> float:
        return self.log_length

    def add(self, arm: int, reward: float) -> None:
        self.push(arm, reward)
        if self.slot == self.length:
            self.slot = 0

    def restart(self, length: int) -> None:
        for slot in range(length):
            self.arms[slot] = -1
        for arm in range(len(self.pulls)):
            self.erase(arm)
        self.length, self.slot = length, 0


@lean_kernel
class TunableUcb(UcbLearner):
    windows: np.ndarray

    def retune(self, option: int) -> None:
        self.memory.restart(self.windows[option])


@lean_kernel
class TunableExp3S(Exp3SLearner):
    explorations: np.ndarray

    def retune(self, option: int) -> None:
        self.exploration = self.explorations[option]
        self.reset()


@lean_kernel
class BobLearner(WrapperLearner):
    master: Any
    block: int
    scale: float
    option: int = 0
    seen: int = 0  # rewards in this block
    total: float = 0.0

    def after_reward(self, arm: int, reward: float) -> None:
        self.seen += 1
        self.total += reward
        if self.seen == self.block:
            self.master.update(self.option, 0.5 + self.total / self.scale)
            self.restarts += 1
            self.open_block()

    def open_block(self) -> None:
        self.option, self.seen, self.total = self.master.select(), 0, 0.0
        self.base.retune(self.option)
