"""The window on screen. Qt aborts the whole process if none can open, so ask first."""

import os
import sys
from select import select
from subprocess import DEVNULL, PIPE, Popen

import cv2

from haarcade.arrays import Pixels

TITLE = "Haarcade"
LARGEST_START = (1280, 720)
PROBE_SECONDS = 20
_PROBE = "import cv2; cv2.namedWindow('probe'); cv2.destroyWindow('probe'); input('connected')"


def display_problem() -> str | None:
    """The reason that no window can open, with its remedy, or None."""
    if not cv2.currentUIFramework():
        return (
            "this OpenCV was built without windows. Run `pip uninstall opencv-python-headless`, "
            "then `pip install --force-reinstall opencv-python`"
        )
    if sys.platform in ("darwin", "win32"):
        return None
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if not display:
        return "there is no display. Run it on a desktop or through `ssh -X`"
    if not _connect():
        return (
            f"no window opens on display {display}. Check DISPLAY; "
            "setting QT_DEBUG_PLUGINS=1 makes Qt programs name a missing library"
        )
    return None


def _connect() -> bool:
    """A display may be dead, refuse us or lack a Qt plugin. Let another process go first."""
    command = [sys.executable, "-P", "-c", _PROBE]
    with Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as probe:
        try:
            assert probe.stdout
            if not (select([probe.stdout], [], [], PROBE_SECONDS)[0] and probe.stdout.read(1)):
                return False
            # Before the probe leaves: a bare X server restarts when its last client does.
            cv2.namedWindow("probe")
            cv2.destroyWindow("probe")
            return True
        finally:
            probe.kill()


class Display:
    """Use it from the main thread, as macOS demands."""

    def __init__(self) -> None:
        self._shown = False

    def show(self, image: Pixels) -> None:
        if not self._shown:
            height, width = image.shape[:2]
            scale = min(1, LARGEST_START[0] / width, LARGEST_START[1] / height)
            cv2.namedWindow(TITLE, cv2.WINDOW_NORMAL | cv2.WINDOW_KEEPRATIO | cv2.WINDOW_GUI_NORMAL)
            cv2.resizeWindow(TITLE, round(width * scale), round(height * scale))
            self._shown = True
        cv2.imshow(TITLE, image)

    def key(self) -> str | None:
        """Let the window paint, and return the key pressed, if any. The close button is Esc."""
        if not self._shown:
            return None
        code = cv2.waitKey(1)
        if code > 0:
            return chr(code).lower()
        return "\x1b" if self._was_closed() else None

    def _was_closed(self) -> bool:
        # There the window has no close button, and is invisible only while it is minimised.
        if sys.platform == "darwin":
            return False
        try:
            visible = cv2.getWindowProperty(TITLE, cv2.WND_PROP_VISIBLE)
            if visible >= 0:
                return visible == 0
            # GTK builds always answer -1. There a closed window is one with no other property.
            return cv2.getWindowProperty(TITLE, cv2.WND_PROP_AUTOSIZE) < 0
        except cv2.error:
            return True

    def close(self) -> None:
        if self._shown:
            cv2.destroyAllWindows()
            cv2.waitKey(1)  # macOS removes the window only when events are next handled.
