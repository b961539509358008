"""driftbandit compare"""

import json
import re
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from driftbandit.cli.log_options import with_table_reading
from driftbandit.cli.options import load_policy
from driftbandit.cli.outputs import PAGE, announce, check_outputs
from driftbandit.errors import InputError

if TYPE_CHECKING:
    from driftbandit.scenarios.scenario import Scenario
    from driftbandit.simulation.result import Result

LINE_UP = (
    *("tracker", "adswitch", "adswitch-practical", "glr-klucb"),
    *("sw-ucb", "d-thompson", "exp3s", "thompson"),
)
# Tracker ignores the context, and so shows what the context is worth.
CONTEXTUAL_LINE_UP = ("linear-tracker", "lin-ucb", "sw-lin-ucb", "d-lin-ucb", "tracker")
PRACTICE_LINE_UP = ("tracker", "ewma", "d-normal-thompson", "breaker", "failover", "uniform")
TRAFFIC_LINE_UP = ("tracker", "batch-thompson", "thompson", "uniform")
RATE = re.compile(r"(?:(.+)=)?(\d*\.?\d+)(%?)")  # such as 0.04, 4% or new=4%
REWARDS, TABLE, LABELLED = "Rewards", "Empty cells and times", "Labelled table"


def _option(panel: str, text: str, metavar: str, *names: str, default: str = "") -> Any:
    return typer.Option(
        *names, help=text, metavar=metavar, rich_help_panel=panel, show_default=default or True
    )


@with_table_reading
def command(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE",
            help="A table's files, a scenario from `list`, or rates such as 4% 5%.",
        ),
    ],
    reading: dict[str, Any],
    policy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[:key=value,...]",
            help="A policy from `list`, or module:Class. Repeat it for more.",
            show_default="a varied line-up",
        ),
    ] = None,
    tune: Annotated[
        bool | None,
        typer.Option(
            "--tune/--no-tune",
            help="Tune Tracker's rivals over a small grid, on other seeds.",
            show_default="unless you give --policy",
        ),
    ] = None,
    visitors: Annotated[
        int | None,
        typer.Option(metavar="N", help="Estimate the days that a test needs, at N visitors a day."),
    ] = None,
    runs: Annotated[int, typer.Option(metavar="N", help="Runs of each policy.")] = 20,
    seed: Annotated[int, typer.Option(metavar="S", help="Fixes the runs' random draws.")] = 0,
    jobs: Annotated[
        int | None, typer.Option(metavar="J", help="Threads.", show_default="all cores")
    ] = None,
    horizon: Annotated[int | None, _option("Scenario", "Stretch it to T rounds.", "T")] = None,
    per_run: Annotated[
        bool, _option("Scenario", "A generator draws an instance for each run.", "", "--per-run")
    ] = False,
    delay: Annotated[
        str | None,
        _option(
            "Scenario", "Rewards come so many rounds late, or half within a time.", "ROUNDS|6h"
        ),
    ] = None,
    batch: Annotated[
        str | None,
        _option("Scenario", "Rewards come in groups, or on the next morning.", "ROUNDS|nightly"),
    ] = None,
    trace: Annotated[
        bool, _option(REWARDS, "The table holds measured values, a row a round.", "", "--trace")
    ] = False,
    rewards: Annotated[
        list[str] | None,
        _option(
            REWARDS,
            "Their distribution: lognormal, pareto, zero-inflated, timeout, normal or bernoulli. "
            "Repeat it for an arm with its own.",
            "[ARM=]NAME[:key=value,...]",
        ),
    ] = None,
    noise: Annotated[
        float | None, _option(REWARDS, "Gaussian rewards with this deviation.", "SD")
    ] = None,
    reward_range: Annotated[
        tuple[float, float] | None, _option(REWARDS, "The rewards' bounds.", "LOW HIGH")
    ] = None,
    fill: Annotated[
        str | None, _option(TABLE, "For empty cells: previous, linear or a number.", "HOW")
    ] = None,
    label: Annotated[
        str | None, _option(LABELLED, "Play rows as requests; this is the right arm.", "COLUMN")
    ] = None,
    context: Annotated[
        list[str] | None, _option(LABELLED, "A feature; repeat it for more.", "COLUMN")
    ] = None,
    time: Annotated[str | None, _option(TABLE, "What orders the rows.", "COLUMN")] = None,
    day_first: Annotated[
        bool | None, _option(TABLE, "How to read 01/02/2024.", "", "--day-first/--month-first")
    ] = None,
    segments: Annotated[
        int | None, _option("Output", "Add regret against the best S-segment sequence.", "S")
    ] = None,
    report: Annotated[Path | None, _option("Output", "Write an HTML report.", "FILE.html")] = None,
    csv: Annotated[Path | None, _option("Output", "Write a row a policy.", "FILE.csv")] = None,
    as_json: Annotated[bool, _option("Output", "Print one JSON object.", "", "--json")] = False,
) -> None:
    """Find out which policy loses least on a scenario, or how many days a test needs."""
    from driftbandit.report.progress import progress_bar
    from driftbandit.scenarios import builtin
    from driftbandit.simulation.simulate import simulate
    from driftbandit.simulation.switching import best_sequence_regret

    outputs = ("--report", report, PAGE), ("--csv", csv, (".csv", ".tsv"))
    check_outputs(*outputs, inputs=[*sources, *(policy or ())])
    if label is None and context:
        raise InputError("--context goes with --label.")
    if visitors is not None:
        unused = {"policy": policy, "tune": tune, "jobs": jobs, "horizon": horizon}
        for name, value in (unused | {"segments": segments, "report": report}).items():
            if value is not None:
                raise InputError(f"--visitors plans a test, so it takes no --{name}.")
    scenario = builtin.scenario(
        _source(sources, visitors is not None),
        horizon=horizon,
        per_run=per_run or None,
        trace=trace or None,
        rewards=rewards or None,
        noise=noise,
        reward_range=reward_range,
        fill=_number_or_word(fill),
        label=label,
        context=context or None,
        time=time,
        day_first=day_first,
        **reading,
    )
    lateness = {"delay": _number_or_word(delay), "batch": _number_or_word(batch)}
    given: dict[str, Any] = {key: value for key, value in lateness.items() if value is not None}
    if visitors is not None:
        return _plan(scenario, visitors, given | {"runs": runs, "seed": seed}, csv, as_json)
    if timed := {key: given.pop(key) for key in lateness if isinstance(given.get(key), str)}:
        scenario = builtin.scenario(scenario, **timed)
    if segments is not None:
        best_sequence_regret(scenario, segments)  # refuses before anything runs
    specs = policy or _line_up(scenario)
    # What a user's own policy prints must not spoil the JSON.
    with redirect_stdout(sys.stderr), progress_bar(len(specs)) as show:
        policies = [load_policy(spec) for spec in specs]
        tune = not policy if tune is None else tune
        result = simulate(
            scenario, policies, runs=runs, seed=seed, jobs=jobs, tune=tune, progress=show, **given
        )
    if as_json:
        print(json.dumps(_record(result, segments), indent=2))
    else:
        _print(result, segments)
    if csv:
        _write_csv(csv, _record(result, segments)["policies"])
    if report:
        from driftbandit.report.comparison import write_report

        write_report(result, report, segments=segments)
    announce(csv, report)


def _source(sources: list[str], is_planned: bool) -> Any:
    from driftbandit.scenarios.builtin import is_file
    from driftbandit.scenarios.piecewise import Piecewise

    rates = list(filter(None, map(RATE.fullmatch, sources)))
    if len(rates) == len(sources) and not any(":" in source for source in sources):
        if not is_planned:
            raise InputError("To plan a test of these rates, give --visitors, the number a day.")
        means = [float(rate[2]) / (100 if rate[3] else 1) for rate in rates]
        if max(means) > 1:
            raise InputError("A rate is at most 1, or 100%. For amounts, give a table.")
        arms = [rate[1] or f"arm{place}" for place, rate in enumerate(rates, 1)]
        return Piecewise([means], [1], arms=arms, name="The planned test")
    if len(sources) > 1 and (names := [name for name in sources if not is_file(name)]):
        raise InputError(
            f"{names[0]!r} is no file, and only a table's files can be given together. "
            "Write --policy before each policy."
        )
    return sources[0] if len(sources) == 1 else sources


def _plan(
    scenario: "Scenario", visitors: int, given: dict[str, Any], csv: Path | None, as_json: bool
) -> None:
    from driftbandit.experiments.planning import DESIGNS, days_needed
    from driftbandit.report.progress import progress_bar
    from driftbandit.report.terminal import print_table, say, say_notes, say_verdict

    with progress_bar(len(DESIGNS)) as show:
        forecast = days_needed(scenario, visitors, progress=show, **given)
    if as_json:
        print(json.dumps(forecast.to_dict(), indent=2))
    else:
        say(scenario.name, style="bold")
        say(forecast.describe(), "")
        print_table(forecast.table())
        say_verdict(forecast.verdict())
        say_notes(*forecast.notes)
    if csv:
        _write_csv(csv, forecast.to_dict()["designs"])
    announce(csv)


def _line_up(scenario: "Scenario") -> tuple[str, ...]:
    from driftbandit.report.summary import has_units
    from driftbandit.scenarios.builtin import PER_RUN_BY_DEFAULT
    from driftbandit.scenarios.instances import Instances

    if scenario.n_features:
        return CONTEXTUAL_LINE_UP
    if scenario.schedule:
        return TRAFFIC_LINE_UP
    is_generated = isinstance(scenario, Instances) or scenario.instance_seed is not None
    has_outages = is_generated and scenario.name in PER_RUN_BY_DEFAULT
    return PRACTICE_LINE_UP if has_units(scenario) or has_outages else LINE_UP


def _number_or_word(text: str | None) -> float | str | None:
    with suppress(ValueError):
        return None if text is None else int(text) if text.isdecimal() else float(text)
    return text


def _record(result: "Result", segments: int | None) -> dict[str, Any]:
    record = result.to_dict()
    if segments is not None:
        record["segments"], against = segments, result.switching_regret(segments)
        for row in record["policies"]:
            row["switching_regret_mean"] = against[row["name"]]
    return record


def _write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    from driftbandit.tables import write_table

    forms: dict[str, Any] = {"told": " ".join, "parameters": json.dumps, "tuned": json.dumps}
    cells = [[forms[k](v) if k in forms else v for k, v in row.items()] for row in rows]
    write_table(path, list(rows[0]), cells)


def _print(result: "Result", segments: int | None) -> None:
    from driftbandit.report import summary
    from driftbandit.report.terminal import print_table, say, say_notes, say_verdict

    say(result.scenario.name, style="bold")
    say(summary.describe(result), "")
    print_table(summary.ranking_table(result, segments))
    say_verdict(summary.verdict(result))
    say_notes(*filter(None, [summary.explanation(result)]), *summary.notes(result))
