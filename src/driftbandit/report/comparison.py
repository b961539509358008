"""The HTML report of a comparison."""

import os
from collections.abc import Iterator

from driftbandit.display.text import Table
from driftbandit.report import summary
from driftbandit.report.figures import MOST_MARKS, MOST_POLICIES, means_caption, plot, restarters
from driftbandit.report.page import Drawing, Section, write_page
from driftbandit.scenarios.trace import Trace
from driftbandit.simulation.result import Result
from driftbandit.simulation.tuning import settings_text


def write_report(
    result: Result, path: str | os.PathLike[str], *, segments: int | None = None
) -> None:
    """Write one offline HTML file. `segments` adds the regret against the best such sequence."""
    sections = list(_sections(result, segments))
    title, subtitle = result.scenario.name, summary.describe(result)
    write_page(path, title, subtitle, summary.verdict(result), sections)


def _sections(result: Result, segments: int | None) -> Iterator[Section]:
    def drawing(kind: str) -> Drawing:
        return lambda width: plot(result, kind, width=width)

    several_runs = result.runs > 1
    only = f" The best {MOST_POLICIES} are drawn." * (len(result.policies) > MOST_POLICIES)
    table = summary.ranking_table(result, segments)
    yield Section("Ranking", summary.explanation(result), table=table, notes=summary.notes(result))
    if result.scenario.mean_rewards(result.checkpoints) is not None:
        text = f"{_about_the_arms(result)} {means_caption(result).strip()}".rstrip()
        yield Section("The arms over time", text, drawing("means"))
    bands = " Bands are 95% intervals for the mean." * several_runs
    text = f"Where a line is flat, the policy loses nothing.{bands}{only}"
    yield Section("Regret over time", text, drawing("regret"))
    pulls = "visits" if result.scenario.schedule else "pulls"
    text = f"Each strip divides a policy's {pulls} among the arms, over all its runs.{only}"
    yield Section("Who played what", text, drawing("choices"))
    if restarters(result):
        text = f"When each policy threw away what it knew. {_true_changes(result)}"
        yield Section("Restarts", text, drawing("restarts"))
    rows = [[outcome.name, settings_text(outcome.parameters) or "–"] for outcome in result.policies]
    text = "With every default and tuning resolved."
    yield Section("Parameters", text, table=Table(["policy", "parameters"], rows, words=2))


def _about_the_arms(result: Result) -> str:
    if isinstance(result.scenario, Trace):
        return "Each arm's measured values. A policy sees only that of the arm it plays."
    verb, noun = ("costs", "costs") if result.scenario.minimize else ("pays", "rewards")
    return f"What each arm {verb} on average. The policies see only the {noun} that they draw."


def _true_changes(result: Result) -> str:
    if isinstance(result.scenario, Trace):
        return ""
    changes = len(result.scenario.change_rounds())
    if changes > MOST_MARKS:
        return f"The {changes:,} true changes are too many to mark."
    if changes:
        return "Dotted lines mark the true changes."
    return "Nothing changed, so none was needed." if result.scenario.changes == 0 else ""
