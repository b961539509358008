"""The options with which commands read a log or a table, and report on it."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

COLUMNS, ROWS, FILE = "Columns", "Rows", "File format"


def _option(kind: Any, panel: str, text: str, metavar: str = "COLUMN", *names: str) -> Any:
    return Annotated[kind, typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)]


def _text(panel: str, text: str, metavar: str = "COLUMN", *names: str) -> Any:
    return _option(str | None, panel, text, metavar, *names)


def _flag(name: str, text: str, panel: str = ROWS) -> Any:
    return _option(bool | None, panel, text, "", name)


_FORMAT = {
    "separator": _text(FILE, "What divides the cells, such as ; or tab.", "CHARACTER"),
    "decimal": _text(FILE, "The decimal mark: point or comma.", "MARK"),
    "encoding": _text(FILE, "Such as utf-16 or cp1252, if it is not UTF-8.", "NAME"),
    "sheet": _text(FILE, "Which sheet of a workbook.", "NAME"),
    "time_format": _text(FILE, "For unusual dates, such as %Y%m%d-%H%M.", "PATTERN"),
    "where": _option(
        list[str] | None, ROWS, "Keep only such rows; repeat it for more.", "COLUMN=VALUE"
    ),
}
_READING = {
    "time": _text(COLUMNS, "When the decision was made; none for the order of the rows."),
    "arm": _text(COLUMNS, "The arm that was chosen."),
    "arm_from_file": _flag("--arm-from-file", "Each file is an arm, with its name.", COLUMNS),
    "reward": _text(COLUMNS, "The reward, or in aggregated rows the successes."),
    "trials": _text(COLUMNS, "How many decisions a row stands for; none for one each."),
    "probability": _text(COLUMNS, "The chance that the chosen arm had."),
    "context": _option(list[str] | None, COLUMNS, "A feature; repeat it for more."),
    "segment": _text(COLUMNS, "The group of users that a decision was for."),
    "key": _text(COLUMNS, "The user, if one user can have several decisions; or none."),
    "id": _text(COLUMNS, "What joins the event rows of one decision."),
    "success": _option(
        list[str] | None, ROWS, "The reward column's value that counts as 1; repeatable.", "VALUE"
    ),
    "summed": _flag("--summed", "The reward is an amount added up over a row's trials."),
    "averaged": _flag("--averaged", "The reward is the mean of a row's trials."),
    "cumulative": _flag("--cumulative/--no-cumulative", "Whether rows hold running totals."),
    "minimize": _flag("--minimize", "Lower rewards are better."),
    "maximize": _flag("--maximize", "Higher rewards are better, though they look like costs."),
    "missing_reward": _text(ROWS, "What an empty reward means.", "skip|NUMBER"),
    "bad_rows": _text(ROWS, "What to do with a row that cannot be read.", "stop|skip"),
    "bandit": _text(ROWS, "Which bandit, if the store has several.", "NAME"),
    "day_first": _flag("--day-first/--month-first", "How to read 01/02/2024.", FILE),
    **_FORMAT,
}

Command = Callable[..., None]


def _gathering(keyword: str, options: dict[str, Any]) -> Callable[[Command], Command]:
    """A decorator that adds options to a command, which gets those given as one dictionary."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(**given: Any) -> None:
            chosen = {name: v for name in options if (v := given.pop(name, None)) is not None}
            command(**given, **{keyword: chosen})

        parameters = [
            p for p in inspect.signature(command).parameters.values() if p.name != keyword
        ]
        parameters += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in options.items()
        ]
        vars(gathered)["__signature__"] = inspect.Signature(parameters)
        gathered.__annotations__ = {p.name: p.annotation for p in parameters}
        return gathered

    return decorate


with_reading = _gathering("reading", _READING)
_OF_TABLES = (
    "arm",
    "arm_from_file",
    "reward",
    "trials",
    "summed",
    "averaged",
    "cumulative",
    "minimize",
    "maximize",
    "bad_rows",
    *_FORMAT,
)
with_table_reading = _gathering("reading", {name: _READING[name] for name in _OF_TABLES})

LogSource = Annotated[
    list[str],
    typer.Argument(
        metavar="LOG",
        help="CSV, TSV, Parquet, JSON Lines or xlsx files, a pattern, or a store's URL.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write an HTML report.")]
