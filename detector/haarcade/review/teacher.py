"""Training a model on a label folder in the background, and having it suggest boxes.

Training runs as `haarcade train` in a process of its own, so it never holds up the page, and
can be stopped at any moment.
"""

import math
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from haarcade.annotation.candidates import lowest_score
from haarcade.annotation.findings import to_boxes
from haarcade.detections import UNNAMED
from haarcade.detector import Detector
from haarcade.errors import HaarcadeError, ImageError, UsageError
from haarcade.labels import Box
from haarcade.review.label_folder import Guess, LabelFolder
from haarcade.review.workspace import Activity

# A picture in which nothing is found is as doubtful as a box at 50 times the threshold's odds.
EMPTY_DOUBT = 0.02
REORDER_SECONDS = 30
"""While many pictures are searched, the page takes up the order so far this often."""
_TIME = r"([\d.]+) (s|min|h)"
_STATUS = re.compile(rf"  (.+?) \|(?:.*\|)? {_TIME} so far(?: \| about {_TIME} left)?")
_SECONDS = {"s": 1, "min": 60, "h": 3600}


class Teacher:
    """`options` are added to the command line of `haarcade train`."""

    def __init__(self, folder: LabelFolder, options: Sequence[str] = ()) -> None:
        self._folder, self._options = folder, options
        self.activity = Activity(doing="", done=None, problems=[], notes=[], orderings=0)
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._process: subprocess.Popen[str] | None = None
        self._thread: threading.Thread | None = None
        if folder.model.exists():  # For pictures that are new since it was trained.
            self._start()

    def train(self) -> None:
        with self._lock:
            if self.activity["doing"]:
                raise UsageError("the model is still at work; wait for it, or stop it")
            folder, model = str(self._folder.path), str(self._folder.model)
            # With -P, no module in the working folder can pass for one of ours.
            command = [sys.executable, "-P", "-m", "haarcade", "train", folder, "-o", model]
            self._process = subprocess.Popen(
                [*command, "--restart", *self._options],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                env=os.environ | {"PYTHONIOENCODING": "utf-8", "TTY_COMPATIBLE": "0"},
            )
            self._start()

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
            if self._process:
                self._process.terminate()
            if self._thread:
                self._thread.join()

    def _start(self) -> None:
        self._stopping.clear()
        self.activity.update({"doing": "Starting", "done": None, "problems": [], "notes": []})
        self._thread = threading.Thread(target=self._run, name="haarcade-teacher", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        try:
            if self._process:
                self._watch(self._process)
            if not self._stopping.is_set():
                self._suggest()
        except (HaarcadeError, OSError) as error:
            self.activity["problems"] = [str(error)]
        finally:
            self.activity["doing"] = ""

    def _watch(self, process: "subprocess.Popen[str]") -> None:
        notes = self.activity["notes"]
        with process:
            for line in process.stdout or ():
                if status := read_status(line):
                    self.activity["doing"], done = status
                    self.activity["done"] = done and max(done, self.activity["done"] or 0)
                elif line.strip():
                    notes.append(line.rstrip())
        if process.returncode and not self._stopping.is_set():
            _, said, cause = "\n".join(notes).rpartition("haarcade: ")
            cause = cause if said else f"it ended with status {process.returncode}"
            raise HaarcadeError(f"Training failed: {cause}")

    def _suggest(self) -> None:
        detector = Detector(self._folder.model)
        numbers = self._folder.unguessed(detector.fingerprint)
        classes, ordered = self._folder.classes(), time.monotonic()
        for index, number in enumerate(numbers):
            if self._stopping.is_set():
                break
            self.activity["doing"] = f"Suggesting boxes: {index + 1:,} of {len(numbers):,}"
            self.activity["done"] = index / len(numbers)
            guess = guess_at(self._folder.item(number).path, detector, classes)
            self._folder.store_guess(number, detector.fingerprint, guess)
            if time.monotonic() - ordered > REORDER_SECONDS:
                self.activity["orderings"] += 1
                ordered = time.monotonic()
        self.activity["orderings"] += bool(numbers)


def read_status(line: str) -> tuple[str, float | None] | None:
    """Return the activity and the share done, if this is a line of `train`'s progress."""
    if not (parts := _STATUS.match(line)):
        return None
    if not parts[4]:
        return parts[1], None
    spent, left = (float(parts[at]) * _SECONDS[parts[at + 1]] for at in (2, 4))
    return f"{parts[1]}, about {parts[4]} {parts[5]} left", spent / max(spent + left, 1)


def guess_at(path: Path, detector: Detector, classes: Sequence[str]) -> Guess:
    """The doubt is 1 for a box at the threshold, and falls with the odds on either side of it."""
    threshold = detector.threshold
    try:
        found = detector.detect(path, threshold=lowest_score(threshold, heeds_crowds=False))
    except ImageError:
        return Guess([], [], 0, "cannot be read")
    # A model that names no class must not bring a new one into the set.
    names = {UNNAMED: classes[0]} if classes and UNNAMED not in classes else {}
    boxes = [Box(*box[:4], names.get(box.label, box.label), box.score) for box in to_boxes(found)]
    if not boxes:
        return Guess([], [], EMPTY_DOUBT, "nothing found")
    distances = [abs(_log_odds(score) - _log_odds(threshold)) for score in found.scores.tolist()]
    least_sure, doubt = boxes[distances.index(min(distances))], math.exp(-min(distances))
    reason = f"least sure: {least_sure.label}, scoring {least_sure.score:.2f}"
    sure = int((found.scores >= threshold).sum())
    return Guess(boxes[:sure], boxes[sure:], doubt, reason if doubt > EMPTY_DOUBT else "")


def _log_odds(score: float) -> float:
    return math.log((score + 1e-7) / (1 - score + 1e-7))
