"""Reads a request's URL: a name with a slash, a trailing slash, and the query."""

from collections.abc import Iterable
from typing import Annotated
from urllib.parse import unquote

from fastapi import Request
from pydantic import AfterValidator
from starlette.datastructures import QueryParams
from starlette.types import ASGIApp, Receive, Scope, Send

from driftbandit.errors import refuse_unknown

BanditName = Annotated[str, AfterValidator(unquote)]


class PathMiddleware:
    """Keeps a bandit's name in one part of the path, escaped, and drops a trailing slash.

    The server has already turned %2F into a slash. The router's own answer to a trailing slash is
    a redirect, which behind a proxy that ends TLS would lead to http://.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        raw = scope.get("raw_path") or b""
        if b"%" in raw or raw.endswith(b"/"):
            scope["path"] = _routable(raw.decode("latin-1"))
        await self.app(scope, receive, send)


def _routable(raw: str) -> str:
    parts = [unquote(part) for part in raw.split("/")]
    names_an_arm = len(parts) > 5 and parts[3] == "arms"  # whose name may end in a slash
    if len(parts) > 2 and not parts[-1] and not names_an_arm:
        parts.pop()
    if len(parts) > 2 and parts[1] == "bandits":
        parts[2] = parts[2].replace("%", "%25").replace("/", "%2F")
    return "/".join(parts)


async def refuse_unknown_query(request: Request) -> None:
    """FastAPI would ignore a parameter that the route does not take."""
    if request.scope["path"].startswith("/bandits"):
        declared = request.scope["route"].dependant.query_params
        refuse_query(request.scope, [field.alias for field in declared])


def refuse_query(scope: Scope, known: Iterable[str] = ()) -> None:
    if query := scope["query_string"]:
        refuse_unknown("This route", "query parameter", QueryParams(query), known)
