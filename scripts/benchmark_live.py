"""Live detection beside OpenCV's usual loop and YuNet: time, completeness, steadiness, memory.

    HAARCADE_DATA=/path/to/data python scripts/benchmark_live.py [--size 1920x1080]

YuNet runs on ONNX Runtime, from tools/yunet.py beside the data folder. Every detector gets one
thread and the same decoded BGR frames. A clip is scaled to fill the frame and its overhang cut
off. OpenCV's loop keeps no state, so it is timed on a few evenly spaced frames. A face is a
detection of a full scan that YuNet finds too (model-labelled).
"""

import argparse
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np
import psutil

from haarcade import Detector, Tracker, redact
from haarcade.arrays import Floats, Pixels
from haarcade.boxes import iou
from haarcade.commands.options import parse_size
from haarcade.detections import Detections, scale_odds
from haarcade.media.video import open_video

MIN_SIZE = 24
RATE = 25
PEER_FRAMES = 4
LONGEST_WAIT = 8
ENTRANCE_EVERY = 25
BACKGROUNDS, STILL_SCENES, STILL_SECONDS = 1500, 12, 8

Figures = dict[str, list[float]]
Search = Callable[[Pixels], Floats]


def fill(image: Pixels, size: tuple[int, int]) -> Pixels:
    scale = max(size[0] / image.shape[1], size[1] / image.shape[0])
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    scaled = cv2.resize(image, None, fx=scale, fy=scale, interpolation=method)
    top, left = (scaled.shape[0] - size[1]) // 2, (scaled.shape[1] - size[0]) // 2
    return np.ascontiguousarray(scaled[top : top + size[1], left : left + size[0]])


def load_peers(data: Path) -> dict[str, Search]:
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    yunet = runpy.run_path(str(data.parent / "tools/yunet.py"))["detector"](threshold=0.5)

    def usual_loop(image: Pixels) -> Floats:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        return cascade.detectMultiScale(grey, 1.1, 5, minSize=(MIN_SIZE, MIN_SIZE))

    return {"opencv": usual_loop, "yunet": lambda image: yunet(image)[:, :4]}


def among(boxes: Floats, others: Floats, overlap: float = 0.5) -> np.ndarray:
    return (iou(boxes, others) >= overlap).any(axis=1)


def measure_clip(clip: list[Pixels], detector: Detector, peers: dict[str, Search]) -> Figures:
    figures: Figures = defaultdict(list)

    def timed(name, work, image, *arguments, **options):
        image = image.copy()  # As from a decoder: just written, so partly in the processor's cache.
        started = time.process_time()
        result = work(image, *arguments, **options)
        figures[name].append(1000 * (time.process_time() - started))
        return result

    # A loop for each, or the others would empty the processor's caches between frames.
    tracker = Tracker(detector)
    shown = [
        timed("ours", tracker.update, image, index / RATE, following=None if index else clip[1])
        .detections.boxes
        for index, image in enumerate(clip)
    ]  # fmt: skip
    full = [timed("full", detector.detect, image) for image in clip]
    judged = [timed("yunet", peers["yunet"], image) for image in clip]
    for index in np.linspace(0, len(clip), 2 * PEER_FRAMES + 1)[1::2].astype(int):
        timed("opencv", peers["opencv"], clip[index])
    figures["opencv"] = [float(np.mean(figures["opencv"]))] * len(clip)  # To pool like the rest.
    faces = [f[among(f.boxes, others, 0.4)] for f, others in zip(full, judged, strict=True)]
    for drawn, found, others in zip(shown, faces, judged, strict=True):
        figures["kept"] += among(found.boxes, drawn).tolist()
        figures["right"] += among(drawn, others, 0.3).tolist()
    for turn, start in enumerate(range(4, len(clip) - LONGEST_WAIT, ENTRANCE_EVERY)):
        figures["wait"] += entrance_waits(clip, detector, faces, start, 1 + turn % 4)
    figures["tracks"] = [tracker.track_count]
    return figures


def entrance_waits(
    clip: list[Pixels], detector: Detector, faces: list[Detections], start: int, hidden_frames: int
) -> list[int]:
    """Blur the faces out until `start`. In which of its frames is each first drawn?"""
    tracker = Tracker(detector)
    for index in range(start - hidden_frames, start):
        tracker.update(redact(clip[index], faces[start]), index / RATE)
    boxes = faces[start].boxes
    for found in faces[start + 1 : start + 4]:
        boxes = boxes[among(boxes, found.boxes)]
    waits = np.full(len(boxes), LONGEST_WAIT)
    for count, index in enumerate(range(start, start + LONGEST_WAIT - 1), 1):
        drawn = tracker.update(clip[index], index / RATE).detections.boxes
        waits[among(boxes, drawn) & (waits > count)] = count
    return waits.tolist()


def filmed(still: Pixels, frames: int) -> Iterator[Pixels]:
    """As a fixed camera sees it: with sensor noise, and exposure that wanders."""
    noise = np.empty(still.shape, np.int16)
    for index in range(frames):
        cv2.randn(noise, (0, 0, 0), (4, 4, 4))
        yield cv2.addWeighted(still, 1 + 0.05 * np.sin(index / 20), noise, 1, 0, dtype=cv2.CV_8U)


def jitter_ratio(still: Pixels, detector: Detector) -> float:
    """Frame-to-frame movement of the drawn box over that of the raw one."""
    tracker, raw, drawn = Tracker(detector), [], []
    for image in filmed(still, 50):
        found, followed = detector.detect(image).boxes, tracker.update(image).detections.boxes
        if len(found) and len(followed):
            face = raw[0] if raw else found[0]
            raw.append(found[np.abs(found - face).sum(axis=1).argmin()])
            drawn.append(followed[np.abs(followed - face).sum(axis=1).argmin()])
    return float(np.diff(drawn, axis=0).std() / np.diff(raw, axis=0).std())


def scenery_row(data: Path, detector: Detector) -> str:
    """Film the backgrounds that fool the detector most, and count their tracks."""
    paths = sorted((data / "backgrounds").glob("*/*"))
    scenes = []
    for path in paths[:: max(1, len(paths) // BACKGROUNDS)]:
        image = cv2.imread(str(path))[:480, :640]
        if found := detector.detect(image, threshold=scale_odds(detector.threshold, 0.5)):
            scenes.append((found[0].score, image))
    worst = sorted(scenes, key=lambda scene: -scene[0])[:STILL_SCENES]
    tracks = 0
    for _, still in worst:
        tracker = Tracker(detector)
        for index, image in enumerate(filmed(still, STILL_SECONDS * RATE)):
            tracker.update(image, index / RATE)
        tracks += tracker.track_count
    return f"| tracks in the {len(worst)} most face-like still backgrounds | 0 | {tracks} |"


def memory_row(clip: Path, frames: int) -> str:
    """Run the real command, recording and logging, on a clip repeated to that length."""
    with tempfile.TemporaryDirectory() as name:
        long, log = Path(name) / "long.mp4", Path(name) / "log.jsonl"
        with av.open(clip) as short, av.open(long, "w") as output:
            video = short.streams.video[0]
            stream, written = output.add_stream_from_template(video), 0
            for lap in range(-(-frames // video.frames)):
                short.seek(0)
                for packet in short.demux(video):
                    if packet.size:
                        packet.pts += lap * video.duration
                        packet.dts += lap * video.duration
                        packet.stream, written = stream, written + 1
                        output.mux(packet)
        command = [sys.executable, "-m", "haarcade", "live", long, "--no-window", "--log", log]
        sizes = []
        with psutil.Popen([*command, "--record", Path(name) / "out.mp4"]) as process:
            while process.poll() is None:
                if log.exists() and (resident := process.memory_info().rss):
                    sizes.append((log.stat().st_size, resident / 1e6))
                time.sleep(0.25)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        early = max(size for done, size in sizes if done <= log.stat().st_size / 10)
    peak = max(size for _, size in sizes)
    figure = f"{early:.0f} MB after a tenth, {peak:.0f} MB at most"
    return f"| memory over {written:,} frames, recording and logging | flat | {figure} |"


def print_tables(by_clip: dict[str, Figures]) -> None:
    pooled: Figures = defaultdict(list)
    for figures in by_clip.values():
        for name, values in figures.items():
            pooled[name] += values
    print("CPU milliseconds a frame\n")
    print("| clip | live | full scan | OpenCV | YuNet | over OpenCV | over YuNet | tracks |")
    print("|---" * 8 + "|")
    for clip, figures in {**by_clip, "all": pooled}.items():
        ours, *_, opencv, yunet = times = [
            np.mean(figures[name]) for name in ("ours", "full", "opencv", "yunet")
        ]
        cells = [f"{value:.2f}" for value in times]
        cells += [f"{opencv / ours:.0f}×", f"{yunet / ours:.1f}×", str(sum(figures["tracks"]))]
        print(f"| {clip} | {' | '.join(cells)} |")
    mean = {name: np.mean(values) for name, values in pooled.items()}
    print("\n| measure | target | figure |\n|---|---|---|")
    print(f"| times faster than OpenCV's loop | 100 | {mean['opencv'] / mean['ours']:.1f} |")
    print(f"| times faster than YuNet | 5 | {mean['yunet'] / mean['ours']:.1f} |")
    print(f"| faces that are drawn | 98% | {mean['kept']:.1%} |")
    print(f"| drawn boxes that YuNet finds too | | {mean['right']:.1%} |")
    prompt = sum(wait <= 4 for wait in pooled["wait"])
    print(f"| new faces drawn within four frames | all | {prompt} of {len(pooled['wait'])} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", default="640x480")
    parser.add_argument("--memory-frames", type=int, default=5000, help="0 skips that part")
    arguments = parser.parse_args()
    data, size = Path(os.environ["HAARCADE_DATA"]), parse_size(arguments.size, "--size")
    cv2.setNumThreads(1)
    detector, peers = Detector(min_size=MIN_SIZE, threads=1), load_peers(data)
    results, jitters = {}, []
    for path in sorted((data / "videos").iterdir()):
        with open_video(path) as video:
            clip = [fill(frame.pixels, size) for frame in video.frames(colour=True)]
        jitters.append(jitter_ratio(clip[0], detector))  # This also loads the kernels.
        peers["yunet"](clip[0])
        results[path.stem] = measure_clip(clip, detector, peers)
    print_tables(results)
    print(f"| jitter on a still face, over raw | 0.5 | {max(jitters):.2f} at worst |")
    print(scenery_row(data, detector), flush=True)
    if arguments.memory_frames:
        print(memory_row(data / "videos/carphone.mp4", arguments.memory_frames))


if __name__ == "__main__":
    main()
