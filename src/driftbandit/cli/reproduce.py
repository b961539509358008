"""driftbandit reproduce"""

import json
from pathlib import Path
from typing import Annotated

import typer

from driftbandit.cli.outputs import PAGE, announce, check_outputs
from driftbandit.errors import InputError

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")


def command(
    name: Annotated[str | None, typer.Argument(help="Leave it out to list them.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Smaller: under a minute.")] = False,
    figure: Annotated[
        Path | None, typer.Option(help="A .png, .svg or .pdf to write.", show_default="NAME.png")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes every draw.", show_default="0")] = None,
    jobs: Annotated[int | None, typer.Option(help="Threads.", show_default="all cores")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    report: Annotated[Path | None, typer.Option(help="An HTML page to write.")] = None,
) -> None:
    """Test a published claim: run its experiment, draw it, and say whether it holds."""
    if name is not None:
        _reproduce(name, quick, figure or Path(f"{name}.png"), report, seed or 0, jobs, as_json)
    elif quick or any(option is not None for option in (figure, report, seed, jobs)):
        raise InputError("Name an experiment. `driftbandit reproduce` alone lists them.")
    else:
        _list(as_json)


def _list(as_json: bool) -> None:
    from driftbandit.display.text import Table
    from driftbandit.experiments.reproductions import EXPERIMENTS
    from driftbandit.report.terminal import print_table, say

    if as_json:
        print(json.dumps(EXPERIMENTS, indent=2))
    else:
        print_table(Table(("Experiment", "Claim"), list(EXPERIMENTS.items()), words=2))
        say("", "Run one with: driftbandit reproduce NAME --quick")


def _reproduce(
    name: str,
    quick: bool,
    figure: Path,
    report: Path | None,
    seed: int,
    jobs: int | None,
    as_json: bool,
) -> None:
    from driftbandit.experiments.reproductions import EXPERIMENTS, experiment
    from driftbandit.experiments.reproductions.runner import Runner
    from driftbandit.report import reproduction
    from driftbandit.report.progress import progress_bar
    from driftbandit.report.terminal import print_table, say, say_verdict

    run, claim = experiment(name), f"Claim: {EXPERIMENTS[name]}"
    check_outputs(("--figure", figure, FIGURE_SUFFIXES), ("--report", report, PAGE))
    with progress_bar() as progress:
        findings = run(Runner("quick" if quick else "full", seed, jobs, progress))
    reproduction.save_figure(findings, figure)
    if report:
        command = f"driftbandit reproduce {name}{' --quick' * quick} --seed {seed}"
        reproduction.write_report(findings, report, claim, command, quick)
        announce(report)
    if as_json:
        asked = {"experiment": name, "quick": quick, "seed": seed, "figure": str(figure)}
        described = asked | {"claim": EXPERIMENTS[name]} | reproduction.as_dict(findings)
        print(json.dumps(described, indent=2))
        return
    say(claim, style="bold")
    say(findings.setting)
    say_verdict(reproduction.verdict(findings, quick))
    print_table(reproduction.table(findings))
    say("", *findings.notes, f"Saved {figure}.")
