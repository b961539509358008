"""The dashboard's page, scripts and data."""

import gzip
import mimetypes
from dataclasses import asdict, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from driftbandit.live.bandit import Bandit
from driftbandit.protocol.results import Change, Timeline
from driftbandit.service import models
from driftbandit.service.answers import answer
from driftbandit.service.paths import BanditName
from driftbandit.service.pool import SLOW_SECONDS, BanditPool
from driftbandit.service.problems import described, is_worse, overdue_arms, problems

STATIC = Path(__file__).parent / "static"
POINTS = 100  # on a chart
MOST_SEGMENTS, MOST_PROBLEMS = 12, 50
_SHOWN_SETTINGS = (
    *("policy", "goal", "minimize", "objective", "guardrails", "shares", "holdout", "baseline"),
    *("sticky_for", "arm_feature_kinds"),
)
# Plotly writes its style sheet into the page.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)


class _Pause(models.ArmChange):
    """A browser cannot put an arm named ".." in a path."""

    arm: str


def add_dashboard_routes(app: FastAPI, pool: BanditPool) -> None:
    # The system's own table may say otherwise, and a browser then refuses to use the file.
    for kind, ending in (("javascript", ".js"), ("css", ".css"), ("html", ".html")):
        mimetypes.add_type(f"text/{kind}", ending)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(STATIC / "index.html", headers={"Content-Security-Policy": _POLICY})

    @app.get("/static/plotly.min.js", include_in_schema=False)
    def plotly_script(request: Request) -> Response:
        script = _compressed_plotly()
        headers = {"Cache-Control": "max-age=86400", "Vary": "Accept-Encoding"}
        if "gzip" in request.headers.get("accept-encoding", ""):
            headers["Content-Encoding"] = "gzip"
        else:
            script = gzip.decompress(script)
        return Response(script, headers=headers, media_type="text/javascript")

    @app.get("/bandits/{name}/dashboard", include_in_schema=False)
    async def data(name: BanditName, segment: str | None = None) -> Response:
        return await pool.call(name, lambda bandit: answer(dashboard_data(bandit, segment)))

    @app.get("/bandits/{name}/dashboard/segments", include_in_schema=False)
    async def segments(name: BanditName) -> Response:
        def results(bandit: Bandit) -> Response:
            return answer([(one, bandit.results(one)) for one in bandit.segments[:MOST_SEGMENTS]])

        return await pool.call(name, results)

    @app.patch("/bandits/{name}/dashboard/arms", include_in_schema=False)
    async def pause(name: BanditName, change: _Pause) -> Response:
        method: Any = Bandit.pause_arm if change.paused else Bandit.resume_arm
        await pool.call(name, lambda bandit: method(bandit, change.arm), SLOW_SECONDS)
        return answer({})

    app.mount("/static", StaticFiles(directory=STATIC))


def dashboard_data(bandit: Bandit, segment: str | None = None) -> dict[str, Any]:
    """Arms are a list, since JavaScript would reorder names that look like numbers."""
    stats, results, settings = bandit.stats(segment), bandit.results(segment), bandit.settings
    timeline, segments, overdue = bandit.timeline(segment), bandit.segments, overdue_arms(stats)
    (firsts, bars), arms = _bars(timeline), []
    lasts = [first - 1 for first in (*firsts, len(timeline.times))[1:]]
    # The latest decisions may be from before a pause, or there may be none.
    is_outdated = not stats.decisions or any(
        arm.paused and arm.share for arm in stats.arms.values()
    )
    for name, arm in stats.arms.items():
        # An arm may be added or removed between the reads.
        row: dict[str, Any] = {"name": name, "traffic": [], "estimates": []}
        row |= {"result": results.arms.get(name), "overdue": name in overdue}
        if firsts and name in timeline.decisions:
            row["traffic"] = np.add.reduceat(timeline.decisions[name], firsts).tolist()
            row["estimates"] = [timeline.estimates[name][last] for last in lasts]
        if is_outdated:
            row["share"] = (
                0.0 if arm.paused else arm.probability if segment or not segments else None
            )
        arms.append(vars(arm) | row)
    now = max(timeline.times, default=0.0)
    return vars(stats) | {
        "arms": arms,
        "bars": bars,
        "results": replace(results, arms={}),
        "problems": list(islice(problems(stats, results, settings, now), MOST_PROBLEMS)),
        "changes": [_listed(change, settings, bool(segments)) for change in stats.changes],
        "settings": {name: settings[name] for name in _SHOWN_SETTINGS},
        "segments": segments,
    }


def _listed(change: Change, settings: dict[str, Any], has_segments: bool) -> dict[str, Any]:
    text = described(replace(change, recovered=False))
    text += " overall" * (has_segments and not change.segment)
    text += ", and has gone back" * change.recovered
    is_standing = change.kind == "mean" and not change.recovered
    tone = ("bad" if is_worse(change, settings) else "good") if is_standing else ""
    return asdict(change) | {"text": text, "tone": tone}


def _bars(timeline: Timeline) -> tuple[list[int], list[tuple[float, float]]]:
    """Each bar's first period, and its span of time. It reaches the next, except when idle."""
    starts, ends = np.array(timeline.starts), np.array(timeline.times)
    if len(starts) < 2 or ends[-1] == starts[0]:
        return [], []
    width, steps = (ends[-1] - starts[0]) / POINTS, np.sort(np.diff(starts))
    usual = steps[(len(steps) - 1) // 2]  # a day, if the counts come by day
    is_idle = np.r_[starts[1:] - ends[:-1] > max(2 * width, 3 * usual), True]
    is_first = np.diff((starts - starts[0]) // width, prepend=-1) > 0
    firsts = np.flatnonzero(is_first | np.roll(is_idle, 1))
    lasts, nexts = np.r_[firsts[1:], len(starts)] - 1, np.r_[starts[firsts[1:]], np.inf]
    own = np.maximum(ends[lasts], starts[firsts] + max(usual, width / 2))
    stops = np.where(is_idle[lasts], np.minimum(own, nexts), nexts)
    return firsts.tolist(), list(zip(starts[firsts].tolist(), stops.tolist(), strict=True))


@cache
def _compressed_plotly() -> bytes:
    from plotly.offline import get_plotlyjs

    return gzip.compress(get_plotlyjs().encode(), 6)
