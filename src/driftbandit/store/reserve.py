"""Room on the disk that is set aside, since SQLite cannot delete without first writing."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from driftbandit.files import PRIVATE

MIN_BYTES, MAX_BYTES = 2**17, 2**24  # a store smaller than the first has nothing to prune


class Reserve:
    """A file of filler beside a store. Any process may grow it or give it up at any time."""

    def __init__(self, store: Path) -> None:
        self.path = store.with_name(f"{store.name}-reserve")

    def size(self) -> int:
        return size_of(self.path)

    def free(self) -> int:
        return shutil.disk_usage(self.path.parent).free

    def grow(self, store_bytes: int, urgently: bool = False) -> None:
        """To about the store's size. `urgently`, it takes whatever room there is.

        Otherwise it needs twice the room, so nobody takes what another gave up in order to delete.
        """
        wanted = min(2 ** store_bytes.bit_length(), MAX_BYTES) if store_bytes >= MIN_BYTES else 0
        with suppress(OSError):
            missing, free = wanted - self.size(), self.free()
            if missing > 0 and (urgently or 2 * missing <= free):
                self.path.touch(PRIVATE)
                with self.path.open("ab") as file:
                    file.write(os.urandom(min(missing, free)))  # a file system may compress zeros

    def release(self, size: int = MAX_BYTES) -> None:
        with suppress(OSError):
            if (left := self.size() - size) > 0:
                os.truncate(self.path, left)
            else:
                self.path.unlink()


def size_of(path: str | Path) -> int:
    try:
        return os.stat(path).st_size
    except FileNotFoundError:
        return 0


def file_size_limit() -> int:
    """This process's, as `ulimit -f` sets it, or 0."""
    if sys.platform == "win32":
        return 0
    import resource

    limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    return 0 if limit == resource.RLIM_INFINITY else limit
