"""Puts the service together."""

import threading
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp

from driftbandit import __version__
from driftbandit.service.admin import add_admin_routes
from driftbandit.service.alerts import Alerts
from driftbandit.service.answers import add_error_handlers, answer
from driftbandit.service.dashboard import add_dashboard_routes
from driftbandit.service.guard import AccessMiddleware
from driftbandit.service.metrics import MetricsMiddleware, new_registry
from driftbandit.service.openapi import add_error_answers
from driftbandit.service.paths import PathMiddleware, refuse_unknown_query
from driftbandit.service.pool import READY_SECONDS, BanditPool, log
from driftbandit.service.tokens import Tokens
from driftbandit.service.traffic import TrafficMiddleware, add_traffic_routes
from driftbandit.service.uploads import add_upload_routes


def build_app(
    pool: BanditPool,
    tokens: Tokens | None = None,
    alerts: Alerts | None = None,
    origins: Collection[str] = (),
) -> ASGIApp:
    """`alerts` is the pool's `on_change`, and `origins` the sites whose pages may call."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=pool.warm_up, daemon=True).start()
        yield
        await pool.finish()
        if alerts:
            alerts.close()
        log.info("stopped")

    app = FastAPIOffline(
        title="driftbandit",
        version=__version__,
        lifespan=lifespan,
        static_url="/docs-assets",
        redoc_url=None,
        redirect_slashes=False,
        dependencies=[Depends(refuse_unknown_query)],
        swagger_ui_parameters={"validatorUrl": None},
    )
    registry = new_registry(pool)
    if alerts:
        registry.register(alerts)
    add_traffic_routes(app.router, pool)
    add_admin_routes(app.router, pool)
    add_upload_routes(app.router, pool)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """The process is alive."""
        return {"status": "alive"}

    @app.get("/ready")
    async def ready() -> Response:
        """The policies are compiled, and the store can be written."""
        if not pool.compiled:
            return answer({"detail": "Compiling."}, 503, {"Retry-After": "1"})
        await pool.run(pool.ping, READY_SECONDS)
        return answer({"status": "ready"})

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(
            await pool.run(lambda: generate_latest(registry)), media_type=CONTENT_TYPE_LATEST
        )

    add_dashboard_routes(app, pool)
    add_error_handlers(app)
    add_error_answers(app, has_tokens=bool(tokens))
    guarded = AccessMiddleware(TrafficMiddleware(app, pool), tokens, origins)
    return PathMiddleware(MetricsMiddleware(guarded, registry))
