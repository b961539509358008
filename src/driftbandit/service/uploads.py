"""The routes for a warehouse's jobs: a night's orders, and counts by day and arm."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import APIRouter, Request, Response

from driftbandit.errors import InputError, refuse_unknown
from driftbandit.live.bandit import Bandit
from driftbandit.protocol.wire import TableFormat
from driftbandit.service import models
from driftbandit.service.answers import answer, json_object
from driftbandit.service.paths import BanditName
from driftbandit.service.pool import SLOW_SECONDS, BanditPool


def add_upload_routes(router: APIRouter, pool: BanditPool) -> None:
    async def taken(name: str, field: str, format: Any, request: Request, take: Any) -> Response:
        def run(bandit: Bandit) -> int:
            return _with_rows(field, format, request.scope["body"], lambda rows: take(bandit, rows))

        return answer({"counted": await pool.call(name, run, SLOW_SECONDS)})

    order = {"key": "user 17", "reward": 30, "time": "2025-01-01T09:30:00Z"}
    count = {"time": "2025-01-01T00:00:00Z", "arm": "red", "trials": 1000, "reward": 40}

    @router.post("/bandits/{name}/orders", **_described("orders", order))
    async def reward_keys(
        name: BanditName, request: Request, format: TableFormat | None = None, wait: bool = False
    ) -> Response:
        """Credit each order to the arm that its key saw, all or none. A repeated job counts once.

        With `format`, the body is a file of that kind.
        """
        return await taken(
            name, "orders", format, request, lambda one, rows: one.reward_keys(rows, wait=wait)
        )

    @router.post("/bandits/{name}/counts", **_described("counts", count))
    async def record_counts(
        name: BanditName, request: Request, format: TableFormat | None = None
    ) -> Response:
        """Learn from traffic that was split elsewhere. With `format`, the body is a file."""
        return await taken(name, "counts", format, request, Bandit.record_counts)


def _with_rows(field: str, format: str | None, body: bytes, take: Callable[[Any], int]) -> int:
    if format is None:
        refuse_unknown("The body", "field", fields := json_object(body), [field])
        if not isinstance(rows := fields.get(field), list):  # a text would be taken for a path
            raise InputError(f"{field} must be a list of rows. To send a file, give its format.")
        return take(rows)
    with TemporaryDirectory() as folder:
        (path := Path(folder, f"{field}.{format}")).write_bytes(body)
        try:
            return take(path)
        except InputError as error:
            raise type(error)(str(error).replace(str(path), path.name)) from None


def _described(field: str, row: dict[str, Any]) -> dict[str, Any]:
    rows = {"type": "array", "items": {"type": "object"}}
    schema = {"type": "object", "properties": {field: rows}, "examples": [{field: [row]}]}
    body = {"required": True, "content": {"application/json": {"schema": schema}}}
    return {"response_model": models.Counted, "openapi_extra": {"requestBody": body}}
