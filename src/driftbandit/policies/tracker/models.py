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
    recovery: float = 0.0  # the returns of a failed arm, as the length of its outage grows e-fold
    reversion: float = 0.0  # the chance a round that an arm jumps back to near its usual mean
    drift: float = 0.0  # the variance that a mean gains a round, as a share of one reward's
    turn_rate: float = 0.0  # one over the rounds for which a mean keeps its slope
    gain: float = 0.0  # how closely a level common to all arms follows each reward


# Each kind has a prior weight, which its models share equally.
KINDS = {
    "calm": (4.0, [Model()]),
    "jumps": (2.2, [Model(jump=rate) for rate in (1e-4, 7e-4, 5e-3)]),
    "outages": (
        0.6,
        [
            Model(failure=1e-4, failed_share=0.8, recovery=0.75, jump=2e-5),
            Model(failure=4e-4, failed_share=0.3, recovery=1.0, jump=5e-5),
            Model(failure=1e-3, failed_share=0.02, recovery=0.7, jump=5e-5),
            Model(failure=5e-3, failed_share=0.02, recovery=0.7, jump=1e-3, jump_variance=0.9),
        ],
    ),
    "drift": (
        0.5,
        [
            Model(drift=1e-5),
            Model(drift=2e-4, reversion=2e-4),
            Model(drift=4e-3, reversion=2e-3),
            Model(drift=0.04, reversion=0.02),
        ],
    ),
    "trends": (1.2, [Model(turn_rate=rate) for rate in (2.5e-5, 1.2e-4, 5e-4, 2e-3)]),
    "common level": (
        0.9,
        [Model(gain=gain, jump=1e-5) for gain in (0.0025, 0.01, 0.0375)]
        + [Model(gain=0.00625, drift=3e-7)],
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
