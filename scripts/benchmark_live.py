"""Live detection beside OpenCV's usual loop and YuNet: time, completeness, steadiness, memory.

    HAARCADE_DATA=/path/to/data python scripts/benchmark_live.py [--memory-frames 100000]

Every detector gets one thread, the same BGR frames and the same smallest face. A clip is scaled
to fill the frame and its overhang cut off. The peers keep no state between frames, so they are
timed on evenly spaced ones. A full scan has false alarms, some of which tracking is meant to drop,
so the share kept is also given for the detections that YuNet takes for faces (model-labelled).
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import av
import cv2
import numpy as np
import psutil

from haarcade.arrays import Floats, Pixels
from haarcade.detections import Detections
from haarcade.detector import Detector
from haarcade.drawing.styles import apply_style
from haarcade.media.video import open_video
from haarcade.tracking.close_ups import cut_out, overlaps
from haarcade.tracking.follower import Follower

SIZES = ((640, 480), (1920, 1080))
MIN_SIZE = 24
PEER_FRAMES = 4
JUDGED = 96
LONGEST_WAIT = 8
ENTRANCE_EVERY = 25

Figures = dict[str, list[float]]


def fill(image: Pixels, size: tuple[int, int]) -> Pixels:
    scale = max(size[0] / image.shape[1], size[1] / image.shape[0])
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    scaled = cv2.resize(image, None, fx=scale, fy=scale, interpolation=method)
    top, left = (scaled.shape[0] - size[1]) // 2, (scaled.shape[1] - size[0]) // 2
    return np.ascontiguousarray(scaled[top : top + size[1], left : left + size[0]])


def load_yunet(data: Path, size: tuple[int, int]) -> cv2.FaceDetectorYN:
    return cv2.FaceDetectorYN.create(str(next((data / "peers").glob("*.onnx"))), "", size, 0.6)


def is_face(judge: cv2.FaceDetectorYN, image: Pixels, box: Floats) -> bool:
    side = round(2 * float(box[3]))
    corner = np.rint(box[:2] + (box[2:] - side) / 2).astype(int).tolist()
    planes = [cut_out(image[..., c], corner, [side, side], [JUDGED, JUDGED]) for c in range(3)]
    faces = judge.detect(np.dstack(planes))[1]
    placed = np.float32([[*(box[:2] - corner), *box[2:]]]) * (JUDGED / side)
    return faces is not None and bool(among(placed, faces[:, :4])[0])


def peers(data: Path, size: tuple[int, int]) -> dict[str, Callable[[Pixels], object]]:
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    yunet = load_yunet(data, size)
    yunet.detect(np.zeros((size[1], size[0], 3), np.uint8))

    def usual_loop(image: Pixels) -> object:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        return cascade.detectMultiScale(grey, 1.1, 5, minSize=(MIN_SIZE, MIN_SIZE))

    return {"opencv": usual_loop, "yunet": yunet.detect}


def among(boxes: Floats, others: Floats) -> np.ndarray:
    """Which boxes have a partner whose intersection over union is at least 0.5."""
    areas, other_areas = boxes[:, 2:].prod(axis=1)[:, None], others[:, 2:].prod(axis=1)
    common = overlaps(boxes, others) * np.minimum(areas, other_areas)
    return (common >= 0.5 * (areas + other_areas - common)).any(axis=1)


def measure_clip(
    clip: list[Pixels],
    size: tuple[int, int],
    detector: Detector,
    data: Path,
) -> Figures:
    rivals, judge = peers(data, size), load_yunet(data, (JUDGED, JUDGED))
    figures: Figures = defaultdict(list)

    def timed(name, work, *arguments):
        started = time.process_time()
        result = work(*arguments)
        figures[name].append(1000 * (time.process_time() - started))
        return result

    follower, full, faces, shown = Follower(detector), [], [], []
    sampled = np.linspace(0, len(clip), 2 * PEER_FRAMES + 1)[1::2].astype(int)
    for index, source in enumerate(clip):
        image = fill(source, size)
        following = None if index else fill(clip[1], size)  # As `live` does for a file.
        shown.append(timed("ours", follower.follow, image, False, following).detections.boxes)
    # A loop of its own, or the other detectors would empty the processor's caches between frames.
    for index, source in enumerate(clip):
        image = fill(source, size)
        full.append(timed("full", detector.detect, image))
        faces.append(np.array([is_face(judge, image, box) for box in full[-1].boxes], bool))
        if index in sampled:
            for name, rival in rivals.items():
                timed(name, rival, image)
    for name in rivals:  # So that pooling weighs a clip by its length, for everyone.
        figures[name] = [float(np.mean(figures[name]))] * len(clip)
    for index, found in enumerate(full):
        kept = among(found.boxes, shown[index])
        beside = [full[i].boxes for i in (index - 1, index + 1) if 0 <= i < len(full)]
        figures["kept"] += kept.tolist()
        figures["kept faces"] += kept[faces[index]].tolist()
        figures["kept lasting"] += kept[among(found.boxes, np.concatenate(beside))].tolist()
    for turn, start in enumerate(range(4, len(clip) - LONGEST_WAIT, ENTRANCE_EVERY)):
        figures["wait"] += entrance_waits(clip, size, detector, full, start, 1 + turn % 4)
    return figures


def entrance_waits(
    clip: list[Pixels],
    size: tuple[int, int],
    detector: Detector,
    full: list[Detections],
    start: int,
    hidden_frames: int,
) -> list[int]:
    """Blur the faces out until `start`. In which of its frames is each first drawn?"""
    follower = Follower(detector)
    for index in range(start - hidden_frames, start):
        image = fill(clip[index], size)
        apply_style(image, full[start], "blur")
        follower.follow(image)
    # A face is one that scanning fully finds in each of its first four frames.
    faces = full[start].boxes
    for found in full[start + 1 : start + 4]:
        faces = faces[among(faces, found.boxes)]
    waits = np.full(len(faces), LONGEST_WAIT)
    for count in range(1, LONGEST_WAIT):
        drawn = follower.follow(fill(clip[start + count - 1], size)).detections.boxes
        waits[among(faces, drawn) & (waits > count)] = count
        if (waits <= count).all():
            break
    return waits.tolist()


def jitter_ratio(still: Pixels, detector: Detector) -> float:
    """Frame-to-frame movement of the drawn box over that of the raw one, under sensor noise."""
    random, follower, raw, drawn = np.random.default_rng(0), Follower(detector), [], []
    for _ in range(50):
        image = np.clip(still + random.normal(0, 4, still.shape), 0, 255).astype(np.uint8)
        found, followed = detector.detect(image).boxes, follower.follow(image).detections.boxes
        if len(found) and len(followed):
            face = raw[0] if raw else found[0]
            raw.append(found[np.abs(found - face).sum(axis=1).argmin()])
            drawn.append(followed[np.abs(followed - face).sum(axis=1).argmin()])
    return float(np.diff(drawn, axis=0).std() / np.diff(raw, axis=0).std())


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


def print_tables(by_clip: dict[str, Figures], size: tuple[int, int]) -> None:
    pooled: Figures = defaultdict(list)
    for figures in by_clip.values():
        for name, values in figures.items():
            pooled[name] += values
    print(f"\n{size[0]}×{size[1]}, CPU milliseconds a frame\n")
    print("| clip | live | full scan | OpenCV | YuNet | faces kept |\n|---|---|---|---|---|---|")
    for clip, figures in {**by_clip, "all": pooled}.items():
        times = (f"{np.mean(figures[name]):.2f}" for name in ("ours", "full", "opencv", "yunet"))
        kept = f"{sum(figures['kept'])} of {len(figures['kept'])}"
        print(f"| {clip} | {' | '.join(times)} | {kept} |")
    mean = {name: np.mean(values) for name, values in pooled.items()}
    print("\n| measure | target | figure |\n|---|---|---|")
    print(f"| times faster than OpenCV's loop | 50 | {mean['opencv'] / mean['ours']:.1f} |")
    print(f"| times faster than YuNet | 5 | {mean['yunet'] / mean['ours']:.1f} |")
    print(f"| full scan's detections that are drawn | 98% | {mean['kept']:.1%} |")
    print(f"| the same, less its one-frame detections | 98% | {mean['kept lasting']:.1%} |")
    print(f"| the same, of those that YuNet takes for faces | 98% | {mean['kept faces']:.1%} |")
    late = sum(wait > 4 for wait in pooled["wait"])
    waits = f"{max(pooled['wait'])} at worst; {late} of {len(pooled['wait'])} entrances late"
    print(f"| frame in which a new face is drawn | 4 | {waits} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--memory-frames", type=int, default=100_000, help="0 skips that part")
    arguments = parser.parse_args()
    data = Path(os.environ["HAARCADE_DATA"])
    cv2.setNumThreads(1)
    detector = Detector(min_size=MIN_SIZE, threads=1)
    detector.detect(Path(__file__).parents[1] / "data/hopper.jpg")  # Loads the kernels.
    results: dict[tuple[int, int], dict[str, Figures]] = {size: {} for size in SIZES}
    jitters = []
    for path in sorted((data / "videos").iterdir()):
        with open_video(path) as video:
            clip = [frame.pixels for frame in video.frames(colour=True)]
        jitters.append(jitter_ratio(fill(clip[0], SIZES[0]), detector))
        for size in SIZES:
            results[size][path.stem] = measure_clip(clip, size, detector, data)
    for size in SIZES:
        print_tables(results[size], size)
    print("\n| measure | target | figure |\n|---|---|---|")
    print(f"| jitter on a still face, over raw | 0.5 | {max(jitters):.2f} at worst |", flush=True)
    if arguments.memory_frames:
        print(memory_row(data / "videos/carphone.mp4", arguments.memory_frames))


if __name__ == "__main__":
    main()
