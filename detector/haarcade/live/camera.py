"""Opening a camera through OpenCV."""

import os
import sys
import time
from pathlib import Path
from typing import cast

import cv2

from haarcade.arrays import Pixels
from haarcade.errors import HaarcadeError, UsageError
from haarcade.live.connection import usable_rate

MJPG = int.from_bytes(b"MJPG", "little")
# One torn JPEG from the USB bus fails a read, and is no reason to reconnect.
READ_ATTEMPTS = 5


def backend_number(name: str | None) -> int:
    """OpenCV's number for a camera backend, in any letter case."""
    registry = cv2.videoio_registry
    known = {registry.getBackendName(b).lower(): int(b) for b in registry.getCameraBackends()}
    if name is None:
        # Windows' usual backend, MSMF, can take minutes to open unless a variable was set before
        # OpenCV loaded. The command sets it; a program that calls us may not have.
        transforms_off = os.environ.get("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS") == "0"
        return cv2.CAP_DSHOW if sys.platform == "win32" and not transforms_off else cv2.CAP_ANY
    if name.lower() not in known:
        raise UsageError(f"backend must be one of {', '.join(sorted(known))}, not {name!r}")
    return known[name.lower()]


def why_unavailable(device: int | str) -> str:
    """The likeliest reason that a camera gives no picture, with its remedy."""
    if sys.platform == "darwin":
        return (
            "not available. Connect it, and allow your terminal under "
            "System Settings > Privacy & Security > Camera"
        )
    if sys.platform == "win32":
        return (
            "not available. Connect it, close other programs that use it, and allow desktop apps "
            "under Settings > Privacy & security > Camera"
        )
    path = Path(f"/dev/video{device}" if isinstance(device, int) else device)
    if not path.exists():
        return f"there is no {path}. Connect a camera, or name another camera, a stream or a file"
    if not os.access(path, os.R_OK | os.W_OK):
        return f"no permission for {path}. Run `sudo usermod -aG video $USER` and log in again"
    return "gives no picture. Close other programs that use it; `haarcade doctor` lists the cameras"


class Camera:
    is_live, is_polled = True, False

    def __init__(
        self,
        device: int | str,
        size: tuple[int, int] | None = None,
        fps: float | None = None,
        backend: int = cv2.CAP_ANY,
    ) -> None:
        self._device = device
        if isinstance(device, str) and backend == cv2.CAP_ANY and sys.platform == "linux":
            # For a path OpenCV would first try FFmpeg, which ignores the settings below.
            backend = cv2.CAP_V4L2
        self._capture = cv2.VideoCapture(device, backend)
        try:
            if not self._capture.isOpened():
                raise HaarcadeError(why_unavailable(device))
            self._request(size, fps)
            self._note_granted(size, fps)
        except BaseException:
            self.close()
            raise

    def _request(self, size: tuple[int, int] | None, fps: float | None) -> None:
        # Uncompressed 720p fills USB 2 at 10 frames a second. V4L2 needs the format before the
        # size and rate; DirectShow forgets it when they change, so ask again if need be.
        self._capture.set(cv2.CAP_PROP_FOURCC, MJPG)
        if size:
            self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
            self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        if fps:
            self._capture.set(cv2.CAP_PROP_FPS, fps)
        if self._capture.get(cv2.CAP_PROP_FOURCC) != MJPG:
            self._capture.set(cv2.CAP_PROP_FOURCC, MJPG)

    def _note_granted(self, size: tuple[int, int] | None, fps: float | None) -> None:
        get = self._capture.get
        width, height = int(get(cv2.CAP_PROP_FRAME_WIDTH)), int(get(cv2.CAP_PROP_FRAME_HEIGHT))
        rate = get(cv2.CAP_PROP_FPS)
        code = (int(get(cv2.CAP_PROP_FOURCC)) % 2**32).to_bytes(4, "little")
        parts = [f"{width}x{height}", f"{rate:.4g} frames a second" if rate > 0 else "rate unknown"]
        if size and size != (width, height):
            parts[0] += f" (asked for {size[0]}x{size[1]})"
        if fps and abs(fps - rate) > 0.5:
            parts[1] += f" (asked for {fps:g})"
        if code.isalnum():
            parts.append(code.decode())
        self.description = ", ".join([*parts, self._capture.getBackendName()])
        self.rate = usable_rate(rate)

    def read(self) -> tuple[Pixels, float]:
        for _ in range(READ_ATTEMPTS):
            try:
                succeeded, image = self._capture.read()
            except cv2.error:
                succeeded = False
            if succeeded:
                if image.ndim == 2:  # Infrared and industrial cameras.
                    image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
                return cast(Pixels, image), time.monotonic()
            time.sleep(1 / self.rate)
        raise HaarcadeError(why_unavailable(self._device))

    def close(self) -> None:
        self._capture.release()
