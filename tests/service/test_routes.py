import asyncio
import io
import mimetypes
import socket
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

import driftbandit as db
from driftbandit.live.state.stored import StoredJournal
from driftbandit.service import pool as pooling
from driftbandit.service.app import build_app
from driftbandit.service.guard import MAX_BODY_BYTES
from driftbandit.service.pool import BanditPool
from driftbandit.service.server import listen, serve
from driftbandit.service.tokens import Tokens
from tests.service.server import wait_for
from tests.store.disks import fill, on_small_disk

SHOP, ARMS = "/bandits/shop", {"arms": ["red", "blue"]}
ADMIN, CLIENT = "a" * 16, "c" * 16


def client_of(store, tokens=None):
    return TestClient(build_app(BanditPool(store), tokens), base_url="http://127.0.0.1:8000")


@pytest.fixture
def client(sqlite):
    with client_of(sqlite) as client:
        assert client.put(SHOP, json=ARMS).status_code == 201
        yield client


def test_a_bandit_from_creation_to_deletion(store):
    with client_of(store) as client:
        assert client.put(SHOP, json=ARMS).status_code == 201
        assert client.put(SHOP, json=ARMS).status_code == 200
        assert client.put(SHOP, json={"arms": ["red"]}).status_code == 409
        decision = client.post(f"{SHOP}/decisions").json()
        assert (set(decision), decision["probability"]) == ({"id", "arm", "probability"}, 0.5)
        for reward, status, counted in [(1, 200, 1), (True, 200, 0), (0, 409, None)]:
            answer = client.post(f"{SHOP}/rewards", json={"id": decision["id"], "reward": reward})
            assert (answer.status_code, answer.json().get("counted")) == (status, counted)

        assert client.post(f"{SHOP}/arms", json={"arm": "a/b"}).status_code == 201
        assert client.patch(f"{SHOP}/arms/red", json={"paused": True}).json()["arms"]["red"][
            "paused"
        ]
        assert list(client.delete(f"{SHOP}/arms/blue").json()["arms"]) == ["red", "a/b"]
        made = client.post(f"{SHOP}/decisions/batch", json={"requests": [{}] * 3}).json()[
            "decisions"
        ]
        assert [one["arm"] for one in made] == ["a/b"] * 3
        rewards = [{"id": one["id"], "reward": 0.5} for one in made[:2]]
        assert client.post(f"{SHOP}/rewards/batch", json={"rewards": rewards}).json() == {
            "counted": 2
        }

        stats = client.patch(SHOP, json={"max_pending": 1}).json()
        assert [stats[count] for count in ("decisions", "rewards", "pending")] == [4, 3, 1]
        client.post(f"{SHOP}/decisions")
        assert (
            client.post(f"{SHOP}/rewards", json={"id": made[2]["id"], "reward": 1}).status_code
            == 410
        )
        log = pd.read_csv(io.StringIO(client.get(f"{SHOP}/log").text))
        assert log.reward.fillna(-1).tolist() == [1, 0.5, 0.5, -1, -1]
        assert client.delete(f"{SHOP}/log?before=2100-01-01T00:00:00Z").json() == {"events": 0}

        assert client.get("/bandits").json() == {"bandits": ["shop"]}
        assert client.delete(SHOP).status_code == 204
        assert client.post(f"{SHOP}/decisions").status_code == client.get(SHOP).status_code == 404


def test_a_long_log_is_streamed_whole(client):
    for _ in range(5):
        client.post(f"{SHOP}/decisions/batch", json={"requests": [{}] * 1000})
    assert pd.read_csv(io.StringIO(client.get(f"{SHOP}/log").text)).id.nunique() == 5000


@pytest.mark.parametrize(("path", "body"), [("", None), ("/batch", {"requests": [{}, {}]})])
def test_a_retry_gets_the_same_decision_from_any_replica(client, sqlite, path, body):
    retry = {"url": f"{SHOP}/decisions{path}", "json": body, "headers": {"Idempotency-Key": "k"}}
    with client_of(sqlite) as replica:
        assert client.post(**retry).json() == replica.post(**retry).json()
    assert client.get(SHOP).json()["decisions"] == (2 if body else 1)


def test_a_replica_follows_a_bandit_that_is_created_again(client, sqlite):
    with client_of(sqlite) as replica:
        replica.delete(SHOP)
        replica.put(SHOP, json={"arms": ["new"]})
    assert client.post(f"{SHOP}/decisions").json()["arm"] == "new"


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "field"),
    [
        ("PUT", "2", '{"arms": []}', 422, "arms"),
        ("PUT", "2", '{"arms": ["a", "a"]}', 422, "arms"),
        ("PUT", "2", '{"arms": ["\\u0000"]}', 422, "arms"),
        ("PUT", "2", '{"arms": ["\\ud800"]}', 422, "arms"),
        ("PUT", "2", '{"arms": ["a"], "polcy": "ucb"}', 422, "polcy"),
        ("PUT", "2", '{"arms": ["a"], "store": "other.db"}', 422, "store"),
        ("PUT", "2", '{"arms": ["a"], "policy": "mine.py:Mine"}', 422, "policy"),
        ("PUT", "2", '{"arms": ["a"], "policy": "sw-ucb:window=9999999"}', 422, "policy"),
        ("PUT", "2", '{"arms": ["a"], "max_pending": 10000000000}', 422, "max_pending"),
        ("PUT", "2", str({"arms": list(map(str, range(1001)))}).replace("'", '"'), 422, "arms"),
        ("PUT", "%00", '{"arms": ["a"]}', 422, "name"),
        ("PATCH", "", '{"floor": 0.9}', 422, "floor"),
        ("POST", "/decisions", "{", 422, "body"),
        ("POST", "/decisions", '{"context": {"x":' + "[" * 9999, 422, "body"),
        ("POST", "/decisions", '{"context": {"x": NaN}}', 422, "context.x"),
        ("POST", "/decisions", '{"available": ["pink"]}', 422, "available"),
        ("POST", "/decisions", " " * (MAX_BODY_BYTES + 1), 413, "body"),
        ("POST", "/decisions/batch", '{"requests": [' + "{}," * 1000 + "{}]}", 422, "requests"),
        ("POST", "/decisions/batch", '{"requests": [{}, {"key": "k"}]}', 422, "requests[1]"),
        ("POST", "/rewards", '{"id": "1", "reward": NaN}', 422, "reward"),
        ("POST", "/rewards", '{"id": "1", "reward": 1e999}', 422, "reward"),
        ("POST", "/rewards", '{"id": "1", "reward": "1"}', 422, "reward"),
        ("POST", "/rewards", '{"id": "1", "reward": 1}', 404, "id"),
        ("POST", "/rewards", "[]", 422, "body"),
        ("POST", "/decisions", '{"key": 1.5}', 422, "key must be text"),
        ("POST", "/decisions", '{"segmnt": "eu"}', 422, "Did you mean 'segment'"),
        ("POST", "/decisions/batch", '{"requests": [{"ky": 1}]}', 422, "requests[0].ky"),
        ("POST", "/rankings", '{"n": 3}', 422, "n"),
        ("POST", "/adjustments", '{"id": "1", "amount": 1}', 422, "idempotency_key is missing"),
        ("PATCH", "", '{"features": {"town": 5}}', 422, "features.town must be a list"),
        ("PATCH", "", '{"shares": {"pink": [0, 1]}}', 422, "shares"),
        ("PATCH", "", '{"flor": 0.1}', 422, "Did you mean 'floor'"),
        ("PATCH", "", "[]", 422, "body"),
        ("GET", "/log?since=yesterday", "", 422, "since must be a time with its zone"),
        ("DELETE", "/log?before=2027-01-01", "", 422, "before must be a time with its zone"),
        ("GET", "/log?format=doc", "", 422, "format"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_names_its_field_and_changes_nothing(client, method, path, body, status, field):
    before = client.get(SHOP).json()
    answer = client.request(
        method, SHOP + path, content=body, headers={"Content-Type": "application/json"}
    )
    assert answer.status_code == status
    assert field in answer.json()["detail"]
    assert "Choose from: requests" not in answer.text
    assert (client.get(SHOP).json(), client.get("/bandits").json()["bandits"]) == (before, ["shop"])


def test_a_body_of_unstated_length_is_limited_too(client):
    chunks = iter([b" " * MAX_BODY_BYTES, b"{}"])
    assert client.post(f"{SHOP}/decisions", content=chunks).status_code == 413


def test_the_number_of_bandits_is_limited(client, monkeypatch):
    monkeypatch.setattr(pooling, "MAX_BANDITS", 1)
    assert "at most 1 bandits" in client.put("/bandits/more", json=ARMS).json()["detail"]
    assert client.put(SHOP, json=ARMS).status_code == 200


def test_waiting_requests_share_a_commit_and_fail_alone(client, monkeypatch):
    commits, end, release = [], StoredJournal._end, threading.Event()

    def slow_end(journal, commit):
        commits.append(len(journal.events))
        release.wait(60)
        return end(journal, commit)

    monkeypatch.setattr(StoredJournal, "_end", slow_end)
    queued, submit = [], BanditPool.submit
    monkeypatch.setattr(BanditPool, "submit", lambda *call: (submit(*call), queued.append(1))[0])
    bodies = [{"available": ["pink" if n == 5 else "red"]} for n in range(12)]
    with ThreadPoolExecutor(12) as threads:
        answers = threads.map(lambda body: client.post(f"{SHOP}/decisions", json=body), bodies)
        wait_for(lambda: len(queued) == 12)
        release.set()
    assert [answer.status_code for answer in answers] == [200] * 5 + [422] + [200] * 6
    assert (sum(commits), len(commits) <= 2) == (11, True)


def test_compiling_one_bandit_holds_up_readiness_but_no_other_bandit(sqlite, monkeypatch):
    db.Bandit(["red"], store=sqlite, name="shop")
    release = threading.Event()
    monkeypatch.setattr(pooling, "_compile", lambda *_: release.wait(60))
    with client_of(sqlite) as client, ThreadPoolExecutor() as threads:
        creating = threads.submit(client.put, "/bandits/slow", json=ARMS)
        assert (client.get("/health").status_code, client.get("/ready").status_code) == (200, 503)
        assert client.post(f"{SHOP}/decisions").status_code == 200
        assert client.put(SHOP, json={"arms": ["red"]}).status_code == 200
        assert not creating.done()
        release.set()
        assert creating.result().status_code == 201
        wait_for(lambda: client.get("/ready").status_code == 200)


def test_names_stay_text_in_metrics_and_sql(client):
    name, arm = "x'); DROP TABLE driftbandit_events;--", 'a"} 1 \\'
    client.put(f"/bandits/{name}", json={"arms": [arm]})
    client.post(f"/bandits/{name}/decisions")
    wait_for(lambda: client.get("/ready").status_code == 200)
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample[:3] for family in families for sample in family.samples]
    assert ("driftbandit_decisions_total", {"bandit": name, "arm": arm}, 1) in samples
    labels = {"method": "POST", "route": "/bandits/{name}/decisions", "status": "200"}
    assert ("driftbandit_request_seconds_count", labels, 1) in samples


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://127.0.0.1:8000"}, 200),
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:9999"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "rebound.example:8000", "Origin": "http://rebound.example:8000"}, 403),
        ({"Host": "localhost.example"}, 403),
    ],
)
def test_a_web_page_cannot_drive_a_tokenless_server(client, headers, status):
    assert client.post(f"{SHOP}/decisions", headers=headers).status_code == status
    assert client.get(SHOP).json()["decisions"] == (status == 200)


def test_the_client_token_only_decides_and_rewards(sqlite):
    with client_of(sqlite, Tokens(ADMIN, CLIENT)) as client:

        def statuses(method, path, **body):
            headers = [{"Authorization": f"Bearer {token}"} for token in ("x" * 16, CLIENT, ADMIN)]
            return [
                client.request(method, path, headers=h, **body).status_code for h in [{}, *headers]
            ]

        assert statuses("PUT", SHOP, json=ARMS) == [401, 401, 403, 201]
        assert statuses("POST", f"{SHOP}/decisions") == [401, 401, 200, 200]
        assert statuses("POST", f"{SHOP}/rewards/batch", json={"rewards": []}) == [
            401,
            401,
            200,
            200,
        ]
        for path in ("/bandits", SHOP, f"{SHOP}/log", f"{SHOP}/dashboard", "/metrics"):
            assert statuses("GET", path) == [401, 401, 403, 200]
        for path in ("/health", "/", "/docs", "/openapi.json"):
            assert statuses("GET", path) == [200] * 4
        assert statuses("DELETE", SHOP) == [401, 401, 403, 204]


def test_weak_tokens_and_an_open_tokenless_server_are_refused(sqlite, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it tried to listen"))
    with pytest.raises(db.InputError, match="loopback only"):
        serve(sqlite, "0.0.0.0", 0, None, None, False, no_auth=True)
    with pytest.raises(db.InputError, match="would ignore"):
        serve(sqlite, "127.0.0.1", 0, Tokens(ADMIN, CLIENT), None, False, no_auth=True)
    for pair in [(ADMIN, ADMIN), (ADMIN, ""), ("short", CLIENT), (f"{CLIENT} {ADMIN}", CLIENT)]:
        with pytest.raises(db.InputError, match="token"):
            Tokens(*pair)


def test_a_replica_lets_go_of_a_bandit_that_another_deleted(sqlite):
    one, other = BanditPool(sqlite), BanditPool(sqlite)
    one.create("shop", ["red"], {})
    held = other.use("shop", lambda bandit: weakref.ref(bandit))
    one.delete("shop")
    assert other.names() == []
    assert held() is None


def test_only_the_bandits_used_last_stay_open_and_none_forgets(store):
    pool = BanditPool(store, max_open=2)
    for name in "abcd":
        pool.create(name, ["red"], {})
    made = {name: pool.use(name, db.Bandit.choose) for name in "abcdc"}
    assert pool.open_names() == ["d", "c"]
    assert pool.use("a", db.Bandit.stats, touch=False).pending == 1
    assert pool.open_names() == ["d", "c"]

    def outlast_eviction(bandit):
        for name in "bcd":
            pool.use(name, db.Bandit.stats)
        assert "a" not in pool.open_names()
        assert bandit.reward(made["a"].id, 1)
        return bandit

    with pytest.raises(db.InputError, match="closed"):
        pool.use("a", outlast_eviction).choose()
    assert pool.use("a", db.Bandit.stats).rewards == 1


def test_a_trailing_slash_is_served_without_a_redirect(client):
    assert client.post(f"{SHOP}/decisions/", follow_redirects=False).status_code == 200
    assert client.get("/bandits/", follow_redirects=False).json() == {"bandits": ["shop"]}
    client.post(f"{SHOP}/arms/", json={"arm": "red/"})
    assert list(client.delete(f"{SHOP}/arms/red/").json()["arms"]) == ARMS["arms"]


@pytest.mark.parametrize(
    ("method", "path", "message"),
    [
        ("GET", "/log?sinse=1", "no query parameter 'sinse'"),
        ("POST", "/decisions?key=7", "no query parameter 'key'. It takes none"),
        ("DELETE", "?before=2100-01-01T00:00:00Z", "no query parameter 'before'"),
    ],
)
def test_no_query_parameter_is_ignored(client, method, path, message):
    answer = client.request(method, SHOP + path)
    assert (answer.status_code, message in answer.json()["detail"]) == (422, True)
    assert client.get(SHOP).json()["decisions"] == 0


def test_a_request_that_waits_too_long_is_refused_and_not_run(sqlite, monkeypatch):
    bandit = db.Bandit(["red"], store=sqlite, name="shop")
    monkeypatch.setattr(pooling, "REQUEST_SECONDS", 0.2)
    release, use = threading.Event(), BanditPool.use
    monkeypatch.setattr(BanditPool, "use", lambda *a, **k: release.wait(60) and use(*a, **k))
    with client_of(sqlite) as client:
        assert [client.post(f"{SHOP}/decisions").status_code for _ in range(3)] == [503] * 3
        assert client.get(SHOP).status_code == 503
        release.set()
    assert bandit.stats().decisions == 1  # the first had begun


def test_connections_are_made_without_delay_on_plain_asyncio():
    async def option():
        seen = asyncio.Queue()
        listener = listen("127.0.0.1", 0)
        async with await asyncio.start_server(lambda _, to: seen.put_nowait(to), sock=listener):
            with socket.create_connection(listener.getsockname()), closing(await seen.get()) as to:
                return to.get_extra_info("socket").getsockopt(socket.SOL_TCP, socket.TCP_NODELAY)

    assert asyncio.run(option())


def test_the_routes_for_rankings_keys_and_adjustments(client):
    def post(path, **body):
        return client.post(f"{SHOP}/{path}", json=body).raise_for_status().json()

    stats = client.patch(SHOP, json={"sticky_for": 60, "holdout": 0.1}).json()
    assert (stats["lift"]["low"], stats["lift"]["high"]) == (None, None)
    client.patch(SHOP, json={"holdout": 0})
    first, second = post("rankings", n=2, segment="eu")["decisions"]
    assert post("cancellations", id=first["id"]) == {"counted": 1}
    rewards = [{"id": second["id"], "reward": 1}, {"id": "1-1", "reward": 1}]
    counted, unknown = post("rewards/batch", rewards=rewards, partial=True)["results"]
    assert (counted, unknown["error"]) == ({"counted": 1}, "UnknownDecision")
    visit = post("decisions", key=17, exclude=["red"])
    assert post("rewards/by-key", key=17, reward=30) == {"counted": 1}
    refund = {"json": {"id": visit["id"], "amount": -10}, "headers": {"Idempotency-Key": "r"}}
    assert [client.post(f"{SHOP}/adjustments", **refund).json()["counted"] for _ in "12"] == [1, 0]
    assert client.get(f"{SHOP}/segments").json() == {"segments": ["eu"]}
    assert client.get(SHOP, params={"segment": "eu"}).json()["rewards"] == 1
    for query, found in [("until", [1, 20]), ("since", [])]:
        log = client.get(f"{SHOP}/log?{query}=2100-01-01T00:00:00Z").text
        assert pd.read_csv(io.StringIO(log)).reward.tolist() == found


def test_calls_run_in_order_and_fail_alone(client):
    local = {"id": "local-1", "arm": "red", "probability": 0.5}
    calls = [
        {"method": "record_decision"} | local,
        {"method": "chose"},
        {"method": "calls", "calls": []},
        {"method": "reward", "id": "local-1", "reward": 1, "withdraw": True},
        {"method": "reward", "id": "local-1", "reward": 1},
    ]
    results = client.post(f"{SHOP}/calls", json={"calls": calls}).json()["results"]
    assert [result.get("counted") for result in results] == [1, None, None, None, 1]
    assert "Did you mean 'choose'" in results[1]["detail"]
    too_much = [{"method": "choose_many", "requests": [{}] * 1000}] * 6
    assert client.post(f"{SHOP}/calls", json={"calls": too_much}).status_code == 422
    assert client.get(SHOP).json()["decisions"] == 1


def test_every_example_in_the_description_is_valid_and_errors_are_listed(client):
    description, tried = client.get("/openapi.json").json(), 0
    client.patch(SHOP, json={"sticky_for": 60})
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            if "{name}" in path:
                assert {"401", "404", "422", "503"} <= set(operation["responses"])
            if "requestBody" in operation and "{name}" in path:
                schema = operation["requestBody"]["content"]["application/json"]["schema"]
                if "$ref" in schema:
                    schema = description["components"]["schemas"][schema["$ref"].split("/")[-1]]
                (example,) = schema["examples"]
                url = path.format(name="shop", arm="blue")
                answer = client.request(method, url, json=example)
                assert answer.status_code != 422, (path, answer.text)
                tried += 1
    assert tried >= 16
    assert {"409", "410", "413"} <= set(
        description["paths"]["/bandits/{name}/rewards"]["post"]["responses"]
    )
    assert set(description["paths"]["/health"]["get"]["responses"]) == {"200", "403"}


@pytest.mark.parametrize("policy", ["planted:Mine", "planted.py:Mine", "own:class=Mine", "planted"])
def test_no_request_imports_the_policy_that_it_names(client, tmp_path, monkeypatch, policy):
    (tmp_path / "planted.py").write_text("open('imported', 'w').close()")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for method, path in [("PUT", "2"), ("POST", "2/open"), ("PATCH", "")]:
        body = {"policy": policy} | (ARMS if path else {})
        assert client.request(method, SHOP + path, json=body).status_code == 422
    assert not (tmp_path / "imported").exists()


def test_a_clock_that_ran_ahead_is_reset_over_http(postgres):
    store = postgres.new_store()
    with client_of(store) as client:
        client.put(SHOP, json=ARMS | {"expire_after": 0.001})
        with db.Bandit(store=store, name="shop", clock=lambda: time.time() + 1e8) as ahead:
            ahead.choose()
        client.post(f"{SHOP}/decisions")
        time.sleep(0.01)
        assert client.get(SHOP).json()["pending"] == 2  # its time stands still
        assert client.post(f"{SHOP}/clock/reset").status_code == 200
        wait_for(lambda: client.get(SHOP).json()["expired"] == 2, 30)
        assert len(pd.read_csv(io.StringIO(client.get(f"{SHOP}/log").text))) == 2


def test_a_bandit_that_cannot_be_opened_does_not_keep_a_replica_from_being_ready(
    sqlite, monkeypatch, caplog
):
    db.Bandit(["red"], store=sqlite, name="shop")
    monkeypatch.setattr(BanditPool, "use", lambda *_, **__: 1 / 0)
    with client_of(sqlite) as client:
        wait_for(lambda: client.get("/ready").status_code == 200)
    assert "cannot open" in caplog.text


def test_scripts_and_styles_have_their_types_whatever_the_system_says(sqlite):
    for ending in (".js", ".css", ".html"):
        mimetypes.add_type("text/plain", ending)
    with client_of(sqlite) as client:
        for path, kind in [
            ("/", "html"),
            ("/static/dashboard.js", "javascript"),
            ("/static/dashboard.css", "css"),
            ("/docs-assets/swagger-ui-bundle.js", "javascript"),
        ]:
            assert client.get(path).headers["Content-Type"].startswith(f"text/{kind}")


def full_disk_story(folder):
    def health():
        up = "driftbandit_store_up 1.0" in client.get("/metrics").text
        return client.get("/ready").status_code, up

    def decide():
        answer = client.post(f"{SHOP}/decisions/batch", json={"requests": [{}] * 500})
        return answer.status_code

    with client_of(str(folder / "store.db")) as client:
        client.put(SHOP, json=ARMS | {"expire_after": 0.01})
        wait_for(lambda: health() == (200, True))
        assert {decide() for _ in range(10)} == {200}
        for way_out in ("prune", "make room"):
            filler = fill(folder)
            wait_for(lambda: decide() == 503)
            assert (health(), client.get("/health").status_code) == ((503, False), 200)
            assert "driftbandit_bandits 1.0" in client.get("/metrics").text
            if way_out == "prune":
                assert client.delete(f"{SHOP}/log?before=2100-01-01T00:00:00Z").json()["events"]
            else:
                filler.unlink()
            assert (health(), decide()) == ((200, True), 200)


def test_readiness_tells_of_a_full_disk_and_recovers(tmp_path):
    on_small_disk(full_disk_story, tmp_path, 8)
