"""Reads a sweep's TOML file into cells, and refuses whatever is wrong before anything runs."""

import hashlib
import itertools
import json
import math
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from driftbandit.errors import InputError, refuse_unknown, whole_number
from driftbandit.experiments.sweep.cell import Cell, Setting
from driftbandit.limits import MAX_HORIZON, MAX_RUNS, MAX_SEED
from driftbandit.policies.loading import load_policy, split_spec
from driftbandit.policies.policy import Policy
from driftbandit.policies.registry import as_policy
from driftbandit.scenarios import builtin
from driftbandit.scenarios.reporting import split_lateness
from driftbandit.simulation.policy_setup import PolicySetup
from driftbandit.specs import format_spec
from driftbandit.tables.paths import matching

MAX_FILE_BYTES = 2**20
MAX_GRID_CELLS = 100_000
MAX_GRID_ROUNDS = 10**14  # years of one core's time
_KEYS = "scenarios", "policies", "horizons", "runs", "seed", "delay", "batch"

Entry = tuple[Any, dict[str, list[Any]]]  # a name or a policy, and the values of each setting


def read_plan(path: Path) -> list[Cell]:
    with _reading(path) as plan:
        return plan_cells(plan, path.parent)


def plan_inputs(path: Path) -> list[Path]:
    """The plan's file, and the tables and policies' files that it may name."""
    with _reading(path) as plan:
        names = [name for key in ("scenarios", "policies") for name, _ in _entries(plan, key)]
    modules = [name.partition(":")[0].replace(".", "/") + ".py" for name in names]
    return [path, *(path.parent / name for name in names + modules)]


@contextmanager
def _reading(path: Path) -> Iterator[dict[str, Any]]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"it is larger than {MAX_FILE_BYTES:,} bytes.")
        yield tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except RecursionError:
        raise InputError(f"{path}: its lists are nested too deeply.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: a TOML file must be saved as UTF-8.") from None
    except (InputError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path}: {error}") from None


def plan_cells(plan: Mapping[str, Any], folder: Path) -> list[Cell]:
    """Every cell of the grid. Tables are looked for relative to `folder`."""
    refuse_unknown("a sweep", "key", plan, _KEYS)
    runs = whole_number("runs", plan.get("runs", 20), 1, MAX_RUNS)
    seed = whole_number("seed", plan.get("seed", 0), 0, MAX_SEED)
    delay, batch, timed = split_lateness(plan.get("delay", 0), plan.get("batch", 1))
    horizons: list[Any] = [None]
    if "horizons" in plan:
        horizons = [whole_number("horizons", h, 1, MAX_HORIZON) for h in _values(plan, "horizons")]
    scenarios, policies = _entries(plan, "scenarios"), _entries(plan, "policies")
    if (size := _count(scenarios) * _count(policies) * len(horizons)) > MAX_GRID_CELLS:
        raise InputError(f"the grid has {size:,} cells; the limit is {MAX_GRID_CELLS:,}.")

    variants = _labelled([_policy(name, varied, folder) for name, varied in _variants(policies)])
    cells: dict[str, Cell] = {}
    for (source, options), horizon in itertools.product(_variants(scenarios), horizons):
        if twice := options.keys() & timed.keys():
            raise InputError(f"{source}: {min(twice)} is given twice.")
        setting = _setting(source, options | timed, horizon, folder)
        scenario = setting.scenario()
        for variant in variants:
            policy = variant.get("own") or variant["policy"]
            parameters = PolicySetup(policy, scenario, delay, batch).parameters
            conditions: dict[str, Any] = {
                "runs": runs,
                "seed": seed,
                "delay": delay,
                "batch": batch,
            }
            cell = Cell(setting, parameters=parameters, **variant | conditions)
            cells.setdefault(cell.file_name, cell)
    if (rounds := sum(c.setting.horizon * c.runs for c in cells.values())) > MAX_GRID_ROUNDS:
        raise InputError(f"the grid has {rounds:.1e} rounds; the limit is {MAX_GRID_ROUNDS:.0e}.")
    return list(cells.values())


def _values(table: Mapping[str, Any], key: str) -> list[Any]:
    if (values := table.get(key, [])) == []:
        raise InputError(f"{key} needs at least one value.")
    return values if isinstance(values, list) else [values]


def _entries(plan: Mapping[str, Any], key: str) -> list[Entry]:
    entries = []
    for entry in _values(plan, key):
        table = entry if isinstance(entry, Mapping) else {"name": entry}
        name = table.get("name")
        if not (isinstance(name, str) or (key == "policies" and _is_policy(name))):
            raise InputError(
                f"each of the {key} must be a name, or a table with one, not {entry!r}."
            )
        entries.append((table["name"], {k: _values(table, k) for k in table if k != "name"}))
    return entries


def _is_policy(value: Any) -> bool:
    return isinstance(value, Policy) or hasattr(value, "start")


def _count(entries: list[Entry]) -> int:
    return sum(math.prod(map(len, axes.values())) for _, axes in entries)


def _variants(entries: list[Entry]) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, axes in entries:
        for values in itertools.product(*axes.values()):
            yield name, dict(zip(axes, values, strict=True))


def _policy(given: Any, varied: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The fields of a cell that say which policy it runs."""
    if isinstance(given, str):
        name, fixed = split_spec(given)
        if twice := fixed.keys() & varied.keys():
            raise InputError(f"{name}: {min(twice)} is given twice.")
        spec = format_spec(name, fixed | varied)
        policy, settings = load_policy(spec, folder), split_spec(spec)[1]
    else:
        policy = as_policy(given).varied(**varied) if varied else as_policy(given)
        name, settings = policy.name, policy.settings() | varied
    if policy.is_own:
        plain = {k: v if isinstance(v, int | float | str) else str(v) for k, v in settings.items()}
        own = {"own": policy, "fingerprint": policy.fingerprint(), "variant": (policy.name, plain)}
        return {"policy": policy.spec_label(), **own}
    # The canonical spec, which still names a value that happens to be the default.
    return {"policy": format_spec(name, {key: getattr(policy, key) for key in sorted(settings)})}


def _labelled(variants: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each variant once. Users' policies that differ but have one label are numbered."""
    distinct = {variant.get("fingerprint") or variant["policy"]: variant for variant in variants}
    seen: Counter[str] = Counter()
    for variant in distinct.values():
        seen[label := variant["policy"]] += 1
        variant["policy"] = label if seen[label] == 1 else f"{label} #{seen[label]}"
    return list(distinct.values())


def _setting(source: str, options: dict[str, Any], horizon: int | None, folder: Path) -> Setting:
    label = format_spec(source, options)
    if horizon is not None:
        if "horizon" in options:
            raise InputError(f"{source} has its own horizon, so horizons cannot apply to it.")
        options = options | {"horizon": horizon}
    is_table = builtin.is_file(source)
    scenario = builtin.scenario(folder / source if is_table else source, **options)
    content = " ".join(map(_digest, matching(folder / source))) if is_table else source
    if is_table and options.get("arm_from_file"):
        content += " ".join(scenario.arms)
    identity = json.dumps([content, options], sort_keys=True)
    if is_table:
        return Setting(label, scenario.horizon, identity, scenario, {})
    return Setting(label, scenario.horizon, identity, source, options)


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
