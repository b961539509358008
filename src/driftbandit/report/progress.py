"""Shows a simulation's progress on standard error, and lets Ctrl-C end it at once."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from driftbandit.display.text import printable


@contextmanager
def progress_bar(
    policies: int | None = None, *, reads_first: bool = False
) -> Iterator[Callable[[str, float | None], None]]:
    """Gives `simulate` its `progress`. Unless it knows how many, the bar shows one at a time."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task = bar.add_task("Starting", total=policies or 1)
    shares: dict[str, float] = {}
    announced = set()

    def show(name: str, share: float | None) -> None:
        shares[name], name = share or 0.0, printable(name)
        doing = f"Compiling {name} (first use only)" if share is None else f"Running {name}"
        done = sum(shares.values()) if policies else min(share or 0.0, 0.999)
        bar.update(task, description=doing, completed=done)
        if share is None and bar.disable and name not in announced:
            announced.add(name)
            print(doing, file=sys.stderr, flush=True)

    def leave(*_: object) -> None:
        if reads_first and not shares:  # the usual way out removes the reader's temporary files
            raise KeyboardInterrupt
        # KeyboardInterrupt is lost in the compiler's callbacks, and waits for a stuck policy.
        bar.stop()
        print("Interrupted.", file=sys.stderr, flush=True)
        os._exit(128 + signal.SIGINT)

    before = signal.signal(signal.SIGINT, leave)
    try:
        with bar:
            yield show
    finally:
        signal.signal(signal.SIGINT, before)
