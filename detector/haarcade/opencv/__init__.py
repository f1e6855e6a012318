"""OpenCV's cascades: their XML files, and a detector that gives OpenCV's results."""
