"""`driftbandit serve`"""

import os
from typing import Annotated

import typer

from driftbandit.errors import InputError


def command(
    store: Annotated[
        str,
        typer.Option(
            envvar="DRIFTBANDIT_STORE", metavar="URL", help="sqlite:///PATH or postgresql://…"
        ),
    ] = "sqlite:///driftbandit.db",
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Ask for no token. On loopback only, and no proxy.")
    ] = False,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SITE", help="Let this site's pages decide and reward. Repeat it for more."
        ),
    ] = None,
    durability: Annotated[
        str, typer.Option(help="What an answered request survives on SQLite: power or process.")
    ] = "power",
    access_log: Annotated[bool, typer.Option("--access-log", help="Log every request.")] = False,
    max_open: Annotated[
        int, typer.Option(min=1, help="How many bandits to keep in memory. Others open when used.")
    ] = 200,
    webhook: Annotated[
        str | None,
        typer.Option(
            envvar="DRIFTBANDIT_WEBHOOK",
            metavar="URL",
            help="Post here when an arm's mean changes.",
        ),
    ] = None,
) -> None:
    """Serve decisions over HTTP, with a dashboard.

    It generates its tokens on first start, and prints a link that signs in.

    To choose them, set DRIFTBANDIT_ADMIN_TOKEN and DRIFTBANDIT_CLIENT_TOKEN.
    """
    try:
        from driftbandit.service.server import serve
        from driftbandit.service.tokens import Tokens
    except ModuleNotFoundError:
        raise InputError("The service needs: pip install 'driftbandit[serve]'") from None

    admin, client = (os.environ.get(f"DRIFTBANDIT_{role}_TOKEN") for role in ("ADMIN", "CLIENT"))
    tokens = None if admin is None and client is None else Tokens(admin or "", client or "")
    sites = allow_origin or ()
    serve(store, host, port, tokens, durability, access_log, max_open, webhook, no_auth, sites)
