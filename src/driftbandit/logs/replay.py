"""What would other policies have earned on a log's traffic?"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Unpack

import numpy as np

from driftbandit.display.text import decimals_for, listed
from driftbandit.errors import InputError, whole_number
from driftbandit.limits import MAX_RUNS, MAX_SEED
from driftbandit.logs.bins import binned, gap_warning
from driftbandit.logs.decisions import single_decisions, with_probabilities
from driftbandit.logs.estimators import Estimate
from driftbandit.logs.log import Log
from driftbandit.logs.options import ReadingOptions
from driftbandit.logs.outliers import screened
from driftbandit.logs.playback import Candidate
from driftbandit.logs.reading import read_log
from driftbandit.logs.units import Units
from driftbandit.logs.valuation import Progress, Valuation, Valuer
from driftbandit.tables import Times

DEFAULT_POLICIES = ("tracker", "thompson", "uniform")


@dataclass(frozen=True, repr=False)
class Replay:
    """What `replay` found, with the policies in the order given."""

    name: str
    arms: tuple[str, ...]
    decisions: int
    columns: dict[str, str]
    probabilities: str  # "logged", "uniform" or "estimated"
    runs: int
    seed: int
    logged: Estimate
    policies: list[Valuation]
    notes: tuple[str, ...]
    checkpoints: Times = field(compare=False)
    units: Units = field(default_factory=Units)

    def __repr__(self) -> str:
        return f"<Replay of {self.name}: {self.verdict}>"

    @property
    def verdict(self) -> str:
        return " ".join(self.sentences)

    @property
    def ranking(self) -> list[Valuation]:
        """The policies that the log can value, the best first."""
        return sorted((p for p in self.policies if p.rank), key=lambda policy: policy.rank or 0)

    @property
    def winner(self) -> str | None:
        """The policy whose interval lies above every other's, ranked or not."""
        return (
            self.ranking[0].name
            if self.ranking and self.policies[1:] and not self._rivals
            else None
        )

    @property
    def _rivals(self) -> list[str]:
        best = self.ranking[0]
        return [p.name for p in self.policies if p is not best and p.high >= best.low]

    @property
    def sentences(self) -> list[str]:
        if not self.ranking:
            first = self.policies[0]
            which = "any of these policies" if self.policies[1:] else first.name
            return [f"This log cannot value {which}.", f"For {first.name}, {first.doubt}."]
        best = self.ranking[0]
        better, worse = ("less", "more") if self.units.costs else ("more", "less")
        if best.gain.low > 0:
            how = f"That is {better} than"
        elif best.gain.high < 0:
            how = f"That is {worse} than"
        else:
            how = "The log cannot tell that from"
        top = "the lowest estimated cost" if self.units.costs else "the highest estimate"
        claim, doubts = f"has {top}," if self.winner else "is valued at", []
        if self._rivals:
            doubts = [
                "The log names no winner.",
                f"It cannot tell {best.name} from {listed(self._rivals)}.",
            ]
        numbers = *self.units.interval(best), self.units.shown(self.logged.value)
        value, low, high, logged = (
            format(n, decimals_for(best.value, best.gain.high - best.gain.low)) for n in numbers
        )
        value, logged = map(self.units.with_symbol, (value, logged))
        return [
            *doubts,
            f"{best.name} {claim} {value} a decision ({low} to {high}).",
            f"{how} the {logged} that was really {'spent' if self.units.costs else 'earned'}.",
        ]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        plain: dict[str, Any] = asdict(self) | {
            "horizon": self.decisions,
            "verdict": self.verdict,
            "winner": self.winner,
        }
        del plain["checkpoints"], plain["units"]
        for policy in plain["policies"]:
            del policy["curve"]
        return plain | self.units.as_json(self.notes)

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each policy and estimator."""
        import pandas as pd

        return pd.DataFrame(
            {"policy": policy.name, "estimator": estimator, **asdict(estimate)}
            for policy in self.policies
            for estimator, estimate in policy.estimates.items()
        )


def replay(
    log: Any,
    policies: Sequence[Any] = DEFAULT_POLICIES,
    *,
    uniform: bool = False,
    estimate_probabilities: bool = False,
    runs: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    **reading: Unpack[ReadingOptions],
) -> Replay:
    """Estimate policies' mean rewards on a log (a file, a data frame or a store).

    A policy is what `simulate` takes, or "always:ARM". The log is read as by `diagnose`, with
    `probability` and `context` naming more columns. If it has no probabilities, give `uniform`
    or `estimate_probabilities`. Each learner is replayed `runs` times: by default 20, or fewer on a
    long log. `progress` is called as by `simulate`.
    """
    if uniform + estimate_probabilities + (reading.get("probability") is not None) > 1:
        raise InputError("Give only one of --probability, --uniform and --estimate-probabilities.")
    if not isinstance(policies, list | tuple):
        policies = [policies]
    if not policies:
        raise InputError("Give at least one policy.")
    seed = whole_number("seed", seed, 0, MAX_SEED)
    runs = None if runs is None else whole_number("runs", runs, 1, MAX_RUNS)
    read = read_log(log, reading, with_probabilities=not (uniform or estimate_probabilities))
    ready, origin = with_probabilities(
        single_decisions(screened(read), seed), uniform, estimate_probabilities
    )
    return replay_log(ready, policies, origin, runs, seed, progress, bool(reading.get("context")))


def replay_log(
    log: Log,
    policies: Sequence[Any],
    origin: str = "logged",
    runs: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    needs_context: bool = False,
) -> Replay:
    usual_runs = min(400_000 // log.decisions, 500 // max(1, len(log.segment_names)), 20)
    valuer = Valuer(log, runs or max(1, usual_runs), seed, progress)
    candidates = [Candidate(policy, valuer.draws) for policy in policies]
    if needs_context and not any(candidate.contextual for candidate in candidates):
        raise InputError("--context: none of these policies reads a context. Add linear-tracker.")
    valuations = [valuer.value(candidate) for candidate in candidates]
    ranked = sorted((v for v in valuations if not v.doubt), key=lambda v: -v.value)
    ranks = {id(v): rank for rank, v in enumerate(ranked, 1)}
    valuations = [replace(v, rank=ranks.get(id(v))) for v in valuations]
    notes = *_method_notes(valuer, candidates, valuations), *_warnings(log, valuations)
    return Replay(
        name=log.name,
        arms=log.arms,
        decisions=log.decisions,
        columns=log.columns,
        probabilities=origin,
        runs=valuer.runs,
        seed=seed,
        logged=valuer.logged(),
        policies=valuations,
        notes=(*log.notes, *notes),
        checkpoints=replace(log.times, values=log.times.values[valuer.checkpoints]),
        units=Units.of(log),
    )


def _method_notes(
    valuer: Valuer, candidates: list[Candidate], valuations: list[Valuation]
) -> list[str]:
    log, draws, notes = valuer.log, valuer.draws.decisions, []
    if seen := [v.learned_from for v in valuations if v.learned_from is not None]:
        typical = max(1, round(float(np.median(seen))))
        if typical < 0.9 * draws:
            notes.append(
                "A learning policy learns only from rows that match its choice, here about "
                f"{typical:,} of {draws:,}, so its world moves {draws / typical:.1f} times as fast "
                "as it would live. Its value includes a correction for that, measured in a world "
                "fitted to the log, and its interval allows for none or a larger one."
            )
        if (count := len(candidates[0].segments)) > 1:
            notes.append(
                f"Each of the {count:,} segments has a learner of its own. A live bandit also "
                "pools its segments, and so does better in thin ones."
            )
    if draws < log.decisions:
        notes.append(
            f"Keys are sticky: a policy chooses once for each of {draws:,} assignments, and learns "
            "from the mean of its visits."
        )
    if (count := valuer.sample.n_clusters) < log.decisions:
        unit = "period of summed rows" if log.summed else "key"
        notes.append(f"The intervals count each {unit} as one sample: {count:,} in all.")
    if log.arm_sets is not None and not log.arm_sets.all():
        notes.append(
            "A policy chooses among the arms that were available to each decision. If it wants "
            "none of them, it plays them alike."
        )
    if log.positions is not None and np.ptp(log.positions):
        notes.append(
            "Each position of a ranking counts as a decision, given the logged ones above it."
        )
    has_features = log.contexts is not None or log.arm_features is not None
    if has_features and not any(candidate.contextual for candidate in candidates):
        notes.append("None of these policies reads the log's features. linear-tracker would.")
    return notes


def _warnings(log: Log, valuations: list[Valuation]) -> list[str]:
    notes = []
    if (
        log.available is None and log.joined is None
    ):  # else an arm may be missing because it was not on offer
        notes += gap_warning(binned(log), log.arms, "What it would have earned there is a guess.")
    return notes + [f"{v.name} is not ranked: {v.doubt}." for v in valuations if v.doubt]
