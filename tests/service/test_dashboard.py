"""The dashboard and the API page, in real Chromium."""

import json
import random
import re
import shutil
import time
from functools import partial
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

import driftbandit as db
from tests.live import support
from tests.live.support import DAY, Clock, convert, frozen, wait_for
from tests.service.server import Server, ServerThread

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")

ADMIN, CLIENT, MARKUP = "a" * 16, "c" * 16, "<img src=x onerror=alert(1)>"
PHONE = {"width": 390, "height": 800}
expect.set_options(timeout=60_000)


def play(bandit, pays, rounds):
    with bandit.transaction():  # one sync of the disk
        support.play(bandit, pays, rounds)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('dashboard')}/store.db"


@pytest.fixture(scope="module")
def server(store):
    play(db.Bandit(["one", "two"], store=store, name="!first"), "one".__eq__, 7)
    with Server(store, DRIFTBANDIT_ADMIN_TOKEN=ADMIN, DRIFTBANDIT_CLIENT_TOKEN=CLIENT) as server:
        yield server


@pytest.fixture(scope="module")
def context():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context(
            locale="de-DE", permissions=["clipboard-read", "clipboard-write"]
        )


@pytest.fixture
def page(context, server):
    """A tab that may reach nothing but the server, and must have no error in a script."""
    page, faults = context.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.route(
        lambda url: not url.startswith(server.url),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def show(page, server):
    def show(name):
        page.goto(f"{server.url}/#{urlencode({'bandit': name})}")
        sign_in(page, ADMIN)
        expect(page.locator("#view")).to_be_visible()

    return show


def sign_in(page, token):
    page.fill("#token", token)
    page.click("#login button")


def names(page):
    return page.locator("#arms bdi").all_text_contents()


def test_names_stay_text_even_with_a_slash_or_dots(store, page, show):
    arms = [MARKUP, '<a href="/docs">link</a>', "..", "constructor"]
    bandit = db.Bandit(arms, seed=0, store=store, name="<b>eu/shop #1")
    play(bandit, MARKUP.__eq__, 400)
    show("<b>eu/shop #1")
    expect(page.locator("#counts")).to_contain_text("decisions400")
    expect(page.locator("#shares .legendtext")).to_have_count(4)
    expect(page.locator("#estimates .legendtext").nth(1)).to_have_text(arms[1])
    assert names(page) == arms
    assert page.locator("main img, main b, main a").count() == 0
    for place in (2, 0):
        (row := page.locator("#arms tr").nth(place)).get_by_text("Pause").dblclick()
        expect(row).to_contain_text("paused")
    expect(row.locator("[data-label=Share]")).to_have_text("0%")


def test_a_latency_is_shown_as_a_cost_and_its_change_in_full(store, page, show):
    rng, usual = random.Random(0), {"near": 120, "far": 200}
    bandit = db.Bandit(list(usual), seed=0, store=store, name="latency", minimize=True)
    play(bandit, lambda arm: rng.gauss(usual[arm], 1), 600)
    show("latency")
    expect(page.locator("#goal")).to_contain_text("Minimises the cost: lower is better")
    expect(page.locator("#estimates-title")).to_contain_text("lower is better")
    expect(page.locator("#changes")).to_have_text("None so far.")
    play(bandit, lambda arm: rng.gauss(900 if arm == "near" else 200, 0.1), 4000)
    expect(page.locator("#changes .bad")).to_contain_text("near rose from 120 to 900")


def test_a_fall_is_listed_and_then_its_recovery(store, page, show):
    rng, rates = random.Random(0), {"north": 0.9, "south": 0.6}
    bandit = db.Bandit(list(rates), seed=0, store=store, name="fall")
    for rates["north"] in (0.9, 0.1):
        play(bandit, lambda arm: rng.random() < rates[arm], 2500)
    show("fall")
    expect(page.locator("#changes .bad")).to_contain_text("north fell from 0.")
    expect(page.locator("#changes")).to_contain_text("south took most of the traffic")
    expect(page.locator("#problems")).to_contain_text("north fell from 0.")
    before, after = page.locator("#changes .bad").inner_text().split("from ")[1].split(" to ")
    assert float(before) > 0.85
    assert float(after) < 0.35  # of a dozen rewards or so, with a standard error of 0.09
    rates["north"] = 0.9
    play(bandit, lambda arm: rng.random() < rates[arm], 4000)
    expect(page.locator("#changes")).to_contain_text("and has gone back")
    expect(page.locator("#problems")).to_have_text("Nothing is known to be broken.")


def test_two_hundred_arms_can_be_sorted_searched_and_hovered(store, page, show):
    arms = [f"offer {number}" for number in range(200)]
    bandit = db.Bandit(arms, seed=0, store=store, name="many")
    play(bandit, "offer 117".__eq__, 4000)
    show("many")
    expect(page.locator("#listed")).to_have_text("Showing 20 of 200 arms.")
    assert names(page)[0] == "offer 117"
    expect(page.locator("#shares .legendtext").first).to_have_text("offer 117")
    expect(page.locator("#shares .legendtext").last).to_have_text("192 others")

    def hover(x):  # again if need be, since the chart may move under a pointer that stands still
        page.mouse.move(0, 0)
        expect(page.locator("#estimates .hoverlayer")).to_be_empty()
        page.locator("#estimates .nsewdrag").hover(force=True, position={"x": x, "y": 50})
        page.wait_for_timeout(100)  # Plotly draws a label at most every 50 ms
        return "offer 117" in page.locator("#estimates .hoverlayer").text_content()

    for x in (20, 70, 120):  # one of these lies far from every point
        wait_for(partial(hover, x), 30)
    page.click("#columns >> text=Arm")
    assert names(page) == arms[:20]
    page.click("#more")
    assert names(page) == arms
    page.fill("#search", "ER 19")
    assert names(page) == ["offer 19", *arms[190:]]
    expect(page.locator("#estimates .legendtext").first).to_have_text("offer 19")


def test_metrics_guardrails_lift_and_segments_fit_a_phone(store, page, show):
    rng, long = random.Random(0), "x" * 120
    bandit = db.Bandit(
        ["good", long],
        seed=0,
        store=store,
        name="router",
        objective={"success": 1, "cost": -20},
        guardrails={"success": (0.8, None)},
        holdout=0.3,
        baseline=long,
    )
    page.set_viewport_size(PHONE)
    show("router")
    expect(page.locator("#earned")).to_contain_text("too early to tell")
    expect(page.locator("#headline")).to_have_text("No result yet")
    expect(page.locator("#arms [data-label=Estimate]").first).to_have_text("unknown")
    expect(page.locator("#shares")).to_contain_text("Waiting for traffic")
    for segment in ["eu"] * 700 + ["us & ca"] * 300:
        made = bandit.choose(segment=segment)
        success = rng.random() < (0.95 if made.arm == "good" else 0.4)
        bandit.reward(made.id, {"success": success, "cost": 0.002})
    expect(page.locator("#counts")).to_contain_text("decisions1,000")
    lift = page.locator("#earned > div").nth(1)
    expect(lift.locator(".good")).to_contain_text("+0.")
    expect(lift).to_contain_text("for each decision, where the holdout has about 0.")
    expect(page.locator("#goal")).to_contain_text("success − 20 × cost")
    expect(page.locator("#arms tr").last).to_contain_text("breaks success")
    expect(page.locator("#arms [data-label=cost]").first).to_have_text("0.002")
    edges = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    assert max(page.locator("td, th, td button").evaluate_all(edges)) <= PHONE["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.select_option("#segment", "us & ca")
    expect(page.locator("#counts")).to_contain_text("decisions300")
    page.reload()
    expect(page.locator("#counts")).to_contain_text("decisions300")
    expect(page.locator("#bandit")).to_have_value("router")


def test_an_admin_pauses_resumes_adds_and_limits_arms(store, page, show):
    bandit = db.Bandit(["a", "b"], store=store, name="admin", shares={"b": (0.3, None)})
    show("admin")
    first, second = page.locator("#arms tr").nth(0), page.locator("#arms tr").nth(1)
    first.get_by_text("Pause").click()
    expect(first).to_contain_text("paused")
    assert bandit.stats().arms["a"].paused
    second.get_by_text("Pause").click()
    expect(page.locator("#refusal")).to_contain_text("only one left")
    first.get_by_text("Resume").click()
    expect(first).not_to_contain_text("paused")
    page.fill("#new-arm", "c")
    page.dblclick("#add button")
    expect(page.locator("#arms bdi")).to_have_text(["c", "a", "b"])
    expect(page.locator("#refusal")).to_be_hidden()

    first = page.locator("#arms tr").nth(1)
    first.get_by_text("Limits").click()
    page.fill("#least", "80")
    page.click("text=Save")
    expect(page.locator("#limits-refusal")).to_contain_text("110%, which is more than 100%")
    page.fill("#least", "7")
    page.fill("#greatest", "50")
    page.click("text=Save")
    expect(first).to_contain_text("7% to 50%")
    assert bandit.settings["shares"] == {"a": (0.07, 0.5), "b": (0.3, None)}


def test_a_frozen_service_shows_at_once_and_never_another_bandits_figures(
    store, server, page, show
):
    play(db.Bandit(["a", "b"], store=store, name="other"), "a".__eq__, 55)
    show("other")
    with frozen(server.process.pid):
        # It is due after 6 s, and the request itself is given up after 15 more.
        expect(page.locator("#fault")).to_contain_text("not answering", timeout=14_000)
        expect(page.locator("#fault")).to_contain_text("These figures are from")
    expect(page.locator("#fault")).to_be_hidden()

    page.route("**/bandits**", lambda route: route.abort())
    page.route("**/bandits/**", lambda route: route.abort())
    page.select_option("#bandit", "!first")
    expect(page.locator("#view")).to_be_hidden()
    expect(page.locator("#fault")).to_have_text("The service is not answering.")
    page.unroute("**/bandits**")
    page.unroute("**/bandits/**")
    expect(page.locator("#counts")).to_contain_text("decisions7")


def test_a_pause_that_gets_no_answer_may_have_been_applied(store, page, show):
    db.Bandit(["a", "b"], store=store, name="unsure")
    show("unsure")
    page.route("**/dashboard", lambda route: route.abort())
    page.route("**/dashboard/arms", lambda route: (route.fetch(), route.abort()))
    (row := page.locator("#arms tr").first).get_by_text("Pause").click()
    expect(page.locator("#refusal")).to_contain_text("may have been applied")
    page.unroute("**/dashboard")
    expect(row).to_contain_text("paused")
    expect(page.locator("#refusal")).to_be_hidden()


def test_a_shop_with_nightly_orders_shows_its_winner_and_what_it_earned(store, page, show):
    clock, rates = Clock(), {"old": 0.04, "new": 0.12}
    clock.now = time.time() - 10 * DAY
    bandit = db.Bandit(rates, seed=0, store=store, name="shop", clock=clock, floor=0.2)
    with bandit.transaction():
        convert(bandit, clock, lambda arm, _: rates[arm], lambda *a: -a[2] % DAY, 8000, 100)
    show("shop")
    expect(page.locator("#headline")).to_have_text("Ship new")
    best, results = page.locator("#comparison tbody tr").first, bandit.results()
    expect(best).to_contain_text("over 99%")
    shown = best.locator(".good").last.inner_text().split()[0]
    assert float(shown) == pytest.approx(results.arms["new"].difference, rel=0.01)
    earned = page.locator("#earned dd span").inner_text().split()[0].replace("\N{MINUS SIGN}", "-")
    assert float(earned) == pytest.approx(results.gain.value, rel=0.01)
    tops = [page.locator(f"#{id}").bounding_box()["y"] for id in ("problems", "headline", "earned")]
    assert tops == sorted(tops)


def test_a_guardrail_is_named_with_its_segments_and_each_has_its_own_figures(store, page, show):
    settings = {"objective": {"revenue": 1}, "guardrails": {"success": (0.9, None)}}
    bandit = db.Bandit(["a", "b"], "uniform", 0, store=store, name="by segment", **settings)
    with bandit.transaction():
        for segment in "vwxyz" * 300:
            made = bandit.choose(segment=segment)
            revenue = (1.85 if segment == "v" else 4) + (made.arm == "a")
            success = made.arm == "b" or segment == "v"
            bandit.reward(made.id, {"revenue": revenue, "success": success})
    show("by segment")
    expect(page.locator("#problems")).to_have_text(
        "a breaks its guardrail on success in w, x, y, z."
    )
    expect(page.locator("#by-segment tbody tr")).to_have_count(5)
    page.click("#by-segment a")
    expect(page.locator("#arms [data-label=revenue]")).to_have_text(["2.85", "1.85"])
    expect(page.locator("#problems")).to_have_text("Nothing is known to be broken.")
    page.evaluate("location.hash = 'bandit=by+segment&segment=nowhere'")
    expect(page.locator("#fault")).to_contain_text("has seen no 'nowhere'")
    page.select_option("#segment", "w")
    expect(page.locator("#problems")).to_contain_text("in w.")


def test_rows_keep_still_under_traffic(store, page, show):
    bandit = db.Bandit(map(str, range(12)), seed=0, store=store, name="still")
    play(bandit, "3".__eq__, 100)
    show("still")
    (button := page.locator("#arms tr").nth(5).get_by_text("Pause")).hover()
    order, place = names(page), button.bounding_box()
    play(bandit, "11".__eq__, 900)
    expect(page.locator("#counts")).to_contain_text("decisions1,000")
    assert names(page) == order
    assert button.bounding_box() == pytest.approx(place, abs=1)


@pytest.mark.parametrize("step", [0.001, 0.5])
def test_idle_time_is_a_gap_and_time_labels_do_not_overlap(step, store, page, show):
    clock = Clock()
    bandit = db.Bandit(["a"], seed=0, store=store, name=f"idle {step}", clock=clock)
    for arms, idle in ((["b"], 840), (["c"], 0)):
        convert(bandit, clock, lambda *_: 0.5, lambda *_: 0, 400, step, zeros=True)
        bandit.add_arm(*arms)
        clock.now += idle * step
    page.set_viewport_size(PHONE)
    show(f"idle {step}")
    edges = "all => all.map(one => one.getBoundingClientRect()).map(box => [box.left, box.right])"
    bars = page.locator("#shares .trace").first.locator(".point path")
    expect(bars.first).to_be_visible()
    covered = sum(right - left for left, right in bars.evaluate_all(edges))
    width = page.locator("#shares .nsewdrag").bounding_box()["width"]
    assert covered / width == pytest.approx(800 / 1640, abs=0.05)
    labels = [x for label in page.locator("#shares .xtick text").evaluate_all(edges) for x in label]
    assert len(labels) >= 2
    assert labels == sorted(labels)


def test_an_arm_is_added_with_its_features(store, page, show):
    features = {"a": {"price": 1, "colour": "red"}}
    bandit = db.Bandit(["a"], "linear-tracker", store=store, name="featured", arm_features=features)
    show("featured")
    for field, text in (("#new-arm", "b"), ("[name=price]", "2.5"), ("[name=colour]", "blue")):
        page.fill(field, text)
    page.click("#add-button")
    expect(page.locator("#arms tr")).to_have_count(2)
    assert bandit.settings["arm_features"]["b"] == {"price": 2.5, "colour": "blue"}


def test_the_empty_page_gives_a_command_and_a_deleted_bandit_leaves_nothing(context, sqlite):
    with ServerThread(sqlite) as server, context.new_page() as page:
        page.goto(server.url)
        page.click("#copy")
        command = page.evaluate("navigator.clipboard.readText()")
        url, body = re.fullmatch(r"curl -X PUT (\S+) .* -d '(.*)'", command).groups()
        for each in (url, f"{url}-2"):
            assert page.request.put(each, data=json.loads(body)).status == 201
        expect(page.locator("#arms bdi")).to_have_text(["red", "blue"])
        page.request.delete(url)
        expect(page.locator("#fault")).to_contain_text("banner")
        expect(page.locator("#view")).to_be_hidden()


def test_a_bad_token_gets_a_message_and_another_try(server, page):
    page.goto(server.url)
    for token, message in [
        ("w" * 16, "That token is wrong"),
        ("пароль€" * 3, "only ASCII"),
        (CLIENT, "not the admin token"),
    ]:
        sign_in(page, token)
        expect(page.locator("#fault")).to_contain_text(message)
    sign_in(page, ADMIN)
    expect(page.locator("#counts")).to_contain_text("decisions7")
    page.click("#logout")
    expect(page.locator("#login")).to_be_visible()
    expect(page.locator("#view")).to_be_hidden()
    expect(page).to_have_title("driftbandit")


def test_the_api_page_works_with_nothing_but_the_server(server, page):
    page.goto(f"{server.url}/docs")
    expect(page.locator(".opblock-summary-path").first).to_contain_text("/decisions")


def test_the_printed_link_signs_in_and_leaves_no_token_in_the_address(page, server):
    page.goto(f"{server.url}/#token={ADMIN}")
    expect(page.locator("#view")).to_be_visible()
    assert ADMIN not in page.url
    assert ADMIN not in server.printed.read_text()  # it was given, and not generated
