"""A bandit in the service, with the methods of `Bandit`."""

import math
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any, Self, Unpack, get_args
from uuid import UUID

from pydantic import TypeAdapter
from pydantic_core import from_json

from driftbandit.client.connection import encoded, path_of
from driftbandit.client.deciding import Deciding, decide
from driftbandit.client.outbox import Outbox
from driftbandit.client.rewarding import Pausing, Rewarding, decision_id, send_later
from driftbandit.client.sender import Sender
from driftbandit.client.uploads import upload
from driftbandit.client.waiting import Ready
from driftbandit.errors import InputError, StoreError, whole_number
from driftbandit.files import replacing
from driftbandit.protocol import requests, values
from driftbandit.protocol.results import RETRY_PREFIX, Decision, Ranking, Results, Stats, Timeline
from driftbandit.protocol.routing import MAX_PAUSE, Measure, Routing, Send
from driftbandit.protocol.settings import ConfigureKeywords, Settings, checked_settings
from driftbandit.protocol.values import Flag, checked, shown
from driftbandit.protocol.wire import MAX_ITEMS, LogFormat

READ_SECONDS = 15.0  # the service gives up after 10
CHANGE_SECONDS = 125.0  # for a call that may compile a policy or go through a whole log

Context = Mapping[str, Any] | None
Arms = Iterable[str] | None
Reward = float | Mapping[str, float]
Key = str | int | UUID
Moment = datetime | float | str
Rewards = Mapping[str, Reward] | Iterable[tuple[str, Reward] | tuple[str, Reward, Moment]]
Decisions = Ready[list[Decision]] | Deciding
_adapter = cache(TypeAdapter)


class RemoteBandit:
    """From `Client.bandit`. Each method is explained under `Bandit`, and is safe across threads.

    Deciding and rewarding never wait past the client's timeout, and do not raise when the service
    fails. `reward`, `reward_key`, `adjust`, `cancel` and `link_keys` do not wait at all: True means
    that the call is in the buffer, and `Client.flush` raises what the service refused. Their `wait`
    is on, since another process may still hold the decision. All other methods first deliver the
    buffer, and raise `StoreError` if the service does not answer.
    """

    def __init__(self, sender: Sender, outbox: Outbox, is_local: bool) -> None:
        self._sender, self._outbox, self._is_local, self._closed = sender, outbox, is_local, False

    def choose(
        self,
        context: Context = None,
        *,
        available: Arms = None,
        exclude: Arms = None,
        segment: str | None = None,
        arm_features: Context = None,
        key: Key | None = None,
        idempotency_key: str | None = None,
        force: str | None = None,
    ) -> Decision:
        """The service's decision, or past the deadline a local one: see `Decision.local`."""
        return self._choosing(
            context=context,
            available=available,
            exclude=exclude,
            segment=segment,
            arm_features=arm_features,
            key=key,
            idempotency_key=idempotency_key,
            force=force,
        ).wait()[0]

    def rank(
        self, n: int, context: Context = None, *, fallback: bool = False, **asked: Any
    ) -> Ranking:
        """`n` different arms in order. It also takes the keywords of `choose`."""
        return Ranking(self._ranking(n=n, context=context, fallback=fallback, **asked).wait())

    def choose_many(self, requests: int | Iterable[Mapping[str, Any]]) -> list[Decision]:
        """Up to 1,000 decisions, all from the service or all local."""
        return self._choosing_many(requests).wait()

    def call(
        self, send: Send, attempts: int = 2, *, metrics: Measure | None = None, **request: Any
    ) -> Any:
        return self._routing(send, attempts, metrics, request, blocks=True).run()

    def reward(
        self, id: str, reward: Reward, *, time: Moment | None = None, wait: bool = True
    ) -> bool:
        asked = {"id": decision_id(id), "reward": reward, "time": time, "wait": wait}
        return self._later("reward", requests.RewardRequest, asked)

    def reward_many(self, rewards: Rewards, *, partial: bool = False, wait: bool = True) -> Any:
        """Up to 1,000. Past the deadline they stay in the buffer, and are reported as new."""
        return self._rewarding(rewards, partial, wait).wait()

    def reward_key(
        self,
        key: Key,
        reward: Reward,
        *,
        idempotency_key: Key | None = None,
        time: Moment | None = None,
        wait: bool = True,
    ) -> bool:
        name = RETRY_PREFIX + secrets.token_hex(12) if idempotency_key is None else idempotency_key
        asked = {"key": key, "reward": reward, "idempotency_key": name, "time": time, "wait": wait}
        return self._later("reward_key", requests.KeyRewardRequest, asked)

    def reward_keys(self, orders: Any, *, wait: bool = False) -> int:
        """It needs the admin token, and takes up to 64 MB."""
        return self._upload("orders", orders, requests.OrderRow, wait=checked("wait", Flag, wait))

    def record_counts(self, counts: Any) -> int:
        """It needs the admin token, and takes up to 64 MB."""
        return self._upload("counts", counts, requests.CountRow)

    def adjust(
        self,
        id: str,
        amount: Reward,
        *,
        idempotency_key: str,
        time: Moment | None = None,
        wait: bool = True,
    ) -> bool:
        asked = {"id": decision_id(id), "amount": amount, "idempotency_key": idempotency_key}
        asked |= {"time": time, "wait": wait}  # type: ignore[dict-item]
        return self._later("adjust", requests.AdjustmentRequest, asked)

    def cancel(self, id: str, *, wait: bool = True) -> bool:
        asked = {"id": decision_id(id), "wait": checked("wait", Flag, wait)}
        return send_later(*self._line(), "cancel", asked)

    def link_keys(self, key: Key, other: Key) -> bool:
        asked = {
            "key": checked("key", values.Key, key),
            "other": checked("other", values.Key, other),
        }
        with self._sender.lock:
            if kept := (assigned := self._outbox.allocation.assigned).get(asked["key"]):
                assigned.put(asked["other"], kept)
            return send_later(*self._line(), "link_keys", asked)

    def record_decision(self, id: str, arm: str, probability: float, **asked: Any) -> bool:
        asked |= {"id": id, "arm": arm, "probability": probability}
        return self._later("record_decision", requests.LocalDecision, asked)

    def probabilities(self, context: Context = None, **asked: Any) -> dict[str, float]:
        asked = _checked(requests.Situation, {"context": context} | asked)
        return self._ask("POST", "probabilities", body=asked)["probabilities"]

    def stats(self, segment: str | None = None) -> Stats:
        answer = self._view(segment)
        return _adapter(Stats).validate_python(answer | {"lift": _unbounded(answer["lift"])})

    def results(self, segment: str | None = None) -> Results:
        return _adapter(Results).validate_python(_unbounded(self._view(segment, "results")))

    def timeline(self, segment: str | None = None) -> Timeline:
        return _adapter(Timeline).validate_python(self._view(segment, "timeline"))

    @property
    def settings(self) -> dict[str, Any]:
        stored = self._ask("GET")["settings"]  # a newer service may have more
        known = {name: stored[name] for name in stored.keys() & Settings.model_fields.keys()}
        return stored | checked_settings(known)

    @property
    def segments(self) -> list[str]:
        return self._ask("GET", "segments")["segments"]

    def add_arm(self, arm: str, arm_features: Any = None) -> None:
        body = {"arm": checked("arm", values.Text, arm)}
        if arm_features is not None:
            body["arm_features"] = checked("arm_features", values.FeaturesOfArm, arm_features)
        self._change("POST", "arms", body=body)

    def remove_arm(self, arm: str) -> None:
        self._change("DELETE", "arms", checked("arm", values.Text, arm))

    def pause_arm(self, arm: str, seconds: float | timedelta | None = None) -> None:
        """A pause of up to an hour needs no admin token, and is buffered as a reward is."""
        arm = checked("arm", values.Text, arm)
        length = None if seconds is None else checked("seconds", values.Seconds, seconds)
        if length and length <= MAX_PAUSE:
            Pausing(*self._line(), arm, length, waits=True).wait()
        else:
            self._change("PATCH", "arms", arm, body={"paused": True, "seconds": length})

    def resume_arm(self, arm: str) -> None:
        self._change("PATCH", "arms", checked("arm", values.Text, arm), body={"paused": False})

    def configure(self, **settings: Unpack[ConfigureKeywords]) -> None:
        self._change("PATCH", body=settings_as_sent(settings))

    def reset_clock(self) -> None:
        self._change("POST", "clock", "reset")

    def log(
        self, since: Moment | None = None, until: Moment | None = None
    ) -> tuple[list[str], Iterator[list[Any]]]:
        def lines() -> Iterator[list[Any]]:
            with self._log("rows", since, until) as response:
                # Not iter_lines, which would also split at the line separators inside a text.
                rest = b""
                for chunk in response.iter_bytes():
                    *whole, rest = (rest + chunk).split(b"\n")
                    yield from map(from_json, whole)

        def with_times(row: list[Any]) -> list[Any]:
            return [datetime.fromisoformat(x["time"]) if isinstance(x, dict) else x for x in row]

        return next(rows := lines()), map(with_times, rows)

    def export(
        self, path: str | os.PathLike[str], since: Moment | None = None, until: Moment | None = None
    ) -> None:
        path = Path(path).expanduser()
        endings = (one for one in get_args(LogFormat) if path.name.lower().endswith(f".{one}"))
        if (format := next(endings, "rows")) == "rows":
            raise InputError(f"Cannot write {path}: end its name in .csv, .tsv or .parquet.")
        with (
            self._log(format, since, until) as response,
            replacing(path, private=True) as draft,
            draft.open("wb") as file,
        ):
            file.writelines(response.iter_bytes())

    def prune(self, before: Moment) -> int:
        moment = _moment("before", before)
        return self._ask("DELETE", "log", seconds=CHANGE_SECONDS, before=moment)["events"]

    def save(self, path: Any) -> None:
        raise InputError("save is for a bandit in memory. This one is already in its store.")

    def transaction(self, **hints: Any) -> None:
        raise InputError("transaction cannot span HTTP requests. Use choose_many or reward_many.")

    def close(self) -> None:
        """Ends this handle. The client goes on delivering what it was given."""
        self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"RemoteBandit({self._outbox.name!r})"

    def _choosing(self, **asked: Any) -> Decisions:
        return self._decide("choose", [_checked(requests.DecisionRequest, asked)])

    def _ranking(self, **asked: Any) -> Decisions:
        return self._decide("rank", [_checked(requests.RankingRequest, asked)])

    def _choosing_many(self, asked: Any) -> Decisions:
        if not isinstance(asked, Iterable):
            asked = [{}] * whole_number("requests", asked, 0, MAX_ITEMS)
        each = checked("requests", values.list_of_any(MAX_ITEMS), asked)
        for place, one in enumerate(each):
            try:
                each[place] = _checked(requests.DecisionRequest, one)
            except InputError as error:
                raise InputError(f"requests[{place}]: {error}") from None
        return self._decide("choose_many", each)

    def _decide(self, method: str, asked: list[dict[str, Any]]) -> Decisions:
        return decide(*self._line(), method, asked, self._is_local)

    def _routing(self, *arguments: Any, blocks: bool) -> Routing:
        def pause(arm: str, seconds: float) -> None:
            Pausing(*self._line(), arm, seconds, waits=False)

        allocation = self._outbox.allocation
        return Routing(self, lambda: allocation.settings, *arguments, blocks=blocks, pause=pause)  # type: ignore[misc]

    def _rewarding(self, rewards: Any, partial: bool, wait: bool) -> Rewarding:
        return Rewarding(*self._line(), rewards, partial, wait, waits=not self._is_local)

    def _later(self, method: str, model: type[requests.Arguments], asked: Any) -> bool:
        return send_later(*self._line(), method, _checked(model, asked))

    def _view(self, segment: str | None, *parts: str) -> Any:
        segment = None if segment is None else checked("segment", values.Text, segment)
        return self._ask("GET", *parts, segment=segment)

    def _upload(self, field: str, rows: Any, model: type[requests.Arguments], **query: Any) -> int:
        body, query["format"] = upload(field, rows, model)
        answer = self._sender.connection.ask(
            "POST", self._path(field), CHANGE_SECONDS, body, **query
        )
        return answer["counted"]

    def _line(self) -> tuple[Sender, Outbox]:
        if self._closed or self._sender.closed:
            raise InputError("This bandit, or its client, is closed.")
        return self._sender, self._outbox

    def _path(self, *parts: str) -> str:
        """After delivering the buffer, so that the answer takes in all the calls made before."""
        sender, outbox = self._line()
        sender.deliver([outbox], CHANGE_SECONDS if outbox.openings else READ_SECONDS, patient=False)
        return path_of(outbox.name, *parts)

    def _ask(
        self,
        method: str,
        *parts: str,
        body: Any = None,
        seconds: float = READ_SECONDS,
        **query: Any,
    ) -> Any:
        content = None if body is None else encoded(body)
        return self._sender.connection.ask(method, self._path(*parts), seconds, content, **query)

    def _change(self, method: str, *parts: str, body: Any = None) -> None:
        self._ask(method, *parts, body=body, seconds=CHANGE_SECONDS)
        self._outbox.description = b""  # which it may no longer match
        with suppress(StoreError):  # the change has been made all the same
            answer = self._ask("POST", "allocation")
            with self._sender.lock:
                self._sender.learn(self._outbox, answer)

    def _log(self, format: str, since: Moment | None, until: Moment | None) -> Any:
        span = {"since": since, "until": until}
        query: Any = {end: _moment(end, time) for end, time in span.items() if time is not None}
        path = self._path("log")
        return self._sender.connection.stream("GET", path, CHANGE_SECONDS, format=format, **query)


def settings_as_sent(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A policy travels as its text."""
    policy = settings.get("policy", "")
    if not isinstance(policy, str) and not type(policy).__module__.startswith("driftbandit."):
        raise InputError(f"policy: the service runs only built-in ones, not {shown(policy)}.")
    return checked_settings({k: str(v) if k == "policy" else v for k, v in settings.items()})


def _checked(model: type[requests.Arguments], fields: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(model.of(fields)).items() if value is not None}


def _moment(field: str, moment: Moment) -> str:
    within = min(max(values.converted(field, values.as_time, moment), 0), values.MAX_TIME)
    return datetime.fromtimestamp(within, UTC).isoformat()


def _unbounded(answer: Any) -> Any:
    """JSON has no infinity, so an interval's open end comes as null."""
    if not isinstance(answer, dict):
        return answer
    ends = {"low": -math.inf, "high": math.inf}
    return {k: ends.get(k) if value is None else _unbounded(value) for k, value in answer.items()}
