"""Draws docs/images/tracker.png: one run of Tracker, seen from inside.

usage: python benchmarks/tracker_picture.py
"""

from pathlib import Path

import numpy as np

import driftbandit as db
from driftbandit.display.style import COLORS, INK, WIDE, new_figure, styled

ROUNDS, STEP = 20_000, 50
means = np.tile([0.7, 0.5, 0.3], (ROUNDS, 1))
means[5_000:8_000, 0] = 0.2
means[13_000:, 2] = 0.9

rng, learner = np.random.default_rng(0), db.Tracker().start(3, seed=0)
arms, beliefs = [], []
for round, row in enumerate(means, 1):
    arms.append(learner.select())
    learner.update(arms[-1], float(rng.random() < row[arms[-1]]))
    if round % STEP == 0:
        beliefs.append(learner.beliefs())

with styled():
    figure = new_figure(WIDE, 4.6)
    above, below = figure.subplots(2, sharex=True, height_ratios=[5, 1.2])
    times = np.arange(STEP, ROUNDS + 1, STEP)
    for arm, color in enumerate(COLORS[:3]):
        mean, low, high = np.array([(b.mean[arm], b.low[arm], b.high[arm]) for b in beliefs]).T
        above.fill_between(times, low, high, color=color, alpha=0.15, linewidth=0)
        above.plot(times, mean, color=color)
        above.plot(means[:, arm], color=color, linestyle=(0, (3, 2)), linewidth=1)
        played = np.flatnonzero(np.equal(arms, arm))
        below.vlines(played, arm - 0.35, arm + 0.35, color=color, linewidth=0.4)
    above.set(ylim=(0, 1), title="True means (dashed), and Tracker's beliefs with 95% intervals")
    below.set(xlim=(0, ROUNDS), ylim=(2.6, -0.6), xlabel="round", title="Arms played")
    below.set_yticks(range(3), ["A", "B", "C"], color=INK)
    below.grid(False)
    path = Path(__file__).parent.parent / "docs" / "images" / "tracker.png"
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=130)
