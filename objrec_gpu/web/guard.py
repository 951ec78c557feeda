"""What every request must pass before it is read: its host, its origin, its token and its size."""

import ipaddress
import re
import secrets
import socket

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from objrec_gpu.web.replies import problem
from objrec_gpu.web.settings import ServeSettings

_HOST = re.compile(r"(?:\[([\w:.]+)\]|([\w.-]+))(?::\d+)?")
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


class Guard:
    """ASGI middleware. The token is never a cookie, so a browser sends it to no other site or port by itself."""

    def __init__(self, app: ASGIApp, settings: ServeSettings) -> None:
        self._app, self._token, self._limit = app, settings.token, settings.upload_mb << 20
        self._too_large = f"The request is larger than the limit of {settings.upload_mb} MiB, which upload_mb= sets."
        own = [socket.gethostname(), *settings.names] if settings.token else []
        self._names = {name.lower() for name in ("localhost", settings.host, *own)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:  # a chunked body does not announce its length
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._limit:
                raise HTTPException(413, self._too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        handler = self._refusal(scope["path"], Headers(scope=scope)) or self._app
        await handler(scope, receive_within_limit, send_with_headers)

    def _refusal(self, path: str, headers: Headers) -> Response | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_own(host):
            remedy = "Use localhost, or start it with a token and names=[NAME]."
            return problem(403, "forbidden", f"This server does not answer to the host {host}. {remedy}")
        is_api = path.startswith("/api/")
        # A browser sends no Origin when it fetches an image, but says so in this header.
        is_embedded = is_api and headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_embedded or (origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")):
            return problem(403, "forbidden", "Pages of other sites may not use this server.")
        if is_api and path != "/api/health" and not self._is_authorised(headers.get("authorization", "")):
            refusal = problem(401, "unauthorised", "Send the server's token, as Authorization: Bearer TOKEN.")
            refusal.headers["www-authenticate"] = "Bearer"
            return refusal
        if int(headers.get("content-length", 0)) > self._limit:
            return problem(413, "too_large", self._too_large)
        return None

    def _is_own(self, host: str) -> bool:
        """Another site can point its name at this machine, but it cannot make an address its origin."""
        if not (found := _HOST.fullmatch(host)):
            return False
        name = found[1] or found[2]
        try:
            return ipaddress.ip_address(name).is_loopback or bool(self._token)
        except ValueError:
            return name in self._names

    def _is_authorised(self, header: str) -> bool:
        scheme, _, given = header.partition(" ")
        return not self._token or (
            scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), self._token.encode())
        )
