"""The routes that applications call.

They are served ahead of FastAPI's router, which would cost more than a decision. It has them only
to describe them.
"""

import re
from functools import partial
from inspect import getdoc
from typing import Any
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from driftbandit.errors import InputError, StoreError
from driftbandit.service import models, ofrep
from driftbandit.service.allocation import published
from driftbandit.service.answers import answer, failure, json_object
from driftbandit.service.methods import METHODS, Method, given
from driftbandit.service.paths import BanditName, refuse_query
from driftbandit.service.pool import SLOW_SECONDS, BanditPool

_BY_PATH = {method.path: method for method in METHODS.values()}
_PATH = re.compile(f"/bandits/([^/]+)/({'|'.join(_BY_PATH)})|{ofrep.PATH}(?:/(.+))?")
_RETRY = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}


class TrafficMiddleware:
    """Leaves in the scope the route's `label`, for the request's metrics."""

    def __init__(self, app: ASGIApp, pool: BanditPool) -> None:
        self.app, self.pool = app, pool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (match := _PATH.fullmatch(scope["path"])):
            return await self.app(scope, receive, send)
        name, path, flag = match.groups()
        if name is None:
            scope["label"] = ofrep.PATH + ("/{key}" if flag else "")
            response = await ofrep.evaluate(self.pool, flag, scope)
        else:
            scope["label"] = "/bandits/{name}/" + path
            try:
                call = _call(_BY_PATH[path], scope)
                response = answer(await self.pool.submit(unquote(name), call))
            except (InputError, StoreError) as error:
                response = failure(error)
        await response(scope, receive, send)


def add_traffic_routes(router: APIRouter, pool: BanditPool) -> None:
    for method in METHODS.values():
        _describe(method, router)
    ofrep.describe(router)

    @router.post("/bandits/{name}/open", response_model=models.Allocation)
    async def open_bandit(name: BanditName, bandit: models.Description, asker: Request) -> Response:
        """What a client asks first. As PUT, but the client token can only confirm a bandit."""
        options = given(bandit)
        arms = options.pop("arms", None)
        prepare = pool.create if asker.scope["admin"] else pool.confirm
        await pool.run(lambda: prepare(name, arms, options), SLOW_SECONDS)
        return answer(await pool.call(name, published))


def _call(method: Method, scope: Scope) -> "partial[Any]":
    refuse_query(scope)
    fields = json_object(scope["body"])
    if (key := scope["header"].get(b"idempotency-key")) is not None:
        _add_key(method, fields, key.decode("latin-1"))
    return partial(method.run, **given(method.body.of(fields)))


def _describe(method: Method, router: APIRouter) -> None:
    def described(name: str, body: Any) -> None: ...

    title = method.run.__name__.title().replace("_", "") + "Body"
    members = {"model_config": models.body_config(method.example), "__module__": __name__}
    described.__annotations__["body"] = type(title, (method.body,), members)
    if not method.example:
        described.__defaults__ = (None,)
    router.add_api_route(
        f"/bandits/{{name}}/{method.path}",
        described,
        methods=["POST"],
        name=method.run.__name__,
        description=getdoc(method.run),
        response_model=method.answer,
        openapi_extra={"parameters": [_RETRY]} if _takes_key(method) else None,
    )


def _takes_key(method: Method) -> bool:
    return bool({"idempotency_key", "requests"} & method.body.model_fields.keys())


def _add_key(method: Method, fields: dict[str, Any], key: str) -> None:
    """The other methods need no key, since repeating them is harmless."""
    if method.body is models.Calls:
        raise InputError("Idempotency-Key: give each call an idempotency_key of its own instead.")
    keyed = {key: fields} if _takes_key(method) else {}
    if isinstance(batch := fields.get("requests"), list):
        keyed = {f"{key}/{n}": one for n, one in enumerate(batch) if isinstance(one, dict)}
    for own_key, one in keyed.items():
        if one.get("idempotency_key") is not None:
            raise InputError("idempotency_key: send it in the header or in the body, not both.")
        one["idempotency_key"] = own_key
