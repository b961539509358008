"""The service's two tokens, and where it keeps those that it generates."""

import re
import secrets
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from driftbandit.errors import InputError, StoreError, newer_format
from driftbandit.files import replacing
from driftbandit.store.database import Database, database_at
from driftbandit.store.sqlite import Sqlite

FORMAT = 1
MIN_TOKEN_LENGTH = 16
_TEXT = """# driftbandit tokens, format {format}
DRIFTBANDIT_ADMIN_TOKEN={admin}
DRIFTBANDIT_CLIENT_TOKEN={client}
"""
_TABLE = "driftbandit_tokens"


@dataclass(frozen=True)
class Tokens:
    """The client's token may decide and reward; the administrator's may do everything.

    Each may be several, separated by spaces, so that one can be replaced without an outage.
    """

    admin: str = field(repr=False)
    client: str = field(repr=False)
    kept_in: str | None = None  # if they were generated

    def __post_init__(self) -> None:
        for role, tokens in (("ADMIN", self.admin), ("CLIENT", self.client)):
            for token in tokens.split() or [""]:
                if len(token) < MIN_TOKEN_LENGTH or not re.fullmatch("[!-~]+", token):
                    raise InputError(
                        f"DRIFTBANDIT_{role}_TOKEN needs a token of at least {MIN_TOKEN_LENGTH} "
                        "ASCII characters. Set both tokens, or neither to have them generated."
                    )
        if set(self.admin.split()) & set(self.client.split()):
            raise InputError("The admin token and the client token must differ.")


def tokens_of(store: str) -> Tokens:
    """Generated on first use, under the store's lock, so that all replicas have the same."""
    with closing(database_at(store, may_create=True)) as database:
        file = Path(f"{database.path}-tokens") if isinstance(database, Sqlite) else None
        if (text := _read(database, file)) is None:
            with database.writing():
                text = _read(database, file) or _generate(database, file)
    return _parsed(text, str(file or f"the table {_TABLE}"))


def _read(database: Database, file: Path | None) -> str | None:
    if file is None:
        rows = _TABLE in database.tables() and database.read(f"SELECT tokens FROM {_TABLE}")
        return rows[0][0] if rows else None
    try:
        return file.read_text("utf-8-sig", "replace")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"Cannot read the tokens in {file}: {error.strerror}.") from None


def _generate(database: Database, file: Path | None) -> str:
    text = _TEXT.format(format=FORMAT, admin=secrets.token_hex(24), client=secrets.token_hex(24))
    if file is None:
        database.run(f"CREATE TABLE IF NOT EXISTS {_TABLE} (tokens TEXT NOT NULL)")
        database.run(f"INSERT INTO {_TABLE} VALUES (?)", [text])
    else:
        with replacing(file, private=True) as draft:
            draft.write_text(text, "utf-8")
    return text


def _parsed(text: str, place: str) -> Tokens:
    if (found := re.search(r"format (\d+)", text)) and int(found[1]) > FORMAT:
        raise StoreError(f"{place} {newer_format(int(found[1]), FORMAT)}")
    tokens = dict(re.findall(r"^DRIFTBANDIT_(\w+)_TOKEN=[\"']?([^\"'\n]*)", text, re.MULTILINE))
    try:
        return Tokens(tokens.get("ADMIN", ""), tokens.get("CLIENT", ""), place)
    except InputError:
        raise InputError(f"The tokens in {place} are damaged. Delete it to get new ones.") from None
