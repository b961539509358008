"""Arms that are Markov chains.

Where playing moves the chains, "this round's best arm" would reward a policy for leaving every
arm in a poor state. So regret there is measured against a reward a round that no policy can beat
in the long run. Channels move whatever is played, and keep the usual regret.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftbandit.errors import InputError, whole_number
from driftbandit.kernel import chains, lean_kernel
from driftbandit.kernel.numerics import copy_into
from driftbandit.kernel.random import derive_seed, uniform_at
from driftbandit.limits import MAX_ARMS, MAX_HORIZON
from driftbandit.scenarios.generators import seeded
from driftbandit.scenarios.piecewise import numbered_arms
from driftbandit.scenarios.scenario import Scenario, World

DEFAULT_ARMS, DEFAULT_STATES = 5, 4
MAX_TRANSITIONS = 10**6  # arms times the square of the most states


@dataclass(frozen=True, eq=False)
class Chain:
    """One arm. It starts in state 0, and a play pays 1 with its state's chance in `rewards`."""

    transitions: np.ndarray
    idle_transitions: np.ndarray
    rewards: np.ndarray


class MarkovArms(Scenario):
    def __init__(self, name: str, arms: list[Chain], horizon: int) -> None:
        self.name, self.chains, self.arms = name, tuple(arms), numbered_arms(len(arms))
        self.horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
        self.rested = all((arm.idle_transitions.diagonal() == 1).all() for arm in arms)
        self.benchmark = long_run_bound(arms)
        self.notes = (
            f"Regret is against {self.benchmark:.4g} a round, which no policy can beat in the long "
            + ("run. A short run can." if self.rested else "run, and perhaps none can reach."),
        )

    def world(self, seed: int) -> World:
        (edges, rewards), seeds = self._tables, (derive_seed(seed, 0), derive_seed(seed, 1))
        states, upcoming, moves = np.zeros((3, self.n_arms), np.int64)
        return ChainWorld(
            edges, rewards, states, upcoming, moves, *seeds, self.benchmark, self.rested
        )

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        most = max(len(chain.rewards) for chain in self.chains)
        edges, rewards = np.ones((self.n_arms, 2, most, most)), np.zeros((self.n_arms, most))
        for arm, chain in enumerate(self.chains):
            states = len(chain.rewards)
            sums = np.cumsum([chain.idle_transitions, chain.transitions], axis=2)
            edges[arm, :, :states, :states] = sums / sums[:, :, -1:]
            rewards[arm, :states] = chain.rewards
        return edges, rewards


class Channels(Scenario):
    name = "gilbert-elliott"
    notes = ("Regret counts the rounds in which a bad channel was played and another was good.",)

    def __init__(self, stay_good: np.ndarray, turn_good: np.ndarray, horizon: int) -> None:
        chains.check_channels(stay_good, turn_good)
        self.stay_good, self.turn_good = stay_good, turn_good
        self.arms = numbered_arms(len(stay_good))
        self.horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)

    def world(self, seed: int) -> World:
        steady = self.turn_good / (1 - self.stay_good + self.turn_good)
        return ChannelWorld(self.stay_good, self.turn_good, steady, seed)


def rested_markov(
    *,
    arms: int | None = None,
    states: int | None = None,
    transitions: Any = None,
    rewards: Any = None,
    horizon: int = 100_000,
    seed: int = 0,
) -> MarkovArms:
    """Markov chains that move only when they are played.

    `transitions` is a matrix and `rewards` a mean for each state, or a list of those with one for
    each arm. Without them, the seed draws chains of so many `states`.
    """
    given = {"transitions": transitions, "rewards": rewards}
    return MarkovArms("rested-markov", _chains(given, arms, states, seed), horizon)


def restless_markov(
    *,
    arms: int | None = None,
    states: int | None = None,
    transitions: Any = None,
    idle_transitions: Any = None,
    rewards: Any = None,
    horizon: int = 100_000,
    seed: int = 0,
) -> MarkovArms:
    """Markov chains that move in one way when played, and in another when idle.

    The arguments are those of `rested_markov`, and `idle_transitions` in the form of `transitions`.
    """
    given = {"transitions": transitions, "idle_transitions": idle_transitions, "rewards": rewards}
    return MarkovArms("restless-markov", _chains(given, arms, states, seed), horizon)


def gilbert_elliott(
    *,
    arms: int | None = None,
    stay_good: ArrayLike | None = None,
    turn_good: ArrayLike | None = None,
    horizon: int = 100_000,
    seed: int = 0,
) -> Channels:
    """Channels that turn good and bad unseen, and pay 1 when good.

    `stay_good` and `turn_good` are the chances that a good and a bad channel are good in the next
    round: one for all arms, or one for each. The seed draws those that are not given.
    """
    given = {"stay_good": stay_good, "turn_good": turn_good}
    each = _for_each_arm({k: v for k, v in given.items() if v is not None}, arms)
    n_arms, rng = max(map(len, each.values()), default=_arm_count(arms)), seeded(seed)
    each = {
        "stay_good": rng.uniform(0.7, 0.95, n_arms),
        "turn_good": rng.uniform(0.05, 0.3, n_arms),
    } | each
    stay, turn = (chains.chances(name, values) for name, values in each.items())
    return Channels(stay, turn, horizon)


def long_run_bound(arms: list[Chain]) -> float:
    """The best reward a round if one arm need only be played on average (Whittle's relaxation).

    It is a linear programme in each arm's share of rounds by action and state. For rested arms it
    is the best arm's long-run mean.
    """
    from scipy.optimize import linprog
    from scipy.sparse import block_diag, vstack

    blocks, totals, gains, plays = [], [], [], []
    for arm in arms:
        live = _reachable(arm)
        stay = np.eye(len(live))
        flows = [m[np.ix_(live, live)].T - stay for m in (arm.idle_transitions, arm.transitions)]
        blocks.append(np.vstack([np.hstack(flows), np.ones(2 * len(live))]))
        totals += [0] * len(live) + [1]
        gains += [0] * len(live) + arm.rewards[live].tolist()
        plays += [0] * len(live) + [1] * len(live)
    constraints = vstack([block_diag(blocks), np.array([plays])])
    solution = linprog(-np.array(gains), A_eq=constraints, b_eq=[*totals, 1])
    if not solution.success:
        raise InputError(f"The chains' best long-run reward cannot be found: {solution.message}")
    return abs(float(solution.fun))


def _reachable(arm: Chain) -> np.ndarray:
    from scipy.sparse.csgraph import breadth_first_order

    moves = arm.transitions + arm.idle_transitions > 0
    return breadth_first_order(moves, 0, return_predecessors=False)


def _chains(given: dict[str, Any], arms: int | None, states: int | None, seed: int) -> list[Chain]:
    missing, rng = [name for name, value in given.items() if value is None], seeded(seed)
    if len(missing) == len(given):
        n_arms = _arm_count(arms)
        count = DEFAULT_STATES if states is None else states
        count = whole_number("states", count, 1, chains.MAX_STATES)
        _check_size(n_arms, count)
        given = {name: rng.dirichlet(np.ones(count), (n_arms, count)) for name in given}
        given["rewards"] = rng.random((n_arms, count))
    elif missing:
        raise InputError(f"With chains of your own, give {' and '.join(missing)} too.")
    elif states is not None:
        raise InputError("states is for random chains. Your own chains set it themselves.")
    each = _for_each_arm(given, arms)
    n_arms, made = len(each["rewards"]), []
    for arm, name in enumerate(numbered_arms(n_arms)):
        played = chains.transition_matrix(f"{name}: transitions", each["transitions"][arm])
        _check_size(n_arms, size := len(played))
        idle = each["idle_transitions"][arm] if "idle_transitions" in each else np.eye(size)
        idle = chains.transition_matrix(f"{name}: idle_transitions", idle, size)
        rewards = chains.state_rewards(f"{name}: rewards", each["rewards"][arm], size)
        made.append(Chain(played, idle, chains.chances(f"{name}: rewards", rewards)))
    return made


def _for_each_arm(given: dict[str, Any], arms: int | None) -> dict[str, Any]:
    """Each setting as a list with an entry an arm, whether it was given so or once for all."""
    axes = {"transitions": 2, "idle_transitions": 2, "rewards": 1}
    lists = {name: value for name, value in given.items() if _depth(value) > axes.get(name, 0)}
    n_arms = _arm_count(len(next(iter(lists.values()))) if arms is None and lists else arms)
    for name, value in lists.items():
        if len(value) != n_arms:
            raise InputError(f"{name} is given for {len(value)} arms, but there are {n_arms}.")
    if any(_depth(value) > axes.get(name, 0) + 1 for name, value in lists.items()):
        raise InputError(f"{' or '.join(lists)} is nested too deeply for one entry an arm.")
    return {name: list(lists.get(name, [value] * n_arms)) for name, value in given.items()}


def _depth(value: Any) -> int:
    """Like `np.ndim`, but arms may differ in their number of states."""
    if isinstance(value, list | tuple):
        return 1 + (_depth(value[0]) if value else 0)
    return np.ndim(value)


def _arm_count(arms: int | None) -> int:
    return whole_number("arms", DEFAULT_ARMS if arms is None else arms, 1, MAX_ARMS)


def _check_size(n_arms: int, states: int) -> None:
    if n_arms * states**2 > MAX_TRANSITIONS:
        raise InputError(
            f"{n_arms:,} arms of {states} states are too many. "
            f"Arms times states squared may be at most {MAX_TRANSITIONS:,}."
        )


@lean_kernel
class ChainWorld(World):
    edges: np.ndarray  # [arm, played, state, next state]: cumulative chances
    rewards: np.ndarray
    states: np.ndarray
    upcoming: np.ndarray  # the next round's states, once an arm has been pulled
    moves: np.ndarray  # draws are looked up by these, so a rested arm has one path for all policies
    move_seed: int
    reward_seed: int
    benchmark: float
    rested: bool
    round: int = 0

    def advance(self, round: int) -> None:
        self.round = round
        copy_into(self.states, self.upcoming)

    def mean(self, arm: int) -> float:
        return self.rewards[arm, self.states[arm]]

    def draw(self, arm: int) -> float:
        position = self.round * len(self.states) + arm
        return 1.0 * (uniform_at(self.reward_seed, position) < self.mean(arm))

    def gap(self, arm: int) -> float:
        return self.benchmark - self.mean(arm)

    def pull(self, arm: int) -> float:
        for other in range(len(self.states)):
            if other == arm or not self.rested:
                self.move(other, 1 if other == arm else 0)
        return self.peek(arm)

    def move(self, arm: int, played: int) -> None:
        level = uniform_at(self.move_seed, self.moves[arm] * len(self.states) + arm)
        state = 0
        while level >= self.edges[arm, played, self.states[arm], state]:
            state += 1
        self.upcoming[arm] = state
        self.moves[arm] += 1


@lean_kernel
class ChannelWorld(World):
    stay_good: np.ndarray
    turn_good: np.ndarray
    good: np.ndarray  # 0 or 1; before the first round, the chance of being good
    seed: int
    best: float = 0.0

    def advance(self, round: int) -> None:
        self.best = 0.0
        for arm in range(len(self.good)):
            good = self.good[arm]
            chance = good * self.stay_good[arm] + (1.0 - good) * self.turn_good[arm]
            self.good[arm] = 1.0 * (uniform_at(self.seed, round * len(self.good) + arm) < chance)
            self.best = max(self.best, self.good[arm])

    def draw(self, arm: int) -> float:
        return self.good[arm]

    def gap(self, arm: int) -> float:
        return self.best - self.good[arm]
