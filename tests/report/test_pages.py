import re
import shutil
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import driftbandit as db
from tests.logs.simulated import collect, periods

NAMES = ["<script>alert(1)</script>", r"$\frac{a & b$", "_名前" + "long" * 40]
KINDS = ["compare", "diagnose", "replay", "sweep"]


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    means = [[0.8, 0.5, 0.3], [0.2, 0.5, 0.3]]
    pd.DataFrame(means, columns=NAMES).assign(pulls=500).to_csv(folder / "<b>.csv", index=False)
    [log] = collect(periods(6000, *means), "uniform", 1, seed=0, batch=1000)
    rows = {"time": log.times.values, "arm": np.array(NAMES)[log.chosen], "reward": log.rewards}
    grid = [{"name": "ucb", "exploration": [0.1, 2]}]
    results = {
        "compare": db.simulate(folder / "<b>.csv", ["ucb", "uniform"], runs=3),
        "diagnose": db.diagnose(rows),
        "replay": db.replay(rows, [f"always:{name}" for name in NAMES], uniform=True),
        "sweep": db.sweep({"scenarios": str(folder / "<b>.csv"), "policies": grid}, folder / "c"),
    }
    for kind, result in results.items():
        db.write_report(result, folder / f"{kind}.html")
    return {kind: folder / f"{kind}.html" for kind in results}


def drawn_words(page):
    """The text of each figure. A figure that is not well-formed XML fails."""
    figures = re.findall(r'svg\+xml;base64,([^"]+)', page.read_text())
    return ["".join(ElementTree.fromstring(b64decode(svg)).itertext()) for svg in figures]


@pytest.mark.parametrize("kind", KINDS[:3])
def test_names_stay_text(pages, kind):
    html = pages[kind].read_text()
    assert "&lt;script&gt;" in html
    assert "<script" not in html
    assert "<b>" not in html
    assert NAMES[1] in "".join(drawn_words(pages[kind]))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.xdist_group("browser")
@pytest.mark.parametrize("width", [360, 1200])
def test_pages_fit_the_screen_and_load_nothing(pages, browser, width):
    tab, asked = browser.new_page(viewport={"width": width, "height": 800}), []
    tab.on("request", lambda request: asked.append(request.url))
    for page in pages.values():
        tab.goto(page.as_uri())
        overflowing = "all => all.filter(e => e.scrollWidth > e.clientWidth).length"
        assert tab.eval_on_selector_all("html, .scroll", overflowing) == 0, page.name
        widths = tab.eval_on_selector_all("img:visible", "all => all.map(e => e.naturalWidth)")
        assert 0 < min(widths) <= max(widths) <= width, page.name
        tab.emulate_media(media="print")
        printed = tab.eval_on_selector_all("img:visible", "all => all.map(e => e.naturalWidth)")
        assert (len(printed), min(printed) > 700) == (len(widths), True), page.name
        tab.emulate_media(media="screen")
    assert [url for url in asked if url[:5] != "data:"] == [p.as_uri() for p in pages.values()]


@pytest.mark.parametrize(
    "rows",
    [
        {"time": ["2024-01-01"], "arm": ["a"], "reward": [1]},
        {"time": np.arange(900) / 1e3 + 1.7e9, "arm": np.arange(900) % 30, "reward": -2.5},
    ],
    ids=["one row", "many arms in one second"],
)
def test_odd_logs_get_a_report(rows, tmp_path):
    for result in db.diagnose(rows), db.replay(rows, ["uniform"], uniform=True):
        db.write_report(result, tmp_path / "out.html")
        assert result.sentences[0] in (tmp_path / "out.html").read_text()


def test_what_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(db.InputError, match="not a dict"):
        db.write_report({}, tmp_path / "out.html")
    found = db.diagnose({"time": [1], "arm": ["a"], "reward": [1]})
    with pytest.raises(db.InputError, match="Cannot write"):
        db.write_report(found, tmp_path / "nowhere" / "out.html")


@pytest.mark.xdist_group("browser")
def test_a_page_is_dark_on_a_dark_screen_and_light_on_paper(pages, browser):
    tab = browser.new_page(color_scheme="dark")
    tab.goto(pages["compare"].as_uri())
    paper = "getComputedStyle(document.body).backgroundColor"
    assert tab.evaluate(paper) == "rgb(20, 20, 20)"
    tab.emulate_media(media="print")
    assert tab.evaluate(paper) == "rgb(255, 255, 255)"


def test_a_warning_stands_beside_the_verdict_and_only_there(tmp_path):
    db.write_report(db.diagnose({"arm": ["a"] * 4, "reward": [0, 1] * 2}), tmp_path / "page.html")
    top, rest = (tmp_path / "page.html").read_text("utf-8").split("<section>", 1)
    assert "only one arm" in top
    assert "only one arm" not in rest


@pytest.mark.xdist_group("browser")
def test_numbers_have_labels_on_a_phone_and_settings_do_not_break_in_print(pages, browser):
    tab = browser.new_page(viewport={"width": 360, "height": 800})
    tab.goto(pages["compare"].as_uri())
    labels = "all => all.map(e => getComputedStyle(e, '::before').content)"
    assert tab.eval_on_selector_all("tr:first-child td:nth-child(2)", labels)[0] == '"regret"'
    tab.goto(pages["sweep"].as_uri())
    broken = """all => all.flatMap(e => [...e.childNodes]).filter(node => {
        const range = new Range(), at = node.data?.search(/\\w+=[\\d.]+/) ?? -1;
        if (at < 0) return false;
        range.setStart(node, at);
        range.setEnd(node, at + node.data.match(/\\w+=[\\d.]+/)[0].length);
        return range.getClientRects().length > 1 }).length"""
    for media in "screen", "print":
        tab.emulate_media(media=media)
        assert tab.eval_on_selector_all("td", broken) == 0
