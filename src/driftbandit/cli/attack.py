"""driftbandit attack"""

import json
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from driftbandit.cli.options import load_policy
from driftbandit.cli.outputs import check_outputs

if TYPE_CHECKING:
    from driftbandit.experiments.attack import Attack

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")


def command(
    policy: Annotated[
        str, typer.Argument(metavar="POLICY", help="NAME[:key=value,...], or module:Class.")
    ],
    horizon: Annotated[int, typer.Option(help="Rounds, T.")] = 1_000_000,
    gap: Annotated[float, typer.Option(help="Between the two arms; below 1.")] = 0.5,
    runs: Annotated[int, typer.Option(help="Runs in each of the three stages.")] = 20,
    seed: Annotated[int, typer.Option(help="Fixes every random draw.")] = 0,
    jobs: Annotated[int | None, typer.Option(help="Threads.", show_default="all cores")] = None,
    save: Annotated[Path | None, typer.Option(help="Write the instance as a table here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Build the lower bound's hard instance for a policy, and measure what it costs."""
    from driftbandit.experiments.attack import REWARD_RANGE, STAGES, attack
    from driftbandit.report.progress import progress_bar

    check_outputs(("--save", save, TABLE_SUFFIXES), inputs=[policy])
    # What a user's own policy prints must not spoil the JSON.
    with redirect_stdout(sys.stderr), progress_bar(STAGES) as show:
        target = load_policy(policy)
        found = attack(
            target, horizon=horizon, gap=gap, runs=runs, seed=seed, jobs=jobs, progress=show
        )
    if save:
        from driftbandit.scenarios.table import write_scenario

        write_scenario(found.scenario, save)
    print(json.dumps(found.to_dict(), indent=2) if as_json else _summary(found))
    if save:
        low, high = REWARD_RANGE
        again = f"{shlex.quote(str(save))} --noise 1 --reward-range {low:g} {high:g}"
        print(f"Wrote {save}. To play it: driftbandit compare {again}", file=sys.stderr)


def _summary(found: "Attack") -> str:
    from driftbandit.display.text import counted, printable

    rows = [
        ("Stationary regret R", found.stationary_regret, found.stationary_se),
        ("Attacked regret", found.attacked_regret, found.attacked_se),
        ("  within the block", found.block_regret, found.block_se),
        ("Bound T/(22R)", found.bound, None),
    ]
    return "\n".join(
        [
            f"{printable(found.policy)} on two arms {found.gap:g} apart, with unit Gaussian noise: "
            f"{found.scenario.horizon:,} rounds, {counted(found.runs, 'run')}",
            f"The worse arm is raised by {found.lift:.3g} in rounds {found.block.start + 1:,} to "
            f"{found.block.stop:,}, the most neglected of {counted(found.blocks, 'block')}.",
            "",
            *(
                f"{name:20}{value:14,.1f}" + ("" if error is None else f" ± {error:,.1f}")
                for name, value, error in rows
            ),
            "",
            *(["T is large enough for the theorem to apply."] if found.applies else []),
            *found.notes,
        ]
    )
