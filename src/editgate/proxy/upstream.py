"""The model APIs behind the proxy. Bytes go through as they are; no SDK is involved."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self
from urllib.request import getproxies, proxy_bypass

import httpx2

from editgate.errors import EditgateError, UsageError
from editgate.server.access import is_loopback

RawHeaders = list[tuple[bytes, bytes]]

ENCODINGS = ("gzip", "deflate", "zstd", "identity")
_ONE_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer"
    b" transfer-encoding upgrade expect host".split()
)
# How long to wait for a reply is the client's choice: when it leaves, the request is dropped.
_TIMEOUTS = {"timeout": httpx2.Timeout(None, connect=15).as_dict()}


class TooLarge(EditgateError):
    def __init__(self, limit: int) -> None:
        super().__init__(f"The body is larger than proxy.max_body, {limit:,} bytes.")


@dataclass(frozen=True)
class Forward:
    """A client's request, addressed to its upstream."""

    method: str
    url: httpx2.URL
    headers: RawHeaders
    body: bytes

    def with_body(self, body: bytes) -> Self:
        headers = without(self.headers, b"content-encoding")
        return replace(self, headers=headers, body=body)

    def with_header(self, name: bytes, value: bytes) -> Self:
        return replace(self, headers=[*without(self.headers, name), (name, value)])

    def header(self, name: bytes) -> bytes:
        return b",".join(value for key, value in self.headers if key == name)

    @property
    def signed(self) -> bool:
        """Whether AWS's signature covers the body and headers, so that none of it can change."""
        return is_signed(self.header(b"authorization").decode("latin-1"))

    def readable(self) -> Self:
        """This request, accepting only encodings that the proxy can read."""
        asked = self.header(b"accept-encoding").decode("latin-1").split(",")
        known = [item for item in asked if item.partition(";")[0].strip() in ("", *ENCODINGS)]
        if known == asked or self.signed:
            return self
        return self.with_header(b"accept-encoding", ",".join(known).strip().encode() or b"identity")


class Upstreams:
    def __init__(self, **origins: str) -> None:
        self._origins = {provider: _origin(provider, url) for provider, url in origins.items()}
        # Not a client, whose cookies, redirects and default headers would all be wrong here.
        self._transports = {httpx2.URL(url).host: _transport(url) for url in origins.values()}

    def url(self, provider: str, target: bytes) -> httpx2.URL:
        """The address of a path and query. Nothing in them can change the host."""
        return _below(self._origins[provider], target)

    async def open(self, forward: Forward) -> httpx2.Response:
        """Send a request and wait for the status. The caller reads and closes the response."""
        host = forward.header(b"host") or forward.url.netloc
        headers = [(b"host", host), *without(forward.headers, b"host", b"content-length")]
        if forward.body or forward.method in ("POST", "PUT", "PATCH"):
            headers.append((b"content-length", b"%d" % len(forward.body)))
        request = httpx2.Request(
            forward.method,
            forward.url,
            headers=headers,
            stream=httpx2.ByteStream(forward.body),
            extensions=_TIMEOUTS,
        )
        return await self._transports[forward.url.host].handle_async_request(request)

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()


def end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> RawHeaders:
    """The headers that are meant for the other side: not the connection's, nor editgate's own."""
    pairs = [(name.lower(), value) for name, value in headers]
    named = b",".join(value for name, value in pairs if name == b"connection")
    dropped = _ONE_HOP.union(named.lower().replace(b" ", b"").split(b","))
    return [p for p in pairs if p[0] not in dropped and not p[0].startswith(b"x-editgate-")]


def is_signed(authorization: str) -> bool:
    return authorization.startswith("AWS4-")


def without(headers: RawHeaders, *names: bytes) -> RawHeaders:
    return [pair for pair in headers if pair[0] not in names]


async def gather(chunks: AsyncIterable[bytes], into: bytearray, limit: int) -> bytes:
    async for chunk in chunks:
        into += chunk
        if len(into) > limit:
            raise TooLarge(limit)
    return bytes(into)


async def decompress(body: bytes, encoding: str, limit: int) -> bytes:
    """Raises `httpx2.DecodingError`, or `TooLarge` as soon as the limit is passed."""
    if not encoding:
        return body

    async def source() -> AsyncIterator[bytes]:
        yield body

    packed = httpx2.Response(200, headers={"content-encoding": encoding}, content=source())
    return await gather(packed.aiter_bytes(), bytearray(), limit)


@lru_cache(maxsize=32)
def _below(base: str, target: bytes) -> httpx2.URL:
    origin = httpx2.URL(base)
    prefix = origin.raw_path.rstrip(b"/")
    if target.startswith(b"/v1/"):
        prefix = prefix.removesuffix(b"/v1")  # an SDK's base URL was given
    return origin.copy_with(raw_path=prefix + target)


def _origin(provider: str, url: str) -> str:
    problem = UsageError(
        f"The {provider} upstream must be a URL such as https://host, with no user or query."
    )
    try:
        origin = httpx2.URL(url)
    except httpx2.InvalidURL:
        raise problem from None
    if origin.scheme not in ("http", "https") or not origin.host or origin.userinfo or origin.query:
        raise problem
    return url


def _transport(url: str) -> httpx2.AsyncHTTPTransport:
    origin = httpx2.URL(url)
    direct = is_loopback(origin.host) or proxy_bypass(origin.host)
    return httpx2.AsyncHTTPTransport(
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=16),
        proxy=None if direct else getproxies().get(origin.scheme),
    )
