"""What a user can say about a file and its columns. The manual explains each option."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict


class FileOptions(TypedDict, total=False):
    separator: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | None
    time_format: str | None
    where: Mapping[str, Any] | Sequence[str] | None


class TableOptions(FileOptions, total=False):
    time: str | None
    arm: str | None
    reward: str | None
    trials: str | None
    arm_from_file: bool
    summed: bool
    averaged: bool
    cumulative: bool | None  # None asks, if the rows look like running totals
    minimize: bool
    maximize: bool
    bad_rows: str | None
    day_first: bool | None
