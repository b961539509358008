"""Turns results and errors into HTTP answers."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic_core import from_json, to_json

from driftbandit.errors import InputError, StoreError
from driftbandit.protocol.values import explained
from driftbandit.protocol.wire import STATUS, problem
from driftbandit.service.pool import log


def answer(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(body, inf_nan_mode="null"), status, headers, "application/json")


def failure(error: Exception) -> Response:
    if isinstance(error, StoreError):
        return answer(problem(logged(error)), 503, {"Retry-After": "1"})
    return answer(problem(error), STATUS.get(type(error), 422))


def logged(error: StoreError) -> StoreError:
    """What a caller is told. The reason names hosts and files, so only the log has it."""
    log.error("store unavailable", extra={"error": str(error)})
    return StoreError("The store is unavailable. Try again.")


def json_object(body: bytes) -> dict[str, Any]:
    try:
        fields = from_json(body) if body else {}
    except ValueError as error:
        raise InputError(f"body: it is not JSON ({error}).") from None
    if not isinstance(fields, dict):
        raise InputError("body: it must be a JSON object.")
    return fields


def add_error_handlers(app: FastAPI) -> None:
    app.add_exception_handler(InputError, _failed)
    app.add_exception_handler(StoreError, _failed)
    app.add_exception_handler(RequestValidationError, _malformed)


async def _failed(_: Request, error: Exception) -> Response:
    return failure(error)


async def _malformed(request: Request, error: Any) -> Response:
    fault = error.errors()[0]
    place, *path = fault["loc"]
    if fault["type"] == "json_invalid" or isinstance(error.body, bytes):
        message = "body: send JSON, with Content-Type: application/json."
    else:
        body = request.scope["route"].body_field
        known = body.field_info.annotation.model_fields if place == "body" else ()
        message = explained(fault | {"loc": path or [place]}, known=known)
    return failure(InputError(message))
