"""The live bandit, as users see it."""

import math
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal, Self, Unpack, overload
from uuid import UUID

from driftbandit.errors import Conflict, InputError, suggestion, whole_number
from driftbandit.evidence.results import results_of
from driftbandit.files import replacing
from driftbandit.kernel.background import wait_for_compiler
from driftbandit.limits import MAX_SEED
from driftbandit.live import opening
from driftbandit.live.calls import administration, imports, outcomes, pruning
from driftbandit.live.calls.decisions import Decider, probabilities, size_of_ranking
from driftbandit.live.calls.keys import link
from driftbandit.live.calls.requests import RequestChecker
from driftbandit.live.calls.time import catch_up, is_due
from driftbandit.live.configuration import OwnPolicies, check_arm, given_settings
from driftbandit.live.ledger.memory import MemoryLedger
from driftbandit.live.log import DecisionLog, Log
from driftbandit.live.state.journal import Clock, Journal, OnChange, possible_time
from driftbandit.live.state.state import State
from driftbandit.live.state.stored import StoredJournal
from driftbandit.live.stats import View, experiment
from driftbandit.protocol.events import Event
from driftbandit.protocol.requests import LocalDecision, Situation
from driftbandit.protocol.results import Decision, Ranking, Results, Stats, Timeline
from driftbandit.protocol.routing import Measure, Routing, Send
from driftbandit.protocol.settings import ConfigureKeywords, SettingKeywords
from driftbandit.protocol.values import (
    MAX_BATCH,
    MAX_LIVE_ARMS,
    MAX_TEXT,
    Flag,
    Names,
    as_key,
    as_text,
    as_time,
    bandit_name,
    checked,
    converted,
    list_of_any,
    shown,
)
from driftbandit.store.database import database_at

FilePath = str | os.PathLike[str]
Key = str | int | UUID
Moment = datetime | float | str
Reward = float | Mapping[str, float]
Rewards = Mapping[str, Reward] | Iterable[tuple[str, Reward] | tuple[str, Reward, Moment]]
MAX_ROWS = 10**6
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
        if seed is not None:
            seed = whole_number("seed", seed, 0, MAX_SEED)
            wait_for_compiler()
        if on_conflict not in _ON_CONFLICT:
            hint = suggestion(str(on_conflict), _ON_CONFLICT)
            raise InputError(f"on_conflict cannot be {on_conflict!r}. {hint}")
        if not (on_change is None or callable(on_change)):
            raise InputError(f"on_change must be a function, not {shown(on_change)}.")

        def create(secret: str, salt: str | None) -> tuple[Journal, list[Event]]:
            now = possible_time(float(clock()))
            state, created = administration.new_bandit(
                names or [], given, own, seed, now, secret, salt
            )
            journal = Journal(state, MemoryLedger(secret), clock, on_change)
            history: list[Event] = [created]
            if warm_start is not None:
                journal.events, journal.ledger.undo = history, []
                imports.warm_start(journal, _rows("warm_start", warm_start, state))
                journal.events = journal.ledger.undo = None
                state.learning.alerts.clear()  # they are of the past
            return journal, history

        if store is None:
            for option, value in (("name", name), ("durability", durability)):
                if value is not None:
                    raise InputError(f"{option} needs a store, such as store='sqlite:///my.db'.")
            if names is None:
                raise InputError("arms: a new bandit needs a list of them.")
            self._attach(create(secrets.token_hex(32), None)[0], seed)
            return
        name = bandit_name("default" if name is None else name)
        database = database_at(store, durability, may_create=names is not None)
        try:
            journal = opening.open_stored(
                database, name, create if names else None, own, clock, on_change
            )
            self._attach(journal, seed)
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
        key: Key | None = None,
        idempotency_key: str | None = None,
        force: str | None = None,
    ) -> Decision:
        """Draw an arm, from those `available` if given, and not from those in `exclude`.

        Each `segment` may have its own best arm. `arm_features` describe arms for this request.
        Calls with one `key` get one arm for `sticky_for` seconds. A call that repeats an
        `idempotency_key` gets the first call's decision. An arm given as `force` is shown, and left
        out of all evidence.
        """
        journal = self._journal
        with journal.transaction:
            if journal.read_clock():
                catch_up(journal)
            checker = RequestChecker(journal)
            request = checker.check(
                context, available, exclude, segment, arm_features, key, idempotency_key, force
            )
            checker.accept()
            decision = self._decider.decide(request)[0]
        if journal.state.learning.alerts:
            journal.notify()
        return decision

    def choose_many(self, requests: int | Iterable[Mapping[str, Any]]) -> list[Decision]:
        """So many decisions, or one for each mapping of `choose`'s arguments. All or none."""
        if not isinstance(requests, Iterable):
            requests = [{}] * whole_number("requests", requests, 0, MAX_BATCH)
        asked = checked("requests", list_of_any(MAX_BATCH), requests)
        with self._writing() as journal:
            mappings = [fields for fields in asked if isinstance(fields, Mapping) and fields]
            self._read_ahead(
                (), (one.get(n) for one in mappings for n in ("key", "idempotency_key"))
            )
            checker, accepted = RequestChecker(journal), []
            for place, fields in enumerate(asked):
                with imports.naming(f"requests[{place}]"):
                    accepted.append(checker.check_fields(fields))
            checker.accept(len(accepted))
            return [self._decider.decide(request)[0] for request in accepted]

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
        were not needed can be left alone; and there are only as many as there are arms. A `key`
        keeps the first position.
        """
        n, journal = whole_number("n", n, 1, MAX_LIVE_ARMS), self._journal
        fallback = fallback if type(fallback) is bool else checked("fallback", Flag, fallback)
        with journal.transaction:
            if journal.read_clock():
                catch_up(journal)
            checker, request["context"] = RequestChecker(journal), context
            accepted = checker.check_fields(request, ranking=(n, fallback))
            checker.accept(size := size_of_ranking(accepted, n, fallback))
            ranking = Ranking(self._decider.decide(accepted, size, fallback))
        if journal.state.learning.alerts:
            journal.notify()
        return ranking

    def call(
        self, send: Send, attempts: int = 2, *, metrics: Measure | None = None, **request: Any
    ) -> Any:
        """Return `send(arm)`, trying up to `attempts` arms, and reward each. Await it if `send` is.

        An exception or an HTTP status from 400 is a failure, and the last is passed on if all fail.
        A 429 pauses its arm for its Retry-After. `metrics(arm, answer)` adds to a success's own
        metrics, which are "success" and "seconds". The other keywords are those of `choose`.
        """
        journal = self._journal

        def settings() -> Mapping[str, Any]:
            return vars(journal.state.settings)

        return Routing(self, settings, send, attempts, metrics, request, journal.durable).run()

    def probabilities(
        self, context: Mapping[str, Any] | None = None, **request: Any
    ) -> dict[str, float]:
        """The chance of each arm that `choose` could draw with these arguments. Draws nothing."""
        asked = Situation.of({"context": context} | request)
        if asked.key is not None:
            raise InputError("key: probabilities are those of a new draw, so leave it out.")
        with self._reading() as state:
            accepted = (checker := RequestChecker(self._journal)).check(**dict(asked))
            if checker.implied and state.config.contextual:  # nothing has been learned of them
                chances = [1 / sum(accepted.available)] * len(state.names)
            else:
                chances = probabilities(state, accepted)
            rows = zip(state.names, chances, accepted.available, strict=True)
            return {name: chance for name, chance, is_available in rows if is_available}

    def record_decision(self, id: str, arm: str, probability: float, **request: Any) -> bool:
        """Take a decision that a client drew itself, `age` seconds ago. False if it was known.

        Its id starts with "local-". The other keywords are those of `choose`, with `position` and
        `fallback` for part of a ranking, `held_out` and `forced`.
        """
        local = LocalDecision.of({"id": id, "arm": arm, "probability": probability} | request)
        with self._writing() as journal:
            if journal.ledger.find(journal.state, local.id):
                return False
            if local.arm not in journal.state.removed:
                check_arm("arm", local.arm, journal.state.arms)
            checker, fields = RequestChecker(journal), vars(local)
            accepted = checker.check(*map(fields.get, Situation.model_fields), is_past=True)
            checker.accept()
            self._decider.record_local(accepted, local)
            return True

    def reward(
        self, id: str, reward: Reward, *, time: Moment | None = None, wait: bool = False
    ) -> bool:
        """Give a decision its reward, or with an `objective` its metrics. False for a repeat.

        `time` is when it was earned, if not just now. With `wait`, a reward that outruns a client's
        own decision is kept until that comes.
        """
        journal = self._journal
        with journal.transaction:
            if journal.read_clock():
                catch_up(journal)
            is_new = outcomes.reward(journal, id, reward, time, wait)
        if journal.state.learning.alerts:
            journal.notify()
        return is_new

    @overload
    def reward_many(self, rewards: Rewards, *, partial: Literal[False] = False) -> int: ...

    @overload
    def reward_many(
        self, rewards: Rewards, *, partial: Literal[True], wait: bool = False
    ) -> list[bool | InputError]: ...

    def reward_many(self, rewards: Rewards, *, partial: bool = False, wait: bool = False) -> Any:
        """Give all of these (id, reward) or (id, reward, time), or none, and say how many were new.

        With `partial`, give each that can be given. The result then has an item for each: what
        `reward` would have returned, or the error that it would have raised.
        """
        if checked("wait", Flag, wait) > checked("partial", Flag, partial):
            raise InputError("wait needs partial=True.")
        given = rewards.items() if isinstance(rewards, Mapping) else rewards
        items = checked("rewards", list_of_any(MAX_BATCH), given)
        with self._writing() as journal:
            self._read_ahead(
                (item[0] for item in items if isinstance(item, tuple | list) and item), ()
            )
            return (
                outcomes.reward_each(journal, items, wait)
                if partial
                else outcomes.reward_all(journal, items)
            )

    def reward_key(
        self,
        key: Key,
        reward: Reward,
        *,
        idempotency_key: Key | None = None,
        time: Moment | None = None,
        wait: bool = False,
    ) -> bool:
        """Reward the arm that this key saw last, or last before `time`. False for a repeat.

        With an `idempotency_key`, such as the order's number, a retry counts once, and a second
        order is added to the first. With `wait`, an order of an unknown key is kept in case a
        client has yet to report its visit.
        """
        with self._writing() as journal:
            return outcomes.reward_key(journal, key, reward, idempotency_key, time, wait)

    def reward_keys(self, orders: Any, *, wait: bool = False) -> int:
        """Give many orders at once, or none, and say how many were new.

        They are a frame, a file or mappings of key, reward, time and idempotency_key. A repeated
        job counts once. Orders of keys that saw no arm are counted in `stats().unmatched`.
        """
        rows = _rows("orders", orders, self._journal.state)
        with self.transaction():
            return imports.reward_keys(self._journal, rows, checked("wait", Flag, wait))

    def record_counts(self, counts: Any) -> int:
        """Learn from traffic that you split yourself, and say how many rows were new or revised.

        They are a frame, a file or mappings of time, arm, trials, reward (their sum), and perhaps
        squares and segment. A row replaces an earlier one of the same time, arm and segment.
        """
        with self._reading() as state:
            pass
        rows = _rows("counts", counts, state)
        for place, row in rows:
            if isinstance(row, Mapping) and row.get("time") is None:
                raise InputError(f"{place}: time is missing.")
        with self.transaction():
            return imports.record_counts(self._journal, rows)

    def adjust(
        self,
        id: str,
        amount: Reward,
        *,
        idempotency_key: str,
        time: Moment | None = None,
        wait: bool = False,
    ) -> bool:
        """Add to a decision's reward: a second order, or a negative refund. False for a repeat."""
        with self._writing() as journal:
            if time is not None:  # it counts for its decision, whenever it happened
                outcomes.happened(journal, time)
            return outcomes.adjust(journal, id, amount, idempotency_key, wait)

    def cancel(self, id: str, *, wait: bool = False) -> bool:
        """Withdraw a decision that was never acted on. False if it was withdrawn already."""
        with self._writing() as journal:
            return outcomes.cancel(journal, id, wait)

    def link_keys(self, key: Key, other: Key) -> bool:
        """Make these one person, who keeps the arm of `key`. False if they were already."""
        keys = converted("key", as_key, key), converted("other", as_key, other)
        with self._writing() as journal:
            if journal.state.settings.sticky_for is None:
                raise InputError("key: set sticky_for, the seconds for which a key keeps its arm.")
            digests = list(map(journal.state.digest, keys))
            is_new = link(journal, *digests)
            outcomes.join_waiting(journal, *digests)
            return is_new

    def stats(self, segment: str | None = None) -> Stats:
        """Counts, each arm's estimate and share of traffic, recent changes, and any lift."""
        return self._view(View, segment).stats()

    def results(self, segment: str | None = None) -> Results:
        """Which arm to ship, how each compares with the baseline, and what has been earned."""
        return results_of(self._view(experiment, segment))

    def timeline(self, segment: str | None = None) -> Timeline:
        """Each arm's traffic and estimate over time, in periods that lengthen with age."""
        return self._view(View, segment).timeline()

    @property
    def settings(self) -> dict[str, Any]:
        """A copy of the present settings, the policy among them."""
        with self._reading() as state:
            return state.settings.to_dict()

    @property
    def segments(self) -> list[str]:
        """The segments that have been seen, in that order."""
        with self._reading() as state:
            return list(state.learning.segments.by_name)

    def add_arm(self, arm: str, arm_features: Mapping[str, Any] | None = None) -> None:
        """Add an arm. With its features, it is ranked at once by what like arms have earned."""
        with self._writing():
            administration.add_arm(self._journal, arm, arm_features)

    def remove_arm(self, arm: str) -> None:
        """Forget an arm. Its pending decisions still take rewards, which teach nothing."""
        with self._writing():
            administration.remove_arm(self._journal, arm)

    def pause_arm(self, arm: str, seconds: float | timedelta | None = None) -> None:
        """Stop choosing an arm, for so many `seconds` if given, and keep what is known of it."""
        with self._writing() as journal:
            administration.pause_arm(journal, arm, seconds)

    def resume_arm(self, arm: str) -> None:
        """Choose a paused arm again."""
        with self._writing():
            administration.resume_arm(self._journal, arm)

    def configure(self, **settings: Unpack[ConfigureKeywords]) -> None:
        """Change settings or the policy, for every process that shares the bandit."""
        self._update(given_settings(settings, self._journal.state.config.own), None)

    def reset_clock(self) -> None:
        """Bring the bandit's time back to the clock's, after a wrong reading has put it ahead."""
        self._journal.reset_clock()

    @contextmanager
    def transaction(self, *, ids: Iterable[str] = (), keys: Iterable[Any] = ()) -> Iterator[None]:
        """Hold the bandit for several calls. An exception takes them all back.

        Keep it short. Naming the `ids` and `keys` that the calls will use, idempotency keys among
        them, lets a store look them up at once.
        """
        with self._writing() as journal, journal.atomically():
            self._read_ahead(ids, keys)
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

    def log(self, since: Moment | None = None, until: Moment | None = None) -> Log:
        """The header and rows that `export` writes. Rows are read as they are asked for."""
        return self._log("log", since, until)

    def export(
        self,
        path: FilePath,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> None:
        """Write the decisions from `since` up to `until` as a log: .csv, .tsv or .parquet."""
        from driftbandit.tables import write_table

        write_table(path, *self._log("export", since, until), private=True)

    def prune(self, before: Moment) -> int:
        """Delete stored events from before a time, and say how many. The bandit is unchanged."""
        seconds, journal = converted("before", as_time, before), self._stored("prune")
        with journal.database.freeing_space():
            return pruning.prune(journal, seconds)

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
        journal, seed = opening.open_saved(data, own, clock, on_change)
        if seed == journal.state.seed:  # so it was given
            wait_for_compiler()
        (bandit := cls.__new__(cls))._attach(journal, seed)
        return bandit

    def _to_bytes(self) -> bytes:
        with self._writing() as journal:
            return opening.saved_bytes(journal, self._decider.seed)

    @contextmanager
    def _writing(self) -> Iterator[Journal]:
        journal = self._journal
        try:
            with journal.transaction:
                if journal.read_clock():
                    catch_up(journal)
                yield journal
        finally:
            journal.notify()

    @contextmanager
    def _reading(self) -> Iterator[State]:
        """Takes the right to write only if the passing of time has something to record."""
        journal = self._journal
        try:
            with journal.looking():
                journal.read_clock()
                now, sequence = journal.now, 0
                while journal.state.sequence > sequence and is_due(journal.state, now):
                    with journal.transaction:
                        journal.read_clock()
                        sequence = journal.state.sequence
                        catch_up(journal, for_reader=True)
                yield journal.state
        finally:
            journal.notify()

    def _view(self, make: Any, segment: Any) -> Any:
        segment = None if segment is None else converted("segment", as_text, segment)
        with self._reading() as state:
            return make(state, segment, self._journal.now)

    def _read_ahead(self, ids: Iterable[Any], keys: Iterable[Any]) -> None:
        """They have not been checked yet."""
        if (journal := self._journal).durable:
            ids = [id for id in ids if isinstance(id, str) and len(id) <= MAX_TEXT and id.isascii()]
            texts = (
                str(key)
                for key in keys
                if isinstance(key, str | UUID) or (type(key) is int and abs(key) < 1e99)
            )
            digests = [journal.state.digest(text) for text in texts if text.isprintable()]
            journal.ledger.read_ahead(journal.state, ids, digests)

    def _attach(self, journal: Journal, seed: int | None) -> None:
        self._journal, self._decider = journal, Decider(journal, seed)

    def _reconcile(
        self, name: str, names: list[str] | None, given: dict[str, Any], on_conflict: str
    ) -> None:
        with self._reading() as state:
            found = administration.differences(state, given, names)
        if found and on_conflict == "update":
            self._update(given, names)
        elif found and on_conflict == "raise":
            raise Conflict(
                f"The stored bandit {name!r} has {'; '.join(found)}. Pass on_conflict='stored' to "
                "keep it as it is, or on_conflict='update' to change it."
            )

    def _update(self, given: dict[str, Any], names: list[str] | None) -> None:
        with self._reading() as state:
            changes, config = administration.planned(state, given, names)
        if changes.keys() & {"policy", "round_seconds"}:
            administration.compile_learner(config, names or state.names)
        with self._writing():
            administration.update(self._journal, given, names)

    def _log(self, method: str, since: Any, until: Any) -> Log:
        start = -math.inf if since is None else converted("since", as_time, since)
        end = math.inf if until is None else converted("until", as_time, until)
        if start > end:
            raise InputError("since is later than until.")
        journal = self._stored(method)
        with self._reading() as state:
            log = DecisionLog(journal.records, state, journal.now)
        return log.read(start, end)

    def _stored(self, method: str) -> StoredJournal:
        if not isinstance(self._journal, StoredJournal):
            raise InputError(f"{method} needs a store: a bandit in memory keeps no log.")
        return self._journal


def _rows(field: str, given: Any, state: State) -> imports.Rows:
    if isinstance(given, str | os.PathLike) or hasattr(given, "columns"):
        from driftbandit.live.calls import tables  # whose libraries are slow to import

        if field == "orders":
            return tables.orders(given, state.config)
        return (
            tables.counts(given, state.names)
            if field == "counts"
            else tables.past(given, state.names, state.config)
        )
    return [
        (f"{field}[{place}]", row)
        for place, row in enumerate(checked(field, list_of_any(MAX_ROWS), given))
    ]
