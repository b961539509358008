"""Whether the mean of one series of bins moves, and where.

Time is counted in the series' own samples. On that clock a steady arm's rewards are independent
draws whichever policy chose when to play it, which is why the tests hold on adaptive logs.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import special

from driftbandit.trends.bins import MIN_SAMPLES, Bins, ratio

STEP, SPELL, SCATTER = 0.9, 0.06, 0.04  # the three tests' shares of the false alarms
KEEP = 3.0  # standard errors between its neighbours, for a change to stay on the list
LIKELY = 2.0  # the same for a change that is only suggested


@dataclass(frozen=True)
class Series:
    """For each bin, how many samples it has, their sum, and the sum of their squares."""

    counts: np.ndarray
    sums: np.ndarray
    squares: np.ndarray
    min_samples: int = MIN_SAMPLES

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, bins: slice) -> "Series":
        return Series(self.counts[bins], self.sums[bins], self.squares[bins], self.min_samples)

    @property
    def mean(self) -> float:
        return float(ratio(self.sums.sum(), self.counts.sum()))

    def centred(self) -> "Series":
        mean = self.mean
        squares = self.squares - 2 * mean * self.sums + self.counts * mean**2
        # What is left of constant rewards is rounding, which must not count as spread.
        if squares.sum() <= 1e-12 * self.squares.sum():
            return replace(self, sums=np.zeros(len(self)), squares=np.zeros(len(self)))
        return replace(self, sums=self.sums - mean * self.counts, squares=np.maximum(squares, 0))


def each_arm(bins: Bins, means: np.ndarray | None = None) -> list[Series]:
    """Each arm's rewards, less `means` if given."""
    sums, squares = (bins.sums, bins.squares) if means is None else bins.deviations(means)
    return [
        Series(*arm, bins.min_samples) for arm in zip(bins.counts.T, sums.T, squares.T, strict=True)
    ]


def pooled(bins: Bins, means: np.ndarray) -> Series:
    """All the arms' rewards less `means`, as one series."""
    tables = bins.counts, *bins.deviations(means)
    counts, sums, squares = (table.sum(axis=1) for table in tables)
    return Series(counts, sums, squares, bins.min_samples)


def least_p_value(several: list[Series]) -> float:
    """The least p-value of those that are long enough to test, with Bonferroni's correction."""
    chances = [p_value(series) for series in several if series.counts.sum() >= series.min_samples]
    return min(1.0, min(chances) * len(chances)) if chances else 1.0


def p_value(series: Series) -> float:
    """At most the chance that a steady series looks this unsteady, in large samples."""
    centred = series.centred()
    if len(series) < 2 or not centred.squares.any():
        return 1.0
    return min(1.0, step(centred) / STEP, spell(series)[0] / SPELL, scatter(centred) / SCATTER)


def step(centred: Series) -> float:
    """The p-value of a lasting change: the cumulative sum is otherwise a Brownian bridge."""
    height = np.abs(np.cumsum(centred.sums)).max() / np.sqrt(centred.squares.sum())
    return float(special.kolmogorov(height))


def spell(series: Series) -> tuple[float, int, int]:
    """The p-value of the interval that differs most from the rest, with its ends."""
    starts, stops = intervals(len(series))
    if np.array_equal(series.sums, series.squares):
        scores = likelihood_scores(series, starts, stops)
    else:
        scores = interval_scores(series.centred(), starts, stops, series.min_samples)
    best = int(scores.argmax())
    return 2 * len(scores) * float(special.ndtr(-scores[best])), int(starts[best]), int(stops[best])


def scatter(centred: Series) -> float:
    """The p-value of bins that differ more than their samples explain, as under quick cycles."""
    shares = centred.squares / centred.squares.sum()
    freedom = 1 / (shares**2).sum()  # Satterthwaite's, since bins have unequal variances
    return float(special.chdtrc(freedom, freedom * (centred.sums**2).sum() / centred.squares.sum()))


@cache
def intervals(bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Intervals of lengths that grow by √2, each length at steps of a quarter of itself."""
    lengths = np.unique(np.sqrt(2) ** np.arange(2 * np.log2(bins)) // 1).astype(int)
    starts = [np.r_[0 : bins - n : max(1, n // 4), bins - n] for n in lengths]
    return np.concatenate(starts), np.concatenate(list(map(np.add, starts, lengths)))


def interval_scores(
    centred: Series, starts: np.ndarray, stops: np.ndarray, least: float
) -> np.ndarray:
    """Standard errors between the means inside and outside each interval.

    Each side takes the larger of its own variance and the overall one, so that neither a few huge
    rewards nor a run of zeros looks like a change.
    """
    counts, sums, squares = (
        np.concatenate(([0], np.cumsum(values)))
        for values in (centred.counts, centred.sums, centred.squares)
    )
    inside, total, spread = (
        running[stops] - running[starts] for running in (counts, sums, squares)
    )
    outside, overall = counts[-1] - inside, ratio(squares[-1], counts[-1])
    difference = variance = np.zeros(len(starts))
    for count, square in (inside, spread), (outside, squares[-1] - spread):
        mean = ratio(total, count)
        difference = difference + mean
        variance = variance + ratio(np.maximum(ratio(square, count) - mean**2, overall), count)
    return ratio(np.abs(difference), np.sqrt(variance)) * (np.minimum(inside, outside) >= least)


def likelihood_scores(series: Series, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The same for rewards of 0 and 1, as the root of the likelihood ratio statistic.

    That is close to normal even for a few samples, and a good policy takes no more than a few from
    an arm that has turned bad.
    """
    counts, sums = (np.r_[0, np.cumsum(values)] for values in (series.counts, series.sums))
    inside, won = counts[stops] - counts[starts], sums[stops] - sums[starts]

    def fit(wins: np.ndarray, count: np.ndarray) -> np.ndarray:
        wins = np.clip(wins, 0, count)  # weighted counts carry rounding errors
        rate = ratio(wins, count)
        return special.xlogy(wins, rate) + special.xlogy(count - wins, ratio(count - wins, count))

    gain = fit(won, inside) + fit(sums[-1] - won, counts[-1] - inside) - fit(sums[-1], counts[-1])
    return np.sqrt(2 * np.maximum(gain, 0))


def change_points(series: Series, level: float) -> list[int]:
    """The bins at which a new mean begins: split while a test fires, then settle each place."""
    edges, waiting = {0, len(series)}, [(0, len(series))]
    while waiting:
        start, stop = waiting.pop()
        if cuts := {start + cut for cut in _cuts(series[start:stop], level)} - edges:
            edges |= cuts
            waiting += pairwise(sorted({start, stop, *cuts}))
    places = sorted(edges)
    for _ in range(2):
        settled = [0]
        for following in places[2:]:
            score, place = _best_split(series[settled[-1] : following])
            if score >= KEEP:
                settled.append(settled[-1] + place)
        places = [*settled, len(series)]
    return _without_mixed_bins(series, places)[1:-1]


def levels(series: Series, places: list[int]) -> np.ndarray:
    """For each bin, the mean between the places on either side of it."""
    firsts = [0, *places]
    means = ratio(np.add.reduceat(series.sums, firsts), np.add.reduceat(series.counts, firsts))
    return np.repeat(means, np.diff([*firsts, len(series)]))


def likely_splits(series: Series, places: list[int]) -> list[int]:
    """The places, and more wherever a stretch's mean seems to move. Many of those are noise."""
    edges, waiting = {0, *places, len(series)}, list(pairwise([0, *places, len(series)]))
    while waiting:
        start, stop = waiting.pop()
        if stop - start < 2:
            continue
        starts, stops = intervals(stop - start)
        scores = interval_scores(
            series[start:stop].centred(), starts, stops, series.min_samples / 3
        )
        if scores[best := scores.argmax()] >= LIKELY:
            cuts = {start + int(starts[best]), start + int(stops[best])}
            waiting += pairwise(sorted({start, stop, *cuts}))
            edges |= cuts
    return sorted(edges)[1:-1]


def snapped(series: Series, places: list[int], anchors: list[int]) -> list[int]:
    """The places, each moved to the nearest anchor if that fits about as well."""
    edges = [0, *places, len(series)]
    for index, place in enumerate(places, 1):
        start, stop = edges[index - 1], edges[index + 1]
        if inside := [anchor for anchor in anchors if start < anchor < stop]:
            anchor = min(inside, key=lambda anchor: abs(anchor - place))
            stops = np.array([place, anchor]) - start
            own, moved = interval_scores(series[start:stop].centred(), 0 * stops, stops, 0)
            if abs(anchor - place) == 1 or own**2 - moved**2 < KEEP**2:
                edges[index] = anchor
    return edges[1:-1]


def _without_mixed_bins(series: Series, edges: list[int]) -> list[int]:
    """A change inside a bin leaves it between the two means. It joins the nearer one."""
    parts = [series[start:stop] for start, stop in pairwise(edges)]
    single = [np.count_nonzero(part.counts) == 1 for part in parts]
    dropped = set()
    for index in range(1, len(parts) - 1):
        before, mixed, after = (part.mean for part in parts[index - 1 : index + 2])
        alone = single[index - 1 : index + 2] == [False, True, False]
        if alone and (mixed - before) * (after - mixed) > 0:
            dropped.add(edges[index + (abs(after - mixed) < abs(mixed - before))])
    return [edge for edge in edges if edge not in dropped]


def _cuts(series: Series, level: float) -> list[int]:
    centred = series.centred()
    if len(series) < 2 or not centred.squares.any():
        return []
    if step(centred) < STEP * level:
        return [_best_split(series)[1]]
    chance, start, stop = spell(series)
    return [start, stop] if chance < SPELL * level else []


def _best_split(series: Series) -> tuple[float, int]:
    if len(series) < 2:
        return 0.0, 0
    stops = np.arange(1, len(series))
    scores = interval_scores(series.centred(), np.zeros_like(stops), stops, series.min_samples / 3)
    return float(scores.max()), int(stops[scores.argmax()])
