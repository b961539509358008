"""`call`, on a `Bandit` and through both clients."""

import asyncio
import time
import urllib.error
from email.utils import formatdate

import httpx
import pytest

import driftbandit as db
from driftbandit.protocol.routing import retry_after
from tests.live.support import wait_for

ARMS = ["first", "second", "third"]
FIRST = {"shares": {"first": (1, None)}}


def totals(bandit):
    return {arm: (one.rewards, one.total) for arm, one in bandit.stats().arms.items()}


def limited(seconds="30"):
    request = httpx.Request("POST", "http://provider.test")
    return httpx.Response(429, headers={"retry-after": seconds}, request=request)


def test_it_falls_back_rewards_each_attempt_and_raises_the_last_failure(client, name):
    bandit, tried = client.bandit(name, ARMS[:2], **FIRST), []

    def send(arm):
        tried.append(arm)
        if arm == "first" or len(tried) > 2:
            raise OSError(arm)
        return "answer"

    assert bandit.call(send, segment="eu") == "answer"
    with pytest.raises(OSError, match="second"):
        bandit.call(send, attempts=5)
    with pytest.raises(OSError, match="first"):
        bandit.call(send, attempts=1)
    assert bandit.call(str.upper) == "FIRST"
    assert totals(bandit) == {"first": (4, 1), "second": (2, 1)}
    assert (bandit.stats().pending, bandit.stats("eu").rewards) == (0, 2)


@pytest.mark.parametrize("raises", [False, True])
def test_a_rate_limit_pauses_its_arm_for_everyone(client, service, name, raises):
    bandit = client.bandit(name, ARMS[:2], **FIRST)

    def send(arm):
        if arm == "second":
            return arm
        return limited().raise_for_status() if raises else limited()

    assert [bandit.call(send) for _ in range(5)] == ["second"] * 5
    assert totals(bandit) == {"first": (1, 0), "second": (5, 5)}
    assert db.Bandit(store=service.store, name=name).probabilities() == {"second": 1.0}
    assert bandit.call(lambda arm: limited()).status_code == 429  # the last arm stays
    client.flush()
    assert not bandit.stats().arms["second"].paused


def test_metrics_are_added_to_a_success(client, name):
    rules = {"objective": {"cost": -1}, "guardrails": {"success": (0.5, None)}}
    bandit = client.bandit(name, ARMS[:2], **rules, **FIRST)

    def send(arm):
        time.sleep(0.01)
        return httpx.Response(503 if arm == "first" else 200, json={"cost": 3})

    assert bandit.call(send, metrics=lambda arm, answer: answer.json()).status_code == 200
    header, rows = bandit.log()
    columns = [header.index(f"metric.{metric}") for metric in ("success", "cost", "seconds")]
    found = [(row[columns[0]], row[columns[1]], row[columns[2]] >= 0.01) for row in rows]
    assert found == [(0, 0, True), (1, 3, True)]
    with pytest.raises(db.InputError, match="gave 'tokens'"):
        bandit.call(str, metrics=lambda *_: {"cost": 1, "tokens": 5})


def test_with_minimize_the_reward_is_the_time_and_a_failure_the_longest():
    bandit = db.Bandit(ARMS[:2], minimize=True, reward_range=(0, 30), **FIRST)
    bandit.call(lambda arm: 1 / (arm == "second") and time.sleep(0.01))
    assert totals(bandit)["first"] == (1, 30)
    assert 0.01 <= totals(bandit)["second"][1] < 30


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"minimize": True}, {}, "reward_range"),
        ({"objective": {"seconds": -1}}, {}, "always fails"),
        ({"objective": {"cost": 1}, "minimize": True}, {"metrics": dict}, "always fails"),
        ({"objective": {"success": 1, "cost": -1}}, {}, "Give 'cost'"),
        ({}, {"metrics": dict}, "needs an objective"),
        ({}, {"metrics": {"cost": 1}}, "must be a function"),
        ({}, {"attempts": 0}, "attempts"),
        ({}, {"fallback": False}, "attempts"),
        ({}, {"segmnt": "eu"}, "segment"),
    ],
)
def test_what_would_mislead_is_refused_before_anything_is_sent(settings, options, message):
    bandit = db.Bandit(ARMS, **settings)
    with pytest.raises(db.InputError, match=message):
        bandit.call(pytest.fail, **options)
    assert bandit.stats().decisions == 0


def test_an_answer_stands_even_if_its_reward_is_refused(clock, caplog):
    bandit = db.Bandit(ARMS, expire_after=5, clock=clock)

    def slow(arm):
        clock.now += 60
        return "answer"

    assert (bandit.call(slow), "was not counted" in caplog.text) == ("answer", True)


@pytest.mark.parametrize("kind", ["memory", "store", "Client", "AsyncClient"])
def test_it_is_awaited_and_a_cancelled_attempt_has_failed(service, name, kind):
    begun = asyncio.Event()

    async def send(arm):
        await asyncio.sleep(0)
        return arm if arm == "second" else 1 / 0

    async def hang(arm):
        begun.set()
        await asyncio.sleep(60)

    async def main():
        async with db.AsyncClient(service.url, timeout=60) as client:
            with db.Client(service.url, timeout=60) as plain:
                if kind == "AsyncClient":
                    bandit = await client.bandit(name, ARMS[:2], **FIRST)
                elif kind == "Client":
                    bandit = plain.bandit(name, ARMS[:2], **FIRST)
                else:
                    where = {"store": service.store, "name": name} if kind == "store" else {}
                    bandit = db.Bandit(ARMS[:2], **where, **FIRST)
                assert await bandit.call(send) == await bandit.call(lambda a: send(a)) == "second"
                task = asyncio.create_task(bandit.call(hang))
                await begun.wait()
                task.cancel()
                with pytest.raises(asyncio.CancelledError):
                    await task
        return bandit if kind == "memory" else db.Bandit(store=service.store, name=name)

    assert totals(asyncio.run(main())) == {"first": (3, 0), "second": (2, 2)}


def test_in_an_outage_a_rate_limit_holds_here_and_ends_on_time(service, connect, name):
    client = connect(service.url)
    bandit, tried = client.bandit(name, ARMS[:2], **FIRST), []

    def send(arm):
        tried.append(arm)
        return limited("1") if len(tried) == 1 else arm

    with service.failing("503"):
        assert [bandit.call(send), bandit.call(send)] == ["second", "second"]
        wait_for(lambda: bandit.call(send) == "first")
    client.flush()
    assert (bandit.stats().arms["first"].paused, bandit.stats().rewards) == (False, len(tried))


def test_retry_after_is_seconds_or_a_date():
    assert retry_after(formatdate(time.time() + 100, usegmt=True)) == pytest.approx(100, abs=5)
    assert [retry_after(text) for text in ("7", " 0.5", "99999999")] == [7, 0.5, 3600]
    for nothing in (None, "", "soon", "0", "-3", "nan", "Sun, 06 Nov 1994 08:49:37 GMT"):
        assert retry_after(nothing) is None


def test_an_error_that_is_itself_the_response_is_understood():
    def send(arm):
        raise urllib.error.HTTPError("http://provider.test", 429, "", {"Retry-After": "9"}, None)

    with pytest.raises(urllib.error.HTTPError):
        (bandit := db.Bandit(ARMS)).call(send)
    assert len(bandit.probabilities()) == 1
