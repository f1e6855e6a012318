"""Whether a window can open. Qt aborts the whole process when it cannot, so ask first."""

import os
import sys
from select import select
from subprocess import DEVNULL, PIPE, Popen

import cv2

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
