"""OpenFeature's remote evaluation protocol, version 0.3: a bandit is a flag, an arm its variant."""

import asyncio
import hashlib
import re
import secrets
import time
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response
from pydantic_core import to_json
from starlette.types import Scope

from driftbandit.errors import InputError, NoSuchBandit, StoreError
from driftbandit.live.bandit import Bandit
from driftbandit.protocol.values import Text, checked, list_of
from driftbandit.service.answers import answer, json_object, logged
from driftbandit.service.pool import BanditPool

PATH = "/ofrep/v1/evaluate/flags"
MAX_FLAGS = 100  # in a bulk evaluation
VISIT_SECONDS = 1800.0  # for which a bulk evaluation repeats its decisions, at most

Context = dict[str, Any]
Evaluation = dict[str, Any]
_Flags: Any = list_of(Text, MAX_FLAGS)
_STATUS = {None: 200, "FLAG_NOT_FOUND": 404, "GENERAL": 500}  # any other code is a 400


class _Refusal(InputError):
    def __init__(self, code: str, details: str) -> None:
        super().__init__(details)
        self.code = code


async def evaluate(pool: BanditPool, flag: str | None, scope: Scope) -> Response:
    """One flag, or with None all of them."""
    try:
        context = _context(scope["body"])
        if flag is None:
            return await _in_bulk(pool, context, scope["header"].get(b"if-none-match", b""))
        result = await _evaluation(pool, flag, context)
    except (InputError, StoreError) as error:
        result = ({"key": flag} if flag else {}) | _failure(error)
    return answer(result, _STATUS.get(result.get("errorCode"), 400))


def describe(router: APIRouter) -> None:
    body = Body(examples=[{"context": {"targetingKey": "user 17"}}])

    @router.post(PATH + "/{key}")
    def evaluate_flag(key: str, request: Annotated[dict[str, Any], body]) -> Evaluation:  # type: ignore[empty-body]
        """OFREP: choose an arm of the bandit `key`. The decision's `id` is in `metadata`."""

    @router.post(PATH)
    def evaluate_flags(request: Annotated[dict[str, Any], body]) -> Evaluation:  # type: ignore[empty-body]
        """OFREP: choose an arm of each bandit, or of those in the context's `flags`."""


async def _in_bulk(pool: BanditPool, context: Context, known: bytes) -> Response:
    """Providers ask again whenever a page is shown. An ETag also tells who has no key."""
    if context.get("flags") is not None:
        names = list(dict.fromkeys(checked("flags", _Flags, context["flags"])))
    elif len(names := await pool.run(pool.names)) > MAX_FLAGS:
        raise InputError(f"flags: there are over {MAX_FLAGS}, so list those that the page shows.")
    tags = re.findall(r"(\w{16})\.(\w{32})", known.decode("latin-1"))
    visitor = context.get("targetingKey") or (tags[0][0] if tags else secrets.token_hex(8))
    flags = await asyncio.gather(*(_evaluation(pool, name, context, visitor) for name in names))
    if flags and all(flag.get("errorCode") == "GENERAL" for flag in flags):
        return answer(flags[0], 500)  # so that the provider keeps what it has
    tag = _digest(visitor)[:16] if context.get("targetingKey") else visitor, _digest(flags)
    headers = {"ETag": '"{}.{}"'.format(*tag)}
    return Response(None, 304, headers) if tag in tags else answer({"flags": flags}, 200, headers)


async def _evaluation(pool: BanditPool, flag: str, context: Context, visitor: Any = None) -> Any:
    try:
        return {"key": flag} | await pool.submit(flag, partial(_choose, pool, context, visitor))
    except (InputError, StoreError) as error:
        return {"key": flag} | _failure(error)


def _choose(pool: BanditPool, context: Context, visitor: Any, bandit: Bandit) -> Evaluation:
    """One context goes to every flag, so the bandit gets only what it is set up to use."""
    settings, key = pool.settings(bandit), context.get("targetingKey")
    if not settings["sticky_for"]:
        key = None
        is_router = settings["objective"] or settings["minimize"]
        if is_router and visitor and context.get("flags") is None:
            raise InputError("flags: this bandit looks like a router, so it must be listed there.")
    elif key in (None, ""):
        raise _Refusal("TARGETING_KEY_MISSING", "targetingKey: this bandit has sticky_for.")
    features, segment = settings["features"] or {}, context.get("segment")
    missing = [name for name in features if context.get(name) is None]
    asked: dict[str, Any] = {
        "context": {name: context[name] for name in features} if features and not missing else None,
        "segment": str(segment) if type(segment) in (str, int) and segment != "" else None,
    }
    try:
        if visitor:
            asked["idempotency_key"] = _visit(bandit, settings, visitor, key, asked)
        id, arm, probability = bandit.choose(key=key, **asked)
    except InputError as error:
        if not str(error).startswith("context is missing"):
            raise
        hint = f"Send {', '.join(missing)}." if missing else "Name its attributes in `features`."
        raise InputError(f"{error} {hint}") from None
    metadata = {"id": id, "probability": probability}
    return {"value": arm, "variant": arm, "reason": "SPLIT", "metadata": metadata}


def _visit(bandit: Bandit, settings: Any, visitor: Any, key: Any, asked: Any) -> str:
    """Changes in time to leave a decision half of its life, and when an arm is paused."""
    seconds = min(VISIT_SECONDS, settings["expire_after"] / 2, settings["sticky_for"] or 1e9)
    phase = int(_digest(visitor)[:8], 16) / 16**8  # so that visits do not all end together
    period, arms = int(time.time() / seconds + phase), list(bandit.probabilities(**asked))
    return "ofrep-" + _digest([visitor, key, asked, period, arms])


def _context(body: bytes) -> Context:
    try:
        context = json_object(body).get("context")
    except InputError as error:
        raise _Refusal("PARSE_ERROR", str(error)) from None
    if not isinstance(context, dict | None):
        raise InputError("context must be a JSON object.")
    return context or {}


def _failure(error: Exception) -> Evaluation:
    if isinstance(error, StoreError):
        return {"errorCode": "GENERAL", "errorDetails": str(logged(error))}
    is_unknown = isinstance(error, NoSuchBandit) or str(error).startswith("name ")
    usual = "FLAG_NOT_FOUND" if is_unknown else "INVALID_CONTEXT"
    return {"errorCode": getattr(error, "code", usual), "errorDetails": str(error)}


def _digest(value: Any) -> str:
    return hashlib.sha256(to_json(value)).hexdigest()[:32]
