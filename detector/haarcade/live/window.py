"""The window on screen. Use it from the main thread, as macOS demands."""

import cv2

from haarcade.arrays import Pixels

TITLE = "Haarcade"
LARGEST_START = (1280, 720)


class Window:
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
