"""A replay in words and tables, the same for the terminal and the page."""

from driftbandit.display.text import Table, counted, interval
from driftbandit.logs.estimators import Estimate
from driftbandit.logs.replay import Replay
from driftbandit.logs.valuation import Valuation
from driftbandit.report.diagnosis import columns_read
from driftbandit.report.terminal import print_table, say, say_notes, say_verdict

LOGGED = "the log itself"


def about_values(result: Replay) -> str:
    return f"Values are mean {result.units.noun}s a decision, with 95% intervals."


def describe(result: Replay) -> str:
    parts = [counted(result.decisions, "decision"), counted(len(result.arms), "arm")]
    parts.append(f"{result.probabilities} probabilities")
    if any(policy.learned_from is not None for policy in result.policies):
        parts.append(counted(result.runs, "run"))
    return " · ".join([*parts, f"seed {result.seed}", *["lower is better"] * result.units.costs])


def values_table(result: Replay) -> Table:
    rows = [
        [
            p.name,
            _value(result, p),
            interval(p.gain.value, p.gain.low, p.gain.high, "+"),
            _samples(p),
        ]
        for p in result.ranking
    ]
    rows.append([LOGGED, _value(result, result.logged), "", _samples(result.logged)])
    rows += [[p.name, "cannot be valued", "", _samples(p)] for p in result.policies if p.doubt]
    gain = "saving over the log" if result.units.costs else "gain over the log"
    return Table(["policy", result.units.heading, gain, "effective samples"], rows)


def estimators_table(result: Replay) -> Table:
    rows = [
        [policy.name * (place == 0), name.replace("_", "-"), _value(result, found), _samples(found)]
        for policy in result.ranking
        for place, (name, found) in enumerate(policy.estimates.items())
    ]
    return Table(["policy", "estimator", result.units.heading, "effective samples"], rows, words=2)


def print_replay(result: Replay) -> None:
    say(result.name, style="bold")
    say(describe(result), columns_read(result), "")
    print_table(values_table(result))
    say_verdict(result.sentences)
    others = "They are doubly robust; --report and --json give three other estimates too."
    say_notes(f"{about_values(result)} {others}", *result.notes)


def _value(result: Replay, found: Estimate | Valuation) -> str:
    return interval(*result.units.interval(found))


def _samples(found: Estimate | Valuation) -> str:
    return f"{found.effective_samples:,.0f}"
