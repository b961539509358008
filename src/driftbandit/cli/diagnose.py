"""`driftbandit diagnose`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from driftbandit.cli import log_options as shared
from driftbandit.cli.outputs import PAGE, announce, check_outputs


@shared.with_reading
def command(
    log: shared.LogSource,
    reading: dict[str, Any],
    baseline: Annotated[
        str | None, typer.Option(metavar="ARM", help="The arm that the others are compared with.")
    ] = None,
    scenario: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Write the smoothed rates as a table for compare."),
    ] = None,
    report: shared.Report = None,
    as_json: shared.AsJson = False,
) -> None:
    """Find out which arm in a log is best, and whether the arms change over time."""
    from driftbandit.logs.diagnosis import diagnose
    from driftbandit.report.diagnosis import print_diagnosis
    from driftbandit.scenarios.table import write_scenario

    check_outputs(
        ("--scenario", scenario, (".csv", ".tsv", ".parquet")),
        ("--report", report, PAGE),
        inputs=log,
    )
    found = diagnose(log, baseline=baseline, **reading)
    if scenario:
        write_scenario(found.scenario, scenario)
    if report:
        from driftbandit.report.diagnosis_page import write_report

        write_report(found, report)
    if as_json:
        print(json.dumps(found.to_dict(), indent=2))
    else:
        print_diagnosis(found, scenario)
    announce(scenario, report)
