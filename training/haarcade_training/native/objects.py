"""The labelled objects, cut out and varied, ready to be looked at from any pose."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from haarcade.arrays import Array, Floats, Pixels
from haarcade.native.kernels.patches import Octaves
from haarcade.native.kernels.window import ANGLE, HEIGHT, IMAGE, MIRROR, POSE_SIZE, WIDTH, X, Y
from haarcade.native.landmarks import reorder_mirrored
from haarcade.native.pyramid import build_octaves
from haarcade.threads import map_threads
from haarcade_training.datasets.photo import Photo
from haarcade_training.native.scenes import cover, relit, resized
from haarcade_training.native.shapes import Shape

_MOST_OBJECTS = 80_000
_CONTEXT = 0.6
_SMALLEST_SIDE, _LARGEST_SIDE = 18, 44
"""Of a square with the object's area, in pixels."""


class Objects(NamedTuple):
    """Object n lies in image n of `octaves`."""

    octaves: Octaves
    boxes: Array
    """Centre x and y, width and height."""
    roll: Array
    yaw: Array
    """NaN for an object that lacks the points which others have."""
    points: Array
    rough: Array
    """Whether the points are model-labelled."""
    may_mirror: bool

    def glimpses(
        self, rows: Array, aspect: float, shift: float, growth: float, random: np.random.Generator
    ) -> Floats:
        """Poses from which a scan might see these objects, off by such standard deviations."""
        boxes, count = self.boxes[rows], len(rows)
        poses = np.zeros((count, POSE_SIZE), np.float32)
        side = boxes[:, 3:] * aspect**0.5
        poses[:, [X, Y]] = boxes[:, :2] + side * random.normal(0, shift, (count, 2))
        poses[:, HEIGHT] = boxes[:, 3] * np.exp(random.normal(0, growth, count))
        poses[:, WIDTH] = poses[:, HEIGHT] * aspect
        poses[:, MIRROR] = random.choice([-1, 1], count) if self.may_mirror else 1
        poses[:, IMAGE] = rows
        return poses

    def moves(self, poses: Floats) -> Array:
        """What would bring each pose onto its object, as `apply_moves` takes it."""
        rows = poses[:, IMAGE].astype(int)
        boxes, mirror = self.boxes[rows], poses[:, MIRROR]
        return np.column_stack(
            [
                _in_window(poses, boxes[:, None, :2])[:, 0],
                np.log(boxes[:, 2] / boxes[:, 3]),
                np.log(boxes[:, 3] / poses[:, HEIGHT]),
                (self.roll[rows] - poses[:, ANGLE]) * mirror,
                self.yaw[rows] * (mirror if self.points.size else 1),
            ]
        )

    def seen_points(self, poses: Floats, mirror_order: Array) -> Array:
        """Each object's points as its pose's window shows them."""
        points = _in_window(poses, self.points[poses[:, IMAGE].astype(int)])
        return reorder_mirrored(points, poses, mirror_order)

    def extents(self) -> Array:
        """How far each object's image reaches left, up, right and down, in object heights."""
        sizes = self.octaves.table[:, 0, 1:]
        centres, heights = self.boxes[:, :2], self.boxes[:, 3:]
        return np.asarray(np.hstack([-centres, sizes - centres]) / heights)


def _in_window(poses: Floats, places: Array) -> Array:
    offsets = (places - poses[:, None, [X, Y]]) / poses[:, HEIGHT, None, None]
    cos, sin = np.cos(poses[:, ANGLE, None]), np.sin(poses[:, ANGLE, None])
    across = (offsets[..., 0] * cos + offsets[..., 1] * sin) * poses[:, MIRROR, None]
    return np.stack([across, offsets[..., 1] * cos - offsets[..., 0] * sin], axis=-1)


def cut_objects(
    photos: Sequence[Photo],
    backgrounds: Sequence[Pixels],
    shape: Shape | None,
    mirror: bool,
    least: int,
    random: np.random.Generator,
    threads: int,
) -> Objects:
    """Every object once, or as many times over as makes about `least`.

    Parts of `backgrounds` hide parts of some.
    """
    photos = [photo for photo in photos if photo.object_count]
    count = sum(photo.object_count for photo in photos)
    wanted = min(max(count, least), _MOST_OBJECTS) / count
    # Each photo is read once, however many copies are cut from it.
    whole, extra = divmod(wanted, 1)
    shares = list(zip(photos, int(whole) + (random.random(len(photos)) < extra), strict=True))
    point_count = len(shape.mean) if shape else 0
    runs = [shares[start : start + 256] for start in range(0, len(photos), 256)]

    def cut_run(
        job: tuple[list[tuple[Photo, int]], np.random.Generator],
    ) -> list[tuple[Pixels, Array, bool]]:
        cuts = []
        for photo, copies in job[0]:
            image, other = photo.load(), backgrounds[int(job[1].integers(len(backgrounds)))]
            for row in np.flatnonzero(~photo.ignored):
                box = photo.boxes[row]
                marks = np.full((2 + point_count, 2), np.nan)
                marks[0], marks[1] = box[:2], box[:2] + box[2:]
                if shape and photo.points is not None:
                    marks[2:] = photo.points[row]
                rough = photo.rough_points is not None and bool(photo.rough_points[row])
                cuts += [(*_cut(image, marks, other, job[1]), rough) for _ in range(copies)]
        return cuts

    done = map_threads(cut_run, list(zip(runs, random.spawn(len(runs)), strict=True)), threads)
    images, every_mark, rough = zip(*(cut for run in done for cut in run), strict=True)
    marks = np.array(every_mark)
    boxes = np.hstack([marks[:, :2].mean(axis=1), marks[:, 1] - marks[:, 0]])
    roll, yaw = np.zeros(len(boxes)), np.ones(len(boxes))
    if shape:
        roll, yaw = shape.pose(marks[:, 2:], boxes[:, 3])
        mirror = mirror and shape.yaw_axis is not None
    return Objects(build_octaves(images), boxes, roll, yaw, marks[:, 2:], np.array(rough), mirror)


def _cut(
    image: Pixels, marks: Array, other: Pixels, random: np.random.Generator
) -> tuple[Pixels, Array]:
    """`marks` are the box's two corners, then the points. They are returned as the cut has them."""
    size = marks[1] - marks[0]
    side = float(np.sqrt(size[0] * size[1]))
    room = np.full((2, 2), _CONTEXT * side)
    if random.random() < 0.06:  # Cut by the image's edge.
        end, axis = random.integers(2, size=2)
        room[end, axis] = size[axis] * random.uniform(-0.38, 0.05)
    limits = np.array(image.shape[::-1])
    first = np.minimum(np.maximum(marks[0] - room[0], 0), limits - 1).astype(int)
    last = np.maximum(np.minimum(marks[1] + room[1], limits), first + 1).astype(int)
    cut = image[first[1] : last[1], first[0] : last[0]]
    wanted = min(side, _LARGEST_SIDE)
    if random.random() < 0.45 and wanted > _SMALLEST_SIDE:
        wanted = random.uniform(_SMALLEST_SIDE, wanted)
    stretch = np.exp(random.normal(0, 0.07)) if random.random() < 0.7 else 1
    cut, scale = resized(cut, wanted / side, stretch)
    marks = (marks - first) * scale
    # The picture is turned, never the window: a scan sees image edges upright, so training must.
    if random.random() < 0.6:
        # Objects with points can be set upright later, so they may lean further.
        spread = (20 if random.random() < 0.25 else 8) if len(marks) > 2 else 4
        turn = random.normal(0, spread)
        matrix = cv2.getRotationMatrix2D(marks[:2].mean(axis=0).tolist(), turn, 1)
        cut = np.asarray(
            cv2.warpAffine(cut, matrix, cut.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        )
        marks[2:] = marks[2:] @ matrix[:, :2].T + matrix[:, 2]
    if random.random() < 0.08:  # Partly hidden, from one side.
        turn = random.uniform(0, 2 * np.pi)
        size = marks[1] - marks[0]
        centre = marks[:2].mean(axis=0) + size * (np.cos(turn), np.sin(turn)) * random.uniform(
            0.5, 0.8
        )
        cut = cover(cut, centre, wanted * random.uniform(0.35, 0.6), other, random)
    return relit(cut, random), marks
