"""The one loop in which every policy meets every scenario."""

from typing import Any

import numpy as np

from driftbandit.kernel.numerics import copy_into
from driftbandit.kernel.optional import if_present
from driftbandit.simulation.multiple import play_other_arms
from driftbandit.simulation.tracing import untraced


@if_present("context")
def _show_context(world: Any, learner: Any) -> int:
    copy_into(learner.context, world.context)
    return 0


@if_present("observe")
def _show_world(learner: Any, world: Any, arm: int) -> int:
    """For the few policies whose model grants more than the reward, such as side observations."""
    learner.observe(world, arm)
    return 0


def play(
    learner: Any,
    outer_world: Any,
    start: int,
    stop: int,
    ends: np.ndarray,
    regrets: np.ndarray,
    pulls: np.ndarray,
    restarts: np.ndarray,
) -> int:
    """Play from round `start` up to `stop`, adding to the records of the stretches in `ends`.

    `outer_world` is the world, or a `TracedWorld` around it.
    Returns `stop`, or the round in which the learner chose an arm that does not exist.
    """
    world = untraced(outer_world)
    for stretch in range(len(ends)):
        end = min(ends[stretch], stop)
        if start >= end:
            continue
        regret = regrets[stretch]
        for round in range(start, end):
            world.advance(round)
            _show_context(world, learner)
            arm = learner.select()
            if not 0 <= arm < pulls.shape[1]:
                return round
            regret += world.gap(arm)
            pulls[stretch, arm] += 1
            learner.update(arm, outer_world.pull(arm))
            regret += play_other_arms(learner, world, pulls, stretch)
            _show_world(learner, world, arm)
        regrets[stretch], restarts[stretch] = regret, learner.restarts
        start = end
    return stop
