"""Numbers as people write them: 0,5 and 12% and €1 234.50 and 1m30s and yes.

DuckDB reads the digits. What surrounds them is the cell's shape, such as "€0" or "0m0s", and a
column has few of those, so Python says what each means.
"""

import re
import unicodedata
from dataclasses import dataclass, field

import numpy as np

from driftbandit.tables import names
from driftbandit.tables.text import literal
from driftbandit.tables.workspace import Workspace

MISSING = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "#div/0!", "?", "\\n"}
MISSING |= {"-", "--", "–", "—"}
AMBIGUOUS = (
    "could have a decimal mark or a thousands separator. Give --decimal point or --decimal comma"
)
THOUSANDS = re.compile(r"(?i)[(\[](in )?(thousands|['’]?000['’]?s?)[)\]]$")  # ends a column's name
_FLAGS = {"true", "t", "yes", "y", "false", "f", "no", "n"}  # those that DuckDB knows
_WIDE, _PLAIN = "０１２３４５６７８９．，\u00a0\u202f\u2009", "0123456789.,   "
_NUMERAL = r"(?:\d+(?:[.,]\d+|[ '’]\d{3}\b)*\.?|[.,]\d+)(?:[eE][-+]?\d+)?"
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
    if not np.isnan(values).any():
        return Numbers(values)
    is_odd = f"coalesce({plain} IS NULL AND {cell} <> '', false)"
    if not (rows := np.flatnonzero(space.arrays(f"SELECT {is_odd} FROM {relation}")[0])).size:
        return Numbers(values)
    text = f"translate(left({cell}, 100), '{_WIDE}', '{_PLAIN}')"
    text = rf"regexp_replace({text}, '^(\d+)\.(\d\d:\d\d:)', '\1d \2')"  # .NET's days
    odd = f"(SELECT rowid, {text} AS text FROM {relation} WHERE {is_odd})"
    codes, shapes = space.distinct(odd, f"regexp_replace(text, {literal(_NUMERAL)}, '0', 'g')")
    point, comma = space.arrays(
        f"""SELECT if(regexp_full_match(n, '{_WRITTEN_WITH["."]}'), replace(n, ',', '')::DOUBLE,
        NULL), if(regexp_full_match(n, '{_WRITTEN_WITH[","]}'), translate(n, ',.', '.')::DOUBLE,
        NULL) FROM (SELECT translate(unnest(regexp_extract_all(text, {literal(_NUMERAL)})),
        ' ''’', '') AS n FROM {odd})"""
    )
    meanings = [_meaning(shape) for shape in shapes]
    counts = np.array([shape.count("0") for shape in shapes])[codes]
    owners = np.repeat(np.arange(len(rows)), counts)  # for each numeral, its odd row
    places = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
    divisors = np.array([(*(m[0] if m else ()), *[np.nan] * 5)[:5] for m in meanings])
    divisors = divisors[codes[owners], np.minimum(places, 4)]
    valid = ~np.isnan(divisors)
    needed = [m for m, other in ((".", comma), (",", point)) if np.isnan(other[valid]).any()]
    if needed and not declared:
        mark = needed[0] if len(needed) == 1 else None
    smaller = np.fmin(point, comma)
    numerals = np.fmax(point, comma) if whole else smaller
    if mark:
        preferred = point if mark == "." else comma
        numerals = np.where(np.isnan(preferred), smaller, preferred)
    is_clock = np.array([":" in shape for shape in shapes])[codes[owners]]  # it has no thousands
    unclear = valid & ~is_clock & ((point > comma) | ((point < comma) & (mark is None)))
    sums = np.bincount(owners, np.where(is_clock, smaller, numerals) / divisors, len(rows))
    values[rows] = np.where(counts > 0, sums, np.nan)

    def marked(which: np.ndarray) -> np.ndarray:
        return np.bincount(rows[which], minlength=len(values)) > 0

    empty = np.array([m == ((), "") for m in meanings])[codes]
    faults = {
        AMBIGUOUS: marked(owners[unclear & (not mark and not whole)]),
        "is not a number": marked(np.isnan(values[rows]) & ~empty),
    }
    units = np.array([m[1] if m else "" for m in meanings])
    if (timed := (units == "s")[codes]).any():
        faults["has no unit of time, and other cells have one"] = ~marked(timed) & (abs(values) > 0)
    return Numbers(values, set(units.tolist()) - {""}, faults)


def is_amount(text: str) -> bool:
    """Whether a cell is written as a number or a duration."""
    text = text[:100].translate(str.maketrans(_WIDE, _PLAIN))
    meaning = _meaning(re.sub(_NUMERAL, "0", text))
    return bool(meaning and meaning[0] and _marks(text))


def is_number(text: str) -> bool:
    return text.lower() in _FLAGS or is_amount(text)


def decimal_mark(columns: dict[str, list[str]], default: str | None) -> str | None:
    """The mark that some of a file's first cells need and none contradicts, or else the default."""
    needed = set()
    for name, cells in columns.items():
        whole = bool(names.trial_columns([name])) and not THOUSANDS.search(name)
        for cell in (c for c in set(cells) if re.search(r"[.,]\d", c) and is_amount(c)):
            if len(marks := _marks(cell)) == 1 or whole:  # a count of 1,234 has no decimals
                needed |= marks if len(marks) == 1 else marks - set(cell)
    return needed.pop() if len(needed) == 1 else default


def _marks(text: str) -> set[str]:
    """The decimal marks with which a cell's last numeral can be read."""
    digits = re.sub("[ '’]", "", ["", *re.findall(_NUMERAL, text)][-1])
    return {mark for mark, form in _WRITTEN_WITH.items() if re.fullmatch(form, digits)}


def _meaning(shape: str) -> tuple[tuple[float, ...], str] | None:
    """What divides each of a shape's numerals before they are added up, and the unit.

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
