"""The models of change among which Tracker weighs the evidence.

They are kept in one record, with an array for each quantity, so that a loop over the models is
compiled to vector instructions.
"""

from typing import NamedTuple

import numpy as np

from driftbandit.kernel.state import record_dtype


class Model(NamedTuple):
    jump: float = 0.0  # the chance a round that an arm jumps
    failure: float = 0.0  # that an arm at its usual mean fails
    failed_share: float = 0.0  # the share of its usual mean that a failed arm keeps
    jump_variance: float = 0.0  # the least relative variance of a jump: near 1, it goes to 0 or 1
    recovery: float = 0.0  # an arm that has been down for d rounds returns with the chance
    onset: float = 100.0  # recovery / (d + onset) a round
    reversion: float = 0.0  # the chance a round that an arm jumps back to near its usual mean
    drift: float = 0.0  # the variance that a mean gains a round, as a share of one reward's
    turn_rate: float = 0.0  # one over the rounds for which a mean keeps its slope
    gain: float = 0.0  # how closely a level common to all arms follows each reward
    fade: float = 0.0  # one over the rounds for which a lead, once found, is likely to last


# Each kind has a prior weight, which its models share equally.
KINDS = {
    "calm": (3.5, [Model()]),
    "jumps": (4.3, [Model(jump=rate) for rate in (4.5e-5, 2.2e-4, 1.1e-3, 5.6e-3)]),
    "outages": (
        0.25,
        [
            Model(failure=3.3e-4, failed_share=0.6, recovery=0.95, jump=2e-5, onset=250.0),
            Model(failure=4e-4, failed_share=0.05, recovery=1.0, jump=4e-5, onset=280.0),
        ],
    ),
    "up or down": (
        0.2,
        [Model(failure=5e-3, recovery=1.1, jump=7e-3, onset=100.0, jump_variance=0.99, fade=0.3)],
    ),
    "spikes": (
        0.2,
        [Model(failure=0.01, failed_share=0.85, recovery=0.6, onset=3.0, reversion=0.02, fade=0.1)],
    ),
    "drift": (
        0.65,
        [
            Model(drift=2e-5),
            Model(drift=1.5e-4, reversion=2.5e-5),
            Model(drift=1e-3, reversion=2e-4),
            Model(drift=9e-3, reversion=2e-3, fade=1e-3),
            Model(drift=0.12, reversion=0.014, fade=0.01),
        ],
    ),
    "trends": (1.6, [Model(turn_rate=rate) for rate in (3e-5, 1e-4, 3.6e-4, 1.2e-3, 4.8e-3)]),
    "common level": (
        0.85,
        [Model(gain=gain, jump=1e-5) for gain in (0.0027, 0.008, 0.024, 0.066)]
        + [Model(gain=0.01, drift=5e-7)],
    ),
}
MODELS = sum(len(models) for _, models in KINDS.values())
PER_MODEL = (float, MODELS)
# Only the last two change: the weight, and the common level's odds.
TABLE = record_dtype(**dict.fromkeys([*Model._fields, "prior", "weight", "level"], PER_MODEL))


def model_table() -> np.ndarray:
    """The models before any evidence."""
    rows = [(*model, weight / len(models)) for weight, models in KINDS.values() for model in models]
    *settings, prior = np.array(rows).T
    prior /= prior.sum()
    return np.array([(*settings, prior, prior, 1.0)], TABLE)
