"""The live picture for browsers and for programs that read Motion JPEG.

The loop only leaves its newest frame here. Viewers' own threads draw, encode and send it, so a slow
viewer skips frames and delays nothing.
"""

import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

import cv2
from flask import Flask, Response, abort, render_template

from haarcade import web
from haarcade.errors import UsageError
from haarcade.live.picture import picture
from haarcade.tracking.tracker import Frame

TOKEN_VARIABLE = "HAARCADE_TOKEN"
MAX_VIEWERS = web.THREADS - 4
JPEG_QUALITY = 85
# With no new frame the last is sent again, which also finds out the viewers that have gone.
REPEAT_SECONDS = 2.0
FIRST_FRAME_SECONDS = 10.0

logger = logging.getLogger("haarcade.live")


@dataclass
class _Still:
    frame: Frame
    style: str

    @cached_property
    def jpeg(self) -> bytes:
        quality = cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY
        return cv2.imencode(".jpg", picture(self.frame, self.style), quality)[1].tobytes()


class BrowserView:
    """Listens at `address`, which is [HOST:]PORT, until it is closed."""

    def __init__(self, address: str) -> None:
        host, port = _parse_address(address)
        token = os.environ.get(TOKEN_VARIABLE) or (web.new_token() if host else None)
        if token and not re.fullmatch(r"[\w-]{16,}", token, re.ASCII):
            raise UsageError(f"{TOKEN_VARIABLE} must be 16 or more letters, digits, - or _")
        self._changed = threading.Condition()
        self._still: _Still | None = None
        self._closed = False
        self._places = threading.Semaphore(MAX_VIEWERS)
        app = Flask(__name__)
        app.add_url_rule("/", "page", lambda: render_template("live.html"))
        app.add_url_rule("/stream.mjpg", "stream", self._stream)
        app.add_url_rule("/snapshot.jpg", "snapshot", self._snapshot)
        self._server = ExitStack()
        self.url = self._server.enter_context(web.serving(app, port, token, host or web.LOOPBACK))
        page, query = self.url.rsplit("/", 1)
        logger.info("Serving %s\nMotion JPEG: %s/stream.mjpg%s", self.url, page, query)

    def write(self, frame: Frame, style: str) -> None:
        with self._changed:
            self._still = _Still(frame, style)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._server.close()

    def _after(self, sent: _Still | None, timeout: float) -> _Still | None:
        with self._changed:
            self._changed.wait_for(lambda: self._still is not sent or self._closed, timeout)
            return self._still

    def _snapshot(self) -> Response:
        still = self._after(None, FIRST_FRAME_SECONDS) or abort(503, "There is no picture yet.")
        return Response(still.jpeg, mimetype="image/jpeg")

    def _stream(self) -> Response:
        if not self._places.acquire(blocking=False):
            abort(503, f"There are already {MAX_VIEWERS} viewers.")
        response = Response(self._parts(), content_type="multipart/x-mixed-replace; boundary=frame")
        response.call_on_close(self._places.release)
        return response

    def _parts(self) -> Iterator[bytes]:
        # A browser shows a part only once the next boundary has come, so each part ends with one.
        yield b"--frame\r\n"
        still = None
        while not self._closed:
            if still := self._after(still, REPEAT_SECONDS):
                head = f"Content-Type: image/jpeg\r\nContent-Length: {len(still.jpeg)}\r\n\r\n"
                yield head.encode() + still.jpeg + b"\r\n--frame\r\n"


def _parse_address(text: str) -> tuple[str | None, int]:
    parts = re.fullmatch(r"(?:([\w.-]+):|\[([\w:.%]+)\]:)?([0-9]{1,5})", text.strip(), re.ASCII)
    if not parts or int(parts[3]) > 65_535:
        raise UsageError(f"--serve takes PORT or HOST:PORT, such as 8080, not {text!r}")
    return parts[1] or parts[2], int(parts[3])
