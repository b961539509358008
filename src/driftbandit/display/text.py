"""Numbers, names and tables as a reader wants them, whether in a terminal or on a page."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Table:
    """Cells of text. The first `words` columns are set left, and the others right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: int = 1
    bars: Sequence[float] = ()  # on a page, each row's bar as a share of the longest

    @property
    def characters(self) -> int:
        """About how wide it is, if only its header may wrap."""
        return sum(2 + max(map(len, column)) for column in zip(*self.rows, strict=True))


def shortened(table: Table, most: int) -> Table:
    """The first rows, and one that counts the rest."""
    if (rest := len(table.rows) - most) <= 1:
        return table
    last = [f"and {rest:,} more", *[""] * (len(table.header) - 1)]
    bars = [*table.bars[:most], 0.0] if table.bars else ()
    return replace(table, rows=[*table.rows[:most], last], bars=bars)


def printable(text: object) -> str:
    """The text without the characters that would steer a terminal or break an SVG."""
    return _CONTROLS.sub(" ", str(text))


def is_warning(note: str) -> bool:
    """Whether a note casts doubt on the verdict, and so must not be shown in small print."""
    return note.startswith("Warning:")


def number(value: float, error: float | None = None) -> str:
    """Three significant digits, or all the whole ones; an error gets the same decimals.

    >>> number(12345.6, 78.9), number(0.012345), number(7.0, 0.123)
    ('12,346 ± 79', '0.0123', '7.00 ± 0.12')
    """
    size = max(abs(value), error or 0.0)
    if size and not 1e-6 <= size < 1e12:
        return f"{value:.3g}" + ("" if error is None else f" ± {error:.2g}")
    decimals = max(0, 2 - math.floor(math.log10(size))) if size else 0
    return f"{value:z,.{decimals}f}" + ("" if error is None else f" ± {error:,.{decimals}f}")


def interval(value: float, low: float, high: float, sign: str = "") -> str:
    """A value and its interval, to the decimals that show the interval's width.

    >>> interval(0.81234, 0.7951, 0.8297), interval(12.0, -130.4, 154.4, "+")
    ('0.812 (0.795 to 0.830)', '+12 (-130 to +154)')
    """
    form = sign + decimals_for(value, high - low)
    return f"{value:{form}} ({low:{form}} to {high:{form}})"


def decimals_for(value: float, width: float) -> str:
    """The format that shows an interval of this width around the value."""
    decimals = max(0, 1 - math.floor(math.log10(width or abs(value) or 1.0)))
    return f"z,.{decimals}f" if decimals < 9 and abs(value) < 1e12 else ".6g"


def compact(value: float) -> str:
    """
    >>> compact(250_000), compact(1.5e6), compact(0.25)
    ('250k', '1.5M', '0.25')
    """
    for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if unit <= abs(value) < 1e12:
            return f"{value / unit:.4g}{suffix}"
    return f"{value:z.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 4) -> str:
    """
    >>> listed("abc"), listed("abcdefg")
    ('a, b and c', 'a, b, c and 4 others')
    """
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
