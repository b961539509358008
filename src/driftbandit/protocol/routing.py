"""`call`: tries arms in turn until one answers, and rewards each. For `Bandit` and the clients."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from inspect import isawaitable, iscoroutinefunction
from typing import Any

from driftbandit.errors import Conflict, InputError, StoreError, whole_number
from driftbandit.protocol.results import Decision
from driftbandit.protocol.values import MAX_LIVE_ARMS, Value, as_metrics, converted, shown

MAX_PAUSE = 3600.0  # seconds, at a provider's request
MEASURED = "success", "seconds"

Send = Callable[[str], Any]
Measure = Callable[[str, Any], Mapping[str, float]]

log = logging.getLogger("driftbandit")


class Routing:
    """One `call`. `settings` gives the bandit's own, without waiting.

    If the router's methods may wait for a disk or a network it `blocks`, and under `await` they
    run in a thread. `pause` stands in for its `pause_arm`.
    """

    def __init__(
        self,
        router: Any,
        settings: Callable[[], Mapping[str, Any]],
        send: Send,
        attempts: int,
        metrics: Measure | None,
        request: dict[str, Any],
        blocks: bool = False,
        pause: Callable[[str, float], Any] | None = None,
    ) -> None:
        for name, function in (("send", send), ("metrics", send if metrics is None else metrics)):
            if not callable(function):
                raise InputError(f"{name} must be a function, not {shown(function)}.")
        if taken := request.keys() & {"n", "fallback"}:
            raise InputError(f"call has no {taken.pop()}. Give the most arms to try as attempts.")
        _check(settings(), metrics)
        self._router, self._settings, self._send, self._metrics = router, settings, send, metrics
        self._pause = pause or router.pause_arm
        n = whole_number("attempts", attempts, 1, MAX_LIVE_ARMS)
        self._request, self._blocks = request | {"n": n, "fallback": True}, blocks

    def run(self) -> Any:
        """The answer, or if `send` must be awaited, a coroutine that gives it."""
        if iscoroutinefunction(self._send):
            return self.run_async(lambda **asked: self._aside(self._router.rank, **asked))
        ranking = self._router.rank(**self._request)
        for place, decision in enumerate(ranking):
            started, answer, error = time.monotonic(), None, None
            try:
                answer = self._send(decision.arm)
            except BaseException as raised:
                error = raised
            if isawaitable(answer):  # as from a lambda around a coroutine function
                return self._try_async(ranking[place:], answer)
            if self._is_last(decision, time.monotonic() - started, answer, error):
                break
        if error is not None:
            raise error
        return answer

    async def run_async(self, rank: Callable[..., Awaitable[Sequence[Decision]]]) -> Any:
        return await self._try_async(await rank(**self._request))

    async def _try_async(self, ranking: Sequence[Decision], begun: Any = None) -> Any:
        for decision in ranking:
            started, answer, error = time.monotonic(), None, None
            try:
                sent, begun = self._send(decision.arm) if begun is None else begun, None
                answer = await sent if isawaitable(sent) else sent
            except BaseException as raised:
                error = raised
            seconds = time.monotonic() - started
            if await self._aside(self._is_last, decision, seconds, answer, error):
                break
        if error is not None:
            raise error
        return answer

    async def _aside(self, step: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        if self._blocks:
            return await asyncio.to_thread(step, *args, **keywords)
        return step(*args, **keywords)

    def _is_last(self, made: Decision, seconds: float, answer: Any, error: Any) -> bool:
        """Rewards an attempt. One that was cancelled has failed too, or a hang would go unseen."""
        status, headers = _http_of(answer if error is None else error)
        success, settings = error is None and status < 400, self._settings()
        added = self._metrics(made.arm, answer) if success and self._metrics else {}
        reward = _reward(settings, success, seconds, added)
        try:
            if status == 429 and (pause := retry_after(headers.get("Retry-After"))):
                with suppress(Conflict):  # it is the last arm that is not paused
                    self._pause(made.arm, pause)
            self._router.reward(made.id, reward)
        except (
            InputError,
            StoreError,
        ) as fault:  # the provider has acted, so its answer must stand
            log.warning("A call to %r was not counted: %s", made.arm, fault)
        return success or not isinstance(error, Exception | None)


def retry_after(header: Any) -> float | None:
    """The seconds to wait, from a number of them or an HTTP date. None if it asks for no wait."""
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
    except (AttributeError, OverflowError, TypeError, ValueError):
        return None
    return min(seconds, MAX_PAUSE) if seconds >= 1e-3 else None


def _http_of(outcome: Any) -> tuple[int, Any]:
    """The status and headers, as HTTPX, Requests, aiohttp and urllib give them, or 0."""
    response: Any = getattr(outcome, "response", None)
    for one in (outcome, response):
        status = getattr(one, "status_code", None) or getattr(one, "status", None)
        if isinstance(status, int) and hasattr(one, "headers"):
            return status, one.headers or {}
    return 0, {}


def _named(settings: Mapping[str, Any]) -> list[str]:
    given = settings["metrics"] or [*settings["objective"], *(settings["guardrails"] or ())]
    return list(dict.fromkeys(given if settings["metrics"] else [*given, *MEASURED]))


def _check(settings: Mapping[str, Any], metrics: Measure | None) -> None:
    """Before anything is sent. Above all, an arm must not win by failing quickly or for free."""
    if not (objective := settings["objective"]):
        if metrics:
            raise InputError("metrics needs an objective, such as {'success': 1, 'cost': -10}.")
        if settings["minimize"] and not settings["reward_range"]:
            raise InputError(
                "With minimize, call counts the seconds that an arm takes. Set "
                "reward_range=(0, your timeout), so that a failure counts as the slowest."
            )
        return
    if not metrics and (own := [name for name in _named(settings) if name not in MEASURED]):
        raise InputError(
            f"call measures only success and seconds. Give {own[0]!r} with "
            f"metrics=lambda arm, answer: {{{own[0]!r}: ...}}."
        )
    sign = -1 if settings["minimize"] else 1
    if not (
        any(sign * weight > 0 for name, weight in objective.items() if name != "seconds")
        or "success" in (settings["guardrails"] or ())
        or isinstance(settings["default_reward"], Mapping)
    ):
        raise InputError(
            "By this objective, an arm that always fails would be the best. Give 'success' a "
            "weight, or set guardrails={'success': (0.95, None)}."
        )


def _reward(settings: Mapping[str, Any], success: bool, seconds: float, added: Any) -> Value:
    if not settings["objective"]:
        low, high = settings["reward_range"] or (0.0, 1.0)
        if settings["minimize"]:
            return min(max(seconds, low), high) if success else high
        return high if success else low
    names, measured = _named(settings), {"success": float(success), "seconds": seconds}
    if not success:
        default = settings["default_reward"]
        known = measured | (default if isinstance(default, dict) else {}) | {"success": 0.0}
        return {name: known.get(name, 0.0) for name in names}
    known = measured | ({} if added == {} else converted("metrics", as_metrics, added))
    if wrong := (known.keys() ^ set(names)).difference(MEASURED):
        raise InputError(
            f"metrics must give just the bandit's metrics, {', '.join(names)}, and "
            f"{'gave' if (name := min(wrong)) in known else 'lacks'} {name!r}. "
            "To add one, list all in the setting metrics."
        )
    return {name: known[name] for name in names}
