"""Annotating one video: a pass to search it, and then, knowing what is to come, a pass to draw."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from haarcade.annotation.bridging import Sighting, bridge, follow
from haarcade.annotation.findings import Findings, to_rows
from haarcade.annotation.pools import as_they_finish
from haarcade.annotation.search import search
from haarcade.annotation.sources import suffix_of
from haarcade.annotation.staging import Staged, finished
from haarcade.annotation.task import Task
from haarcade.arrays import Pixels
from haarcade.detections import Detection, Detections
from haarcade.detector import Detector
from haarcade.drawing.crops import crop
from haarcade.drawing.styles import apply_style
from haarcade.media.copies import Encoding
from haarcade.media.screen import ShownFrame
from haarcade.media.video import open_video
from haarcade.media.video_writer import VideoWriter


def annotate_video(task: Task, detector: Detector) -> tuple[Findings, list[Staged]]:
    settings = task.settings

    def search_frame(frame: ShownFrame) -> Detections:
        return search(task, detector, frame.pixels, settings.min_size, threads=1)

    with (
        open_video(Path(task.source.path), task.threads) as video,
        ThreadPoolExecutor(task.threads) as pool,
    ):
        searches = as_they_finish(pool, search_frame, video.frames(colour=False), 2 * task.threads)
        by_time = {frame.time: future.result() for frame, future in searches}
    clock = sorted(by_time)
    candidates, times = [by_time[time] for time in clock], [float(time) for time in clock]
    found = [frame[frame.scores >= settings.threshold] for frame in candidates]
    doubtful = any(settings.is_doubtful(score) for frame in candidates for score in frame.scores)
    rows, rounded = [to_rows(frame) for frame in found], [round(time, 6) for time in times]
    # A face that comes and goes was missed in between, whatever its scores.
    doubtful = doubtful or len(set(map(len, found))) > 1
    findings = Findings(*video.size, video.orientation, rows, rounded, doubtful)
    if not settings.images:
        return findings, []
    if settings.style == "box":
        return findings, _stage_copy(task, found)
    rate = (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else 1
    tracks = follow(candidates, rate, settings.threshold)
    if settings.redacts:
        return findings, _stage_copy(task, bridge(tracks, times))
    return findings, list(_stage_crops(task, tracks, found))


def _preview_frame(frames: Sequence[Detections]) -> int:
    return max(range(len(frames)), key=lambda number: len(frames[number]))


def _stage_copy(task: Task, frames: Sequence[Detections]) -> list[Staged]:
    file, shown = task.staging.new_file(), _preview_frame(frames)
    previews: list[Pixels] = []
    with open_video(Path(task.source.path), task.threads) as video:
        writer = VideoWriter(
            file, video.size, video.rate, video, threads=task.threads, suffix=suffix_of(task.name)
        )
        with closing(writer):
            decoded = video.frames(colour=True, on_sound=writer.copy_sound)
            for number, ((pixels, time), found) in enumerate(zip(decoded, frames, strict=True)):
                task.staging.check_running()
                apply_style(pixels, found, task.settings.style)
                writer.write(pixels, time)
                if number == shown:
                    previews.append(pixels)
    return [finished(task.name, file), *map(task.stage_preview, previews)]


def _stage_crops(
    task: Task, tracks: Sequence[Sequence[Sighting]], frames: Sequence[Detections]
) -> Iterator[Staged]:
    """Yield each track's best sighting, then the preview."""
    wanted: dict[int, list[tuple[str, Detection]]] = defaultdict(list)
    for number, sightings in enumerate(tracks, 1):
        best = max(sightings, key=lambda sighting: sighting.detection.score)
        wanted[best.frame].append((f"{task.stem}-{number}.jpg", best.detection))
    shown = _preview_frame(frames)
    with open_video(Path(task.source.path), task.threads) as video:
        for number, (pixels, _) in enumerate(video.frames(colour=True)):
            task.staging.check_running()
            for name, detection in wanted.pop(number, []):
                encoding = Encoding("JPEG", {"quality": 95})
                rows = (frames[number].boxes == detection.box).all(axis=1)
                yield task.stage_picture(name, crop(pixels, frames[number][rows])[0], encoding)
            if number == shown:
                apply_style(pixels, frames[number], "box")
                preview = task.stage_preview(pixels)
            if number >= shown and not wanted:
                yield preview
                return
