"""Numbers as people write them: 0,5 and 12% and €1 234.50 and 1m30s and yes.

DuckDB casts the cells that are plain numbers. `parse` reads each distinct one of the rest.
"""

import math
import re
import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from driftbandit.tables import names
from driftbandit.tables.workspace import Workspace

MISSING = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "#div/0!", "?", "\\n"}
MISSING |= {"-", "--", "–", "—"}
AMBIGUOUS = (
    "could have a decimal mark or a thousands separator. Give --decimal point or --decimal comma"
)
THOUSANDS = re.compile(r"(?i)[(\[](in )?(thousands|['’]?000['’]?s?)[)\]]$")  # ends a column's name
_FLAGS = {"true", "t", "yes", "y", "false", "f", "no", "n"}  # those that DuckDB knows
_NARROW = str.maketrans("０１２３４５６７８９．，\u00a0\u202f\u2009", "0123456789.,   ")
_NUMERAL = re.compile(r"((?:\d+(?:[.,]\d+|[ '’]\d{3}\b)*\.?|[.,]\d+)(?:[eE][-+]?\d+)?)")
_WRITTEN_WITH = {
    ".": r"(\d*|[1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?([eE][-+]?\d+)?",
    ",": r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?",
}
_SIGNS = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c) == "Sc")
_CODES = (
    "aed ars aud bdt bgn brl cad chf clp cny cop czk dkk egp eur gbp hkd huf idr ils inr isk jpy "
    "kes krw mxn myr ngn nok nzd pen php pkr pln rmb ron rub sar sek sgd thb try twd uah usd vnd "
    "zar rs rp rm kr fr zł kč ft lei tl руб грн лв р 円 元 원 ریال"
)
_CURRENCY = re.compile(rf"[a-z]{{0,3}}[{re.escape(_SIGNS)}]|({_CODES.replace(' ', '|')})\.?")
_IN_A_SECOND = {
    "ns|nanoseconds?": 1e9,
    "[uμ]s|microseconds?": 1e6,
    "ms|msec|milliseconds?": 1e3,
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?": 1 / 60,
    "h|hrs?|hours?": 1 / 3600,
    "d|days?": 1 / 86_400,
}


@dataclass
class Numbers:
    """A column's values, which are NaN where a cell is empty or has a fault."""

    values: np.ndarray
    units: set[str] = field(default_factory=set)  # "s", "%" or currencies
    faults: dict[str, np.ndarray] = field(default_factory=dict)  # the rows of each problem


class Cell(NamedTuple):
    """Its value if the decimal mark is a point, and if it is a comma. NaN where it cannot be."""

    point: float = math.nan
    comma: float = math.nan
    unit: str = ""
    is_empty: bool = False


def parse(text: str) -> Cell:
    """
    >>> parse("€1,234")[:3], parse("12,5 %")[:3], parse("1:30")[:3]
    ((1234.0, 1.234, '€'), (nan, 0.125, '%'), (90.0, 90.0, 's'))
    """
    text = re.sub(r"^(\d+)\.(?=\d\d:\d\d:)", r"\1d ", text[:100].translate(_NARROW))  # .NET's days
    parts = _NUMERAL.split(text)
    if (meaning := _meaning("0".join(parts[::2]))) is None or not meaning[0]:
        return Cell(is_empty=meaning is not None)
    divisors, unit = meaning
    point, comma = (
        sum(_value(numeral, mark) / by for numeral, by in zip(parts[1::2], divisors, strict=True))
        for mark in ".,"
    )
    if ":" in text:  # a clock has no thousands
        point = comma = float(np.fmin(point, comma))
    return Cell(point, comma, unit)


def read_numbers(
    space: Workspace, relation: str, cell: str, mark: str | None, declared: bool, whole: bool
) -> Numbers:
    """`mark` is the file's decimal mark. The column's own cells overrule it, unless `declared`."""
    plain = f"coalesce(TRY_CAST({cell} AS DOUBLE), TRY_CAST(trim({cell}) AS BOOLEAN)::DOUBLE)"
    values, commas = space.arrays(
        f"SELECT {plain}, coalesce({cell} LIKE '%,%', false) FROM {relation}"
    )
    if commas.any() or mark in (",", None) or (whole and not mark):  # a point may group thousands
        plain = f"if(contains({cell}, '.'), NULL, {plain})"
        [values] = space.arrays(f"SELECT {plain} FROM {relation}")
    if not (is_odd := np.isnan(values)).any():
        return Numbers(values)
    codes, texts = space.distinct(relation, f"if({plain} IS NULL, left({cell}, 100), '')")
    point, comma, units, is_empty = map(np.array, zip(*map(parse, texts), strict=True))
    is_point, is_comma = ~np.isnan(point), ~np.isnan(comma)
    if not declared and (is_point != is_comma).any():
        needed = "." * bool((is_point > is_comma).any()) + "," * bool((is_comma > is_point).any())
        mark = needed if len(needed) == 1 else None
    is_larger = abs(point) > abs(comma)
    takes_point = mark == "." if mark else is_larger == whole
    read = np.where(is_point & (takes_point | ~is_comma), point, comma)
    values = np.where(is_odd, read[codes], values)
    is_unclear = is_larger | ((abs(point) < abs(comma)) & (mark is None))
    faults = {
        AMBIGUOUS: is_unclear[codes] & (not mark and not whole),
        "is not a number": (np.isnan(read) & ~is_empty)[codes],
    }
    if (timed := (units == "s")[codes]).any():
        faults["has no unit of time, and other cells have one"] = ~timed & (abs(values) > 0)
    return Numbers(values, set(units.tolist()) - {""}, faults)


def is_amount(text: str) -> bool:
    """Whether a cell is written as a number or a duration."""
    return not all(map(math.isnan, parse(text)[:2]))


def is_number(text: str) -> bool:
    return text.lower() in _FLAGS or is_amount(text)


def decimal_mark(columns: dict[str, list[str]], default: str | None) -> str | None:
    """The mark that some of a file's first cells need and none contradicts, or else the default."""
    needed = set()
    for name, cells in columns.items():
        whole = bool(names.trial_columns([name])) and not THOUSANDS.search(name)
        for point, comma, *_ in (parse(cell) for cell in set(cells) if re.search(r"[.,]\d", cell)):
            if math.isnan(point) != math.isnan(comma):
                needed.add("," if math.isnan(point) else ".")
            elif whole and abs(point - comma) > 0:  # a count of 1,234 has no decimals
                needed.add("." if abs(point) > abs(comma) else ",")
    return needed.pop() if len(needed) == 1 else default


def _value(numeral: str, mark: str) -> float:
    digits = re.sub("[ '’]", "", numeral)
    if not re.fullmatch(_WRITTEN_WITH[mark], digits):
        return math.nan
    return float(digits.replace(".,".strip(mark), "").replace(",", "."))


@lru_cache(1000)
def _meaning(shape: str) -> tuple[tuple[float, ...], str] | None:
    """What divides each numeral before they are added up, and the unit. A shape has 0 for each.

    >>> _meaning("(€0)"), _meaning("0 %"), _meaning("0s 0ms"), _meaning("n/a"), _meaning("0M")
    (((-1,), '€'), ((100,), '%'), ((1, 1000.0), 's'), ((), ''), None)
    """
    shape = re.sub(r"[\s\0\u200e\u200f]", "", unicodedata.normalize("NFKC", shape))
    if (text := shape.lower().replace("−", "-")) in MISSING:
        return (), ""
    currency = _CURRENCY.search(text)
    if number := re.fullmatch(r"(\+?0%?)|-0%?|0%?-|\(0%?\)", _CURRENCY.sub("", text, count=1)):
        unit = currency[0].upper().rstrip(".") if currency else "%" * ("%" in text)
        return ((1 if number[1] else -1) * (100 if "%" in text else 1),), unit
    if re.fullmatch("p(0d)?(t(0[hms])+)?", text):  # ISO 8601
        text = text[1:].replace("t", "")
    elif shape == "0M":  # which stands for millions
        return None
    text = re.sub("0:0$", "0m0s", re.sub("0:0:0$", "0h0m0s", text))
    before, *units = text.replace(",", "").split("0")
    divisors = [n for u in units for form, n in _IN_A_SECOND.items() if re.fullmatch(form, u)]
    return (tuple(divisors), "s") if not before and 0 < len(units) == len(divisors) < 5 else None
