"""Annotating one video: a pass to search it, and then, knowing what is to come, a pass to draw."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice
from pathlib import Path

from haarcade.annotation.findings import (
    Annotation,
    Entry,
    Findings,
    by_frame,
    by_track,
    check_frames,
    to_boxes,
)
from haarcade.annotation.previews import preview_of, shown_frame
from haarcade.annotation.settings import Settings
from haarcade.annotation.shots import Shots, thumbnail
from haarcade.annotation.sources import suffix_of
from haarcade.annotation.staging import Staged, finished
from haarcade.annotation.task import Task, chosen_for_crops, paint
from haarcade.annotation.tracks import confirm, covers, number_tracks
from haarcade.arrays import Pixels
from haarcade.detections import Detections
from haarcade.detector import Detector
from haarcade.engine import is_small
from haarcade.media.copies import plain_encoding
from haarcade.media.formats import FORMAT_SUFFIXES, format_named
from haarcade.media.scrubbing import Scrubber
from haarcade.media.video import open_video
from haarcade.media.video_writer import VideoWriter
from haarcade.threads import map_runs

# Frames are searched side by side: this many for each thread, or one each if they are large.
FRAMES_A_THREAD, PIXELS_AT_ONCE = 8, 50_000_000


def annotate_video(task: Task) -> list[Staged]:
    """Fill in the task's entry, and return its pictures."""
    entry, settings = task.entry, task.settings
    if task.model or entry.findings is None:
        entry.findings = _search(task)
    check_frames(entry.boxes, entry.findings)
    staged = []
    if preview := preview_of(entry, settings):
        pixels = read_frame(
            entry.path, entry.findings.times[shown_frame(entry.findings)], task.threads
        )
        staged.append(task.stage_preview(*preview, pixels))
    if task.draws and settings.style.name == "crop":
        staged += _stage_crops(task)
    elif task.draws:
        staged.append(_stage_copy(task, drawn_boxes(entry, entry.findings, settings)))
    return staged


def drawn_boxes(
    entry: Entry, findings: Findings, settings: Settings
) -> Mapping[int, Sequence[Annotation]]:
    return covers(entry.boxes, findings) if settings.redacts else by_frame(entry.listed)


def read_frames(path: str, colour: bool, threads: int = 0) -> Iterator[Pixels]:
    with open_video(Path(path), threads) as video:
        for frame in video.frames(colour=colour):
            yield frame.pixels


def read_frame(path: str, time: float, threads: int = 0) -> Pixels:
    with closing(Scrubber(Path(path), threads=threads)) as video:
        return video.frame_at(time).pixels


def _search(task: Task) -> Findings:
    times: list[float] = []
    candidates: list[Annotation] = []
    detector = task.model if isinstance(task.model, Detector) else None

    def look(pictures: list[Pixels], run: slice) -> list[tuple[Detections, Pixels]]:
        task.staging.check_running()
        searches = [(pixels, task.query(1)) for pixels in pictures[run]]
        found = task.find(searches) if detector else [Detections.empty()] * len(searches)
        return list(zip(found, map(thumbnail, pictures[run]), strict=True))

    with open_video(Path(task.entry.path), task.threads) as video:
        shots, room = Shots(video.size), PIXELS_AT_ONCE // (video.size[0] * video.size[1])
        at_once = max(min(FRAMES_A_THREAD * task.threads, room), task.threads)
        frames = video.frames(colour=bool(detector and detector.uses_colour))
        while group := list(islice(frames, at_once)):
            pictures = [frame.pixels for frame in group]
            length = -(-len(group) // task.threads) if is_small(video.size) else 1
            runs = map_runs(partial(look, pictures), len(group), length, task.threads)
            for frame, (found, small) in zip(group, chain(*runs), strict=True):
                candidates += to_boxes(found, len(times))
                times.append(round(float(frame.time), 6))
                shots.add(small)
    tracked = number_tracks(candidates, times, shots.cuts, shots.motion)
    threshold = task.settings.search.threshold
    boxes, near_misses = confirm(tracked, threshold)
    findings = Findings(*video.size, video.orientation, "", boxes, near_misses, len(times), times)
    return findings._replace(cuts=shots.cuts, motion=shots.motion, threshold=threshold)


def _stage_copy(task: Task, boxes: Mapping[int, Sequence[Annotation]]) -> Staged:
    entry, file = task.entry, task.staging.new_file()
    with open_video(Path(entry.path), task.threads) as video:
        writer = VideoWriter(
            file,
            video.size,
            video.rate,
            video,
            sound=task.settings.style.sound,
            threads=task.threads,
            suffix=suffix_of(entry.copy),
        )
        with closing(writer):
            decoded = video.frames(colour=True, on_sound=writer.copy_sound)
            for number, (pixels, time) in enumerate(decoded):
                task.staging.check_running()
                paint(pixels, boxes.get(number, ()), task.settings)
                writer.write(pixels, time)
    return finished(entry.copy, file)


def _stage_crops(task: Task) -> Iterator[Staged]:
    """Yield each track's best sighting."""
    entry, kind = task.entry, format_named(task.settings.style.crop_format or "jpg")
    best = [max(track, key=lambda box: box.score) for track in by_track(entry.listed).values()]
    wanted = by_frame(chosen_for_crops(best, task.settings))
    frames = read_frames(entry.path, True, task.threads)
    for number, pixels in enumerate(islice(frames, max(wanted, default=-1) + 1)):
        task.staging.check_running()
        for box in wanted.get(number, ()):
            name = f"{entry.stem}-{box.track}{FORMAT_SUFFIXES[kind][0]}"
            yield task.stage_picture(name, task.crop(pixels, box), plain_encoding(kind))
