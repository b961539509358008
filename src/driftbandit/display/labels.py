"""Users' names in a figure: short enough to fit, and still different from each other."""

import re
import unicodedata
from collections.abc import Sequence

from driftbandit.display.text import printable

_WORD = re.compile(r"[^\s|,;:/_-]+")


def label(text: object, longest: int = 36) -> str:
    """A user's text for a figure: never mathtext, and cut in the middle if it is long."""
    return _cut(printable(text), longest).replace("$", r"\$")


def labels(names: Sequence[object], longest: int = 36) -> list[str]:
    """As `label`, but long names keep the words in which they differ, or else get numbers.

    >>> labels(["spring sale | France | video A", "spring sale | Spain | video B", "rest"], 16)
    ['France A', 'Spain B', 'rest']
    """
    texts = [printable(name) for name in names]
    words = {text: _WORD.findall(text) for text in texts}
    shown = {text: text for text in texts}
    if len(long := [text for text in words if width_of(text) > longest]) > 1:
        shared = set.intersection(*(set(words[text]) for text in long))
        for text in (text for text in words if shared and shared <= set(words[text])):
            shown[text] = " ".join(word for word in words[text] if word not in shared) or text
    cut = [_cut(_abridged(shown[text], longest), longest) for text in texts]
    if len(set(cut)) < len(set(texts)):
        cut = [f"{place}. {_cut(shown[text], longest - 3)}" for place, text in enumerate(texts, 1)]
    return [text.replace("$", r"\$") for text in cut]


def _abridged(text: str, longest: int) -> str:
    """With its longest words cut short, if that makes it fit."""
    for letters in range(20, 2, -1) if width_of(text) > longest and " " in text else ():
        if (
            width_of(short := re.sub(rf"([^\W\d_]{{{letters}}})[^\W\d_]{{2,}}", r"\1.", text))
            <= longest
        ):
            return short
    return text


def width_of(text: str) -> int:
    """In letters. A Chinese or Japanese character is as wide as two."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _cut(text: str, longest: int) -> str:
    if width_of(text) <= longest:
        return text
    return _start(text, longest // 2 + 1) + _start(text[::-1], longest // 2)[-2::-1]


def _start(text: str, longest: int) -> str:
    if width_of(text) <= longest:
        return text
    text = text[:longest]
    while text and width_of(text) >= longest:
        text = text[:-1]
    return text + "…"
