"""The tokens that the service generates, and how a newcomer gets in with them."""

import re
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import driftbandit as db
from driftbandit.service.tokens import Tokens, tokens_of
from tests.service.server import Server, ServerThread

ARCHIVED = Path(__file__).parent / "formats/tokens-1"


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_a_newcomer_gets_in_with_what_is_printed_and_nobody_else_does(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("DRIFTBANDIT_TOKEN", raising=False)
    with Server(None, auth=True) as server:
        printed, file = server.printed.read_text(), server.log.with_name("driftbandit.db-tokens")
        refused = pytest.raises(db.InputError, match=r"needs a token.*set DRIFTBANDIT_TOKEN")
        with db.Client(server.url, timeout=60) as client, refused:
            client.bandit("banner", ["red"])
        monkeypatch.setenv(*re.search(r"export (\w+)=(\w+)", printed).groups())
        with db.Client(server.url, timeout=60) as client:
            assert not client.bandit("banner", ["red"]).choose().local
        commands = "\n".join(re.findall(r"^ +((?:export|curl) .*)", printed, re.MULTILINE))
        assert subprocess.check_output(commands, shell=True) == b'{"bandits":["banner"]}'
        # These are what a proxy that rewrites Host passes on.
        assert server.client.get("/bandits/banner/log").status_code == 401
        assert server.client.delete("/bandits/banner").status_code == 401
        assert (stat.S_IMODE(file.stat().st_mode), file.name in printed) == (0o600, True)
        tokens = tokens_of(file.with_name("driftbandit.db"))
        assert f"{server.url}/#token={tokens.admin}" in printed
        assert tokens.admin not in server.log.read_text()


def test_replicas_that_start_together_get_the_same_tokens_and_another_store_its_own(
    store, tmp_path
):
    with ThreadPoolExecutor(6) as threads:
        (tokens,) = set(threads.map(tokens_of, [store] * 6))
    assert tokens_of(store) == tokens
    other = tokens_of(tmp_path / "other.db")
    assert len({tokens.admin, tokens.client, other.admin, other.client}) == 4


def test_an_archived_file_is_read_and_a_damaged_or_newer_one_is_left_alone(tmp_path):
    store, file, text = tmp_path / "shop.db", tmp_path / "shop.db-tokens", ARCHIVED.read_text()
    for saved in (text, text.replace("\n", "\r\n")):
        file.write_bytes(saved.encode())
        assert tokens_of(store) == Tokens(
            "an-admin-token-for-tests", "a-client-token-for-tests", str(file)
        )
    for wrong, message in [
        ("", "damaged"),
        (text[:-20], "damaged"),
        (text.replace("1", "2"), "Upgrade"),
    ]:
        file.write_text(wrong)
        with pytest.raises((db.InputError, db.StoreError), match=message):
            tokens_of(store)
        assert file.read_text() == wrong


def test_an_old_and_a_new_token_both_work_while_one_is_replaced(sqlite):
    db.Bandit(["red"], store=sqlite, name="banner").close()
    with ServerThread(sqlite, Tokens("a" * 16, f"{'o' * 16} {'n' * 16}")) as server:
        for token in ("o" * 16, "n" * 16):
            with db.Client(server.url, token, timeout=60) as client:
                assert not client.bandit("banner").choose().local
