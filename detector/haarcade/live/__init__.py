"""From a camera, stream or video file to a window, a recording and a log."""
