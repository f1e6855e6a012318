"""Stand-ins for hardware: a scripted camera, a stream on loopback, and scenes to show on them."""

import itertools
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np

MJPG, YUYV = (int.from_bytes(code, "little") for code in (b"MJPG", b"YUYV"))


def numbered(number):
    """A frame that `number_of` can tell from the others."""
    image = np.zeros((48, 64, 3), np.uint8)
    image[:] = number // 256 % 256, number % 256, 0
    return image


def number_of(image):
    return int(image[0, 0, 0]) * 256 + int(image[0, 0, 1])


def face_scene(samples, x, y=40, size=(320, 240), zoom=0.6):
    """The astronaut's head with its corner at (x, y), on grey. No x: no head."""
    scene = np.full((size[1], size[0], 3), 120, np.uint8)
    if x is None:
        return scene
    photo = cv2.resize(cv2.imread(str(samples / "astronaut.jpg")), (512, 512))
    head = cv2.resize(photo[20:220, 135:315], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    place = np.float32([[1, 0, x], [0, 1, y]])
    return cv2.warpAffine(head, place, size, scene, borderMode=cv2.BORDER_TRANSPARENT)


class ScriptedCamera:
    """Stands in for `cv2.VideoCapture`. Each opening plays the next script, and the last repeats.

    A script is "good", "absent", or a fault after three frames: "fail", "torn" (one bad read),
    "block" or "freeze". Like a USB camera, it grants 30 frames a second only if MJPG comes first.
    """

    def __init__(self, *scripts, picture=numbered, period=0.005):
        self.scripts, self.picture, self.period = scripts, picture, period
        self.captures = []
        self.count = 0
        self.unblock = threading.Event()

    def __call__(self, device, backend):
        script = self.scripts[min(len(self.captures), len(self.scripts) - 1)]
        self.captures.append(_Capture(self, script, device, backend))
        return self.captures[-1]

    @property
    def released(self):
        return [capture.released for capture in self.captures]


class _Capture:
    def __init__(self, camera, script, device, backend):
        self.camera, self.script, self.device, self.backend = camera, script, device, backend
        self.opened_at, self.thread = time.monotonic(), threading.current_thread()
        self.released, self.reads = False, 0
        self.settings = {
            cv2.CAP_PROP_FOURCC: YUYV,
            cv2.CAP_PROP_FRAME_WIDTH: 640,
            cv2.CAP_PROP_FRAME_HEIGHT: 480,
            cv2.CAP_PROP_FPS: 30,
        }

    def isOpened(self):
        return self.script != "absent"

    def getBackendName(self):
        return "SCRIPTED"

    def get(self, setting):
        return float(self.settings[setting])

    def set(self, setting, value):
        limits = {cv2.CAP_PROP_FRAME_WIDTH: 1280, cv2.CAP_PROP_FRAME_HEIGHT: 720}
        limits[cv2.CAP_PROP_FPS] = self.settings[cv2.CAP_PROP_FPS]
        self.settings[setting] = min(value, limits.get(setting, value))
        if setting == cv2.CAP_PROP_FRAME_WIDTH and self.settings[cv2.CAP_PROP_FOURCC] != MJPG:
            self.settings[cv2.CAP_PROP_FPS] = 10

    def read(self):
        camera = self.camera
        self.reads += 1
        if self.reads > 3:
            if self.script == "block":
                camera.unblock.wait()
            if self.script in ("block", "fail") or (self.script, self.reads) == ("torn", 4):
                return False, None
            if self.script == "freeze":
                return True, camera.picture(camera.count)
        time.sleep(camera.period)
        camera.count += 1
        return True, camera.picture(camera.count)

    def release(self):
        self.released = True


class StreamServer:
    """Serves Motion JPEG over HTTP, as a network camera does. `stop` cuts it; `start` resumes."""

    def __init__(self, picture=lambda number: numbered(number * 8), period=0.02):
        self.picture, self.period = picture, period
        self.stalled = False
        self.status = 200
        self.file = None
        self.requests = []
        self.port = 0
        self._connections = []
        self.start()

    @property
    def url(self):
        return f"http://admin:hunter2@127.0.0.1:{self.port}/video?pwd=hunter2"

    def start(self):
        stream = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                stream.requests.append(self.path)
                stream._connections.append(self.connection)
                with suppress(OSError):
                    stream._answer(self)

            def log_message(self, *arguments):
                pass

        self._running = True
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self._running = False
        self._server.shutdown()
        self._server.server_close()
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _answer(self, request):
        request.send_response(self.status)
        if self.file or self.status != 200:
            request.send_header("Content-Length", str(len(self.file or b"")))
            request.end_headers()
            request.wfile.write(self.file or b"")
            return
        request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        request.end_headers()
        for number in itertools.takewhile(lambda _: self._running, itertools.count()):
            if not self.stalled:
                jpeg = cv2.imencode(".jpg", self.picture(number))[1].tobytes()
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                request.wfile.write(head.encode() + jpeg + b"\r\n")
            time.sleep(self.period)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result
