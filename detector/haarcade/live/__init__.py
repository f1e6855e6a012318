"""From a camera, stream or video file to a window, a recording and a log."""

# Before PyAV. Their Linux wheels bundle X libraries of the same names, and with PyAV's loaded
# first OpenCV's first window hangs for ever.
import cv2  # noqa: F401
