"""The files that a path, a pattern or a list of them stands for."""

import glob
import os
import re
from pathlib import Path

from driftbandit.errors import InputError

_ADDRESS = re.compile(r"(?i)\w\w:/|:[^/\\]*@|(password|passwd|pwd|token|secret)\s*=")
_ENDINGS = re.compile(r"(\.([ct]sv|txt|jsonl?|ndjson|parquet|xlsx?|gz))+$", re.IGNORECASE)


def matching(source: str | os.PathLike[str]) -> list[Path]:
    """The files that match a pattern, in order of name. A file's own name is never a pattern."""
    path = Path(os.path.expanduser(source))
    if os.path.lexists(path):
        return [path]
    found = filter(os.path.isfile, glob.glob(str(path), recursive=True))
    return sorted(map(Path, found)) or [path]


def refuse_address(source: str | os.PathLike[str]) -> None:
    """A URL or a connection string is no file, and an error that named it would show a password."""
    if _ADDRESS.search(os.fspath(source)) and not os.path.lexists(source):
        raise InputError(
            "There is no such file, and its name looks like an address, so it is not shown. "
            "A store is sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME."
        )


def is_paths(source: object) -> bool:
    """Whether a source is a path, a pattern or a list of them, and not a table in memory."""
    each = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(item, str | os.PathLike) for item in each)


def short_names(paths: list[Path]) -> list[str]:
    """The files' names without their endings, or else the parts of their paths that differ."""
    stems = [Path(_ENDINGS.sub("", str(path.absolute()))).parts for path in paths]
    if len({stem[-1] for stem in stems}) == len(set(stems)):
        return [stem[-1] for stem in stems]
    shared = set.intersection(*map(set, stems))
    return ["/".join(part for part in stem if part not in shared) or stem[-1] for stem in stems]
