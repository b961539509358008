"""The trackers' treatment of rewards, said literally and in the rewards' own units."""

import math


class Clipper:
    def __init__(self):
        self.trusted, self.recent, self.suspects = [], [], {-1: [], 1: []}
        self.refunds = {}
        self.count, self.window, self.window_end, self.confirmed = 0, 16, 16, False

    def admit(self, arm, reward):
        """The reward as it counts, the refund, and whether to start again."""
        self.count += 1
        low, high = min(self.trusted, default=reward), max(self.trusted, default=reward)
        width, stale = high - low, False
        side, edge = (1, high) if reward > high else (-1, low)
        if self.count > 16 and width > 0 and side * (reward - edge) > 25 * width:
            reward = self.clipped(arm, reward, side, edge, width)
        else:
            self.trusted.append(reward)
        self.recent.append(min(max(reward, min(self.trusted)), max(self.trusted)))
        used = max(self.recent) - min(self.recent)
        if self.count >= self.window_end and used > 0:
            stale = width > used * (10_000 if self.confirmed else 100)
            if stale:
                self.trusted, self.refunds = self.recent, {}
            if stale or self.window < 2048:
                self.window *= 2
            self.window_end, self.recent = self.count + self.window, []
        return reward, self.refunds.pop(arm, 0), stale

    def clipped(self, arm, reward, side, edge, width):
        def excess(value):
            return side * (value - edge)

        others = [
            (value, counted, owner, time)
            for value, counted, owner, time in self.suspects[side]
            if excess(value) > 0 and self.count - time <= 100_000
        ]
        if len(others) < 3:
            counted = edge + side * (25 * width) ** 2 / excess(reward)
            self.suspects[side] = [*others, (reward, counted, arm, self.count)]
            return counted
        nearest = min(excess(value) for value in [reward, *(other[0] for other in others)])
        reach = nearest + 25 * (width + nearest)
        cleared = [other for other in others if excess(other[0]) <= reach]
        self.suspects[side] = [other for other in others if other not in cleared]
        self.trusted.append(reward if excess(reward) <= reach else edge + side * nearest)
        span = max((self.count - time for *_, time in cleared), default=0)
        self.confirmed, self.window = True, max(self.window, 4 * span)
        self.window_end = self.count + self.window
        for value, counted, owner, _ in cleared:
            self.refunds[owner] = self.refunds.get(owner, 0) + value - counted
        return self.trusted[-1]


class Moments:
    """Averages over about the last 1,000 rewards."""

    def __init__(self):
        self.rewards, self.mean, self.square, self.noise = [], 0, 0, 0

    def add(self, reward, noise):
        self.rewards.append(reward)
        rate = 1 / min(len(self.rewards), 1000)
        self.mean += rate * (reward - self.mean)
        self.square += rate * (reward**2 - self.square)
        self.noise += rate * (noise - self.noise)

    def slack(self, low, high):
        """The mean of (reward - low) · (high - reward)."""
        if set(self.rewards) <= {low, high}:
            return 0
        return (low + high) * self.mean - self.square - low * high


class Binomial:
    def __init__(self, n_arms, low=None, high=None):
        self.arms, self.pooled = [Moments() for _ in range(n_arms)], Moments()
        self.low, self.high = low, high

    def share(self, reward):
        return (reward - self.low) / (self.high - self.low)

    def widen(self, reward):
        if self.low is None:
            self.low = self.high = reward
        if reward > self.high > self.low:
            reward += 0.2 * (reward - self.pooled.mean)
        self.low, self.high = min(self.low, reward), max(self.high, reward)

    def measure(self, arm, reward):
        match self.arms[arm].rewards[-2:]:
            case []:
                noise = 0.3 * (reward - self.pooled.mean) ** 2 if self.high > self.low else 0
            case [last]:
                noise = (reward - last) ** 2 / 2
            case [before, last]:
                noise = 0.2 * (reward - last) ** 2 + 0.6 * max((last - reward) * (last - before), 0)
        self.arms[arm].add(reward, noise)
        self.pooled.add(reward, noise)

    def trials(self, arm):
        own, pooled, ends = self.arms[arm], self.pooled, (self.low, self.high)
        count = min(len(own.rewards), 1000)
        slack = count * own.slack(*ends) + 5 * pooled.slack(*ends)
        noise = count * own.noise + 5 * pooled.noise
        if count > 1:
            noise += (own.rewards[-1] - own.rewards[-2]) ** 2 / 2
        return 1 + (slack and slack / (noise + slack / (1 + len(pooled.rewards) ** 2)))

    def evidence(self, share, expected, trials):
        share = min(max(share, 0), 1)
        pairs = (share, expected), (1 - share, 1 - expected)
        divergence = sum(p * math.log(p / q) for p, q in pairs if p > 0)
        return max(5 / divergence, 1) if divergence * trials > 5 else trials

    def unseen_gain(self, arm):
        skew = max(1 - 2 * self.share(self.pooled.mean), 0) * (1 - 1 / self.trials(arm))
        deviation = math.sqrt(self.pooled.noise) / (self.high - self.low)
        size = min(deviation, self.share(self.pooled.mean)) * min(3 / len(self.arms), 1)
        return 0.7 * skew * size / (len(self.arms[arm].rewards) + 20)
