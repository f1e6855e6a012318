"""Time reading photos and video beside OpenCV's readers, and fetching frames in any order.

Usage: benchmark_media.py DATA_FOLDER
"""

import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2

from haarcade.media.images import decode, open_image
from haarcade.media.scrubbing import Scrubber
from haarcade.media.video import open_video

OPENCV_FLAGS = {1: cv2.IMREAD_COLOR, 2: cv2.IMREAD_REDUCED_COLOR_2, 8: cv2.IMREAD_REDUCED_COLOR_8}


def cpu_milliseconds(job: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        start = time.process_time()
        job()
        times.append(1000 * (time.process_time() - start))
    return min(times)


def read_photos(paths: list[Path], reduction: int) -> None:
    for path in paths:
        with open_image(path) as image:
            decode(image, colour=True, reduction=reduction)


def read_photos_with_opencv(paths: list[Path], reduction: int) -> None:
    for path in paths:
        cv2.imread(str(path), OPENCV_FLAGS[reduction])


def read_video(path: Path) -> int:
    with open_video(path, threads=1) as video:
        return sum(1 for _ in video.frames(colour=True))


def read_video_with_opencv(path: Path) -> None:
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while capture.read()[0]:
        pass


def report(job: str, ours: float, theirs: float, count: int) -> None:
    print(
        f"{job:28} {ours / count:7.2f} ms, OpenCV {theirs / count:7.2f} ms: "
        f"{ours / theirs:.2f} of its time (target: 1.1 at most)"
    )


def main(data: Path) -> None:
    cv2.setNumThreads(1)
    for folder, count in ("camera-sized", 10), ("crowds", 40):
        paths = sorted((data / folder).rglob("*.jpg"))[:count]
        for reduction in OPENCV_FLAGS:
            ours = cpu_milliseconds(partial(read_photos, paths, reduction))
            theirs = cpu_milliseconds(partial(read_photos_with_opencv, paths, reduction))
            report(f"{folder} JPEG at 1/{reduction}", ours, theirs, len(paths))
    clip = data / "videos" / "walkers-1080p.mp4"
    count = read_video(clip)
    ours = cpu_milliseconds(partial(read_video, clip), 1)
    report("1080p frame", ours, cpu_milliseconds(partial(read_video_with_opencv, clip), 1), count)
    with closing(Scrubber(clip, threads=1)) as scrubber:
        numbers = [count - 1, count // 4, 3 * count // 4, count // 2]
        scrubber.frame(0)
        jumps = [cpu_milliseconds(partial(scrubber.frame, number), 1) for number in numbers]
        step = cpu_milliseconds(partial(scrubber.frame, numbers[-1] + 1), 1)
    print(f"1080p scrubbing: a jump {max(jumps):.0f} ms at worst, the next frame {step:.0f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
