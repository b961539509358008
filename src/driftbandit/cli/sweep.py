"""driftbandit sweep"""

import logging
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from driftbandit.cli.outputs import PAGE, announce, check_outputs
from driftbandit.errors import InputError

CONNECT_SECONDS = 10


def command(
    file: Annotated[Path, typer.Argument(help="A TOML file of scenarios and policies.")],
    output: Annotated[
        Path | None, typer.Option(help="The folder of finished cells.", show_default="FILE.cells")
    ] = None,
    jobs: Annotated[int | None, typer.Option(help="Threads.", show_default="all cores")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report here.")] = None,
) -> None:
    """Run a grid of scenarios, policies, parameters and horizons, resuming where it stopped."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from driftbandit.experiments.sweep.plan import plan_inputs
    from driftbandit.experiments.sweep.run import sweep
    from driftbandit.report.sweep import print_findings, write_sweep_report

    if scheduler is not None and jobs is not None:
        raise InputError("--jobs sets local threads, so it cannot go with --scheduler.")
    folder, console = output or file.with_suffix(".cells"), Console(stderr=True)
    check_outputs(
        ("--report", report, PAGE), inputs=[*plan_inputs(file), folder, folder / "*.parquet"]
    )
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with (
        _executor(scheduler) as executor,
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        task = bar.add_task("Compiling and running cells", total=None)
        findings = sweep(
            file,
            folder,
            executor=executor,
            jobs=jobs,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    print_findings(findings, folder)
    if report:
        write_sweep_report(findings, report, title=file.stem)
    announce(report)
    if findings.failures:
        raise typer.Exit(1)


@contextmanager
def _executor(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install driftbandit's extra `dask`.") from None
    # The report says when the scheduler is lost; Dask would add a traceback of its reconnection.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
