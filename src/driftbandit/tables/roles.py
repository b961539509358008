"""Decides which column plays which role. Where two readings give different answers, it asks."""

import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.tables import names
from driftbandit.tables.numbers import is_amount
from driftbandit.tables.table import FILE_COLUMN, Table
from driftbandit.tables.text import key, listing
from driftbandit.tables.timing import kind_of, time_columns

_OPTIONAL = ("time", "trials", "segment", "key")
_YES_OR_NO = ("click", "clicked", "converted", "conversion", "success", "purchase", "purchased")
_ALL_TRIALS = ("total", "totals", "impression", "visitor", "exposure")  # beside a count only
_NO_TRIALS = ("id", "year", "index", "status", "code", *names.MONEY, *names.MEANS, *names.MEASURES)
_EXCLUSIVE = ("arm", "arm_from_file"), ("minimize", "maximize"), ("summed", "averaged")
_MOST_METRICS = 200
_STATISTIC = re.compile(r"(?i)average|avg|median|min|max|p\(?\d\d\)?|[\d.]+%( line)?|\d+th pct")


class Roles(dict[str, str]):
    """For each role, its column. It starts with those that the user named."""

    def __init__(self, table: Table, options: Mapping[str, Any], roles: Iterable[str]) -> None:
        self.table, self.options = table, options
        self.absent: set[str] = set()  # the roles that the user said have no column
        self.taken = [FILE_COLUMN]  # columns that have some other use
        for role in roles:
            if (name := options.get(role)) == "none" and role in _OPTIONAL:
                self.absent.add(role)
            elif name is not None:
                self[role] = table.column(name, f"--{role}")
        for one, other in _EXCLUSIVE:
            if options.get(one) and options.get(other):
                raise InputError(f"Give only one of --{one} and --{other.replace('_', '-')}.")
        if options.get("arm_from_file"):
            self["arm"] = FILE_COLUMN
        distinct = {role: column for role, column in self.items() if role != "key"}
        if len(set(distinct.values())) < len(distinct):
            raise InputError(f"{' and '.join(f'--{r}' for r in distinct)} need different columns.")

    def free(self, columns: Iterable[str] | None = None) -> list[str]:
        used = {*self.values(), *self.taken}
        return [c for c in (self.table.columns if columns is None else columns) if c not in used]

    def is_open(self, role: str) -> bool:
        return role not in self and role not in self.absent

    def pick(self, role: str, found: Iterable[str]) -> None:
        """Give an open role the first of these columns that is free."""
        if self.is_open(role) and (free := self.free(found)):
            self.table.find(free[:1])  # which refuses a name that two columns have
            self[role], *rivals = free
            if rivals:
                note = f"Took {free[0]!r} as the {role}, not {listing(rivals)}."
                self.table.notes.append(f"{note} --{role} overrides it.")

    def labels(self) -> list[str]:
        """The unused columns of text, which may split an arm's rows."""
        return [c for c in self.free()[:100] if kind_of(self.table, c) == "text"]

    def guess(self, rewards: tuple[str, ...]) -> None:
        """Fill in the arm, the reward, which has one of these names, the time and the trials."""
        table, is_guessed = self.table, "arm" not in self
        self.pick("arm", table.find_all(names.ARM))
        if "arm" not in self and FILE_COLUMN in table.columns:
            self["arm"] = FILE_COLUMN
            table.notes.append("Found no column of arms, so each file is an arm.")
        counted = "trials" in self or (self.is_open("trials") and self._counters())
        self.pick("reward", table.find_all(names.SUCCESSES * bool(counted) + rewards))
        if lacking := [role for role in ("arm", "reward") if role not in self]:
            raise self.unclear(*lacking)
        arm, cells = self["arm"], set(table.sample(self["arm"]))
        if is_guessed and key(arm) != "arm" and len(cells) == 1 and table.identities(arm).max() < 1:
            raise self.unclear("arm", why=f", since {arm!r} is always {cells.pop()!r}")
        if self.is_open("time"):
            found, parts = time_columns(table, self.free())
            self.pick("time", found)
            self.taken += parts
        if "id" not in self:
            self._ask_which_metric()
            if self.is_open("trials"):
                self._guess_trials()

    def unclear(self, *roles: str, why: str = "") -> InputError:
        columns, advice = self.table.columns, ""
        kinds = [names.words(column)[-1] for column in names.trial_columns(columns)]
        if len(columns) == 1:
            advice = " With one column, this is not a table, unless --separator splits it."
        elif any(map(is_amount, columns)):
            advice = " If the file has no header, add a first row that names the columns."
        elif len(set(kinds)) < len(kinds):
            advice = " If each arm has its own columns, make a row for each period and arm."
        elif "arm" in roles:
            advice = (
                " If each file is one arm, give --arm-from-file. If each column is, use compare."
            )
        return InputError(
            f"{self.table.name}: cannot tell which column holds the {' or the '.join(roles)}{why}. "
            f"The columns are {listing(columns)}. Give {' '.join(f'--{r} COLUMN' for r in roles)} "
            f"({', '.join(f'{role}=' for role in roles)} in Python).{advice}"
        )

    def note_unused(self) -> None:
        if unused := [column for column in self.free() if column not in self.table.selected]:
            plural = "s" * (len(unused) > 1)
            self.table.notes.append(f"Did not use the column{plural} {listing(unused)}.")

    def _counters(self) -> list[str]:
        """The likeliest columns of trials. One that only resembles counts is read, and refused."""

        def counts(column: str) -> bool:
            cells = self.table.sample(column)
            rough = [c for c in cells if re.fullmatch(r"[<>~]? ?\d[\d.,'’\seE+]*[kKM]?", c)]
            return 2 * sum(not re.match(r"0[.,]0*[1-9]", c) for c in rough) > len(cells)

        named = [column for column in self.free() if names.trial_columns([column])]
        return names.trial_columns([c for c in named if key(c) == "trials" or counts(c)])

    def _guess_trials(self) -> None:
        """Passing over the right column would misread every row, and so would a wrong one."""
        table, reward = self.table, self["reward"]
        self.taken += (table.column(name, "--context") for name in self.options.get("context", ()))
        found, others = self._counters(), self.free()[:100]
        others = [c for c in others if table.sample(c) and table.is_numeric(c)]
        others = [c for c in others if not names.has(c, _NO_TRIALS) and c not in names.INDEX]
        if not (found or others):
            return
        values = table.peek(reward).values
        flags = not (np.nan_to_num(values) % 1 != 0).any() and not (values > 1).any()
        is_count = names.has(reward, names.COUNTS) or (not flags and key(reward) in _YES_OR_NO)
        is_usual = key(reward) in names.REWARD or names.has(reward, names.MONEY + names.MEASURES)
        period = [self["time"]] if "time" in self else []
        shared = table.identities(*period).max() + 1 < len(table)  # whether rows share their times
        if found:
            counts = [table.peek(column, whole=True).values for column in found]
            if any(not np.array_equal(counts[0], other, equal_nan=True) for other in counts):
                raise self._ask_for_trials(found)
            is_vague = (
                names.has(found[0], names.PER_VISITOR) or key(found[0]) not in names.EXPOSURES
            )
            # An arm has one row in a period, or one for its 0s and one for its 1s.
            cells = table.identities(*period, self["arm"], *[reward] * flags).max() + 1
            if (
                not is_vague
                or is_count
                or names.is_mean(reward)
                or (shared and cells == len(table))
            ):
                self["trials"] = found[0]
            elif flags or table.find(names.USER) or _is_index(counts[0]):
                table.notes.append(
                    f"Read each row as one decision. If {found[0]!r} is its number of trials, "
                    f"give --trials {found[0]!r}."
                )
            else:
                raise self._ask_for_trials(found)
        elif self.options.get("success") and not table.find(names.USER):
            if tallies := [column for column in others if names.has(column, ("count", "total"))]:
                raise self._ask_for_trials(tallies)
        elif failures := [column for column in others if names.counts_failures(column, reward)]:
            self["trials"] = failures[0]
        elif not flags and (is_count or (shared and not is_usual and not (values % 1).any())):
            sizes = {column: table.peek(column, whole=True).values for column in others}
            larger = [c for c, n in sizes.items() if ((n >= values) & (n % 1 == 0)).mean() > 0.8]
            self.pick("trials", [c for c in larger if key(c) in _ALL_TRIALS and is_count])
            if larger and "trials" not in self and not table.find(names.USER):
                raise self._ask_for_trials(larger)

    def _ask_for_trials(self, columns: list[str]) -> InputError:
        options = " or ".join(f"--trials {column!r}" for column in columns[:5])
        return InputError(
            f"{self.table.name}: cannot tell which column, if any, counts each row's trials. "
            f"Give {options}, or --trials none if a row is one decision."
        )

    def _ask_which_metric(self) -> None:
        """Long exports put counts, bytes and durations in one column, and name them in another."""
        table, reward = self.table, self["reward"]
        is_vague = bool(set(names.words(reward)[-1:]) & set(names.VALUE))
        has_unit = is_vague or names.has(reward, names.MONEY + names.MEASURES)
        for column in self.free()[:100]:
            is_named = _names_metrics(column, *["event", "field"] * is_vague)
            is_unit = has_unit and names.has(column, names.UNITS)
            is_chosen = column in (*table.selected, *self.options.get("context", ()))
            if is_chosen or not (is_vague or is_named or is_unit):
                continue
            if kind_of(table, column) != "text" or table.identities(column).max() >= _MOST_METRICS:
                continue
            codes, texts = table.categories(column, missing=True)
            splits = (
                table.identities(self["arm"], column).max() > table.identities(self["arm"]).max()
            )
            if (is_unit and len([*filter(None, texts)]) > 1) or (
                splits and (is_named or _differ_in_scale(codes, table.peek(reward).values))
            ):
                kinds = "units" if is_unit else "metrics"
                raise InputError(
                    f"{table.name}: {reward!r} seems to hold several {kinds}, "
                    f"which {column!r} names: {listing(texts)}. Pick one, as in --where "
                    f"{shlex.quote(f'{column}={texts[0]}')} (where= in Python). If they are "
                    "alike, repeat --where for each."
                )


def _names_metrics(column: str, *others: str) -> bool:
    words = set(names.words(column)) - {"name", "type", "key"}
    return bool(words) and words <= {*names.METRIC, *others}


def _is_index(counts: np.ndarray) -> bool:
    """Whether a column only numbers the rows, or counts each as one."""
    return bool((np.diff(counts) == 1).all() or (counts == 1).all())


def _differ_in_scale(codes: np.ndarray, values: np.ndarray) -> bool:
    """Whether the codes explain most of the variance of the values' orders of magnitude."""
    logs = np.log(np.abs(values[known := np.isfinite(values) & (values != 0)]))
    if len(logs) < 2 * codes.max() + 2:
        return False
    means = group_means(codes[known], logs)
    return bool(means.var() > logs.var() / 2 and np.ptp(means) > 1)


def group_means(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the mean of those with its code."""
    return np.bincount(codes, values)[codes] / np.bincount(codes)[codes]


def require_direction(table: Table, options: Mapping[str, Any], *columns: str) -> None:
    """Costs and times read as rewards would make the worst arm the best."""

    def is_cost(column: str) -> bool:
        words = set(names.words(re.split(r"(?i)/|[\s_](?:per|on|minus|less)[\s_]", column)[0]))
        is_time = names.is_measure(column) and words & set(names.TIMES) and "on" not in words
        return bool(is_time or words & set(names.COSTS)) or table.units.get(column) == "s"

    # A column of values holds whatever --where chose, and a load test's only names a statistic.
    chosen = [v for c, values in table.selected.items() if _names_metrics(c) for v in values]
    costs = [name for name in chosen if is_cost(name)]
    if all(is_cost(name) or _STATISTIC.fullmatch(name) for name in columns):
        costs += columns
    if costs and not (options.get("minimize") or options.get("maximize")):
        raise InputError(
            f"{table.name}: {costs[0]!r} looks like a cost or a time. Give --minimize if less is "
            "better, or --maximize if more is (minimize=True or maximize=True in Python)."
        )
