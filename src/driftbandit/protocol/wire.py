"""What the service and its clients must agree on, beyond a bandit's own arguments and results."""

from collections.abc import Mapping
from typing import Any, Literal

from driftbandit import errors

MAX_BODY_BYTES = 2**20
MAX_UPLOAD_BYTES = 2**26  # of orders or counts
MAX_ITEMS = 1000  # in a batch of decisions, rewards or calls
MAX_WORK = 5 * MAX_ITEMS  # decisions and rewards in all the calls of a request

LogFormat = Literal["csv", "tsv", "csv.gz", "tsv.gz", "parquet", "rows"]
TableFormat = Literal["csv", "tsv", "csv.gz", "tsv.gz", "jsonl", "parquet", "xlsx"]
STATUS: dict[type[Exception], int] = {
    errors.InputError: 422,
    errors.NoSuchBandit: 404,
    errors.UnknownDecision: 404,
    errors.Conflict: 409,
    errors.ExpiredDecision: 410,
    errors.StoreError: 503,
}
_BY_NAME = {kind.__name__: kind for kind in STATUS}


def problem(error: Exception) -> dict[str, str]:
    """`error` names the class, so that a client can raise what `Bandit` would."""
    kind = next(kind for kind in type(error).__mro__ if kind in STATUS)
    return {"detail": str(error), "error": kind.__name__}


def error_of(answer: Any) -> Exception | None:
    """The reverse of `problem`."""
    if isinstance(answer, dict) and isinstance(name := answer.get("error"), str):
        return _BY_NAME[name](answer.get("detail")) if name in _BY_NAME else None
    return None


def work_of(arguments: Mapping[str, Any]) -> int:
    """How many decisions or rewards a call asks for."""
    return arguments.get("n") or len(arguments.get("requests") or arguments.get("rewards") or [0])
