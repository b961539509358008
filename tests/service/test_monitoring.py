"""Alerts, the webhook, metrics and the rules for Prometheus."""

import json
import random
import re
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

import driftbandit as db
from driftbandit.protocol.results import Change
from driftbandit.service import metrics, webhook
from driftbandit.service.alerts import Alerts
from driftbandit.service.pool import BanditPool
from driftbandit.service.webhook import Webhook
from tests.live.support import play, wait_for
from tests.service.server import Server

RULES = Path(__file__).parents[2] / "prometheus"
FALL = Change("mean", 1_800_000_000.0, "<!north>", 0.95, 0.0)


@contextmanager
def receiver(*statuses, gate=None):
    """A loopback webhook that answers with these statuses and then 200. Status 0 hangs up."""
    bodies, left = [], list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if gate:
                gate.wait()
            if status := left.pop(0) if left else 200:
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/secret", bodies
        finally:
            server.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def samples(text):
    families = text_string_to_metric_families(text)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


def test_one_outage_gives_one_alert_across_replicas(sqlite):
    rng, rates = random.Random(0), {"north": 0.95, "south": 0.7}
    db.Bandit(list(rates), seed=0, store=sqlite, name="sms").close()
    with (
        receiver() as (url, bodies),
        Server(sqlite, "--webhook", url) as first,
        Server(sqlite, DRIFTBANDIT_WEBHOOK=url) as second,
    ):
        for rates["north"], posts in ((0.95, 0), (0.0, 1), (0.95, 2)):
            for turn in range(200):
                asked, told = (first, second) if turn % 2 else (second, first)
                batch = {"requests": [{}] * 20}
                made = asked.client.post("/bandits/sms/decisions/batch", json=batch).json()
                rewards = [
                    {"id": one["id"], "reward": rng.random() < rates[one["arm"]]}
                    for one in made["decisions"]
                ]
                told.client.post("/bandits/sms/rewards/batch", json={"rewards": rewards})
            wait_for(lambda posts=posts: len(bodies) >= posts, 30)
            scraped = [samples(each.client.get("/metrics").text) for each in (first, second)]
            key = "driftbandit_change_recovered", "north", "sms", "worse", "", ""
            assert [each.get(key) for each in scraped] == [posts - 1 if posts else None] * 2
        logged = [one for one in first.lines() + second.lines() if one["message"] == "change"]
    assert [(b["bandit"], b["arm"], b["recovered"]) for b in bodies] == [
        ("sms", "north", False),
        ("sms", "north", True),
    ]
    assert bodies[0]["before"] == pytest.approx(0.95, abs=0.02)
    assert bodies[0]["after"] < bodies[0]["before"]
    assert scraped[0]["driftbandit_change_after", *key[1:]] < 0.3
    assert sorted((line["level"], line["arm"]) for line in logged) == [
        ("info", "north"),
        ("warning", "north"),
    ]
    assert sum(each["driftbandit_changes_total", "false"] for each in scraped) == 1


@pytest.mark.parametrize(
    ("statuses", "attempts", "outcome"),
    [
        ((503, 0), 3, "delivered"),
        ((429, 500, 500), 3, "failed"),
        ((404,), 1, "failed"),
        ((307,), 1, "failed"),
    ],
)
def test_retries_are_bounded_and_keep_the_url_secret(statuses, attempts, outcome, caplog):
    with receiver(*statuses) as (url, bodies):
        told = Alerts(hook := Webhook(url, retry_seconds=(0.01, 0.01)))
        told("sms", FALL)
        wait_for(lambda: hook.outcomes.total(), 30)
        told.close()
    assert +hook.outcomes == {outcome: 1}
    assert bodies == [bodies[0]] * attempts
    assert bodies[0]["text"] == "sms: &lt;!north&gt; fell from 0.95 to 0"
    assert "secret" not in str([vars(record) for record in caplog.records])


def test_a_hung_receiver_blocks_no_caller_and_the_queue_is_bounded(monkeypatch):
    monkeypatch.setattr(webhook, "MAX_WAITING", 3)
    with receiver(gate=(gate := threading.Event())) as (url, bodies):
        told = Alerts(hook := Webhook(url))
        told("sms", FALL)
        wait_for(lambda: bodies, 30)
        for _ in range(10):
            told("sms", FALL)
        assert +hook.outcomes == {"dropped": 7}
        gate.set()
        wait_for(lambda: hook.outcomes["delivered"] == 4, 30)
        told.close()


@pytest.mark.parametrize("url", ["", "localhost/hook", "ftp://localhost/", "http://", "http://[x"])
def test_a_bad_url_is_refused(url):
    with pytest.raises(db.InputError, match="--webhook"):
        Webhook(url)


def scrape(pool):
    pool.compiled = True
    return samples(generate_latest(metrics.new_registry(pool)).decode())


def test_many_bandits_and_arms_give_few_series(sqlite, monkeypatch):
    monkeypatch.setattr(metrics, "MAX_ARMS", 4)
    for number in range(12):
        db.Bandit(["a", "b"], store=sqlite, name=str(number)).close()
    pool = BanditPool(sqlite, max_open=3)
    for name in "5678":
        pool.use(name, db.Bandit.choose)
    found = scrape(pool)
    assert (found["driftbandit_bandits",], found["driftbandit_bandits_reported",]) == (12, 2)
    assert {key[2] for key in found if key[0] == "driftbandit_decisions_total"} == {"7", "8"}
    assert {key[1] for key in found if key[0] == "driftbandit_expired_total"} == {"6", "7", "8"}
    assert pool.open_names() == ["6", "7", "8"]


def test_guardrails_lift_and_a_rising_cost_are_reported(sqlite):
    options = {"objective": {"ms": 1}, "guardrails": {"ms": (None, 500)}, "holdout": 0.5}
    bandit = db.Bandit(["a", "b"], seed=0, store=sqlite, name="api", minimize=True, **options)
    rng = random.Random(0)
    for level in (120, 900):
        play(bandit, lambda arm, level=level: {"ms": rng.gauss(level, 1)}, 400)
    found = scrape(BanditPool(sqlite))
    assert found["driftbandit_change_after", "a", "api", "worse", "", ""] == pytest.approx(
        900, abs=1
    )
    assert found["driftbandit_guardrails_met", "api"] == 0
    assert found["driftbandit_guardrail_broken", "b", "api", "ms"] == 1
    assert found["driftbandit_lift", "api", "high"] > found["driftbandit_lift", "api", "low"]
    total = sum(found["driftbandit_reward_amount", arm, "api"] for arm in "ab")
    assert total == pytest.approx(400 * 1020, rel=1e-3)


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
@pytest.mark.parametrize("command", ["check rules alerts.yml", "test rules alerts.test.yml"])
def test_promtool_accepts_the_rules(command):
    subprocess.run(["promtool", *command.split()], cwd=RULES, check=True)


def test_each_rule_is_tested_and_uses_metrics_that_exist(sqlite):
    rules, tests = ((RULES / name).read_text() for name in ("alerts.yml", "alerts.test.yml"))
    assert set(re.findall(r"alert: (\w+)", rules)) == set(re.findall(r"alertname: (\w+)", tests))
    registry = metrics.new_registry(BanditPool(sqlite))
    metrics.MetricsMiddleware(None, registry)
    with receiver() as (url, _):
        registry.register(told := Alerts(Webhook(url)))
        offered = set(re.findall(r"# TYPE (\w+)", generate_latest(registry).decode()))
        told.close()
    used = {re.sub("_(count|bucket)$", "", name) for name in re.findall(r"driftbandit_\w+", rules)}
    assert used <= offered


def test_segments_are_named_in_metrics_and_alerts_within_bounds(sqlite, monkeypatch):
    monkeypatch.setattr(metrics, "MAX_NAMED", 3)
    settings = {"objective": {"sold": 1}, "guardrails": {"ms": (None, 500)}}
    with receiver() as (url, bodies):
        told = Alerts(Webhook(url))
        options = {"store": sqlite, "name": "api", "on_change": lambda one: told("api", one)}
        bandit = db.Bandit(["a", "b"], "uniform", 0, **options, **settings)
        for slow in ("", "w", "wxyz"):
            for segment in "vwxyz" * 150:
                made = bandit.choose(segment=segment)
                is_slow = made.arm == "a" and segment in slow
                bandit.reward(made.id, {"sold": 1, "ms": 9000 if is_slow else 100})
        told.close()
    assert (bodies[0]["segment"], bodies[0]["metric"]) == ("w", "ms")
    assert re.fullmatch(r"api: a breaks its guardrail on ms in w: .*, limit 500", bodies[0]["text"])
    found = scrape(BanditPool(sqlite))
    assert found["driftbandit_guardrail_broken", "a", "api", "ms"] == 1
    assert [key[-1] for key in found if key[0].endswith("broken_in")] == list("wxy")


def test_results_and_rewards_that_wait_are_reported(sqlite):
    rng, bandit = random.Random(0), db.Bandit(["a", "b"], "uniform", 0, store=sqlite, name="api")
    play(bandit, lambda arm: rng.random() < (0.9 if arm == "a" else 0.1), 300)
    bandit.reward("local-1", 1, wait=True)
    found = scrape(pool := BanditPool(sqlite))
    assert (found["driftbandit_winner", "a", "api"], found["driftbandit_waiting", "api"]) == (1, 1)
    assert found["driftbandit_chance_best", "b", "api"] < 0.01
    assert found["driftbandit_gain", "api", "value"] == bandit.results().gain.value
    for made in bandit.choose_many(1000):
        bandit.cancel(made.id) if made.arm == "a" else bandit.reward(made.id, 0)
    assert scrape(pool)["driftbandit_mismatched", "b", "api"] == 1


def test_a_standing_fall_is_reported_though_a_later_one_has_gone_back(sqlite):
    rng, bandit = random.Random(0), db.Bandit(["a"], "uniform", store=sqlite, name="api")
    with bandit.transaction():
        for rate in (0.95, 0.7, 0.1, 0.7):
            play(bandit, lambda arm, rate=rate: rng.random() < rate, 1000)
    found, labels = scrape(BanditPool(sqlite)), ("a", "api", "worse", "", "")
    assert found["driftbandit_change_recovered", *labels] == 0
    assert found["driftbandit_change_after", *labels] == pytest.approx(0.7, abs=0.05)


def test_cancelling_lowers_no_counter(sqlite):
    bandit, pool = db.Bandit(["a"], store=sqlite, name="api"), BanditPool(sqlite)
    made = bandit.choose_many(3)
    bandit.cancel(made[0].id)
    found = scrape(pool)
    assert [found[f"driftbandit_{n}_total", "a", "api"] for n in ("decisions", "cancelled")] == [
        3,
        1,
    ]


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_promtool_accepts_the_metrics(sqlite):
    play(db.Bandit(["a", "b"], store=sqlite, holdout=0.5), "a".__eq__, 100)
    (pool := BanditPool(sqlite)).compiled = True
    registry = metrics.new_registry(pool)
    scope = {"method": "GET", "path": "/"}
    metrics.MetricsMiddleware(None, registry)._note(scope, 200, 0.01)
    registry.register(Alerts())
    subprocess.run(["promtool", "check", "metrics"], input=generate_latest(registry), check=True)
