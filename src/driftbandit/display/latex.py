"""The table of regrets for a paper."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from driftbandit.display.text import printable
from driftbandit.errors import InputError

_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at the start of a row, these two would be arguments of the line break
    "*": "{*}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "√": r"$\surd$",
    "∞": r"$\infty$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "−": "$-$",
    "ς": r"$\varsigma$",
    "ϵ": r"$\epsilon$",
    "ϕ": r"$\phi$",
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_KEY = (
    "Mean regret ± one standard error. The lowest is bold, and so are those tied with it "
    "(dagger) by a paired t-test at the 5% level."
)


class Column(NamedTuple):
    name: str
    conditions: str
    cells: dict[str, str]  # for each policy
    leaders: list[str]  # the best policy, and then those tied with it


def escaped(text: str) -> str:
    r"""LaTeX that prints the text as it is.

    >>> print(escaped("d_ucb 50% & γ--1"))
    d\_ucb 50\% \& $\gamma$-{}-1
    """
    return re.sub("-(?=-)", "-{}", "".join(map(_character, printable(text))))


def regret_table(results: Sequence[Column], caption: str | None, label: str | None) -> str:
    if label is not None and (caption is None or not re.fullmatch(r"[A-Za-z0-9:._-]+", label)):
        raise InputError("A label needs a caption, and may hold letters, digits and : . _ - only.")
    if caption and caption[-1] not in ".?!":
        caption += "."
    columns = [_cells(result) for result in results]
    names = dict.fromkeys(name for column in columns for name in column)
    header = ["Policy", *(escaped(result.name) for result in results)]
    rows = [[escaped(name), *(column.get(name, "--") for column in columns)] for name in names]
    lines = [
        rf"\begin{{tabular}}{{l{'r' * len(results)}}}",
        r"\toprule",
        _row(header),
        r"\midrule",
        *map(_row, rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    if caption is not None:
        key = escaped(_KEY).replace("±", r"$\pm$")
        top = [r"\begin{table}", r"\centering", rf"\caption{{{escaped(caption)} {key}}}"]
        lines = [*top, *[rf"\label{{{label}}}"] * (label is not None), *lines, r"\end{table}"]
    comments = [
        "Needs the booktabs package.",
        _KEY.replace("±", "+-"),
    ]
    comments += [f"{result.name}: {result.conditions}." for result in results]
    return "\n".join([*(f"% {printable(comment)}" for comment in comments), *lines, ""])


def _cells(result: Column) -> dict[str, str]:
    cells = {}
    for name, text in result.cells.items():
        text = re.sub(r"e([+-]\d+)", lambda power: rf"$\times10^{{{int(power[1])}}}$", text)
        text = re.sub("^-", "$-$", text).replace("±", r"$\pm$")
        dagger = r"\rlap{$^\dagger$}" * (name != result.leaders[0])
        cells[name] = rf"\textbf{{{text}}}{dagger}" if name in result.leaders else text
    return cells


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _character(character: str) -> str:
    if character not in _GREEK:
        return _ESCAPES.get(character, character)
    name = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA")
    return f"$\\{name.capitalize() if character.isupper() else name.lower()}$"
