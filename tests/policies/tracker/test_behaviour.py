"""What users rely on: Tracker settles, stays alert, and takes rewards of any kind, however late."""

from functools import partial

import numpy as np
import pytest

from driftbandit.kernel import compiled, lean_kernel, pack, unpack
from driftbandit.kernel.state import carry_over, snapshot
from driftbandit.policies.learner import Problem
from driftbandit.policies.reward_models.binomial import BinomialRewards
from driftbandit.policies.tracker.beliefs import beliefs_of
from driftbandit.policies.tracker.policy import Tracker

STEADY = [0.3, 0.6, 0.5]
TURNING = np.repeat([[0.7, 0.5, 0.3], [0.2, 0.5, 0.3], [0.2, 0.5, 0.8]], 3000, axis=0)


def _play(learner, rewards, delay, arms, stated):
    for round in range(len(rewards)):
        learner.probabilities(learner.everyone, learner.context, stated[round])
        arms[round] = learner.select()
        learner.played(arms[round])
        if round >= delay:
            arm = arms[round - delay]
            learner.learn(arm, rewards[round - delay, arm], 1.0, round - delay, learner.context)


def play(rewards, seed=0, delay=0):
    """The arms played on a table of rewards, the learner afterwards, and the chances it stated."""
    learner = pack(Tracker().build(Problem(rewards.shape[1], 1, seed)))
    arms, stated = np.zeros(len(rewards), np.int64), np.zeros(rewards.shape)
    arguments = learner, np.ascontiguousarray(rewards, float), delay, arms, stated
    compiled(_play, *arguments)(*arguments)
    return arms, unpack(learner), stated


def steady(rounds, means=STEADY):
    return np.tile(means, (rounds, 1))


def coins(means, seed=0):
    return 1.0 * (np.random.default_rng(seed).random(means.shape) < means)


def normal(means, seed=0):
    return np.random.default_rng(seed).normal(means, 0.3)


def regret(means, rewards_for, runs=41, delay=0, average=np.median):
    """The average over runs, where `rewards_for(seed)` makes a run's table."""
    gaps = means.max(axis=1, keepdims=True) - means
    played = (play(rewards_for(seed), seed, delay)[0] for seed in range(runs))
    return average([gaps[np.arange(len(arms)), arms].sum() for arms in played])


def chances(learner):
    out = np.empty(learner.n_arms)
    learner.probabilities(learner.everyone, learner.context, out)
    return out


def test_regret_on_stationary_arms_grows_more_slowly_than_the_root_of_time():
    """The ratio of the means is 6.5, and these runs measure it with a standard error of 0.9."""
    short, long = (
        regret(means, partial(coins, means), runs, average=np.mean)
        for means, runs in [(steady(10**4), 100), (steady(10**6), 5)]
    )
    assert long < 10 * short


@pytest.mark.parametrize("means", [[0.99, 0.0], [0.5, 0.1], [0.02, 0.001]])
def test_a_poor_arm_is_never_abandoned(means):
    arms, _, stated = play(coins(steady(400_000, means)))
    assert 0 < arms[40_000:].sum() < 4000
    assert stated.min() >= 0.001 / 2


@pytest.mark.parametrize("draw", [coins, normal])
def test_a_poor_arm_that_quietly_becomes_best_is_found(draw):
    means = np.repeat([[0.6, 0.2], [0.6, 0.8]], 20_000, axis=0)
    assert np.median([play(draw(means, seed), seed)[0][-5000:].mean() for seed in range(9)]) > 0.95


@pytest.mark.parametrize("draw", [coins, normal])
@pytest.mark.parametrize(("slope", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e6), (40, -900)])
def test_the_scale_of_rewards_does_not_matter(draw, slope, shift):
    rewards = draw(np.random.default_rng(0).random((10, 3)).repeat(300, axis=0))
    plain, moved = play(rewards), play(slope * rewards + shift)
    assert np.array_equal(moved[0], plain[0])
    assert moved[2] == pytest.approx(plain[2], abs=1e-4)


@pytest.mark.parametrize("draw", [coins, normal])
@pytest.mark.parametrize("outlier", [1e10, -1e10])
@pytest.mark.parametrize("round", [0, 1, 2, 30, 2000])
def test_one_wild_reward_is_soon_forgotten(draw, outlier, round):
    def spoilt(seed):
        rewards = draw(TURNING, seed)
        rewards[round] = outlier
        return rewards

    assert regret(TURNING, spoilt) < 100 + regret(TURNING, lambda seed: draw(TURNING, seed))


@pytest.mark.parametrize("noise", [0.0, 0.01])
def test_rewards_with_little_noise_are_no_harder_than_coins(noise):
    def precise(seed):
        return np.random.default_rng(seed).normal(TURNING, noise)

    assert regret(TURNING, precise) < 1.3 * regret(TURNING, partial(coins, TURNING))


def test_it_learns_from_rewards_with_no_variance():
    def heavy(seed):
        return TURNING + 0.2 * np.random.default_rng(seed).standard_t(2, TURNING.shape)

    assert regret(TURNING, heavy) < 750  # half of what the best single arm loses


def test_rare_sales_are_judged_by_their_revenue_and_not_only_their_rate():
    rates, prices = steady(30_000, [0.06, 0.04]), np.array([20, 60])

    def revenue(seed):
        sizes = np.random.default_rng([seed, 1]).lognormal(0, 0.5, rates.shape)
        return coins(rates, seed) * prices * sizes

    assert np.median([play(revenue(seed), seed)[0].mean() for seed in range(9)]) > 0.8


@pytest.mark.parametrize("value", [0.0, 1.0, -3.5, 1e12])
def test_rewards_that_never_vary_leave_usable_probabilities(value):
    _, learner, _ = play(np.full((5000, 3), value))
    assert chances(learner).sum() == pytest.approx(1)
    assert np.isfinite(beliefs_of(learner).mean).all()


def test_draws_follow_the_probabilities_throughout_a_run():
    arms, _, stated = play(coins(np.tile(TURNING[::10], (30, 1))))
    drawn = np.eye(3)[arms]
    assert stated.min() > 0
    for low, high in [(0, 0.05), (0.05, 0.3), (0.3, 0.9)]:
        within = (low < stated) & (stated <= high)
        assert abs((drawn - stated)[within].sum()) < 4 * np.sqrt(stated[within].sum())


def test_late_rewards_cost_about_their_delay():
    prompt, late = (regret(TURNING, partial(coins, TURNING), delay=d) for d in (0, 100))
    assert late < prompt + 150


def pending(learner, decisions):
    arms = []
    for _ in range(decisions):
        arms.append(learner.select())
        learner.played(arms[-1])
    return np.bincount(arms, minlength=learner.n_arms) / decisions


def test_traffic_is_even_until_the_first_reward():
    assert pending(Tracker().build(Problem(4, 1)), 2000) == pytest.approx(0.25, abs=0.04)


def test_the_leader_keeps_the_traffic_while_rewards_are_pending():
    assert pending(play(coins(steady(5000)))[1], 2000)[1] > 0.9


@pytest.mark.parametrize("means", [STEADY, [0.01, 0.03, 0.02], [0.9, 0.99, 0.95]])
def test_a_newcomer_is_tried_but_does_not_take_all_traffic(means):
    _, old, _ = play(coins(steady(20_000, means)))
    learner = carry_over(old, Tracker().build(Problem(4, 1)), [0, 1, 2, -1])
    assert 0.002 < pending(learner, 2000)[3] < 0.5


def test_a_long_pause_widens_the_intervals():
    _, learner, _ = play(coins(steady(5000)))
    before = beliefs_of(learner)
    learner.elapse(1e7)
    after = beliefs_of(learner)
    assert (after.high - after.low)[1] > 3 * (before.high - before.low)[1]
    assert chances(learner).sum() == pytest.approx(1)


@pytest.mark.parametrize(("draw", "slope", "shift"), [(coins, 1, 0), (normal, 50, 200)])
def test_intervals_hold_the_true_means_in_the_rewards_own_units(draw, slope, shift):
    truth, covered = slope * np.array(STEADY) + shift, []
    for seed in range(20):
        _, learner, _ = play(slope * draw(steady(5000), seed) + shift, seed)
        beliefs = beliefs_of(learner)
        covered += list((beliefs.low <= truth) & (truth <= beliefs.high))
    assert np.mean(covered) > 0.85
    assert beliefs.high[1] - beliefs.low[1] < 0.15 * slope
    learner.estimates(quick := np.empty(3))
    assert quick == pytest.approx(beliefs.mean, abs=0.02 * slope)
    assert beliefs.chance_best.sum() == pytest.approx(1)
    assert beliefs.chance_best[1] > 0.7


def test_beliefs_name_the_kind_of_change():
    def beliefs(means):
        return beliefs_of(play(coins(means))[1])

    rng, time = np.random.default_rng(0), np.arange(30_000)[:, None]
    calm = beliefs(steady(30_000))
    jumpy = beliefs(rng.random((60, 3)).repeat(500, axis=0))
    seasonal = beliefs(STEADY + 0.2 * np.sin(rng.normal(0, 0.03, time.shape).cumsum(axis=0)))
    wavy = beliefs(0.5 + 0.3 * np.sin(time / 1000 + np.array([0, 2, 4])))
    assert calm.jump_rate < 1e-4
    assert 1 / 1500 < jumpy.jump_rate < 1 / 170
    assert seasonal.common_swing > 0.8 > 0.3 > calm.common_swing
    assert wavy.drift > 5 * calm.drift


def test_asking_for_beliefs_changes_nothing():
    _, learner, _ = play(coins(steady(1001)))
    before = snapshot(learner)
    beliefs_of(learner)
    assert all(np.array_equal(before[name], now) for name, now in snapshot(learner).items())


def timeouts(seed, rounds=20_000, chance=0.02, timeout=60.0):
    """The first arm is quicker, but slower on average."""
    rng = np.random.default_rng(seed)
    times = np.array([0.4, 0.8]) * rng.uniform(0.9, 1.1, (rounds, 2))
    times[rng.random(rounds) < chance, 0] = timeout
    return -times


@pytest.mark.parametrize(("chance", "timeout"), [(0.02, 60), (0.2, 6), (0.004, 3000)])
def test_timeouts_that_recur_count_in_full(chance, timeout):
    truth, covered, shares = -0.4 - chance * (timeout - 0.4), [], []
    for seed in range(20):
        arms, learner, _ = play(timeouts(seed, 20_000, chance, timeout), seed)
        beliefs = beliefs_of(learner)
        covered.append(beliefs.low[0] <= truth <= beliefs.high[0])
        shares.append(arms[10_000:].mean())
    assert np.median(shares) > 0.95
    assert sum(covered) >= 16  # a 95% interval does so but for 3 times in 1,000


def taught(*histories):
    """A learner that was given each arm's rewards, in turn."""
    learner = Tracker().start(len(histories))
    for rewards in zip(*histories, strict=True):
        for arm, reward in enumerate(rewards):
            learner.update(arm, reward)
    return learner


def test_what_was_cut_from_a_tail_is_given_back_once_it_recurs():
    """Three of the twelve are cut, a quarter of the mean. They come back in one lump, which for
    some hundreds of rewards looks like a rise."""
    rewards = np.tile([1.0, 1.1] * 49 + [1.0, 5000.0], 12)
    assert taught(rewards).beliefs().mean[0] == pytest.approx(rewards.mean(), rel=0.1)


@pytest.mark.parametrize("wild", [[1e9] * 3, [-1e9] * 3, [-9999, 1e100, -1e30], [1e5, 1e7, 1e9]])
@pytest.mark.parametrize("draw", [coins, normal])
def test_three_absurd_readings_leave_no_trace(wild, draw):
    rewards = draw(steady(50_000))
    rewards[[5000, 20_000, 21_000]] = np.c_[wild]
    arms, learner, _ = play(rewards)
    beliefs = beliefs_of(learner)
    assert (arms[25_000:] == 1).mean() > 0.95
    assert 0.55 < beliefs.low[1] < 0.605
    assert 0.595 < beliefs.high[1] < 0.65


@pytest.mark.parametrize("start", [0, 3000])
def test_a_burst_of_absurd_readings_is_forgotten(start):
    rewards = normal(steady(20_000))
    rewards[start : start + 20] = -1e12
    arms, learner, _ = play(rewards)
    assert (arms[10_000:] == 1).mean() > 0.9
    assert beliefs_of(learner).mean[1] == pytest.approx(0.6, abs=0.02)


def test_an_arm_that_wins_only_by_its_rare_large_sales_is_found():
    def sales(seed):
        rng = np.random.default_rng(seed)
        amounts = rng.lognormal(0, 0.4, (40_000, 2)) * [5, 4]
        amounts[rng.random(40_000) < 0.02, 1] = 300
        return amounts

    assert np.median([play(sales(seed), seed)[0][20_000:].mean() for seed in range(9)]) > 0.95


@pytest.mark.parametrize("draw", [coins, normal, lambda means, seed: timeouts(seed, 200)[:, :1]])
@pytest.mark.parametrize("seed", range(8))
def test_arms_with_the_same_history_have_the_same_probability(draw, seed):
    rewards = draw(steady(200, [0.1 + seed / 9]), seed)[:, 0]
    assert taught(rewards, rewards).probabilities() == pytest.approx(0.5)


@pytest.mark.parametrize("delay", [0, 30])
def test_it_leaves_a_failed_provider_and_soon_returns(delay):
    means = np.repeat([[0.99, 0.9], [0.0, 0.9], [0.99, 0.9]], [5000, 2000, 3000], axis=0)
    plays = np.array([play(coins(means, seed), seed, delay)[0] == 0 for seed in range(9)])
    assert np.median(plays[:, 5000:7000].sum(axis=1)) < 30 + 2 * delay
    assert np.median(plays[:, 7000:].sum(axis=1)) > 2400


@pytest.mark.parametrize("seed", range(40))
def test_any_mixture_of_scales_leaves_finite_probabilities(seed):
    rng = np.random.default_rng(seed)
    sizes = 10.0 ** rng.choice([-90, -9, 0, 0, 0, 2, 12, 99], (30, 4)).repeat(100, axis=0)
    if seed % 2:
        sizes = np.where(rng.random(sizes.shape) < 0.003, sizes, 1.0)
    _, learner, stated = play(sizes * rng.integers(-1, 2 + seed % 3, sizes.shape), delay=seed % 5)
    assert stated.sum(axis=1) == pytest.approx(1)
    assert stated.min() >= 0.001 / 4
    beliefs = beliefs_of(learner)
    assert np.isfinite([beliefs.mean, beliefs.low, beliefs.high]).all()


def test_the_reward_model_can_be_replaced():
    @lean_kernel
    class PercentsAsCoins(BinomialRewards):
        def trials(self, arm):
            return 1.0

    class Wary(Tracker):
        def reward_model(self, n_arms):
            return PercentsAsCoins(**vars(super().reward_model(n_arms)) | {"low": 0, "high": 100})

    def variance(policy):
        learner = policy.build(Problem(1, 1))
        for reward in [49.0, 50.0, 51.0] * 10:
            learner.update(0, reward)
        span = learner.reward_model.high - learner.reward_model.low
        return span**2 * learner.estimator.histories[0].latest_variance

    assert variance(Wary()) > 100 * variance(Tracker())
