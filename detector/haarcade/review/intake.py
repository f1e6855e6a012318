"""Bringing photos, and frames of videos, into a label folder."""

import math
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import av

from haarcade.annotation.sources import Source, Walk, is_video, split_suffix
from haarcade.errors import HaarcadeError
from haarcade.files import atomic_path
from haarcade.media.copies import plain_encoding, save_picture
from haarcade.media.scrubbing import Scrubber
from haarcade.media.video import explained, open_video
from haarcade.review.label_folder import LabelFolder

# Unless told otherwise, a video gives a frame a second, and a long one no more than this.
MOST_FRAMES = 100


def take_in(folder: LabelFolder, inputs: Sequence[Path], every: float | None) -> list[str]:
    """Add what the folder lacks, and return what failed. Frames are `every` seconds apart."""
    failures = []
    for source in Walk([path.resolve() for path in inputs], folder.path):
        try:
            if source.error:
                failures.append(f"{source.path}: {source.error}")
            elif is_video(source.name):
                _take_frames(folder, source, every)
            else:
                folder.add(source, source.name)
        except (HaarcadeError, OSError) as error:
            failures.append(str(error))
    folder.forget_missing()
    return failures


def _take_frames(folder: LabelFolder, video: Source, every: float | None) -> None:
    path = Path(video.path)
    with open_video(path) as reader, explained(path):
        stated, period = reader.container.duration, 1 / float(reader.rate)
        seconds = stated / av.time_base if stated else max(float(t) for _, t in reader.decoded)
    step = max(every or max(seconds / MOST_FRAMES, 1), period)
    with closing(Scrubber(path)) as scrubber:
        for index in range(max(math.ceil(round(seconds / step, 6)), 1)):
            moment = round(index * step, 3)
            target = folder.add(video, f"{split_suffix(video.name)[0]}/{moment:09.3f}.jpg", moment)
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                with atomic_path(target) as partial:
                    save_picture(scrubber.frame_at(moment).pixels, partial, plain_encoding("JPEG"))
