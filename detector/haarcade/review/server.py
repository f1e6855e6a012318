"""The page's server. It knows pictures by number alone, so no request can name a file."""

import mimetypes
import signal
import time
import webbrowser
from contextlib import suppress
from typing import Any

import cv2
from flask import Flask, Response, jsonify, render_template, request
from werkzeug.exceptions import HTTPException

from haarcade import web
from haarcade.annotation.corrections import StaleRevisionError
from haarcade.checks import check_flag, check_whole, require
from haarcade.errors import HaarcadeError, ImageError, UsageError
from haarcade.review.correcting import Correcting
from haarcade.review.labelling import Labelling
from haarcade.review.workspace import Activity, Sheet, Workspace

LARGEST_REQUEST = 256 * 2**20
"""Bytes: about a million boxes."""
LONGEST_SIDE = 65_500
"""Of a JPEG."""
JPEG_QUALITY = 92

# Windows' registry may call scripts plain text, which browsers refuse to run.
mimetypes.add_type("text/javascript", ".js")


def serve(workspace: Workspace, port: int, opens_browser: bool) -> None:
    """Serve the page until the program is interrupted."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with web.serving(build_app(workspace), port, web.new_token()) as address:
        print(f"Open {address}\nEvery edit is saved at once. Ctrl+C ends this.", flush=True)
        with suppress(KeyboardInterrupt):
            if opens_browser:
                webbrowser.open(address)
            while True:
                time.sleep(3600)


def build_app(workspace: Workspace) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_REQUEST
    app.add_url_rule("/", "page", lambda: render_template("review.html"))
    app.add_url_rule("/api/setup", view_func=workspace.setup)
    app.add_url_rule("/api/activity", view_func=workspace.activity)
    app.add_url_rule("/api/pictures", view_func=workspace.rows)
    app.add_url_rule("/api/pictures/<int:number>", view_func=workspace.sheet)
    for kind in HaarcadeError, OSError, HTTPException:
        app.register_error_handler(kind, _explain)

    @app.get("/api/pictures/<int:number>/<int:frame>.jpg")
    def picture(number: int, frame: int) -> Response:
        # Encoded afresh, so that the browser shows exactly the pixels that the boxes belong to.
        pixels = workspace.pixels(number, frame, "styled" in request.args)
        if max(pixels.shape) > LONGEST_SIDE:
            raise ImageError(f"a picture over {LONGEST_SIDE:,} pixels long cannot be shown")
        _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
        return Response(jpeg.tobytes(), mimetype="image/jpeg")

    @app.put("/api/pictures/<int:number>")
    def save(number: int) -> Sheet:
        revision, boxes, checked = _fields("revision", "boxes", "checked")
        check_whole("revision", revision, 0)
        check_flag("checked", checked)
        is_list = isinstance(boxes, list) and all(isinstance(box, dict) for box in boxes)
        require("boxes", type(boxes).__name__, is_list, "a list of objects")
        return workspace.save(number, revision, boxes, checked)

    if isinstance(workspace, Correcting):
        route = "/api/pictures/<int:number>/<int:frame>/tracks/<int:track>/followed"
        app.add_url_rule(route, view_func=workspace.followed)
    if isinstance(workspace, Labelling):

        @app.route("/api/training", methods=["POST", "DELETE"])
        def training() -> Activity:
            (workspace.teacher.train if request.method == "POST" else workspace.teacher.stop)()
            return workspace.activity()

    return app


def _fields(*names: str) -> list[Any]:
    body = request.get_json()
    require("the request", type(body).__name__, isinstance(body, dict), "an object")
    return [body.get(name) for name in names]


def _explain(error: Exception) -> tuple[Response, int]:
    if isinstance(error, HTTPException):
        return jsonify(error=error.description), error.code or 500
    status = 400 if isinstance(error, UsageError) else 500
    return jsonify(error=str(error)), 409 if isinstance(error, StaleRevisionError) else status
