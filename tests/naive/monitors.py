"""The search for a step and a guardrail's test, recomputed from the raw values."""

import math
from statistics import fmean, pvariance


def likeliest_step(periods):
    """Its evidence, the first period after it, and the means on each side."""
    steps = []
    for split in range(2, len(periods)):
        before = [x for period in periods[: split - 1] for x in period]
        after = [x for period in periods[split:] for x in period]
        if len(before) >= 8 and periods[split]:
            square = (fmean(after) - fmean(before)) ** 2
            variance = pvariance(before) + pvariance(after) + square / len(before)
            trials = 1 / (1 / len(before) + 1 / len(after))
            evidence = trials * math.log(1 + square / variance)
            steps.append((evidence, split, fmean(before), fmean(after)))
    return max(steps)


def _fading_mean(values, memory):
    mean = 0.0
    for count, value in enumerate(values, 1):
        mean += (value - mean) / min(count, memory)
    return mean


def guardrail_turns(excesses):
    """The places at which a limit comes to be broken, or ceases to. No value may be wild."""
    turns, evidence, start, run_start = [], 0.0, 0, 0
    for place, excess in enumerate(excesses):
        seen, run, broken = (
            excesses[start : place + 1],
            excesses[run_start : place + 1],
            len(turns) % 2,
        )
        square = _fading_mean([x * x for x in seen], 500)
        largest = max(abs(x) * (1 - 1 / 500) ** age for age, x in enumerate(reversed(seen)))
        evidence = max(evidence + excess * min(0.2 / math.sqrt(square), 1.25 / largest), 0.0)
        violations = sum(x > 0 for x in run)
        good = next((age for age, x in enumerate(reversed(run)) if x > 0), len(run))
        if broken and (1 - max(violations - 1, 0) / (len(run) - good + 1)) ** good < 1e-3:
            evidence, start = 0.0, place + 1
        run_start = place + 1 if evidence == 0 else run_start
        errors = max(-_fading_mean(seen, 4000), 0) * math.sqrt(len(seen) / square)
        if evidence >= 5 + (0 if broken else min(errors**2, 5)):
            evidence = 5.0
            turns += [] if broken else [place]
        elif broken and evidence <= 1:
            turns.append(place)
    return turns
