"""The platforms' rule, recomputed from every (period, arm, reward) that it has heard of."""

import numpy as np


def estimates(heard, arms, now, memory, pooled):
    """Each arm's effect and its standard error, at the end of period `now`."""
    periods, played, rewards = np.array(heard).T
    weights, dispersion = np.exp((periods - now) / memory), rewards.var() / rewards.mean()
    prior, effects = rewards.mean() if pooled else 4 * dispersion, np.ones(arms)
    for _ in range(30):
        levels = {
            p: rewards[periods == p].sum() / effects[played[periods == p].astype(int)].sum()
            for p in set(periods)
        }
        usual = np.array([rewards.mean() if pooled else levels[p] for p in periods])
        expected = prior + np.array([weights @ (usual * (played == a)) for a in range(arms)])
        earned = prior + np.array([weights @ (rewards * (played == a)) for a in range(arms)])
        effects = earned / expected
    return effects, np.sqrt(dispersion * (1 if pooled else effects) / expected)


def shares(effects, errors, floor):
    draws = np.random.default_rng(0).normal(effects, errors, (50_000, len(effects)))
    chances = np.bincount(draws.argmax(axis=1), minlength=len(effects)) / len(draws)
    return (1 - floor) * chances + floor / len(effects)
