"""Measure from the written copies what a redaction leaves showing, and what it hides needlessly.

    HAARCADE_DATA=... python scripts/benchmark_redaction.py [LABELS] [--only TEXT] [--sample N]

With no LABELS it measures covers on the crowds, and flags on a sample of FDDB. The photos are
written losslessly with no pure black, so every black pixel of a `mask` copy is a cover's.
"""

import argparse
import os
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from haarcade import annotate
from haarcade.annotation.corrections import AnnotatedFolder
from haarcade.arrays import Array
from haarcade.labels import Picture, read_labels
from haarcade.media.images import read_image

LEAST_COVERED = 0.6
SMALL, USUAL = 12, 24
# Within its box grown to this many times the size, a cover counts as being on a face.
HEAD = 2


class Coverage(NamedTuple):
    """Of one photo. Labelled faces count whether or not their set ignores them."""

    faces: int
    leaks: int
    small_faces: int
    small_leaks: int
    needless: float
    """The share of the picture that is covered away from any face."""


def coverage(photo: Picture, covered: Array) -> Coverage:
    def region(x: float, y: float, width: float, height: float) -> tuple[slice, slice]:
        left, top = max(round(x), 0), max(round(y), 0)
        return slice(top, max(round(y + height), top + 1)), slice(
            left, max(round(x + width), left + 1)
        )

    away, usual, small = covered.copy(), [], []
    for x, y, width, height in (box.xywh for box in photo.boxes):
        grow = (HEAD - 1) / 2
        away[region(x - grow * width, y - grow * height, HEAD * width, HEAD * height)] = False
        face = covered[region(x, y, width, height)]
        if face.size and height >= SMALL:
            (usual if height >= USUAL else small).append(face.mean() < LEAST_COVERED)
    return Coverage(len(usual), sum(usual), len(small), sum(small), float(away.mean()))


def cover_figures(photos: Sequence[Coverage]) -> tuple[float, float, float, float]:
    """Return the shares leaked of faces and of small ones, and the mean and worst `needless`."""
    faces, leaks, small, small_leaks, needless = np.sum(photos, axis=0)
    worst = max(photo.needless for photo in photos)
    return leaks / max(faces, 1), small_leaks / max(small, 1), needless / len(photos), worst


def flag_figures(photos: Sequence[Coverage], flagged: Sequence[bool]) -> tuple[float, float]:
    """Return the share of the photos that are flagged, and of the leaks that those hold."""
    leaks = np.array([photo.leaks for photo in photos])
    return float(np.mean(flagged)), leaks[list(flagged)].sum() / max(leaks.sum(), 1)


def sample_of(labels: Path, only: Sequence[str], count: int | None) -> list[Picture]:
    photos = [
        each for each in read_labels(labels) if any(text in each.path for text in only or [""])
    ]
    return random.Random(0).sample(photos, min(count or len(photos), len(photos)))


def redact(photos: Sequence[Picture]) -> tuple[list[Coverage], list[bool]]:
    """Return each photo's coverage, and whether it was flagged."""
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "in"), Path(scratch, "out")
        source.mkdir()
        names = [f"{number}.bmp" for number in range(len(photos))]
        for name, photo in zip(names, photos, strict=True):
            cv2.imwrite(str(source / name), np.maximum(read_image(photo.path), 1))
        if failures := annotate(source, output, style="mask").failures:
            raise SystemExit("\n".join(failures))
        entries = AnnotatedFolder(output).by_risk(0, len(photos))
        flagged = {entry.name for entry in entries if entry.flags}
        measured = [
            coverage(photo, ~read_image(output / name).any(axis=2))
            for name, photo in zip(names, photos, strict=True)
        ]
    return measured, [name in flagged for name in names]


def report(title: str, photos: Sequence[Picture], covers: bool, flags: bool) -> None:
    measured, flagged = redact(photos)
    faces, leaks, small_faces, *_ = np.sum(measured, axis=0)
    leaked, small_leaked, needless, worst = cover_figures(measured)
    share, held = flag_figures(measured, flagged)
    print(f"\n| {title}, {len(photos)} photos | target | measured |\n|---|---|---|")
    for name, target, applies, figure in (
        (f"Of {faces:.0f} faces of 24 px or more, under 60% covered", "≤ 6%", covers, leaked),
        (f"Of {small_faces:.0f} faces of 12 to 24 px, the same", "few", covers, small_leaked),
        ("Picture covered away from any face", "≤ 3%", covers, needless),
        ("The same, in the worst photo", "< 25%", covers, worst),
        ("Photos flagged", "≤ 33%", flags, share),
        (f"Of {leaks:.0f} leaks, in flagged photos", "> 50%", flags, held),
    ):
        print(f"| {name} | {target if applies else ''} | {figure:.1%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labels", nargs="?", type=Path)
    parser.add_argument("--only", action="append", help="photos whose path holds this text")
    parser.add_argument("--sample", type=int, help="so many photos, chosen at random")
    options = parser.parse_args()
    if options.labels:
        photos = sample_of(options.labels, options.only, options.sample)
        report(str(options.labels), photos, covers=True, flags=True)
        return
    data = Path(os.environ["HAARCADE_DATA"])
    crowds = sample_of(data / "crowds/faces.csv", (), options.sample)
    report("Crowds", crowds, covers=True, flags=False)
    ordinary = sample_of(data / "fddb-1-5/faces.csv", (), options.sample or 400)
    report("FDDB", ordinary, covers=False, flags=True)


if __name__ == "__main__":
    main()
