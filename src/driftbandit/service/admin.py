"""The routes that operators call: bandits, their arms and their logs."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import AwareDatetime

from driftbandit.errors import InputError
from driftbandit.live.bandit import Bandit
from driftbandit.protocol.results import Timeline
from driftbandit.protocol.values import described
from driftbandit.protocol.wire import LogFormat
from driftbandit.service import models
from driftbandit.service.answers import answer
from driftbandit.service.exports import exported
from driftbandit.service.methods import given
from driftbandit.service.paths import BanditName
from driftbandit.service.pool import SLOW_SECONDS, BanditPool

_EXAMPLE = "2027-01-01T00:00:00Z"
_WANTED = described(f"a time with its zone, such as {_EXAMPLE} (write a + as %2B)")
_Moment = Annotated[AwareDatetime, _WANTED, Query(examples=[_EXAMPLE])]
_MomentOrNone = Annotated[AwareDatetime | None, _WANTED, Query(examples=[_EXAMPLE])]
_LOGS = ("text/csv", "application/jsonl", "application/octet-stream")


def add_admin_routes(router: APIRouter, pool: BanditPool) -> None:
    async def changed(name: str, change: Callable[[Bandit], Any], status: int = 200) -> Response:
        await pool.call(name, change, SLOW_SECONDS)
        return answer(await pool.call(name, _stats), status)

    @router.get("/bandits", response_model=models.Bandits)
    async def list_bandits() -> Response:
        return answer({"bandits": await pool.run(pool.names)})

    @router.put(
        "/bandits/{name}", response_model=models.Stats, responses={201: {"model": models.Stats}}
    )
    async def create_bandit(name: BanditName, bandit: models.NewBandit) -> Response:
        """Create a bandit (201), or confirm that it exists as described (200)."""
        options = given(bandit)
        is_new = await pool.run(
            partial(pool.create, name, options.pop("arms"), options), SLOW_SECONDS
        )
        return answer(await pool.call(name, _stats), 201 if is_new else 200)

    @router.get("/bandits/{name}", response_model=models.Stats)
    async def read_stats(name: BanditName, segment: str | None = None) -> Response:
        return answer(await pool.call(name, partial(_stats, segment=segment)))

    @router.patch("/bandits/{name}", response_model=models.Stats)
    async def change_settings(name: BanditName, change: models.SettingsChange) -> Response:
        return await changed(name, lambda bandit: bandit.configure(**given(change)))

    @router.delete("/bandits/{name}", status_code=204)
    async def delete_bandit(name: BanditName) -> None:
        """Delete a bandit and its log, for good."""
        await pool.run(partial(pool.delete, name), SLOW_SECONDS)

    @router.get("/bandits/{name}/segments", response_model=models.Segments)
    async def list_segments(name: BanditName) -> Response:
        return answer({"segments": await pool.call(name, lambda bandit: list(bandit.segments))})

    @router.get("/bandits/{name}/timeline", response_model=Timeline)
    async def read_timeline(name: BanditName, segment: str | None = None) -> Response:
        return answer(await pool.call(name, lambda bandit: bandit.timeline(segment)))

    @router.get("/bandits/{name}/results", response_model=models.Results)
    async def read_results(name: BanditName, segment: str | None = None) -> Response:
        """Which arm to ship, and what the bandit has earned. An interval's open end is null."""
        return answer(await pool.call(name, lambda bandit: bandit.results(segment)))

    @router.post("/bandits/{name}/arms", response_model=models.Stats, status_code=201)
    async def add_arm(name: BanditName, new: models.NewArm) -> Response:
        return await changed(name, lambda bandit: bandit.add_arm(new.arm, new.arm_features), 201)

    @router.patch("/bandits/{name}/arms/{arm:path}", response_model=models.Stats)
    async def pause_or_resume_arm(name: BanditName, arm: str, change: models.ArmChange) -> Response:
        if change.paused:
            return await changed(name, lambda bandit: bandit.pause_arm(arm, change.seconds))
        if change.seconds is not None:
            raise InputError("seconds is for a pause, so leave it out to resume.")
        return await changed(name, lambda bandit: bandit.resume_arm(arm))

    @router.delete("/bandits/{name}/arms/{arm:path}", response_model=models.Stats)
    async def remove_arm(name: BanditName, arm: str) -> Response:
        return await changed(name, lambda bandit: bandit.remove_arm(arm))

    @router.post("/bandits/{name}/clock/reset", response_model=models.Stats)
    async def reset_clock(name: BanditName) -> Response:
        """Bring the bandit's time back to this replica's, after a clock that ran ahead."""
        return await changed(name, Bandit.reset_clock)

    @router.get(
        "/bandits/{name}/log",
        response_class=StreamingResponse,
        responses={200: {"content": {kind: {} for kind in _LOGS}}},
    )
    async def export_log(
        name: BanditName,
        since: _MomentOrNone = None,
        until: _MomentOrNone = None,
        format: LogFormat = "csv",
    ) -> Response:
        """The decisions and their rewards, for `diagnose` and `replay`."""
        return await pool.call(name, lambda one: exported(one, format, since, until), SLOW_SECONDS)

    @router.delete("/bandits/{name}/log", response_model=models.Pruned)
    async def prune_log(name: BanditName, before: _Moment) -> Response:
        """Delete old events. The bandit keeps what it learned from them."""
        return answer({"events": await pool.run(partial(pool.prune, name, before), SLOW_SECONDS)})


def _stats(bandit: Bandit, segment: str | None = None) -> dict[str, Any]:
    return vars(bandit.stats(segment)) | {"settings": bandit.settings}
