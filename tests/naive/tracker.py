"""Tracker, said literally: an object for each model, filter and hypothesis.

It takes only the list of models from the library.
"""

import math
from dataclasses import dataclass, replace

from driftbandit.policies.tracker.models import KINDS
from tests.naive.reward_models import Binomial, Clipper


def clip(value, low=1e-9, high=1 - 1e-9):
    return min(max(value, low), high)


def odds(mean):
    return mean / (1 - mean)


def with_odds_times(mean, factor):
    return 1 / (1 + 1 / (odds(mean) * factor))


def log_gamma(x):
    """Gosper's approximation."""
    return x * math.log(x) - x + math.log(2 * math.pi * (x + 1 / 6)) / 2 - math.log(x)


def log_beta(a, b):
    return log_gamma(a) + log_gamma(b) - log_gamma(a + b)


@dataclass(frozen=True)
class Hypothesis:
    chance: float
    mean: float
    relative: float  # variance

    @property
    def variance(self):
        return self.relative * self.mean * (1 - self.mean)

    def beta(self):
        size = 1 / self.relative - 1
        return size * self.mean, size * (1 - self.mean)

    def log_likelihood(self, share, trials):
        a, b = self.beta()
        return log_beta(a + share * trials, b + (1 - share) * trials) - log_beta(a, b)

    def updated(self, chance, share, trials):
        a, b = self.beta()
        size = a + b + trials
        return Hypothesis(chance, clip((a + share * trials) / size), 1 / (size + 1))

    def upside(self, bar):
        between = 0.4 * self.mean + 0.6 * bar
        spread = math.sqrt(0.65 * self.relative * between * (1 - between))
        z = abs(bar - self.mean) / spread
        tail = max(1 - z * (1.25 + 0.28 * z) / 32, 0) ** 32
        return max(self.mean - bar, 0) + tail * min(0.4 * spread, 0.115 * (1 - max(bar, self.mean)))


def average(hypotheses, name):
    return sum(h.chance * getattr(h, name) for h in hypotheses) / sum(h.chance for h in hypotheses)


def merged(*both):
    mean = average(both, "mean")
    chance = sum(h.chance for h in both)
    variance = sum(h.chance * (h.variance + (h.mean - mean) ** 2) for h in both) / chance
    return Hypothesis(chance, mean, variance / mean / (1 - mean))


def merging_loss(a, b):
    u, v = a.variance, b.variance
    distance = ((a.mean - b.mean) ** 2 * (u + v) + (u - v) ** 2 / 10) / (u * v + (u + v) ** 2 / 100)
    return distance * a.chance * b.chance / (a.chance + b.chance)


def aged_trend(trend, idle, turn_rate, noise):
    """The trend, the factor on the odds, and the variance that the mean gains."""
    slope, covariance, known = trend
    turns, prior = turn_rate * idle, (0.38 * turn_rate) ** 2 * noise
    kept = 1 / (1 + turns + turns**2 / 2)
    reach, unknown = idle * (1 + turns / 2) * kept, max(prior - known, 0)
    gained = 2 * reach * covariance + reach**2 * (unknown + 2 / 3 * turns * prior)
    covariance = kept * (covariance + reach * unknown) + prior * reach**2 * turn_rate
    half = clip(slope * reach / 2, -0.6, 0.6)
    return (kept * slope, covariance, kept**2 * known), (1 + half) / (1 - half), gained


class Model:
    def __init__(self, settings, prior):
        vars(self).update(settings._asdict(), prior=prior, weight=prior, level=1)


class Filter:
    def __init__(self):
        self.hypotheses, self.trend = [Hypothesis(0.5, 0.5, 1 / 3)] * 2, (0, 0, 0)
        self.level_seen = 1

    def present_mean(self, model):
        return with_odds_times(average(self.hypotheses, "mean"), model.level / self.level_seen)


class Arm:
    def __init__(self, n_models):
        self.filters = [Filter() for _ in range(n_models)]
        self.rewards, self.seen, self.healthy = [], -1, -1
        self.latest = self.usual = self.mean = 0.5
        self.latest_variance = self.usual_variance = 1 / 12
        self.trials, self.weight, self.upside, self.wait = 1, 0, 0.1, 0
        self.bar = self.expiry = 0

    def usual_spread(self, mean, trials):
        return self.usual_variance + 2 * mean * (1 - mean) / (trials * self.weight + 1)

    def down(self, mean, spread):
        fall = max(self.usual - mean, 0)
        return (fall**2 / (fall**2 + 7.2 * spread)) ** 2


class Estimator:
    def __init__(self, n_arms):
        total = sum(weight for weight, _ in KINDS.values())
        self.models = [Model(m, w / len(ms) / total) for w, ms in KINDS.values() for m in ms]
        self.arms = [Arm(len(self.models)) for _ in range(n_arms)]
        self.clock, self.past, self.past_variance, self.reviewed = 0, 0.5, 1 / 12, 0

    def aged(self, arm, model, filter, time, trials):
        """The three hypotheses about the arm at that time, and its trend."""
        idle, revision = time - arm.seen, arm.trials / trials
        spread = arm.usual_spread(arm.latest, trials)
        down = arm.down(average(filter.hypotheses, "mean"), spread)
        began = arm.healthy - model.onset
        outage = math.log((time - began) / (arm.seen - began))
        back = (model.recovery + 0.3 * math.exp(10 * (arm.usual - 1))) * outage * down
        back += model.reversion * idle
        fall = model.failure * idle * (1 - down)
        fall /= 1 + 2 * fall
        other = model.jump * idle
        other += 0.18 * math.log((time + 220) / (arm.seen + 220)) if arm.seen >= 0 else 1e6
        jumps = other + back + fall
        stay = 1 / (1 + jumps + jumps**2 / 2)

        slope, covariance, known = filter.trend
        trend = slope, revision * covariance, revision * known
        trend, factor, drift = aged_trend(trend, idle, model.turn_rate, 1 / trials)
        factor *= model.level / filter.level_seen
        drift += model.drift * idle / trials
        hypotheses = [
            Hypothesis(
                h.chance * stay,
                clip(with_odds_times(h.mean, factor)),
                min(h.relative * revision + drift, max(h.relative, 0.6)),
            )
            for h in filter.hypotheses
        ]
        if jumps == 0:
            return [*hypotheses, Hypothesis(0, self.past, 0.3)], trend
        failed = model.failed_share * arm.usual
        landings = [
            (other / jumps, self.past, 1.4 * self.past_variance),
            (back / jumps, arm.usual, 0.47 * spread),
            (fall / jumps, failed, failed * (arm.usual - failed) / 2),
        ]
        mean = clip(sum(chance * centre for chance, centre, _ in landings))
        variance = sum(chance * (own + (centre - mean) ** 2) for chance, centre, own in landings)
        coin = mean * (1 - mean)
        relative = variance / coin + 0.26 * coin * (other + 0.3 * back) / jumps
        relative = max(min(relative, 0.5), model.jump_variance)
        return [*hypotheses, Hypothesis(1 - stay, mean, relative)], trend

    def forecast(self, arm, leader, trials):
        mean = upside = 0
        for model, filter, leading in zip(self.models, arm.filters, leader.filters, strict=True):
            hypotheses = self.aged(arm, model, filter, self.clock, trials)[0]
            lasting = 1 / (1 + model.fade * (self.clock - arm.seen)) if arm.seen >= 0 else 1
            for h, worth in zip(hypotheses, (lasting, lasting, 1.95 * lasting), strict=True):
                mean += model.weight * h.chance * h.mean
                upside += worth * model.weight * h.chance * h.upside(leading.present_mean(model))
        return mean, upside

    def observe(self, arm, time, share, rewards, trials, evidence):
        pairs = list(zip(self.models, arm.filters, strict=True))
        ahead = [self.aged(arm, model, filter, time, trials) for model, filter in pairs]
        tosses = clip(share, 0, 1), rewards * evidence
        top = max(h.log_likelihood(*tosses) for hypotheses, _ in ahead for h in hypotheses)
        for (model, filter), (hypotheses, trend) in zip(pairs, ahead, strict=True):
            logs = [max(h.log_likelihood(*tosses) - top, -200) for h in hypotheses]
            chances = [h.chance * math.exp(log) for h, log in zip(hypotheses, logs, strict=True)]
            self.update(model, filter, hypotheses, trend, chances, share, rewards, trials)

        total, mean, variance = sum(model.weight for model in self.models), 0, 0
        prior_share = min(0.14 * rewards / (self.clock + 220), 0.5)
        for model, filter in pairs:
            mean += model.weight / total * filter.present_mean(model)
            variance += model.weight / total * average(filter.hypotheses, "variance")
            model.weight = (1 - prior_share) * model.weight / total + prior_share * model.prior

        down = arm.down(mean, arm.usual_spread(mean, trials))
        if down < 0.5 or arm.seen < 0:
            arm.healthy = time
        arm.seen, arm.trials, arm.latest, arm.latest_variance = time, trials, mean, variance
        weight = rewards * (1.05 - down)
        new = weight / (weight + 0.45 * arm.weight)
        between = new * (1 - new) * (mean - arm.usual) ** 2
        arm.usual_variance = new * variance + (1 - new) * arm.usual_variance + between
        arm.usual, arm.weight = new * mean + (1 - new) * arm.usual, arm.weight + weight
        return mean

    def update(self, model, filter, hypotheses, trend, chances, share, rewards, trials):
        expected, tosses = clip(average(hypotheses, "mean")), rewards * trials
        slope, covariance, known = trend
        step = covariance / (1 + average(hypotheses, "relative") * tosses)
        slope += step * tosses * (share - expected) / (expected * (1 - expected))
        filter.trend = clip(slope, -1, 1), step, known + step * tosses * covariance

        old, young, fresh = [
            h.updated(chance / sum(chances) + 1e-30, share, tosses)
            for h, chance in zip(hypotheses, chances, strict=True)
        ]
        early = merging_loss(old, young) <= merging_loss(young, fresh)
        filter.hypotheses = [merged(old, young), fresh] if early else [old, merged(young, fresh)]
        filter.level_seen, gain = model.level, model.gain * rewards
        moved = clip(expected + gain / (1 + gain / 2) * (share - expected))
        model.level *= clip(odds(moved) / odds(expected), 0.5, 2)
        model.weight *= sum(chances)

    def review(self, rewards):
        rate, self.reviewed = (rewards - self.reviewed) / (rewards + 15), rewards
        seen = [arm for arm in self.arms if arm.seen >= 0]
        mean = sum(arm.latest for arm in seen) / len(seen)
        square = sum(arm.latest**2 + arm.latest_variance for arm in seen) / len(seen)
        square = rate * square + (1 - rate) * (self.past**2 + self.past_variance)
        self.past = rate * mean + (1 - rate) * self.past
        self.past_variance = square - self.past**2
        for arm in self.arms:
            for model, filter in zip(self.models, arm.filters, strict=True):
                filter.level_seen = clip(filter.level_seen / model.level, 1e-3, 1e3)
        for model in self.models:
            model.level = 1

    def rescale(self, moved):
        slope = moved(1) - moved(0)
        self.past, self.past_variance = clip(moved(self.past)), slope**2 * self.past_variance
        for arm in self.arms:
            arm.latest, arm.usual, arm.mean = map(moved, (arm.latest, arm.usual, arm.mean))
            arm.latest_variance *= slope**2
            arm.usual_variance *= slope**2
            arm.upside *= slope
            for filter in arm.filters:
                filter.hypotheses = [
                    replace(h, mean=clip(moved(h.mean))) for h in filter.hypotheses
                ]
                filter.trend = 0, 0, 0


class Tracker:
    """It does not start again after wild first rewards: the clipper's own twin covers that."""

    def __init__(self, n_arms):
        self.estimator, self.clipper, self.model = Estimator(n_arms), Clipper(), Binomial(n_arms)
        self.arms = self.estimator.arms
        self.leader, self.rewards, self.held, self.held_at, self.block = 0, 0, [], 0, 1

    def probabilities(self):
        leader, claims = self.arms[self.leader], []
        tie = 0.063 * math.sqrt(leader.latest_variance)
        for arm in self.arms:
            gap = max(leader.mean - arm.mean, tie)
            behind, due = min(gap / tie - 1, 1), min(arm.upside * arm.wait / (2.85 * gap), 3)
            if arm.rewards == leader.rewards:
                behind = 0
            claims.append((1 - behind + behind * due) ** 8 / (1 + 0.047 * behind * arm.wait))
        return [0.999 * claim / sum(claims) + 0.001 / len(claims) for claim in claims]

    def played(self, number):
        self.estimator.clock += 1
        for arm in self.arms:
            arm.wait += 1
        self.arms[number].wait *= 0.5

    def learn(self, number, reward):
        self.arms[number].rewards.append(reward)
        reward, refund, stale = self.clipper.admit(number, reward)
        assert not stale
        model, arm, leads = self.model, self.arms[number], number == self.leader
        self.widen(reward)
        model.measure(number, reward)
        if model.low == model.high:
            return
        self.rewards += 1
        mean, upside, now = arm.mean, arm.upside, self.estimator.clock
        outlying = (model.share(reward) - mean) ** 2 > 10 * mean * (1 - mean) / arm.trials
        if not leads:
            self.observe(number, now, [reward + refund])
            if arm.upside > upside > 0:
                arm.wait = min(arm.wait * (arm.upside / upside) ** 0.7, 2 * arm.wait, now)
        elif outlying or refund or self.rewards < 128:
            self.flush()
            self.observe(number, now, [reward + refund])
            self.block = 2
        else:
            self.held, self.held_at = [*self.held, reward], now
            stray = sum(model.share(held) - mean for held in self.held)
            if len(self.held) >= self.block or abs(stray) * math.sqrt(arm.trials) >= 1.5:
                self.flush()
                self.block = min(4 * self.block, 32)
        expired = any(now >= other.expiry for other in self.arms if other is not arm)
        if not leads or not self.held or expired:
            if self.rewards - self.estimator.reviewed > min(128, self.rewards // 8):
                self.estimator.review(self.rewards)
            self.update_leader()

    def widen(self, reward):
        model, low, high = self.model, self.model.low, self.model.high
        model.widen(reward)
        if low is None or (low, high) == (model.low, model.high):
            return
        if low < high:
            self.estimator.rescale(lambda share: model.share(low + share * (high - low)))
            for arm in self.arms:
                arm.expiry = 0
            return
        for number, moments in enumerate(model.arms):
            if moments.rewards:
                self.observe(number, self.estimator.clock, moments.rewards)

    def flush(self):
        if self.held:
            self.observe(self.leader, self.held_at, self.held)
            self.held = []

    def observe(self, number, time, rewards):
        arm, trials = self.arms[number], self.model.trials(number)
        share = self.model.share(sum(rewards) / len(rewards))
        evidence = self.model.evidence(share, clip(arm.mean), trials)
        arm.mean = self.estimator.observe(arm, time, share, len(rewards), trials, evidence)
        if number != self.leader:
            self.refresh(number)

    def update_leader(self):
        best, bar = self.leader, self.arms[self.leader].mean
        for number, arm in enumerate(self.arms):
            if number != self.leader:
                moved = abs(bar - arm.bar) > 0.2 * (arm.bar - arm.mean)
                if moved or self.estimator.clock >= arm.expiry:
                    self.refresh(number)
                if arm.mean > self.arms[best].mean + 1e-12:
                    best = number
        if best != self.leader:
            if not self.held:
                self.arms[self.leader].expiry, self.leader, self.block = 0, best, 2
            self.flush()
            self.update_leader()

    def refresh(self, number):
        arm, leader, trials = self.arms[number], self.arms[self.leader], self.model.trials(number)
        mean, upside = self.estimator.forecast(arm, leader, trials)
        gap, noise = leader.mean - mean, mean * (1 - mean) / trials
        upside /= 1 + 0.3 * math.sqrt(noise / (gap**2 + self.estimator.past_variance))
        upside *= 0.5 + 0.5 / trials
        upside += self.model.unseen_gain(number)
        alike = [arm]
        if arm.seen < 0:
            alike = [other for other in self.arms if other.seen < 0]
            upside = max(upside, 0.03 * gap)
        for other in alike:
            other.mean, other.upside, other.bar = mean, upside, leader.mean
            other.expiry = self.estimator.clock + 1 + 0.4 * arm.wait
