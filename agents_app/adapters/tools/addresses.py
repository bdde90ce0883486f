"""Rules for which network addresses may be reached, and an HTTP transport that enforces them."""

import asyncio
import socket
import ssl
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Self

import httpx2

from agents_app.adapters.tools.errors import ToolError

Address = IPv4Address | IPv6Address

_NAT64 = IPv6Network("64:ff9b::/96")


async def look_up(host: str) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if embedded := address.ipv4_mapped or address.sixtofour:
            return is_public(embedded)
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


@dataclass(frozen=True)
class AddressRules:
    resolve: Callable[[str], Awaitable[list[Address]]] = look_up
    allows: Callable[[str, Address], bool] = lambda host, address: is_public(address)
    remedy: str = ""

    @classmethod
    def public_or(cls, listed: Collection[str]) -> Self:
        """Public addresses, and the operator's list of host names, addresses and networks."""
        networks = []
        for entry in listed:
            with suppress(ValueError):
                networks.append(ip_network(entry))

        def allows(host: str, address: Address) -> bool:
            is_named = host.lower().removesuffix(".") in listed
            return is_named or is_public(address) or any(address in network for network in networks)

        return cls(allows=allows, remedy=" The server's operator can list it in RETINUE_PRIVATE_HOSTS.")

    async def addresses_of(self, host: str) -> list[Address]:
        try:
            addresses = await self.resolve(host)
        except (OSError, UnicodeError):
            addresses = []
        if not addresses:
            raise ToolError(f"No host named {host} was found.")
        self.check(host, addresses)
        return addresses

    def check(self, host: str, addresses: list[Address]) -> None:
        if not all(self.allows(host, address) for address in addresses):
            raise ToolError(
                f"{host} is a private, loopback or link-local address, which is not allowed.{self.remedy}"
            )


class CheckedTransport(httpx2.AsyncHTTPTransport):
    """Connects to the exact address that it checked, so a second DNS answer cannot lead elsewhere."""

    def __init__(self, rules: AddressRules) -> None:
        # Connections are pooled by address, and one made for another host name must not be reused.
        super().__init__(verify=tls_context(), limits=httpx2.Limits(max_keepalive_connections=0))
        self._rules = rules

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode("ascii")
        *first, last = await self._rules.addresses_of(host)
        for address in first:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):  # Nothing has been sent yet.
                return await super().handle_async_request(_pinned(request, host, address))
        return await super().handle_async_request(_pinned(request, host, last))


@cache
def tls_context() -> ssl.SSLContext:
    """One context for all clients, because loading the certificates takes longer than most requests."""
    return httpx2.create_ssl_context()


def _pinned(request: httpx2.Request, host: str, address: Address) -> httpx2.Request:
    return httpx2.Request(
        request.method,
        request.url.copy_with(host=str(address)),
        headers=request.headers,
        stream=request.stream,
        extensions={**request.extensions, "sni_hostname": host},
    )
