"""Searching one image as a task's settings say."""

from haarcade.annotation.task import Task
from haarcade.arrays import Pixels
from haarcade.detections import Detections
from haarcade.detector import Detector


def search(
    task: Task, detector: Detector, grey: Pixels, min_size: float, threads: int
) -> Detections:
    """Return what is found, and the near misses."""
    task.staging.check_running()
    rotate, threshold = task.settings.rotates(task.source.is_video), task.settings.near_miss
    return detector.detect(
        grey, rotate=rotate, min_size=min_size, threshold=threshold, threads=threads
    )
