"""The client for asyncio. The same threads send its calls, and the event loop never blocks."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from functools import wraps
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar, Unpack

from driftbandit.client.bandit import Context, Moment, RemoteBandit, Rewards
from driftbandit.client.client import Client, Folder
from driftbandit.client.sender import CLOSE_SECONDS, Counts
from driftbandit.protocol.results import Decision, Ranking
from driftbandit.protocol.routing import Measure, Send
from driftbandit.protocol.settings import SettingKeywords

P = ParamSpec("P")
T = TypeVar("T")


def _awaited(
    method: Callable[Concatenate[RemoteBandit, P], T], blocks: bool = True
) -> Callable[Concatenate["AsyncRemoteBandit", P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: "AsyncRemoteBandit", /, *args: P.args, **kwargs: P.kwargs) -> T:
        if blocks:
            return await asyncio.to_thread(method, self._bandit, *args, **kwargs)
        return method(self._bandit, *args, **kwargs)

    return call


class AsyncRemoteBandit:
    """From `AsyncClient.bandit`. As `RemoteBandit`, but every method and property is awaited."""

    def __init__(self, bandit: RemoteBandit) -> None:
        self._bandit = bandit

    async def choose(self, context: Context = None, **asked: Any) -> Decision:
        return (await self._bandit._choosing(context=context, **asked).wait_async())[0]

    async def rank(self, n: int, context: Context = None, **asked: Any) -> Ranking:
        return Ranking(await self._bandit._ranking(n=n, context=context, **asked).wait_async())

    async def choose_many(self, requests: int | Iterable[Mapping[str, Any]]) -> list[Decision]:
        return await self._bandit._choosing_many(requests).wait_async()

    async def call(
        self, send: Send, attempts: int = 2, *, metrics: Measure | None = None, **request: Any
    ) -> Any:
        routing = self._bandit._routing(send, attempts, metrics, request, blocks=False)
        return await routing.run_async(self.rank)

    async def reward_many(
        self, rewards: Rewards, *, partial: bool = False, wait: bool = True
    ) -> Any:
        return await self._bandit._rewarding(rewards, partial, wait).wait_async()

    reward = _awaited(RemoteBandit.reward, blocks=False)
    reward_key = _awaited(RemoteBandit.reward_key, blocks=False)
    adjust = _awaited(RemoteBandit.adjust, blocks=False)
    cancel = _awaited(RemoteBandit.cancel, blocks=False)
    link_keys = _awaited(RemoteBandit.link_keys, blocks=False)
    record_decision = _awaited(RemoteBandit.record_decision, blocks=False)
    save = _awaited(RemoteBandit.save, blocks=False)
    close = _awaited(RemoteBandit.close, blocks=False)
    probabilities = _awaited(RemoteBandit.probabilities)
    stats = _awaited(RemoteBandit.stats)
    results = _awaited(RemoteBandit.results)
    reward_keys = _awaited(RemoteBandit.reward_keys)
    record_counts = _awaited(RemoteBandit.record_counts)
    timeline = _awaited(RemoteBandit.timeline)
    add_arm = _awaited(RemoteBandit.add_arm)
    remove_arm = _awaited(RemoteBandit.remove_arm)
    pause_arm = _awaited(RemoteBandit.pause_arm)
    resume_arm = _awaited(RemoteBandit.resume_arm)
    configure = _awaited(RemoteBandit.configure)
    reset_clock = _awaited(RemoteBandit.reset_clock)
    export = _awaited(RemoteBandit.export)
    prune = _awaited(RemoteBandit.prune)

    @property
    def settings(self) -> Awaitable[dict[str, Any]]:
        return asyncio.to_thread(lambda: self._bandit.settings)

    @property
    def segments(self) -> Awaitable[list[str]]:
        return asyncio.to_thread(lambda: self._bandit.segments)

    async def log(
        self, since: Moment | None = None, until: Moment | None = None
    ) -> tuple[list[str], list[list[Any]]]:
        """All the rows are read at once. For a long log, use `export`."""
        header, rows = await asyncio.to_thread(self._bandit.log, since, until)
        return header, await asyncio.to_thread(lambda: list(rows))

    def transaction(self, **hints: Any) -> None:
        self._bandit.transaction()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._bandit.close()

    def __repr__(self) -> str:
        return f"Async{self._bandit!r}"


class AsyncClient:
    """As `Client`, with methods that are awaited. It is not tied to one event loop."""

    def __init__(
        self,
        url: str,
        token: str | None = None,
        timeout: float = 0.2,
        *,
        spool: Folder = None,
        max_buffer: int | None = None,
    ) -> None:
        self._client = Client(url, token, timeout, spool=spool, max_buffer=max_buffer)

    async def bandit(
        self,
        name: str,
        arms: Iterable[str] | None = None,
        policy: Any = None,
        *,
        on_conflict: str = "raise",
        decide: Literal["service", "local"] = "service",
        **settings: Unpack[SettingKeywords],
    ) -> AsyncRemoteBandit:
        opening = self._client._opening(name, arms, policy, settings, on_conflict, decide)
        return AsyncRemoteBandit(await opening.wait_async())

    @property
    def counts(self) -> Counts:
        return self._client.counts

    async def flush(self, timeout: float = 60.0) -> None:
        await asyncio.to_thread(self._client.flush, timeout)

    async def close(self, timeout: float = CLOSE_SECONDS) -> None:
        await asyncio.to_thread(self._client.close, timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
