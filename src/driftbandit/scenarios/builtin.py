"""Finds a scenario by name: a shipped table, a generator with its settings, or a file."""

import inspect
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from driftbandit.errors import InputError, refuse_unknown, suggestion, whole_number
from driftbandit.limits import MAX_ARMS, MAX_HORIZON
from driftbandit.scenarios.instances import Instances, takes_a_seed
from driftbandit.scenarios.reporting import in_real_time
from driftbandit.scenarios.rewards import refuse_noise, with_rewards
from driftbandit.scenarios.scenario import Scenario
from driftbandit.specs import parse_spec

TABLE_FOLDER = Path(__file__).parent.parent / "data" / "scenarios"
TABLES = {
    "girls-names": "ten names' shares of US girls' births, 1880 to 2017",
    "besson-1": "three arms, four abrupt changes",
    "besson-2": "three arms that all change, four times",
    "besson-3": "five arms, five uneven changes",
    "besson-4": "five arms, five uneven changes",
    "garivier-moulines": "a poor arm turns best for a while",
    "sinusoid": "two arms that trade places smoothly",
    "brownian": "five arms that wander",
    "stationary": "nothing changes: the price of being ready",
    "rapid": "everything changes every 200 rounds",
    "twenty-arms": "many arms, a few changes",
    "low-rate": "rates as small as click rates",
    "seasonal": "all arms rise and fall together",
    "outages": "reliable arms that fail and recover",
}
# Each is "module:function". It takes keywords only, and its docstring's first line describes it.
GENERATORS = {
    "switching": "generators:switching",
    "sinusoids": "generators:sinusoids",
    "brownian-motion": "generators:brownian_motion",
    "rested-markov": "markov:rested_markov",
    "restless-markov": "markov:restless_markov",
    "gilbert-elliott": "markov:gilbert_elliott",
    "switching-contexts": "contextual.finite:switching_contexts",
    "switching-linear": "contextual.linear:switching_linear",
    "rotating-linear": "contextual.linear:rotating_linear",
    "flights": "contextual.flights:flights",
    "timeouts": "field:timeouts",
    "timeouts-come-and-go": "field:timeouts_come_and_go",
    "brownouts": "field:brownouts",
    "success-less-cost": "field:success_less_cost",
    "revenue": "field:revenue",
    "big-spenders": "field:big_spenders",
    "ratings": "field:ratings",
    "glitches": "field:glitches",
    "flapping": "field:flapping",
    "gateways": "field:gateways",
}
TRAFFIC = (
    *("cycles", "nightly", "nightly-orders", "sale-week", "dayparts", "novelty", "newsletter"),
    *("headlines", "small-shop", "broken-checkout"),
)
GENERATORS |= {name: f"traffic:{name.replace('-', '_')}" for name in TRAFFIC}
# Unless they are given a seed, these draw an instance for each run.
PER_RUN_BY_DEFAULT = {"flapping", "gateways", "newsletter", "headlines"}
# Settings that together leave a generator's seed nothing to draw.
_NOTHING_TO_DRAW = ({"transitions"}, {"stay_good", "turn_good"})


def generator(name: str) -> Callable[..., Scenario]:
    module, _, function = GENERATORS[name].partition(":")
    return getattr(import_module(f"{__package__}.{module}"), function)


def scenario(source: Any, **options: Any) -> Scenario:
    """A built-in scenario such as "besson-1" or "switching:arms=3,changes=20", or a table.

    Args:
        source: A name, a table (a file, a data frame or an array), a scenario, or a function
            that makes a scenario from a seed. The function is called once for each run.
        **options: Those below. Any others go to the generator or to the table's reader, and those
            that are None are left out.

    Other Parameters:
        rewards (str | Callable | list | dict): How rewards scatter around the means, such as
            "lognormal:sigma=0.5", or a function `(rng, means)` that draws a reward for each of the
            means. A list or a dict gives one for each arm.
        minimize (bool): The values are costs or latencies.
        maximize (bool): More is better, although a table's values look like costs or times.
        trace (bool): The table holds measured values, to be played as they are.
        per_run (bool): The generator draws a new instance for each run.
        label (str): The table holds labelled examples, with the right arm in this column.
        delay (str): Plays a dated table in real time. Half of the outcomes come within this time,
            such as "6h".
        batch (str): "nightly" does so too, with a job that reports outcomes the next morning.

    >>> scenario("switching:arms=3", changes=20, horizon=5000)
    <Scenario switching: 3 arms, 5,000 rounds>
    """
    options = {key: value for key, value in options.items() if value is not None}
    if isinstance(source, str) and not is_file(source):
        if "=" in source.partition(":")[0] or "://" in source:
            from driftbandit.tables.paths import refuse_address

            refuse_address(source)
        name, settings = parse_spec(source)
        if twice := settings.keys() & options.keys():
            raise InputError(f"{name}: {min(twice)} is given twice.")
        options |= settings
        if name not in (known := [*TABLES, *GENERATORS]):
            hint = suggestion(name, known)
            raise InputError(
                f"{source!r} is no built-in scenario (for a file, write ./{source}). {hint}"
            )
        source = name if name in GENERATORS else TABLE_FOLDER / f"{name}.csv"
    reporting = {key: options.pop(key) for key in ("delay", "batch") if key in options}
    made = _found(source, options)
    return in_real_time(made, **reporting) if reporting else made


def _found(source: Any, options: dict[str, Any]) -> Scenario:
    if isinstance(source, str) and source in GENERATORS:
        return _generated(source, options)
    if isinstance(source, type):
        raise InputError(f"{source.__name__} is a class. Pass an instance: {source.__name__}().")
    if callable(source) and not isinstance(source, Scenario):
        if not takes_a_seed(source):
            raise InputError("A function that makes scenarios must take one argument, the seed.")
        if not _flag(options, "per_run", True):
            raise InputError("For one instance, call the function with a seed of your choice.")
        return Instances(partial(_own_instance, source, options))
    if _flag(options, "per_run"):
        raise InputError("per_run (--per-run) needs a generator: a table has only one instance.")
    rewards, minimize = options.pop("rewards", None), _flag(options, "minimize")
    if (directed := _flag(options, "maximize")) and (
        minimize or getattr(source, "minimize", False)
    ):
        raise InputError("Give only one of --minimize and --maximize.")
    if not isinstance(source, Scenario):
        directed |= minimize
        chosen_range = options.get("reward_range")
        return _finished(_read(source, options, rewards, directed), rewards, minimize, chosen_range)
    _check_own(source)
    if options:
        raise InputError(f"{source.name} is already made, so it takes no {min(options)}.")
    return _finished(source, rewards, minimize)


def is_file(source: str) -> bool:
    """Whether the text is a path. No built-in name has a dot, a slash or a single letter."""
    head = source.partition(":")[0]
    return len(head) == 1 or any(mark in head for mark in "./\\")


def _generated(name: str, options: dict[str, Any]) -> Scenario:
    make, options = generator(name), dict(options)
    parameters = inspect.signature(make).parameters
    seeded = parameters.get("seed")
    if any(given <= options.keys() for given in _NOTHING_TO_DRAW):
        seeded = None
    if _flag(options, "trace"):
        raise InputError(f"{name} is a generator. trace (--trace) needs a table of measurements.")
    if _flag(options, "per_run", name in PER_RUN_BY_DEFAULT and "seed" not in options):
        if seeded is None:
            raise InputError(f"{name} draws nothing from a seed here, so it takes no per_run.")
        if "seed" in options:
            raise InputError(f"{name}: give seed for one instance, or per_run, not both.")
        return Instances(partial(_generated_instance, name, options))
    # For Markov arms, `rewards` has always been the mean of each state.
    rewards = None if "rewards" in parameters else options.pop("rewards", None)
    minimize = _flag(options, "minimize")
    refuse_noise(options.get("noise"), rewards)
    refuse_unknown(name, "setting", options, parameters)
    made = _finished(make(**options), rewards, minimize)
    if seeded is not None:
        made.instance_seed = int(options.get("seed", seeded.default))
    return made


def _generated_instance(name: str, options: dict[str, Any], seed: int) -> Scenario:
    return _generated(name, options | {"seed": seed})


def _own_instance(make: Callable[[int], Any], options: dict[str, Any], seed: int) -> Scenario:
    if (made := make(seed)) is None:
        raise InputError("The function of a seed returned None. It must return a scenario.")
    return scenario(made, **options)


def _read(source: Any, options: dict[str, Any], rewards: Any, directed: bool) -> Scenario:
    """The values as they are written. `directed` says that the user chose a direction."""
    # These load the file-reading library, which generated scenarios do without.
    if _flag(options, "trace"):
        from driftbandit.scenarios.trace import from_trace

        if rewards is not None:
            raise InputError("A trace is played as it is, so it takes no rewards.")
        return from_trace(source, maximize=directed, **options)
    if "label" in options:
        from driftbandit.scenarios.contextual.labelled import read_labelled

        return read_labelled(source, **options)
    from driftbandit.scenarios.table import read_scenario

    refuse_noise(options.get("noise"), rewards)
    if rewards is not None and "reward_range" not in options:
        options = options | {"noise": 0}  # lets the means have any size
    return read_scenario(source, maximize=directed, **options)


def _finished(made: Scenario, rewards: Any, minimize: bool, reward_range: Any = None) -> Scenario:
    if rewards is not None:
        made = with_rewards(made, rewards, reward_range)
    return made.as_costs() if minimize else made


def _flag(options: dict[str, Any], name: str, default: bool = False) -> bool:
    """Takes the option out of the others."""
    if not isinstance(value := options.pop(name, default), bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return value


def _check_own(made: Scenario) -> None:
    """A user's subclass may lack what the simulator relies on."""
    kind = type(made).__name__
    for attribute in ("name", "arms", "horizon"):
        if not hasattr(made, attribute):
            raise InputError(f"{kind} must set {attribute}, as well as define world(seed).")
    if not isinstance(made.arms, tuple | list) or not all(isinstance(a, str) for a in made.arms):
        raise InputError(f"{kind}: arms must be a tuple of names, not {made.arms!r}.")
    whole_number(f"{kind}: the number of arms", made.n_arms, 1, MAX_ARMS)
    horizon = whole_number(f"{kind}: horizon", made.horizon, 1, MAX_HORIZON)
    if not isinstance(made.horizon, int):  # such as 1e5
        made.horizon = horizon
    if not made.reward_range[0] < made.reward_range[1]:
        raise InputError(f"{kind}: reward_range must be (lowest, highest).")
