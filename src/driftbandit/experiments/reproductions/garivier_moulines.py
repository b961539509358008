"""The two experiments with which Garivier and Moulines introduced D-UCB and SW-UCB."""

import math
from dataclasses import replace

from driftbandit.experiments.reproductions.findings import Findings, Panel, Row, Series
from driftbandit.experiments.reproductions.runner import Runner
from driftbandit.scenarios.builtin import scenario
from driftbandit.scenarios.functions import from_function

HORIZON = 10_000
RIVALS = ("ucb:exploration=0.5", "exp3s:changes=2")
# The paper prints D-UCB's bonus as 2√(ξ ln n / N), which is exploration=2 at its ξ = 1/2.
FORGETFUL = ("sw-ucb", "d-ucb", "d-ucb:exploration=2.0")


def run(runner: Runner) -> Findings:
    runs = runner.pick(2000, 200, 8)
    # Each with the arm whose mean changes.
    cases = {
        "Abrupt": (scenario("garivier-moulines"), 2),
        "Periodic": (from_function(_periodic_means, HORIZON), 0),
    }
    regrets, shares, rows = [], [], []
    for case, (problem, arm) in cases.items():
        result = runner.simulate(problem, [*RIVALS, *FORGETFUL], runs)
        outcomes, rounds = result.policies, result.checkpoints
        curves = [Series(o.name, rounds, o.curves.mean(axis=0)) for o in outcomes]
        regrets.append(Panel(f"{case}: regret", "round", "", curves))
        curves = [Series(o.name, rounds, o.shares[:, arm]) for o in outcomes]
        shares.append(Panel(f"{case}: share of arm {arm + 1}", "round", "", curves))
        rival = min(result[name].regret_mean for name in RIVALS)
        for o in outcomes:
            row = Row(f"{case}: {o.name}", o.regret_mean, o.regret_se)
            if o.name in FORGETFUL:
                row = replace(row, expected=f"< {rival:,.0f}").judged(high=rival)
            rows.append(row)
    return Findings(
        "Abrupt: Bernoulli arms (0.5, 0.3, 0.4), the third being 0.9 from round 3,000 to 5,000. "
        f"Periodic: 0.5 + 0.4 cos(6πt/T) against 0.5. Regret over {HORIZON:,} rounds; "
        f"{runs:,} runs.",
        "On both problems, each forgetful policy loses less than both UCB and EXP3.S.",
        regrets + shares,
        rows,
        ["d-ucb:exploration=2.0 has the bonus that the paper prints; d-ucb has half of it."],
    )


def _periodic_means(round: int) -> tuple[float, float]:
    return 0.5 + 0.4 * math.cos(6 * math.pi * round / HORIZON), 0.5
