"""Which hosts are this machine, and how an HTTP request reaches the others."""

import ipaddress
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from driftbandit.errors import InputError

if TYPE_CHECKING:
    import httpx


def is_loopback(host: str) -> bool:
    with suppress(OSError, ValueError):
        if ":" not in host and " " not in host:
            return socket.inet_aton(host)[0] == 127  # which also reads short forms, such as 127.1
        address = ipaddress.IPv6Address(host)
        return (address.ipv4_mapped or address).is_loopback
    return host.lower().removesuffix(".").rpartition(".")[2] == "localhost"


def transport_to(url: "httpx.URL") -> "Callable[[], httpx.HTTPTransport]":
    """A maker of transports, through the proxy that the environment names for another machine.

    The proxy is looked up here and only here, since on macOS that can crash a forked process.
    """
    from urllib.request import getproxies, proxy_bypass

    import httpx

    proxy, trusted = None, httpx.create_ssl_context()
    if not (is_loopback(url.host) or url.host in ("0.0.0.0", "::")):
        named = (proxies := getproxies()).get(url.scheme) or proxies.get("all")
        if named and not any(map(proxy_bypass, (url.host, url.netloc.decode()))):
            try:
                proxy = httpx.Proxy(named if "://" in named else f"http://{named}")
            except (ValueError, httpx.InvalidURL):  # its text could hold a password
                raise InputError(
                    f"{url.scheme.upper()}_PROXY or ALL_PROXY must be an http://, https:// or "
                    f"socks5:// URL. To use no proxy, add {url.host} to NO_PROXY."
                ) from None
    return lambda: httpx.HTTPTransport(verify=trusted, proxy=proxy)
