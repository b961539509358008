"""Users' text: tidied on the way in, and kept from becoming a formula on the way out."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

BLANK = "\x01"  # stands in for an empty line, which DuckDB would skip and so not count
LISTED_ROWS = 20

# What a spreadsheet would run, trim, or turn into another number (007, 1e5, a long id).
_FRAGILE = re.compile(r"'*(?:[=+\-@\s]|(?:0\d+|\d+[eE]\d+|\d{16,}|.*\s)\Z)", re.DOTALL)


def literal(text: object) -> str:
    """Text as an SQL string, for the places where DuckDB takes no parameter."""
    return "'" + str(text).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would not leave alone."""
    return "'" + text if _FRAGILE.match(text) else text


def tidy(text: str, guarded: bool = False) -> str:
    """Compose accents. In delimited text, which is `guarded`, undo `guard` or drop the padding."""
    text = unicodedata.normalize("NFC", text.replace(BLANK, ""))
    if not guarded:
        return text
    if text.startswith("'") and _FRAGILE.match(text):
        return text[1:]
    return text.strip().strip("\0\ufeff")


def key(name: str) -> str:
    """A name without its case, spacing, punctuation or a unit in brackets."""
    name = re.sub(r"(?<=\S)(\s*[(\[].*[)\]]|#\d+)$", "", unicodedata.normalize("NFKC", name))
    return re.sub(r"[\W_]+", "", name.casefold())


def folded(name: str) -> str:
    """The same for names that probably mean the same, such as 'Red' and 'red.', or 1 and 1.0."""
    return re.sub(r"\.0*$", "", " ".join(unicodedata.normalize("NFKC", name).casefold().split()))


def listing(names: Iterable[str], limit: int = 20) -> str:
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(repr, names[:limit])) + more


def rows_named(rows: Sequence[object], count: int | None = None) -> str:
    """
    >>> rows_named([6]), rows_named([6, 9], count=30)
    ('row 6', 'rows 6, 9 and 28 more')
    """
    count, shown = count or len(rows), rows[:LISTED_ROWS]
    more = f" and {count - len(shown):,} more" if count > len(shown) else ""
    return f"row{'s' * (count > 1)} {', '.join(map(str, shown))}{more}"
