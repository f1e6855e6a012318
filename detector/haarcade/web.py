"""Serving a Flask app in the background, to its own page and to holders of its token."""

import logging
import re
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from typing import Any
from weakref import WeakSet

from cheroot import wsgi
from cheroot.server import HTTPConnection
from flask import Flask, Response, abort, request

from haarcade.errors import HaarcadeError

LOOPBACK = "127.0.0.1"
THREADS = 24
"""Requests answered at once. A response that streams keeps its thread."""

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

logger = logging.getLogger(__name__)


def new_token() -> str:
    return secrets.token_urlsafe(24)


@contextmanager
def serving(app: Flask, port: int, token: str | None, host: str = LOOPBACK) -> Iterator[str]:
    """Yield the page's address, with its token. Port 0 is any free one.

    Every request but those for the app's static files must carry the token, as `?token=` (which
    `url_for` adds) or as `Authorization: Bearer`. Responses that stream must end before the block
    does.
    """
    server = _Server((host, port), app, THREADS, request_queue_size=128, server_name="Haarcade")
    name = f"[{host}]" if ":" in host else host
    try:
        server.prepare()
    except OSError as error:
        cause = re.search(r"\[\w+ -?\d+\] ([^)]*)", str(error))  # Cheroot keeps only the text.
        raise HaarcadeError(
            f"cannot listen on {name}:{port}: {cause[1] if cause else error}"
        ) from None
    try:
        address, port = str(server.bind_addr[0]), int(server.bind_addr[1])
        # Another site can point a name of its own at loopback. Elsewhere, the token keeps it out.
        names = {"localhost", LOOPBACK, "[::1]", name.lower()}
        _guard(app, token, names if ip_address(address).is_loopback or not token else None)
        threading.Thread(target=server.serve, name="haarcade-web", daemon=True).start()
        name = socket.gethostname() if ip_address(address).is_unspecified else name
        yield f"http://{name}:{port}/" + (f"?token={token}" if token else "")
    finally:
        server.stop()


def _guard(app: Flask, token: str | None, host_names: set[str] | None) -> None:
    @app.before_request
    def check() -> None:
        host = request.headers.get("Host", "").lower()
        if host_names and re.sub(r":\d+$", "", host) not in host_names:
            abort(403, "Open this page as localhost.")
        if request.origin not in (None, f"http://{host}", f"https://{host}"):
            abort(403, "Other sites may not use this page.")
        if token and request.endpoint != "static":
            bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
            if not secrets.compare_digest(
                request.args.get("token", bearer).encode(), token.encode()
            ):
                abort(403, "Open the address that haarcade printed, with its token.")

    @app.url_defaults
    def add_token(endpoint: str, values: dict[str, Any]) -> None:
        if token and endpoint != "static":
            values["token"] = token

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


class _Server(wsgi.Server):
    """Hangs up when it stops. Cheroot would wait for a client that has stopped reading."""

    def prepare(self) -> None:
        self._clients: WeakSet[socket.socket] = WeakSet()
        super().prepare()
        # Left alone, megabytes of a stream queue up for a slow client, who then sees the past.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 17)

    def process_conn(self, conn: HTTPConnection) -> None:
        self._clients.add(conn.socket)
        super().process_conn(conn)

    def stop(self) -> None:
        for client in self._clients.copy():
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        super().stop()

    def error_log(self, msg: str = "", level: int = 20, traceback: bool = False) -> None:
        """A client that goes away or talks nonsense is no news to the user."""
        logger.debug("%s", msg, exc_info=traceback)
