"""Decides who may ask what, and how much, before a request reaches a route."""

import hmac
import re
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import urlsplit

from pydantic import AnyHttpUrl, ValidationError
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from driftbandit.errors import InputError
from driftbandit.network import is_loopback
from driftbandit.protocol.wire import MAX_BODY_BYTES, MAX_UPLOAD_BYTES
from driftbandit.service.methods import METHODS
from driftbandit.service.tokens import Tokens

_OPEN = re.compile(r"/(|health|ready|docs|openapi\.json|(static|docs-assets)/[^/]+)")
_APPLICATIONS = re.compile(
    f"/bandits/[^/]+/(open|{'|'.join(one.path for one in METHODS.values())})"
    "|/ofrep/v1/evaluate/flags(/.+)?"
)
_UPLOADS = re.compile("/bandits/[^/]+/(orders|counts)")

Headers = dict[bytes, bytes]
Refusal = tuple[int, str]


def needs_token(path: str) -> bool:
    return not _OPEN.fullmatch(path)


def origin_of(site: str) -> str:
    """As a browser writes it: in lower case and ASCII, and without the usual port."""
    try:
        url = urlsplit(str(AnyHttpUrl(site)))
    except ValidationError:
        url = urlsplit("")
    if url.path != "/" or url.query or url.fragment or re.search("[*,@]", url.netloc):
        raise InputError(
            "--allow-origin takes one site, without a path or a wildcard, such as "
            "https://shop.example.com or http://localhost:3000. Repeat it for more."
        )
    return f"{url.scheme}://{url.netloc}"


class AccessMiddleware:
    """Leaves in the scope whether the caller is `admin`, its `header` by name, and the `body`.

    Pages of the sites in `origins` may call the applications' routes, and never as the admin.
    """

    def __init__(self, app: ASGIApp, tokens: Tokens | None, origins: Collection[str] = ()) -> None:
        self.app, self.origins = app, {origin.encode() for origin in origins}
        roles = [(tokens.client, False), (tokens.admin, True)] if tokens else []
        self._tokens = [(one.encode(), admin) for text, admin in roles for one in text.split()]
        self._from_page = CORSMiddleware(
            self._guarded,
            list(origins),
            allow_methods=["POST"],
            allow_headers=["*"],
            expose_headers=["ETag", "Retry-After"],
            max_age=7200,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        scope["header"] = headers = dict(scope["headers"])
        scope["page"] = headers.get(b"origin") in self.origins and _for_applications(scope)
        await (self._from_page if scope["page"] else self._guarded)(scope, receive, send)

    async def _guarded(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, scope["admin"] = scope["header"], not self._tokens and not scope["page"]
        if self._tokens:
            refusal = self._check_token(scope, headers)
        else:
            origin = None if scope["page"] else headers.get(b"origin")
            refusal = _check_page(headers.get(b"host", b""), origin)
        if refusal is None:
            is_upload = scope["admin"] and _UPLOADS.fullmatch(scope["path"])
            most = MAX_UPLOAD_BYTES if is_upload else MAX_BODY_BYTES
            try:
                scope["body"] = body = await _read_body(headers, receive, most)
            except ConnectionError:
                refusal = 400, "body: the connection closed before its end."
            else:
                if body is not None:
                    return await self.app(scope, _replaying(body, receive), send)
                refusal = 413, f"body: it may have at most {most:,} bytes."
        status, message = refusal
        challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
        await JSONResponse({"detail": message}, status, challenge)(scope, receive, send)

    def _check_token(self, scope: Scope, headers: Headers) -> Refusal | None:
        if scope["method"] in ("GET", "HEAD") and not needs_token(scope["path"]):
            return None
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer":
            token = headers.get(b"x-api-key", b"")
        for known, is_admin in self._tokens:
            if hmac.compare_digest(token, known):
                scope["admin"] = is_admin and not scope["page"]
                if is_admin or _for_applications(scope):
                    return None
                return 403, "Authorization: this needs the admin token."
        fault = "the token is wrong" if token else "send a token as 'Bearer TOKEN'"
        return 401, f"Authorization: {fault}. On starting, the service prints where its tokens are."


def _for_applications(scope: Scope) -> bool:
    return scope["method"] in ("POST", "OPTIONS") and bool(_APPLICATIONS.fullmatch(scope["path"]))


@lru_cache(16)
def _check_page(host: bytes, origin: bytes | None) -> Refusal | None:
    """Without tokens, keep out web pages: by Origin, and by Host if they rebind their name."""
    try:
        local = is_loopback(urlsplit(f"//{host.decode('latin-1')}").hostname or "")
    except ValueError:
        local = False
    if not local:
        return 403, "Host: with --no-auth, only localhost and loopback addresses are served."
    if origin is not None and origin.lower() != b"http://" + host.lower():
        return 403, "Origin: --allow-origin can open the applications' routes to another site."
    return None


async def _read_body(headers: Headers, receive: Receive, most: int) -> bytes | None:
    """None as soon as it is known to be too large."""
    if int(headers.get(b"content-length", 0)) > most:
        return None
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > most:
            return None
        if not message.get("more_body"):
            return bytes(body)
    raise ConnectionError


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
