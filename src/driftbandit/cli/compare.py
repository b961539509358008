"""driftbandit compare"""

import json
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
REWARDS, TABLE, LABELLED = "Rewards", "Empty cells and times", "Labelled table"


def _option(panel: str, text: str, metavar: str, *names: str, default: str = "") -> Any:
    return typer.Option(
        *names, help=text, metavar=metavar, rich_help_panel=panel, show_default=default or True
    )


@with_table_reading
def command(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE", help="A table's files, or a scenario from `list`."),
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
    runs: Annotated[int, typer.Option(metavar="N", help="Runs of each policy.")] = 20,
    seed: Annotated[int, typer.Option(metavar="S", help="Fixes the runs' random draws.")] = 0,
    jobs: Annotated[
        int | None, typer.Option(metavar="J", help="Threads.", show_default="all cores")
    ] = None,
    horizon: Annotated[int | None, _option("Scenario", "Stretch it to T rounds.", "T")] = None,
    per_run: Annotated[
        bool, _option("Scenario", "A generator draws an instance for each run.", "", "--per-run")
    ] = False,
    delay: Annotated[int, _option("Scenario", "Rewards arrive this late.", "ROUNDS")] = 0,
    batch: Annotated[int, _option("Scenario", "Rewards arrive in groups.", "ROUNDS")] = 1,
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
    """Find out which policy loses least on a table of rates or a built-in scenario."""
    from driftbandit.report.progress import progress_bar
    from driftbandit.scenarios import builtin
    from driftbandit.simulation.simulate import simulate
    from driftbandit.simulation.switching import best_sequence_regret

    outputs = ("--report", report, PAGE), ("--csv", csv, (".csv", ".tsv"))
    check_outputs(*outputs, inputs=[*sources, *(policy or ())])
    if label is None and context:
        raise InputError("--context goes with --label.")
    if len(sources) > 1 and (names := [name for name in sources if not builtin.is_file(name)]):
        raise InputError(
            f"{names[0]!r} is no file, and only a table's files can be given together. "
            "Write --policy before each policy."
        )
    scenario = builtin.scenario(
        sources[0] if len(sources) == 1 else sources,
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
    if segments is not None:
        best_sequence_regret(scenario, segments)  # refuses before anything runs
    specs = policy or _line_up(scenario)
    # What a user's own policy prints must not spoil the JSON.
    with redirect_stdout(sys.stderr), progress_bar(len(specs)) as show:
        policies = [load_policy(spec) for spec in specs]
        result = simulate(
            scenario,
            policies,
            runs=runs,
            seed=seed,
            jobs=jobs,
            delay=delay,
            batch=batch,
            tune=not policy if tune is None else tune,
            progress=show,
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


def _line_up(scenario: "Scenario") -> tuple[str, ...]:
    from driftbandit.report.summary import has_units
    from driftbandit.scenarios.builtin import PER_RUN_BY_DEFAULT
    from driftbandit.scenarios.instances import Instances

    if scenario.n_features:
        return CONTEXTUAL_LINE_UP
    is_generated = isinstance(scenario, Instances) or scenario.instance_seed is not None
    has_outages = is_generated and scenario.name in PER_RUN_BY_DEFAULT
    return PRACTICE_LINE_UP if has_units(scenario) or has_outages else LINE_UP


def _number_or_word(text: str | None) -> float | str | None:
    with suppress(ValueError):
        return None if text is None else float(text)
    return text


def _record(result: "Result", segments: int | None) -> dict[str, Any]:
    record = result.to_dict()
    if segments is not None:
        record["segments"], against = segments, result.switching_regret(segments)
        for row in record["policies"]:
            row["switching_regret_mean"] = against[row["name"]]
    return record


def _write_csv(path: Path, policies: list[dict[str, Any]]) -> None:
    from driftbandit.tables import write_table

    rows = [
        row
        | {"told": " ".join(row["told"])}
        | {k: json.dumps(row[k]) for k in ("parameters", "tuned")}
        for row in policies
    ]
    write_table(path, list(rows[0]), [list(row.values()) for row in rows])


def _print(result: "Result", segments: int | None) -> None:
    from driftbandit.report import summary
    from driftbandit.report.terminal import print_table, say, say_notes, say_verdict

    say(result.scenario.name, style="bold")
    say(summary.describe(result), "")
    print_table(summary.ranking_table(result, segments))
    say_verdict(summary.verdict(result))
    say_notes(*filter(None, [summary.explanation(result)]), *summary.notes(result))
