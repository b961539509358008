"""Adds to the API's description what FastAPI cannot see: the errors, and the token."""

from functools import cache
from typing import Any

from fastapi import FastAPI

from driftbandit.service.guard import needs_token
from driftbandit.service.models import Problem

_MEANINGS = {
    401: "The token is missing or wrong.",
    403: "This needs the admin token. With --no-auth: the Host or Origin is foreign.",
    404: "There is no such bandit or decision.",
    409: "The request contradicts what is on record.",
    410: "The decision has expired.",
    413: "The body is too large.",
    422: "A field or parameter is wrong.",
    503: "The store is unavailable. Try again.",
}
_BODY = {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
_MAY_BE_LATE = ("rewards", "rewards/batch", "rewards/by-key", "adjustments", "cancellations")


def add_error_answers(app: FastAPI, has_tokens: bool) -> None:
    """The description is made when it is first asked for, since that would slow the start."""
    generate = app.openapi

    @cache
    def openapi() -> dict[str, Any]:
        description = generate()
        components = description["components"]
        for unused in ("HTTPValidationError", "ValidationError"):
            components["schemas"].pop(unused, None)
        components["schemas"]["Problem"] = Problem.model_json_schema()
        for path, operations in description["paths"].items():
            for operation in operations.values():
                for status in _statuses(path, "requestBody" in operation):
                    answer = {"description": _MEANINGS[status], "content": _BODY}
                    operation["responses"][str(status)] = answer
                if path.startswith("/ofrep"):
                    del operation["responses"]["422"]
                    operation["responses"]["default"] = {"description": "As OFREP specifies."}
        if has_tokens:
            components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
            description["security"] = [{"token": []}]
        return description

    app.openapi = openapi  # type: ignore[method-assign]


def _statuses(path: str, has_body: bool) -> list[int]:
    possible = {
        401: needs_token(path),
        403: True,
        404: path.startswith("/bandits/"),
        409: path.startswith("/bandits/") and (has_body or "/arms/" in path),
        410: path.removeprefix("/bandits/{name}/") in _MAY_BE_LATE,
        413: has_body,
        422: path.startswith("/bandits"),
        503: not path.startswith(("/health", "/ofrep")),
    }
    return [status for status, applies in possible.items() if applies]
