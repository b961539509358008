"""A comparison in words and in one table, the same for the terminal and the page."""

import numpy as np

from driftbandit.display.digits import apart, number_format
from driftbandit.display.text import Table, compact, counted, listed, number
from driftbandit.scenarios.rewards import Shaped
from driftbandit.scenarios.scenario import Scenario
from driftbandit.scenarios.trace import Trace
from driftbandit.simulation.result import Outcome, Result

REGRET = "Regret is the reward lost against always playing the best arm of the moment."
EXTRA_COST = "Regret is the extra cost against always playing the cheapest arm of the moment."


def describe(result: Result) -> str:
    scenario = result.scenario
    parts = [counted(scenario.n_arms, "arm"), scenario.extent]
    if scenario.n_features:
        parts.append(counted(scenario.n_features, "feature"))
    if isinstance(scenario, Trace):
        parts.append("measured values")
    elif not scenario.schedule:  # whose level changes all the time
        parts += [] if scenario.changes is None else [counted(scenario.changes, "change")]
        parts += [f"variation {number(scenario.variation)}"] if scenario.variation else []
    if scenario.minimize:
        parts.append("lower is better")
    if result.delay:
        parts.append(f"rewards {counted(result.delay, 'round')} late")
    if result.batch > 1:
        parts.append(f"rewards in batches of {result.batch:,}")
    runs = counted(result.runs, "run") + ", each on its own instance" * bool(result.instance_seeds)
    return " · ".join([*parts, runs, f"seed {result.seed}"])


def explanation(result: Result) -> str:
    """How to read the table. A scenario with its own benchmark explains it in a note."""
    scenario = getattr(result.scenario, "example", result.scenario)
    meaning = EXTRA_COST if scenario.minimize else REGRET
    sentences = [meaning] * (not hasattr(scenario, "benchmark"))
    if result.runs > 1:
        sentences.append("Each ± is one standard error; differences are paired, run by run.")
    return " ".join(sentences)


def has_units(scenario: Scenario) -> bool:
    """Whether rewards are amounts, whose mean a round says more to the user than regret does."""
    return scenario.minimize or isinstance(getattr(scenario, "example", scenario), Shaped | Trace)


def verdict(result: Result) -> list[str]:
    """What the table says, in sentences, claiming no lead that chance could explain."""
    winner, *others = result.ranking
    name, regret = winner.title, result.regret_text(winner.regret_mean)
    level = [other.title for other in others if result.is_tied(other)]
    if not others:
        sentences = [f"{name} had a regret of {regret}."]
    elif not any(outcome.curves.any() for outcome in result.policies):
        return ["The policies are too close to call.", "None of them had any regret."]
    elif result.runs == 1:
        sentences = [
            f"{name} lost least in this run, with a regret of {regret}.",
            "One run cannot tell a better policy from a luckier one.",
        ]
    elif level:
        sentences = [
            f"{listed([name, *level])} are too close to call.",
            f"{name} had the lowest regret, {regret}, but {result.runs:,} runs leave its lead "
            "within chance.",
        ]
    else:
        sentences = [
            f"{name} did best, with a regret of {regret}.",
            f"The runner-up, {others[0].title}, lost {_excess(others[0].regret_mean, winner)}, "
            "a gap too large for chance.",
        ]
    if _shows_units(result):
        mean, *_, best = _per_round(result)
        sentences.append(
            f"With {name}, the mean {_unit(result)} was {mean} a {_round(result)}; "
            f"with no regret it would have been {best}."
        )
    if fixed := result.best_fixed_arm:
        arm, lost = fixed
        if lost > winner.regret_mean:
            sentences.append(
                f"Keeping to {arm}, the best single arm in hindsight, would have lost "
                f"{_excess(lost, winner)}."
            )
        else:
            sentences.append(
                f"No policy beat keeping to {arm} (regret {result.regret_text(lost)}), "
                "but only hindsight shows that it is the arm to keep."
            )
    return sentences


def ranking_table(result: Result, segments: int | None = None) -> Table:
    against = None if segments is None else result.switching_regret(segments)
    rows, regrets = [], []
    for outcome in result.ranking:
        speed = result.runs * result.scenario.horizon / outcome.seconds
        row = [
            outcome.title,
            result.regret_text(outcome.regret_mean, outcome.regret_se),
            "" if outcome is result.ranking[0] else number(*result.behind(outcome)),
            f"{outcome.restarts_mean:,.1f}" if outcome.restarts_mean else "–",
            compact(float(f"{speed:.2g}")),
        ]
        if against:
            row.append(apart(against[outcome.name], list(against.values())))
        rows.append(row)
        regrets.append(outcome.regret_mean)
    header = ["policy", "regret", "behind the best", "restarts", "rounds/s"]
    if segments is not None:
        header.append(f"against {counted(segments, 'segment')}")
    if fixed := result.best_fixed_arm:
        regrets.append(fixed[1])
        name, regret = f"best fixed arm: {fixed[0]}", result.regret_text(fixed[1])
        rows.append([name, regret, *[""] * (len(header) - 2)])
    if result.scenario.schedule:  # where restarts are not counted
        header[4] = "visits/s"
        for row in (header, *rows):
            del row[3]
    if _shows_units(result):
        header.insert(2, f"mean {_unit(result)}")
        for row, mean in zip(rows, _per_round(result), strict=False):
            row.insert(2, mean)
    longest = max(regrets)
    return Table(header, rows, bars=[regret / longest for regret in regrets] if longest > 0 else ())


def notes(result: Result) -> list[str]:
    told = [
        f"{outcome.name} was told the scenario's true {listed(outcome.told)}, "
        "which a policy in real use would not know."
        for outcome in result.policies
        if outcome.told
    ]
    return [*result.notes, *told]


def _shows_units(result: Result) -> bool:
    return has_units(result.scenario) and result.best_totals is not None


def _per_round(result: Result) -> list[str]:
    """Mean rewards or costs: each ranked policy's, the best fixed arm's, and the benchmark's."""
    fixed, sign = result.best_fixed_arm, -1 if result.scenario.minimize else 1
    regrets = [*(outcome.regret_mean for outcome in result.ranking), fixed[1] if fixed else 0, 0]
    best, horizon = np.mean(result.best_totals), result.scenario.horizon  # type: ignore[arg-type]
    values = [sign * (best - regret) / horizon for regret in regrets]
    noise = min(outcome.regret_se or 0.0 for outcome in result.policies) / horizon
    return list(map(number_format(values, noise), values))


def _round(result: Result) -> str:
    return "visit" if result.scenario.schedule else "round"


def _unit(result: Result) -> str:
    return "cost" if result.scenario.minimize else "reward"


def _excess(regret: float, winner: Outcome) -> str:
    least = winner.regret_mean
    if least <= 0 or regret < 1.01 * least:
        return f"{number(regret - least)} more"
    if regret < 2 * least:
        return f"{regret / least - 1:.0%} more"
    return f"{regret / least:,.1f} times as much"
