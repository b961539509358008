"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from driftbandit.errors import InputError

PRIVATE = 0o600


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` if the block succeeds, and is on disk then.

    A link is followed, and a file that exists keeps its mode. A new one that is `private` can be
    read only by its owner.
    """
    try:
        is_stream = path.is_fifo() or path.is_char_device()  # such as /dev/stdout
        target = Path(os.path.realpath(path))
        with TemporaryDirectory(
            "", ".driftbandit-", None if is_stream else target.parent
        ) as folder:
            yield (draft := Path(folder) / "draft")
            if is_stream:
                with draft.open("rb") as source, path.open("wb") as stream:
                    shutil.copyfileobj(source, stream)
            else:
                _move(draft, target, private)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _move(draft: Path, target: Path, private: bool) -> None:
    _sync(draft, os.O_RDWR)
    try:
        old = target.stat()
    except FileNotFoundError:
        if private:
            draft.chmod(PRIVATE)
    else:
        for owner in ((-1, old.st_gid), (old.st_uid, -1)) if hasattr(os, "chown") else ():
            with suppress(OSError):  # only root may give a file away
                os.chown(draft, *owner)
        shutil.copymode(target, draft)
    draft.replace(target)
    with suppress(OSError):  # Windows cannot open a folder
        _sync(target.parent, os.O_RDONLY)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
