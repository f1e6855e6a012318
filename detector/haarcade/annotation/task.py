"""One file's work order: how to search it, and how to draw what is found."""

from collections.abc import Sequence
from typing import NamedTuple

from haarcade.annotation.candidates import lowest_score
from haarcade.annotation.findings import Annotation, Entry, to_detections
from haarcade.annotation.settings import Settings
from haarcade.annotation.staging import Staged, Staging, finished
from haarcade.arrays import Pixels
from haarcade.detections import Detections
from haarcade.detector import Detector
from haarcade.drawing.crops import crop
from haarcade.drawing.styles import apply_style
from haarcade.engine import Query, find_in_batches
from haarcade.media.copies import Encoding, save_picture, shrink
from haarcade.media.images import to_pixels
from haarcade.turned import find_at_any_angle


class Task(NamedTuple):
    entry: Entry
    settings: Settings
    staging: Staging
    model: Detector | str | None
    """What to search with, by name on a cluster. With None the entry's own findings stand."""
    draws: bool
    """Whether the copy or the crops are wanted."""
    threads: int = 1
    neighbours: int = 1
    """How many files share those threads at once."""

    def query(self, threads: int, reduction: int = 1) -> Query:
        """For what is found and the near misses, in pixels that many times smaller."""
        search = self.settings.search
        lowest = lowest_score(search.threshold, search.heeds_crowds and not self.entry.is_video)
        most = search.max_size and search.max_size / reduction
        return Query(search.preset, search.min_size / reduction, most, lowest, threads)

    def find(self, searches: Sequence[tuple[Pixels, Query]]) -> list[Detections]:
        assert isinstance(self.model, Detector)
        find = find_at_any_angle if self.settings.search.rotate else find_in_batches
        colour = self.model.uses_colour
        pairs = [(to_pixels(pixels, colour=colour), query) for pixels, query in searches]
        return find(self.model.engine, pairs)

    def crop(self, pixels: Pixels, box: Annotation) -> Pixels:
        style = self.settings.style
        found = to_detections([box], landmark_names=self.settings.landmark_names)
        return crop(pixels, found, style.crop_size, share=style.face_share)[0]

    def stage_picture(self, name: str, pixels: Pixels, encoding: Encoding) -> Staged:
        file = self.staging.new_file()
        save_picture(pixels, file, encoding)
        return finished(name, file)

    def stage_preview(self, name: str, side: int, pixels: Pixels) -> Staged:
        return self.stage_picture(name, shrink(pixels, side), Encoding("JPEG", {}))


def paint(pixels: Pixels, boxes: Sequence[Annotation], settings: Settings) -> None:
    """Draw or cover the boxes in place."""
    style = settings.style
    boxes = [box for box in boxes if not (settings.redacts and box.visible)]
    for has_points in True, False:
        if group := [box for box in boxes if bool(box.landmarks) == has_points]:
            found = to_detections(group, settings.class_names, settings.landmark_names)
            apply_style(
                pixels, found, style.name if settings.redacts else "box", None, style.margin
            )


def chosen_for_crops(boxes: Sequence[Annotation], settings: Settings) -> Sequence[Annotation]:
    if settings.style.largest and boxes:
        return [max(boxes, key=lambda box: box.width * box.height)]
    return boxes
