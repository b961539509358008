"""OFREP: on the wire, and through OpenFeature's own providers for Python, Node and the web."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from openfeature import api
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext
from playwright.sync_api import sync_playwright

import driftbandit as db
from driftbandit.service import ofrep
from driftbandit.service.app import build_app
from driftbandit.service.guard import origin_of
from driftbandit.service.pool import BanditPool
from driftbandit.service.tokens import Tokens
from tests.service.server import Server, ServerThread

FLAGS, ARMS, SITE = "/ofrep/v1/evaluate/flags", ["red", "blue"], "https://shop.example"
ADMIN, CLIENT = "a" * 16, "c" * 16
EXAMPLE, WEB = Path(__file__).parents[2] / "examples/node", Path(__file__).parent / "web"
UNUSED = {"email": "ada@shop.example", "cart": {"items": [1]}, "beta": True, "note": None}


def installed(folder):
    return pytest.mark.skipif(
        not (folder / "node_modules").exists(), reason=f"npm install {folder}"
    )


def client_of(store, tokens=None):
    app = build_app(BanditPool(store), tokens, origins=[SITE])
    return TestClient(app, base_url="http://127.0.0.1:8000")


@pytest.fixture
def client(sqlite):
    with client_of(sqlite) as client:
        client.put("/bandits/offer", json={"arms": ARMS, "sticky_for": 86400})
        client.put("/bandits/banner", json={"arms": ARMS, "default_reward": 0})
        yield client


@pytest.fixture
def now(monkeypatch, clock):
    """Visits end only when the test moves this."""
    monkeypatch.setattr(ofrep, "time", SimpleNamespace(time=clock))
    return clock


def evaluate(client, flag, **context):
    return client.post(f"{FLAGS}/{flag}", json={"context": context})


def in_bulk(client, etag="", **context):
    return client.post(FLAGS, json={"context": context}, headers={"If-None-Match": etag})


def by_key(answer):
    return {flag["key"]: flag for flag in answer.json()["flags"]}


def decisions(client, name):
    return client.get(f"/bandits/{name}").json()["decisions"]


def test_a_targeting_key_keeps_its_arm_and_the_metadata_takes_the_reward(client):
    first, *later = (evaluate(client, "offer", targetingKey="ada", **UNUSED) for _ in range(20))
    arm, id = first.json()["value"], first.json()["metadata"]["id"]
    metadata = {"id": id, "probability": 0.5}
    expected = {"key": "offer", "value": arm, "variant": arm, "reason": "SPLIT"}
    assert (first.status_code, first.json()) == (200, expected | {"metadata": metadata})
    assert {one.json()["value"] for one in later} == {arm}
    assert client.post("/bandits/offer/rewards", json={"id": id, "reward": 1}).json()["counted"]
    assert client.post("/bandits/offer/decisions", json={"key": "ada"}).json()["arm"] == arm
    assert "ada" not in client.get("/bandits/offer/log").text
    assert client.get("/bandits/offer").json()["settings"]["features"] is None


def test_without_sticky_for_each_evaluation_is_a_decision(client):
    made = [evaluate(client, "banner", targetingKey="ada", **UNUSED).json() for _ in range(40)]
    assert {one["value"] for one in made} == set(ARMS)
    assert [client.post(f"{FLAGS}/banner", json=b).status_code for b in ({}, None)] == [200] * 2
    assert decisions(client, "banner") == 42


def test_a_bandit_takes_its_own_features_and_the_segment(uncompiled, client):
    linear = {"arms": ARMS, "policy": "linear-tracker"}
    client.put("/bandits/shelf", json=linear | {"features": {"age": "number", "town": "text"}})
    assert evaluate(client, "shelf", age=30, town="Graz", segment="eu", **UNUSED).is_success
    log = client.get("/bandits/shelf/log").text
    assert ("Graz" in log, "eu" in log, "ada" in log) == (True, True, False)
    client.put("/bandits/unnamed", json=linear)
    for flag, context, hint in [
        ("shelf", {"age": 30}, "Send town."),
        ("shelf", {"age": "old", "town": "Graz"}, "context.age must be a number"),
        ("unnamed", {"age": 30}, "`features`"),
    ]:
        refusal = evaluate(client, flag, **context).json()
        assert (refusal["errorCode"], hint in refusal["errorDetails"]) == ("INVALID_CONTEXT", True)
    client.patch("/bandits/banner", json={"features": {"age": "number", "town": "text"}})
    assert evaluate(client, "banner", age=30, segment=["not", "one"]).is_success


@pytest.mark.parametrize(
    ("flag", "body", "status", "code"),
    [
        ("ofer", '{"context": {}}', 404, "FLAG_NOT_FOUND"),
        ("x" * 300, '{"context": {}}', 404, "FLAG_NOT_FOUND"),
        ("offer", '{"context": {}}', 400, "TARGETING_KEY_MISSING"),
        ("offer", '{"context": {"targetingKey": ""}}', 400, "TARGETING_KEY_MISSING"),
        ("offer", '{"context": {"targetingKey": {}}}', 400, "INVALID_CONTEXT"),
        ("offer", '{"context": []}', 400, "INVALID_CONTEXT"),
        ("offer", "{", 400, "PARSE_ERROR"),
        (None, "[]", 400, "PARSE_ERROR"),
        (None, '{"context": {"flags": "offer"}}', 400, "INVALID_CONTEXT"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_failures_have_the_status_and_code_that_ofrep_gives_them(client, flag, body, status, code):
    answer = client.post(FLAGS + (f"/{flag}" if flag else ""), content=body)
    found = answer.json()
    assert (answer.status_code, found.get("key"), found["errorCode"]) == (status, flag, code)
    assert found["errorDetails"]
    assert decisions(client, "offer") == 0


def test_a_failing_store_is_a_general_error_that_names_no_file(client, monkeypatch):
    def fail(*_):
        raise db.StoreError("/secret/place is full")

    monkeypatch.setattr(db.Bandit, "transaction", fail)
    for answer in (evaluate(client, "banner"), in_bulk(client)):
        assert (answer.status_code, answer.json()["errorCode"]) == (500, "GENERAL")
        assert "secret" not in answer.text


@pytest.mark.parametrize("written", ["shop/100%25", "shop%2F100%25"])
def test_a_flag_may_have_a_slash_in_its_key(client, written):
    client.put("/bandits/shop%2F100%25", json={"arms": ARMS})
    assert evaluate(client, written).json()["key"] == "shop/100%"
    assert decisions(client, "shop%2F100%25") == 1


def test_bulk_counts_each_flag_once_a_visit(client, sqlite, now):
    first = in_bulk(client, targetingKey="ada")
    with client_of(sqlite) as replica:
        assert in_bulk(replica, targetingKey="ada", **UNUSED).json() == first.json()
    for etag in (first.headers["ETag"], f'"other", W/{first.headers["ETag"]}'):
        again = in_bulk(client, etag, targetingKey="ada")
        assert (again.status_code, again.content) == (304, b"")
    assert (decisions(client, "offer"), decisions(client, "banner")) == (1, 1)
    assert in_bulk(client, first.headers["ETag"], targetingKey="bob").status_code == 200
    now.now += ofrep.VISIT_SECONDS
    later = by_key(in_bulk(client, first.headers["ETag"], targetingKey="ada"))
    assert later["offer"]["value"] == by_key(first)["offer"]["value"]
    assert (decisions(client, "offer"), decisions(client, "banner")) == (3, 3)


def test_a_paused_arm_ends_its_visits(client, now):
    first = in_bulk(client, targetingKey="ada")
    for name, flag in by_key(first).items():
        client.patch(f"/bandits/{name}/arms/{flag['value']}", json={"paused": True})
        after = by_key(in_bulk(client, first.headers["ETag"], targetingKey="ada"))
        assert {flag["value"], after[name]["value"]} == set(ARMS)


def test_a_page_without_a_key_is_known_by_its_etag(client, now):
    first = in_bulk(client)
    assert by_key(first)["offer"]["errorCode"] == "TARGETING_KEY_MISSING"
    assert in_bulk(client, first.headers["ETag"]).status_code == 304
    assert by_key(in_bulk(client))["banner"] != by_key(first)["banner"]
    assert decisions(client, "banner") == 2


def test_bulk_spares_routers_and_flags_that_are_not_listed(client, monkeypatch):
    client.put("/bandits/sms", json={"arms": ARMS, "objective": {"cost": -1}})
    assert "flags:" in by_key(in_bulk(client, targetingKey="ada"))["sms"]["errorDetails"]
    listed = by_key(in_bulk(client, targetingKey="bob", flags=["sms", "gone", "sms"]))
    assert [flag.get("errorCode") for flag in listed.values()] == [None, "FLAG_NOT_FOUND"]
    assert [decisions(client, name) for name in ("sms", "offer", "banner")] == [1, 1, 1]
    monkeypatch.setattr(ofrep, "MAX_FLAGS", 2)
    assert in_bulk(client, targetingKey="eve").status_code == 400
    assert decisions(client, "banner") == 1


def test_either_of_ofreps_headers_carries_the_token(sqlite):
    db.Bandit(ARMS, store=sqlite, name="banner").close()
    headers = [{}, {"X-API-Key": "x" * 16}, {"X-API-Key": CLIENT}]
    headers.append({"Authorization": f"Bearer {CLIENT}"})
    with client_of(sqlite, Tokens(ADMIN, CLIENT)) as client:
        for path in (FLAGS, f"{FLAGS}/banner"):
            assert [client.post(path, headers=h).status_code for h in headers] == [401] * 2 + [
                200
            ] * 2


@pytest.mark.parametrize("tokens", [None, Tokens(ADMIN, CLIENT)])
def test_an_allowed_site_gets_the_applications_routes_and_no_other(sqlite, tokens):
    db.Bandit(ARMS, store=sqlite, name="banner").close()

    def is_open(method, path, origin=SITE):
        asking = {"Origin": origin, "Access-Control-Request-Method": method}
        answer = client.options(path, headers=asking)
        return answer.is_success and answer.headers["Access-Control-Allow-Origin"] == origin

    with client_of(sqlite, tokens) as client:
        for path in (FLAGS, f"{FLAGS}/banner", "/bandits/banner/rewards"):
            assert (is_open("POST", path), is_open("POST", path, SITE + ".net")) == (True, False)
        for method, path in [("GET", "/log"), ("DELETE", ""), ("POST", "/arms")]:
            assert not is_open(method, "/bandits/banner" + path)
        page = {"Origin": SITE, "Authorization": f"Bearer {ADMIN}"}
        assert "Access-Control-Allow-Origin" not in client.get("/bandits", headers=page).headers
        refusal = client.post("/bandits/new/open", json={"arms": ARMS}, headers=page)
        assert (refusal.status_code, refusal.headers["Access-Control-Allow-Origin"]) == (404, SITE)
        if not tokens:  # a form needs no preflight
            assert client.post("/bandits/banner/clock/reset", headers=page).status_code == 403


def test_a_site_is_read_as_a_browser_writes_it():
    assert origin_of("HTTPS://Shop.Example:443/") == SITE
    assert origin_of("http://bücher.example:3000") == "http://xn--bcher-kva.example:3000"
    for site in (
        "*",
        "null",
        "shop.example",
        f"{SITE}/cart",
        "https://*.example",
        f"{SITE},{SITE}",
    ):
        with pytest.raises(db.InputError, match="--allow-origin"):
            origin_of(site)


def test_the_python_provider(sqlite, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    offer = db.Bandit(ARMS, store=sqlite, name="offer", sticky_for=60)
    with ServerThread(sqlite, Tokens(ADMIN, CLIENT)) as server:
        api.set_provider(
            OFREPProvider(server.url, headers_factory=lambda: {"X-API-Key": CLIENT}, timeout=60)
        )
        ask, ada = api.get_client().get_string_details, EvaluationContext("ada", UNUSED)
        details = ask("offer", "default", ada)
        failures = [ask("ofer", "default", ada), ask("offer", "default")]
        api.shutdown()
    assert (details.value, details.reason) == (offer.choose(key="ada").arm, "SPLIT")
    assert offer.reward(details.flag_metadata["id"], 1)
    assert [one.error_code.value for one in failures] == ["FLAG_NOT_FOUND", "TARGETING_KEY_MISSING"]


@installed(EXAMPLE)
def test_the_node_example(sqlite):
    with ServerThread(sqlite, Tokens(ADMIN, CLIENT)) as server:
        environment = os.environ | {"DRIFTBANDIT_URL": server.url, "DRIFTBANDIT_TOKEN": ADMIN}
        shown = json.loads(
            subprocess.check_output(["node", EXAMPLE / "banner.js"], env=environment)
        )
    arms = db.Bandit(store=sqlite, name="colour").stats().arms
    assert {name: arm.rewards for name, arm in arms.items()} == shown
    assert sum(shown.values()) == 200


@contextmanager
def site(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


VISIT = """async ([baseUrl, token]) => {
  const headers = [["Authorization", `Bearer ${token}`]];
  await OpenFeature.setContext({ targetingKey: "ada", flags: ["offer"] });
  const provider = new OFREPWebProvider({ baseUrl, headers, cacheMode: "network-first" });
  await OpenFeature.setProviderAndWait(provider);
  const { value, flagMetadata } = OpenFeature.getClient().getStringDetails("offer", "default");
  const body = JSON.stringify({ id: flagMetadata.id, reward: 1 });
  await fetch(`${baseUrl}/bandits/offer/rewards`, { method: "POST", headers, body });
  return value;
}"""
DELETE = """([baseUrl, token]) => fetch(
  `${baseUrl}/bandits/offer`, { method: "DELETE", headers: { Authorization: `Bearer ${token}` } }
).then(() => "answered", () => "blocked")"""


@installed(WEB)
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_web_provider_in_chromium(sqlite, tmp_path):
    (public := tmp_path / "public").mkdir()
    (public / "index.html").write_text('<!doctype html><script src="page.js"></script>')
    bundler = [WEB / "node_modules/.bin/esbuild", WEB / "page.js", "--bundle", f"--outdir={public}"]
    subprocess.run(bundler, check=True)
    offer = db.Bandit(ARMS, store=sqlite, name="offer", sticky_for=86400)
    tokens = {"DRIFTBANDIT_ADMIN_TOKEN": ADMIN, "DRIFTBANDIT_CLIENT_TOKEN": CLIENT}
    with (
        site(public) as allowed,
        site(public) as other,
        Server(sqlite, "--allow-origin", allowed, **tokens) as server,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(other)
        with pytest.raises(Exception, match="OFREP request failed"):
            page.evaluate(VISIT, [server.url, CLIENT])
        assert offer.stats().decisions == 0
        page.goto(allowed)
        arm = page.evaluate(VISIT, [server.url, CLIENT])
        assert (offer.stats().decisions, offer.stats().arms[arm].rewards) == (1, 1)
        with page.expect_request(lambda r: r.method == "POST" and FLAGS in r.url) as refresh:
            page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        assert "if-none-match" in refresh.value.headers
        assert page.evaluate(DELETE, [server.url, ADMIN]) == "blocked"
    assert offer.choose(key="ada").arm == arm
