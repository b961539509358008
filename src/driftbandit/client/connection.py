"""HTTP to the service, with its answers turned back into a bandit's errors."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import httpx
import socksio
from pydantic_core import from_json, to_json

from driftbandit.errors import InputError, StoreError
from driftbandit.network import transport_to
from driftbandit.protocol.wire import MAX_BODY_BYTES, error_of


class NotConnected(StoreError):
    """The request certainly did not reach the service."""


class NotAllowed(InputError):
    """The service refused the token."""


class Connection:
    """Raises an InputError only if the service refused the request, and else a StoreError."""

    def __init__(self, url: str, token: str | None) -> None:
        try:
            address = httpx.URL(url)
        except (httpx.InvalidURL, TypeError):
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host or address.query:
            raise InputError("url must be like http://127.0.0.1:8000 or https://HOST/PREFIX.")
        if token is None:
            token = os.environ.get("DRIFTBANDIT_TOKEN") or None
        if token is not None and not (isinstance(token, str) and re.fullmatch("[!-~]+", token)):
            raise InputError(
                "token, or DRIFTBANDIT_TOKEN, must be ASCII text without spaces or a line break."
            )
        self.label = f"The service at {address.scheme}://{address.netloc.decode()}"
        self.service = str(address.copy_with(userinfo=b"")).rstrip("/")  # with no password
        self._address, self._token, self._transport = address, token, transport_to(address)
        self._clients: dict[int, httpx.Client] = {}  # a forked child needs sockets of its own

    def ask(
        self, method: str, path: str, seconds: float, body: bytes | None = None, **query: Any
    ) -> Any:
        with self.stream(method, path, seconds, body, **query) as response:
            if not isinstance(answer := _json(response), dict):
                raise StoreError(f"{self.label} gave an answer that is not driftbandit's.")
            return answer

    @contextmanager
    def stream(
        self, method: str, path: str, seconds: float, body: bytes | None = None, **query: Any
    ) -> Iterator[httpx.Response]:
        """`seconds` limits each wait: for a connection, to send, and for more of the answer."""
        query = {name: value for name, value in query.items() if value is not None}
        headers = {"Content-Type": "application/octet-stream"} if query.get("format") else None
        try:
            with self._http().stream(
                method, path, content=body, params=query or None, headers=headers, timeout=seconds
            ) as response:
                if not response.is_success:
                    raise self._refusal(response)
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout) as fault:
            raise NotConnected(f"{self.label} cannot be reached: {fault}.") from fault
        except (httpx.HTTPError, socksio.SOCKSError) as fault:
            raise StoreError(f"{self.label} did not answer: {fault!r}.") from fault

    def close(self) -> None:
        self._http().close()

    def _http(self) -> httpx.Client:
        if (process := os.getpid()) not in self._clients:
            headers = {"Content-Type": "application/json"}
            if self._token:
                headers["Authorization"] = f"Bearer {self._token}"
            new = httpx.Client(base_url=self._address, headers=headers, transport=self._transport())
            self._clients.setdefault(process, new)
        return self._clients[process]

    def _refusal(self, response: httpx.Response) -> Exception:
        answer, status = _json(response), response.status_code
        if error := error_of(answer):
            return error
        if status == 401 and not self._token:
            return NotAllowed(
                f"{self.label} needs a token. Pass token=, or set DRIFTBANDIT_TOKEN: "
                "`driftbandit serve` prints a command that does so."
            )
        detail = isinstance(answer, dict) and answer.get("detail")
        kind = NotAllowed if status in (401, 403) else StoreError
        reason = str(detail or response.reason_phrase).rstrip(".")
        return kind(f"{self.label} answered {status}: {reason}.")


def path_of(*parts: str) -> str:
    """Dots are escaped too, or an arm named '..' would lead to its bandit."""
    return "/bandits/" + "/".join(quote(part, safe="").replace(".", "%2E") for part in parts)


def encoded(fields: Any) -> bytes:
    """Leaves room for what a request puts around a call."""
    if len(body := to_json(fields)) > MAX_BODY_BYTES - 1000:
        raise InputError(f"A call to the service may have at most {MAX_BODY_BYTES:,} bytes.")
    return body


def _json(response: httpx.Response) -> Any:
    try:
        return from_json(response.read())
    except ValueError:
        return None
