"""Reading and writing images and video."""

# Before PyAV: on Linux both bundle libxcb, and with PyAV's copy loaded cv2.imshow hangs.
import cv2  # noqa: F401
