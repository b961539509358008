"""Which arm leads, whether that is settled, and whether the lead has changed or comes and goes."""

import math
from typing import NamedTuple

import numpy as np

from driftbandit.evidence.comparisons import Cells, Terms, boundary, differences, terms
from driftbandit.evidence.periods import DAY, HOUR, WEEK
from driftbandit.kernel.best_chance import normal_below

# In standard errors. Many spans are tried, so a reversal takes more than a single test would.
REVERSED, SUSPECTED, KEPT = 3.8, 2.8, 2.0
MOST_RIVALS = 20  # the closest, which alone are examined over time


class Verdict(NamedTuple):
    leader: int
    rival: int  # the arm that is hardest to rule out, or -1
    leads: np.ndarray  # the leader's lead over each arm, in standard errors
    needed: np.ndarray  # the lead that would settle it
    is_settled: bool = False
    former: int = -1  # the arm that led until `changed`
    changed: float = math.nan
    cycle: float = 0.0  # a day or a week, if `former` leads for a part of each
    phases: tuple[float, float] = (0.0, 0.0)  # that part, in seconds from Monday's midnight in UTC
    could_be_overturned: bool = False  # by outcomes that are still to come
    is_suspected: bool = False  # the change could be chance


def judge(cells: Cells, sign: float, candidates: np.ndarray) -> Verdict:
    """Only the `candidates` can lead, or stand in the way."""
    leader = _best(cells, sign, candidates)
    verdict = _standing(cells, sign, candidates, leader)
    lead, arms = _lead(cells, sign, leader), np.flatnonzero(candidates)
    rivals = [arm for arm in arms[verdict.leads[arms].argsort()][:MOST_RIVALS] if arm != leader]
    for cycle, step in ((DAY, 2 * HOUR), (WEEK, DAY)):
        for rival in rivals:
            if phases := _recurring(cells, Terms(*(part[:, rival] for part in lead)), cycle, step):
                return verdict._replace(is_settled=False, former=rival, cycle=cycle, phases=phases)
    lead = Terms(*(part[:, rivals] for part in lead))
    before = Terms(*(part[:-1] for part in lead.running()))
    after = Terms(*(part[1:] for part in lead.running(-1)))
    early, late, fall = _contrast(before, after, cells.width)
    least = np.where(early * late < 0, np.minimum(abs(early), abs(late)), 0.0)
    has_faded = ((late < KEPT) & (fall > REVERSED)) | (late < -REVERSED)
    verdict = verdict._replace(is_settled=verdict.is_settled and not has_faded.any())
    is_reversed = (least > KEPT) & (abs(fall) > REVERSED)
    if is_suspected := not (is_reversed.any() or verdict.is_settled):
        is_reversed = (late < 0) & (fall > np.where(least > 1.5, SUSPECTED, REVERSED))
    if not is_reversed.any():
        return verdict
    strength = np.where(is_reversed, abs(fall) + 1e3 * (late < 0), 0.0)
    split, place = np.unravel_index(strength.argmax(), strength.shape)
    former, changed = rivals[place] if early[split, place] < 0 else leader, cells.starts[split + 1]
    since = judge(cells.where(slice(split + 1, None)), sign, candidates)
    if since.former >= 0 or since.leader == former:
        return since._replace(is_settled=False)
    # A lead that has lasted twice as long as the one before it, and a week, is the lasting one.
    has_lasted = cells.ends.max() - changed > max(WEEK, 2 * (changed - cells.starts[0]))
    since = since._replace(is_settled=since.is_settled and has_lasted and not is_suspected)
    return since._replace(former=former, changed=changed, is_suspected=is_suspected)


def _contrast(one: Terms, other: Terms, width: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lead in each of two parts of the time, and how much greater in the first, as z-scores."""
    error = np.maximum(np.hypot(one.error(width), other.error(width)), 1e-300)
    return one.z(width), other.z(width), (one.value() - other.value()) / error


def top_two(cells: Cells, sign: float, candidates: np.ndarray) -> np.ndarray | None:
    """Shares that settle the lead soonest, or None once it is clear.

    As in top-two sampling (Russo, 2016), a challenger's share falls with its chance of being best.
    The leader's is the root of the sum of their squares (Glynn and Juneja, 2004).
    """
    if not cells.trials.any():
        return candidates + 1e-9
    verdict = _standing(cells, sign, candidates, _best(cells, sign, candidates))
    is_rival = candidates & (np.arange(len(candidates)) != verdict.leader)
    if (verdict.leads > verdict.needed + 0.3)[is_rival].all():
        return None
    shares = is_rival * np.array([normal_below(-lead) ** 0.4 for lead in verdict.leads.tolist()])
    shares[verdict.leader] = max(math.sqrt((shares**2).sum()), shares.max())
    return shares / shares.sum() + 0.02 / len(shares)


def _best(cells: Cells, sign: float, candidates: np.ndarray) -> int:
    """The best that is likely of each arm, so that a few lucky trials do not make a leader."""
    busiest = int((cells.trials.sum(axis=0) * candidates + candidates).argmax())
    total = terms(cells, busiest).summed()
    value, error = sign * total.value(), total.error(cells.width)
    typical = max(float(np.median(np.abs(value[candidates]))), float(error[candidates].min()))
    merit = value / (1 + (error / (2 * typical + 1e-300)) ** 2) - 1e-3 * error
    merit[total.weight == 0], merit[busiest] = -math.inf, 0.0
    return int(np.where(candidates, merit, -math.inf).argmax())


def _lead(cells: Cells, sign: float, leader: int) -> Terms:
    found = terms(cells, leader)
    return found._replace(difference=-sign * found.difference)


def _standing(cells: Cells, sign: float, candidates: np.ndarray, leader: int) -> Verdict:
    """A confidence sequence holds at all times, so a lead that once was enough need only last."""
    found, running = differences(cells, leader), _lead(cells, sign, leader).running()
    is_rival = candidates & (np.arange(len(candidates)) != leader)
    leads = np.nan_to_num(-sign * found.value / np.maximum(found.error, 1e-300))
    needed = boundary(running.weight[-1], cells)
    worst = -found.high if sign > 0 else found.low  # the least that the lead may be
    allowance = (leads - needed) * found.error - worst  # for outcomes still to come
    is_beaten = worst > 0
    with np.errstate(invalid="ignore"):
        margin = running.value() - boundary(running.weight, cells) * running.error(cells.width)
        is_beaten |= (margin.max(axis=0) > allowance) & ((leads - KEPT) * found.error > allowance)
    rival = int(np.where(is_rival, leads - needed, math.inf).argmin()) if is_rival.any() else -1
    is_settled = bool(is_rival.any() and is_beaten[is_rival].all())
    awaits = not is_settled and bool(is_rival.any() and (leads > needed)[is_rival].all())
    return Verdict(leader, rival, leads, needed, is_settled, could_be_overturned=awaits)


def _recurring(cells: Cells, lead: Terms, cycle: float, step: float) -> tuple[float, float] | None:
    """The part of a cycle in which a rival leads, and the leader in the rest, early and late."""
    middles, bins = (cells.starts + cells.ends) / 2 + 3 * DAY, round(cycle / step)
    is_short = cells.ends - cells.starts <= 2 * step
    if np.ptp(middles) < 1.9 * cycle or not is_short.any():
        return None
    places = (middles % cycle // step).astype(int) + bins * (middles > np.median(middles[is_short]))
    folded = np.reshape([np.bincount(places, p * is_short, 2 * bins) for p in lead], (4, 2, bins))
    spans = [(start, length) for start in range(bins) for length in range(1, bins)]
    inside = np.array([(np.arange(bins) - start) % bins < length for start, length in spans]).T
    halves, rest = Terms(*(folded @ inside)), Terms(*(folded @ ~inside))
    ahead, behind, apart = _contrast(rest.summed(), halves.summed(), cells.width)
    holds = (ahead > KEPT) & (behind < -KEPT) & (apart > REVERSED + 0.2)
    holds &= (_contrast(rest, halves, cells.width)[2] > 1.5).all(axis=0)
    holds &= ((halves.value() < 0) & (rest.value() > 0)).all(axis=0)
    if not holds.any():
        return None
    start, length = spans[int(np.where(holds, apart, 0).argmax())]
    return start * step, (start + length) % bins * step
