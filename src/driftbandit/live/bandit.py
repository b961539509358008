"""The live bandit, as users see it."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self, Unpack, overload

from driftbandit.errors import Conflict, InputError, suggestion, whole_number
from driftbandit.files import replacing
from driftbandit.limits import MAX_SEED
from driftbandit.live.calls import administration, outcomes
from driftbandit.live.calls.decisions import Decider, probabilities
from driftbandit.live.calls.outcomes import PLAIN_NUMBERS
from driftbandit.live.calls.requests import RequestChecker, check_all
from driftbandit.live.configuration import OwnPolicies, given_settings
from driftbandit.live.log import Log, decision_log
from driftbandit.live.state import snapshot, stored
from driftbandit.live.state.journal import Clock, Journal, OnChange, possible_time
from driftbandit.live.state.stored import StoredJournal
from driftbandit.live.stats import View
from driftbandit.protocol.requests import DecisionRequest, LocalDecision, RankingRequest, Situation
from driftbandit.protocol.results import Decision, Ranking, Stats, Timeline
from driftbandit.protocol.settings import ConfigureKeywords, SettingKeywords
from driftbandit.protocol.usual import decision_request
from driftbandit.protocol.values import (
    MAX_BATCH,
    Flag,
    Names,
    Number,
    Text,
    bandit_name,
    checked,
    described,
    list_of_any,
    shown,
)
from driftbandit.store.database import database_at
from driftbandit.store.records import Records, extend, find

FilePath = str | os.PathLike[str]
Reward = float | Mapping[str, float]
Rewards = Mapping[str, Reward] | Iterable[tuple[str, Reward]]
_Moment = Annotated[Number, described("a datetime, or seconds since 1970")]
_ON_CONFLICT = ("raise", "stored", "update")


class Bandit:
    """Chooses among named arms, and learns from rewards that come late, twice or never.

    With `store`, a URL or an SQLite file's path, it is created under `name` or else reopened, and
    any number of processes can share it. On reopening, whatever is left out is taken from the
    store. Whatever is given must match, unless `on_conflict` is "stored", which keeps what the
    store has, or "update", which changes it. `on_change` is called with a `Change` when an arm's
    mean moves or recovers. All methods are safe across threads.

    The other keywords are settings, which docs/live.md explains.
    """

    def __init__(
        self,
        arms: Iterable[str] | None = None,
        policy: Any = None,
        seed: int | None = None,
        store: FilePath | None = None,
        name: str | None = None,
        *,
        durability: str | None = None,
        warm_start: Any = None,
        clock: Clock = time.time,
        on_conflict: Literal["raise", "stored", "update"] = "raise",
        on_change: OnChange | None = None,
        **settings: Unpack[SettingKeywords],
    ) -> None:
        own: OwnPolicies = {}
        names = None if arms is None else checked("arms", Names, arms)
        given = given_settings(settings if policy is None else {**settings, "policy": policy}, own)
        seed = None if seed is None else whole_number("seed", seed, 0, MAX_SEED)
        if on_conflict not in _ON_CONFLICT:
            hint = suggestion(str(on_conflict), _ON_CONFLICT)
            raise InputError(f"on_conflict cannot be {on_conflict!r}. {hint}")
        if not (on_change is None or callable(on_change)):
            raise InputError(f"on_change must be a function, not {shown(on_change)}.")

        def create() -> Any:
            now = possible_time(float(clock()))
            return administration.new_state(names, given, own, seed, now, warm_start)  # type: ignore[arg-type]

        if store is None:
            for option, value in (("name", name), ("durability", durability)):
                if value is not None:
                    raise InputError(f"{option} needs a store, such as store='sqlite:///my.db'.")
            if names is None:
                raise InputError("arms: a new bandit needs a list of them.")
            self._attach(Journal(create()[0], clock, on_change), seed)
            return
        name = bandit_name("default" if name is None else name)
        database = database_at(store, durability, may_create=names is not None)
        try:
            extend(database)
            if names is not None and database.id_of(name) is None:
                stored.create(database, name, *create())
            records = Records(database, find(database, name))
            self._attach(StoredJournal(records, name, own, clock, on_change), seed)
            self._reconcile(name, names, given, on_conflict)
        except BaseException:
            database.close()
            raise

    def choose(
        self,
        context: Mapping[str, Any] | None = None,
        *,
        available: Iterable[str] | None = None,
        exclude: Iterable[str] | None = None,
        segment: str | None = None,
        arm_features: Mapping[str, Any] | None = None,
        key: str | int | None = None,
        idempotency_key: str | None = None,
    ) -> Decision:
        """Draw an arm, from those `available` if given, and not from those in `exclude`.

        Each `segment` may have its own best arm. `arm_features` describe arms for this request.
        Calls with one `key` get one arm for `sticky_for` seconds. A call that repeats an
        `idempotency_key` gets the first call's decision.
        """
        journal = self._journal
        with journal.transaction:
            state = journal.advance_clock()
            if (
                state.plain
                and context is available is exclude is segment is None
                and arm_features is key is idempotency_key is None
            ):
                decision = self._decider.decide_plainly(state)
            else:
                asked = decision_request(
                    context, available, exclude, segment, arm_features, key, idempotency_key
                )
                request = (checker := RequestChecker(journal, state)).check(asked)
                checker.accept()
                decision = self._decider.decide(state, request)
        if state.monitoring.alerts:
            journal.notify()
        return decision

    def choose_many(self, requests: int | Iterable[Mapping[str, Any]]) -> list[Decision]:
        """So many decisions, or one for each mapping of `choose`'s arguments. All or none."""
        if not isinstance(requests, Iterable):
            requests = [{}] * whole_number("requests", requests, 0, MAX_BATCH)
        asked = checked("requests", list_of_any(MAX_BATCH), requests)
        with self._journal.writing() as state:
            checker = RequestChecker(self._journal, state)
            accepted = check_all(checker, DecisionRequest, asked)
            checker.accept()
            self._journal.read_ahead((), (fields.get("key") for fields in asked))
            return [self._decider.decide(state, request) for request in accepted]

    def rank(
        self,
        n: int,
        context: Mapping[str, Any] | None = None,
        *,
        fallback: bool = False,
        **request: Any,
    ) -> Ranking:
        """`n` different arms in order, each a decision. The other keywords are those of `choose`.

        With `fallback`, a position after the first counts only once it is rewarded, so those that
        were not needed can be left alone. A `key` keeps the first position.
        """
        asked = RankingRequest.of({"n": n, "context": context, "fallback": fallback} | request)
        with self._journal.writing() as state:
            accepted = (checker := RequestChecker(self._journal, state)).check(asked)
            checker.accept()
            return self._decider.rank(state, accepted, asked.n, asked.fallback)

    def probabilities(
        self, context: Mapping[str, Any] | None = None, **request: Any
    ) -> dict[str, float]:
        """The chance of each arm that `choose` could draw with these arguments. Draws nothing."""
        asked = Situation.of({"context": context} | request)
        if asked.key is not None:
            raise InputError("key: probabilities are those of a new draw, so leave it out.")
        with self._journal.reading() as state:
            accepted = (checker := RequestChecker(self._journal, state)).check(asked)
            if checker.implied and state.config.contextual:  # nothing has been learned of them
                chances = [1 / sum(accepted.available)] * len(state.names)
            else:
                chances = probabilities(state, accepted)
            rows = zip(state.names, chances, accepted.available, strict=True)
            return {name: chance for name, chance, is_available in rows if is_available}

    def record_decision(self, id: str, arm: str, probability: float, **request: Any) -> bool:
        """Take a decision that a client drew itself, `age` seconds ago. False if it was known.

        Its id starts with "local-". The other keywords are those of `choose`, with `position` and
        `fallback` for part of a ranking.
        """
        local = LocalDecision.of({"id": id, "arm": arm, "probability": probability} | request)
        with self._journal.writing() as state:
            if self._decider.has_recorded(state, local.id):
                return False
            accepted = (checker := RequestChecker(self._journal, state)).check(local)
            checker.accept()
            self._decider.record_local(state, accepted, local)
            return True

    def reward(self, id: str, reward: Reward) -> bool:
        """Give a decision its reward, or with an `objective` its metrics. False for a repeat."""
        journal, value, is_new = self._journal, reward, True
        with journal.transaction:
            state = journal.advance_clock()
            low, high = state.plain_bounds
            is_usual = type(value) in PLAIN_NUMBERS and low <= value <= high and type(id) is str  # type: ignore[operator]
            if is_usual and id in state.pending and id[0] <= "9":  # and not a client's own
                journal.rewarded(journal.now, id, float(value))  # type: ignore[arg-type]
            else:
                is_new = outcomes.reward(journal, id, value)
        if state.monitoring.alerts:
            journal.notify()
        return is_new

    @overload
    def reward_many(self, rewards: Rewards, *, partial: Literal[False] = False) -> int: ...

    @overload
    def reward_many(
        self, rewards: Rewards, *, partial: Literal[True]
    ) -> list[bool | InputError]: ...

    def reward_many(self, rewards: Rewards, *, partial: bool = False) -> Any:
        """Give all of these (id, reward) pairs, or none, and say how many were new.

        With `partial`, give each that can be given. The result then has an item for each pair:
        what `reward` would have returned, or the error that it would have raised.
        """
        partial = checked("partial", Flag, partial)
        given = rewards.items() if isinstance(rewards, Mapping) else rewards
        pairs = checked("rewards", list_of_any(MAX_BATCH), given)
        with self.transaction(ids=(p[0] for p in pairs if isinstance(p, tuple | list) and p)):
            return (outcomes.reward_each if partial else outcomes.reward_all)(self._journal, pairs)

    def reward_key(
        self, key: str | int, reward: Reward, *, idempotency_key: str | None = None
    ) -> bool:
        """Give a reward to this key's latest decision. False for a repeat.

        With an `idempotency_key`, such as the order's number, a retry counts once, and a second
        order is added to the first.
        """
        with self._journal.writing():
            return outcomes.reward_key(self._journal, key, reward, idempotency_key)

    def adjust(self, id: str, amount: Reward, *, idempotency_key: str) -> bool:
        """Add to a decision's reward: a second order, or a negative refund. False for a repeat."""
        with self._journal.writing():
            return outcomes.adjust(self._journal, id, amount, idempotency_key)

    def cancel(self, id: str) -> bool:
        """Withdraw a decision that was never acted on. False if it was withdrawn already."""
        with self._journal.writing():
            return outcomes.cancel(self._journal, id)

    def stats(self, segment: str | None = None) -> Stats:
        """Counts, each arm's estimate and share of traffic, recent changes, and any lift."""
        segment = None if segment is None else checked("segment", Text, segment)
        with self._journal.reading() as state:
            view = View(state, segment)
        return view.stats()

    def timeline(self) -> Timeline:
        """Each arm's traffic and estimate over time, in spans that lengthen with age."""
        with self._journal.reading() as state:
            view = View(state, None)
        return view.timeline()

    @property
    def settings(self) -> dict[str, Any]:
        """A copy of the present settings, the policy among them."""
        with self._journal.reading() as state:
            return state.settings.to_dict()

    @property
    def segments(self) -> list[str]:
        """The segments that have been seen, in that order."""
        with self._journal.reading() as state:
            return list(state.learning.segments.by_name)

    def add_arm(self, arm: str, arm_features: Mapping[str, Any] | None = None) -> None:
        """Add an arm. With its features, it is ranked at once by what like arms have earned."""
        with self._journal.writing():
            administration.add_arm(self._journal, arm, arm_features)

    def remove_arm(self, arm: str) -> None:
        """Forget an arm. Its pending decisions still take rewards, which teach nothing."""
        with self._journal.writing():
            administration.remove_arm(self._journal, arm)

    def pause_arm(self, arm: str) -> None:
        """Stop choosing an arm, and keep what is known of it."""
        with self._journal.writing():
            administration.pause_arm(self._journal, arm)

    def resume_arm(self, arm: str) -> None:
        """Choose a paused arm again."""
        with self._journal.writing():
            administration.resume_arm(self._journal, arm)

    def configure(self, **settings: Unpack[ConfigureKeywords]) -> None:
        """Change settings or the policy, for every process that shares the bandit."""
        self._update(given_settings(settings, self._journal.state.config.own), None)

    def reset_clock(self) -> None:
        """Bring the bandit's time back to the clock's, after a wrong reading has put it ahead."""
        self._journal.reset_clock()

    @contextmanager
    def transaction(self, *, ids: Iterable[str] = (), keys: Iterable[Any] = ()) -> Iterator[None]:
        """Hold the bandit for several calls, which a store commits together. Keep it short.

        Naming the `ids` and `keys` that the calls will use lets a store look them up at once.
        """
        with self._journal.writing():
            self._journal.read_ahead(ids, keys)
            yield

    def save(self, path: FilePath) -> None:
        """Write the whole bandit to a file, which is replaced whole or not at all."""
        if self._journal.durable:
            raise InputError("save is for a bandit in memory. This one is already in its store.")
        with replacing(Path(path).expanduser(), private=True) as draft:
            draft.write_bytes(self._to_bytes())

    @classmethod
    def load(
        cls,
        path: FilePath,
        *,
        clock: Clock = time.time,
        policy: Any = None,
        on_change: OnChange | None = None,
    ) -> Self:
        """The bandit that `save` wrote, which goes on as that one would have.

        A file holds no code, so if the bandit has a `policy` of your own, give that again.
        """
        own: OwnPolicies = {}
        given = {} if policy is None else given_settings({"policy": policy}, own)
        try:
            bandit = cls._from_bytes(Path(path).expanduser().read_bytes(), own, clock, on_change)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except InputError as error:
            raise InputError(f"{path} {error}") from None
        if found := administration.differences(bandit._journal.state, given, None):
            raise Conflict(f"{path} has {found[0]}. Load it, then change that with configure.")
        return bandit

    def log(
        self, since: datetime | float | None = None, until: datetime | float | None = None
    ) -> Log:
        """The header and rows that `export` writes. Rows are read as they are asked for."""
        return self._log("log", since, until)

    def export(
        self,
        path: FilePath,
        since: datetime | float | None = None,
        until: datetime | float | None = None,
    ) -> None:
        """Write the decisions from `since` up to `until` as a log: .csv, .tsv or .parquet."""
        from driftbandit.tables import write_table

        write_table(path, *self._log("export", since, until), private=True)

    def prune(self, before: datetime | float) -> int:
        """Delete stored events from before a time, and say how many. The bandit is unchanged."""
        seconds, journal = _seconds("before", before), self._journal
        if not isinstance(journal, StoredJournal):
            raise InputError("prune needs a store: a bandit in memory keeps no log.")
        with journal.database.freeing_space():
            return journal.prune(seconds)

    def close(self) -> None:
        """Let go of the store. Later calls are refused."""
        self._journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = self._journal.state
        return f"Bandit({state.names!r}, policy={state.settings.policy!r})"

    def __reduce__(self) -> Any:
        """A copy or a pickle is an independent bandit, which goes on as this one would."""
        journal = self._journal
        if journal.durable:
            raise InputError(
                "A stored bandit cannot be copied or pickled. Open it again with "
                "Bandit(store=..., name=...). Only one in memory can be copied, or use save."
            )
        rest = dict(journal.state.config.own), journal.given_clock, journal.on_change
        return type(self)._from_bytes, (self._to_bytes(), *rest)

    def __deepcopy__(self, _: Any) -> Self:
        """The clock and the callback belong to the program, and are not copied."""
        make, arguments = self.__reduce__()
        return make(*arguments)

    @classmethod
    def _from_bytes(
        cls, data: bytes, own: OwnPolicies, clock: Clock, on_change: OnChange | None
    ) -> Self:
        state, seed = snapshot.decode(data, own)
        (bandit := cls.__new__(cls))._attach(Journal(state, clock, on_change), seed)
        return bandit

    def _to_bytes(self) -> bytes:
        with self._journal.writing() as state:
            return snapshot.encode(state, self._decider.seed)

    def _attach(self, journal: Journal, seed: int | None) -> None:
        self._journal, self._decider = journal, Decider(journal, seed)

    def _reconcile(
        self, name: str, names: list[str] | None, given: dict[str, Any], on_conflict: str
    ) -> None:
        with self._journal.reading() as state:
            found = administration.differences(state, given, names)
        if found and on_conflict == "update":
            self._update(given, names)
        elif found and on_conflict == "raise":
            raise Conflict(
                f"The stored bandit {name!r} has {'; '.join(found)}. Pass on_conflict='stored' to "
                "keep it as it is, or on_conflict='update' to change it."
            )

    def _update(self, given: dict[str, Any], names: list[str] | None) -> None:
        with self._journal.reading() as state:
            changes, config = administration.planned(state, given, names)
        if changes.keys() & {"policy", "round_seconds"}:
            administration.compile_learner(config, names or state.names)
        with self._journal.writing():
            administration.update(self._journal, given, names)

    def _log(self, method: str, since: Any, until: Any) -> Log:
        start = -float("inf") if since is None else _seconds("since", since)
        end = float("inf") if until is None else _seconds("until", until)
        if start > end:
            raise InputError("since is later than until.")
        journal = self._stored(method)
        records = Records(journal.database.new_connection(), journal.records.id)
        return decision_log(records, journal.state.settings, start, end)

    def _stored(self, method: str) -> StoredJournal:
        if not isinstance(self._journal, StoredJournal):
            raise InputError(f"{method} needs a store: a bandit in memory keeps no log.")
        with self._journal.reading():
            return self._journal


def _seconds(field: str, moment: Any) -> float:
    if isinstance(moment, datetime):
        return moment.timestamp()
    seconds = checked(field, _Moment, moment)
    if 1e12 < seconds < 1e13:
        raise InputError(f"{field} must be in seconds since 1970. Is {seconds:g} in milliseconds?")
    return seconds
