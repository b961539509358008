"""Writes a set of numbers with enough digits to tell them apart."""

import math
from collections.abc import Callable, Iterable, Sequence

from driftbandit.display.text import number

MAX_DIGITS = 12  # past these, values differ only by rounding errors


def number_format(
    values: Iterable[float], noise: float = 0.0, step: float = 0.0
) -> Callable[..., str]:
    """A function that writes these values, and others of their size, with the same decimals.

    The largest gets three significant digits, or more if two values would look equal. Values
    that differ by no more than `noise` may look equal. Three more may be added to show a `step`.
    The function's second argument may be "+".

    >>> show = number_format([0.9991, 0.9987, 0.5])
    >>> show(0.9991), show(0.9987), show(0.5), show(0.0004, "+")
    ('0.9991', '0.9987', '0.5000', '+0.0004')
    >>> number_format([1234.0, 1234.4], noise=2)(1234.4)
    '1,234'
    >>> number_format([0.9996, 0.9993], noise=1, step=0.0003)(0.9996)
    '0.9996'
    """
    finite = sorted({float(value) for value in values if math.isfinite(value)})
    size = max(map(abs, finite), default=0.0)
    if size and not 1e-6 <= size < 1e12:
        forms = [f"z.{digits}g" for digits in range(3, MAX_DIGITS + 1)]
    else:
        whole = math.floor(math.log10(size)) + 1 if size else 3
        forms = [f"z,.{max(0, digits - whole)}f" for digits in range(3, MAX_DIGITS + 1)]
        # A small value beside a large one must not look like zero.
        finite = sorted({*finite, 0.0})
    if size and 0 < step < math.inf:  # the last digit is worth at most half of it
        needed = math.floor(math.log10(size)) - math.floor(math.log10(step / 2)) + 1
        forms = forms[min(max(needed - 3, 0), 3) :]
    least = max(noise, size * 10.0 ** (1 - MAX_DIGITS))
    form = next((form for form in forms if _tells_apart(finite, form, least)), forms[-1])
    return lambda value, sign="": f"{value:{sign}{form}}" if math.isfinite(value) else "–"


def apart(value: float, column: Sequence[float], error: float | None = None) -> str:
    """Three significant digits, or as many as tell the value from its near neighbours."""
    near = [other for other in column if abs(other - value) <= 0.02 * abs(value)]
    if len({number(other) for other in near}) == len(set(near)):
        return number(value, error)
    show = number_format(near, noise=(error or 0.0) / 10)
    return show(value) + ("" if error is None else f" ± {show(error)}")


def _tells_apart(ordered: list[float], form: str, noise: float) -> bool:
    lowest: dict[str, float] = {}
    return all(value - lowest.setdefault(f"{value:{form}}", value) <= noise for value in ordered)
