"""driftbandit list"""

import inspect
from typing import Annotated, Any

import typer

from driftbandit.errors import InputError, suggestion
from driftbandit.specs import format_spec


def command(
    name: Annotated[
        str | None, typer.Argument(help="A policy or a scenario to describe in full.")
    ] = None,
) -> None:
    """Show the built-in policies and scenarios."""
    if name is None:
        _print_all()
    else:
        print(_fact_sheet(name.strip().lower().replace("_", "-")))


def _print_all() -> None:
    from driftbandit.display.text import Table
    from driftbandit.policies.registry import family_of, policy_class
    from driftbandit.report.terminal import print_table, say
    from driftbandit.scenarios.builtin import GENERATORS, TABLES, TRAFFIC, generator

    for heading, rows in (
        ("policy", [[name, _policy_summary(policy_class(name))] for name in family_of()]),
        ("table", [[name, f"{text[0].upper()}{text[1:]}."] for name, text in TABLES.items()]),
        ("generator", [[n, _summary(generator(n))] for n in GENERATORS if n not in TRAFFIC]),
        ("traffic", [[name, _summary(generator(name))] for name in TRAFFIC]),
    ):
        print_table(Table([heading, ""], rows, words=2))
        say("")
    say("For parameters and guarantees: driftbandit list NAME", style="dim")


def _fact_sheet(name: str) -> str:
    from driftbandit.policies.registry import family_of, policy_class
    from driftbandit.scenarios.builtin import GENERATORS, TABLES, TRAFFIC, generator, scenario

    if name in TABLES:
        table = scenario(name)
        return (
            f"{name}: {TABLES[name]}\n\nArms: {', '.join(table.arms)}\n"
            f"Rounds: {table.horizon:,}\nChanges: {table.changes:,}\n"
            f"Variation: {table.variation:.3g}"
        )
    if name not in (known := [*family_of(), *GENERATORS]):
        hint = suggestion(name, [*known, *TABLES])
        raise InputError(f"There is no policy or scenario {name!r}. {hint}")
    maker: Any = generator(name) if name in GENERATORS else policy_class(name)
    defaults = {key: p.default for key, p in inspect.signature(maker).parameters.items()}
    warning = "" if name in GENERATORS else _study_note(maker)
    parts = [format_spec(name, defaults), warning, inspect.getdoc(maker)]
    if name in TRAFFIC:
        parts.append(f"It has {(made := maker()).extent}. {made.schedule.describe()}")
    return "\n\n".join(filter(None, parts))


def _policy_summary(cls: Any) -> str:
    return f"{_summary(cls)} {_study_note(cls)}".rstrip()


def _study_note(cls: Any) -> str:
    if (practical := cls().practical_form()) is None:
        return ""
    return f"For study: it barely learns at ordinary horizons. In practice, use {practical}."


def _summary(documented: Any) -> str:
    return (inspect.getdoc(documented) or "").partition("\n")[0]
