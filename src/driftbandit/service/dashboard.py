"""The dashboard's page, scripts and data."""

import gzip
import mimetypes
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from driftbandit.live.bandit import Bandit
from driftbandit.service.answers import answer
from driftbandit.service.paths import BanditName
from driftbandit.service.pool import BanditPool

STATIC = Path(__file__).parent / "static"
POINTS = 100  # on a chart
_SHOWN_SETTINGS = ("minimize", "objective", "guardrails", "shares", "holdout", "baseline")
# Plotly writes its style sheet into the page.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)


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

    app.mount("/static", StaticFiles(directory=STATIC))


def dashboard_data(bandit: Bandit, segment: str | None = None) -> dict[str, Any]:
    """Arms are a list, since JavaScript would reorder names that look like numbers."""
    stats, timeline, settings = asdict(bandit.stats(segment)), bandit.timeline(), bandit.settings
    ends = _point_ends(timeline.times)
    starts, arms = [0, *(end + 1 for end in ends[:-1])], []
    for name, arm in stats["arms"].items():
        traffic, estimates = [], []
        if ends and name in timeline.decisions:  # an arm may be removed between the two reads
            traffic = np.add.reduceat(timeline.decisions[name], starts).astype(int).tolist()
            estimates = [timeline.estimates[name][end] for end in ends]
        arms.append(arm | {"name": name, "traffic": traffic, "estimates": estimates})
    return stats | {
        "arms": arms,
        "times": [timeline.times[end] for end in ends],
        "policy": settings["policy"],
        "settings": {name: settings[name] for name in _SHOWN_SETTINGS},
        "segments": bandit.segments,
    }


def _point_ends(times: list[float]) -> list[int]:
    """Recent spans are short, so those that would share a point are drawn as one."""
    if not times:
        return []
    ends, width = [0], (times[-1] - times[0]) / POINTS
    for span, time in enumerate(times):
        if time - times[ends[-1]] > width:
            ends.append(span)
    return [*ends[:-1], len(times) - 1]


@cache
def _compressed_plotly() -> bytes:
    from plotly.offline import get_plotlyjs

    return gzip.compress(get_plotlyjs().encode(), 6)
