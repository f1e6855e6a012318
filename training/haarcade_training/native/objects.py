"""The labelled objects, cut out and varied, ready to be looked at from any pose."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from haarcade.arrays import Array, Floats, Pixels
from haarcade.boxes import paired_iou
from haarcade.native.engine import boxes_of
from haarcade.native.kernels.octaves import Octaves
from haarcade.native.kernels.window import ANGLE, HEIGHT, IMAGE, MIRROR, POSE_SIZE, WIDTH, X, Y
from haarcade.native.landmarks import reorder_mirrored
from haarcade.native.pyramid import build_octaves, join_octaves
from haarcade.threads import map_runs
from haarcade_training.datasets.photo import Photo
from haarcade_training.native.augmentation import Augmenter, cover, turning, warp
from haarcade_training.native.plan import Plan, class_sizes, labels_of
from haarcade_training.native.shapes import Shape

_CONTEXT = 0.75
"""How much is cut around an object, as a share of its side."""
_MOST_PIXELS = 1_500_000_000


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
    classes: Array
    may_mirror: bool

    def jittered_poses(
        self, rows: Array, aspect: float, jitter: tuple[float, float], random: np.random.Generator
    ) -> Floats:
        """Poses from which a scan might see these objects, off by such a shift and growth."""
        boxes, count = self.boxes[rows], len(rows)
        poses = np.zeros((count, POSE_SIZE), np.float32)
        side = boxes[:, 3:] * aspect**0.5
        poses[:, [X, Y]] = boxes[:, :2] + side * random.normal(0, jitter[0], (count, 2))
        poses[:, HEIGHT] = boxes[:, 3] * np.exp(random.normal(0, jitter[1], count))
        poses[:, WIDTH] = poses[:, HEIGHT] * aspect
        poses[:, MIRROR] = random.choice([-1, 1], count) if self.may_mirror else 1
        poses[:, IMAGE] = rows
        return poses

    def moves(self, poses: Floats) -> Array:
        """What would bring each pose onto its object, as `apply_move` takes it; NaN if unknown."""
        rows = rows_of(poses)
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

    def overlaps(self, poses: Floats) -> Array:
        """Each pose's intersection over union with its object."""
        return paired_iou(boxes_of(poses), boxes_of(self.boxes[rows_of(poses)]))

    def seen_points(self, poses: Floats, mirror_order: Array) -> Array:
        """Each object's points as its pose's window shows them."""
        return reorder_mirrored(_in_window(poses, self.points[rows_of(poses)]), poses, mirror_order)

    def extents(self, poses: Floats) -> Array:
        """How far each pose's image reaches left, up, right and down, in its heights."""
        whole, centres = self.octaves.table[rows_of(poses), 0], poses[:, [X, Y]]
        ends = np.column_stack([whole["width"], whole["height"]]) - centres
        return np.asarray(np.hstack([-centres, ends]) / poses[:, [HEIGHT]])


def rows_of(poses: Floats) -> Array:
    return poses[:, IMAGE].astype(int)


def _in_window(poses: Floats, places: Array) -> Array:
    offsets = (places - poses[:, None, [X, Y]]) / poses[:, HEIGHT, None, None]
    cos, sin = np.cos(poses[:, ANGLE, None]), np.sin(poses[:, ANGLE, None])
    across = (offsets[..., 0] * cos + offsets[..., 1] * sin) * poses[:, MIRROR, None]
    return np.stack([across, offsets[..., 1] * cos - offsets[..., 0] * sin], axis=-1)


class _Labels(NamedTuple):
    box: tuple[float, float, float, float]
    points: Array
    rough: bool
    class_number: int


@dataclass(frozen=True)
class Cutter:
    plan: Plan
    augmenter: Augmenter
    shape: Shape | None
    covers: Sequence[Pixels]
    """Parts of these hide parts of some objects."""
    side_view: tuple[float, float]
    """As in the recipe."""
    evenly: bool = False
    """If so, neither side views nor photos' weights count."""

    def cut(
        self, photos: Sequence[Photo], count: int, random: np.random.Generator, threads: int
    ) -> Objects:
        """About `count` varied copies."""
        photos = [photo for photo in photos if photo.object_count]
        count = min(count, int(_MOST_PIXELS / (2 * self.plan.sides[1]) ** 2))
        copies = self._copies(photos, count)
        length = min(max(len(photos) // 16, 1), 256)
        randoms = random.spawn(len(photos) // length + 1)

        def cut_run(run: slice) -> tuple[Octaves, list[_Labels]]:
            own = randoms[run.start // length]
            pairs = zip(photos[run], copies[run], strict=True)
            cuts = [cut for pair in pairs for cut in self._cut_photo(*pair, own)]
            # Packed at once: all the small images together would fragment the heap for good.
            return build_octaves([image for image, _ in cuts]), [labels for _, labels in cuts]

        octaves, labels = zip(*map_runs(cut_run, len(photos), length, threads), strict=True)
        boxes, points, rough, classes = map(np.array, zip(*chain(*labels), strict=True))
        roll, yaw, mirror = np.zeros(len(boxes)), np.ones(len(boxes)), self.augmenter.mirror
        if self.shape:
            roll, yaw = self.shape.pose(points, boxes[:, 3])
            mirror = mirror and self.shape.yaw_axis is not None
        return Objects(join_octaves(octaves), boxes, roll, yaw, points, rough, classes, mirror)

    def _copies(self, photos: Sequence[Photo], count: int) -> list[Array]:
        """For each photo, how many each of its boxes gets. A rare class gets more."""
        sizes, weights = class_sizes(photos), []
        for photo in photos:
            rarity = np.array([max(sizes[name], 1) ** -0.5 for name in labels_of(photo)])
            weights.append(rarity * self._emphasis(photo) * ~photo.ignored)
        scale = count / np.concatenate(weights).sum()
        return [each * scale for each in weights]

    def _emphasis(self, photo: Photo) -> Array | float:
        if self.evenly:
            return 1
        if self.shape is None or self.shape.yaw_axis is None or photo.points is None:
            return photo.weight
        (least, times), yaw = self.side_view, self.shape.pose(photo.points, photo.boxes[:, 3])[1]
        # An object that lacks its points is most often a hard one too.
        return photo.weight * np.where(np.abs(yaw) < least, 1, times)

    def _cut_photo(
        self, photo: Photo, copies: Array, random: np.random.Generator
    ) -> list[tuple[Pixels, _Labels]]:
        image, names, cuts = photo.load(), labels_of(photo), []
        known = self.plan.class_names
        for row in np.flatnonzero(~photo.ignored).tolist():
            points = np.full((len(self.shape.mean) if self.shape else 0, 2), np.nan)
            if self.shape and photo.points is not None:
                points = photo.points[row]
            rough = photo.rough_points is not None and bool(photo.rough_points[row])
            number = known.index(names[row]) if names[row] in known else -1
            near = self._surroundings(image, photo.boxes[row], points)
            for _ in range(int(copies[row] + random.random())):
                varied, box, moved = self._vary(*near, random)
                cuts.append((varied, _Labels(box, moved, rough, number)))
        return cuts

    def _surroundings(
        self, image: Pixels, box: Array, points: Array
    ) -> tuple[Pixels, list[float], Array]:
        """A large object is shrunk once, and not for each of its copies."""
        side = math.sqrt(box[2] * box[3])
        scale = 1.4 * self.plan.sides[1] / side
        if scale > 0.7:
            return image, box.tolist(), points
        first = np.maximum(box[:2] - _CONTEXT * side, 0).astype(int)
        last = (box[:2] + box[2:] + _CONTEXT * side).astype(int)
        part = image[first[1] : last[1], first[0] : last[0]]
        size = math.ceil(part.shape[1] * scale), math.ceil(len(part) * scale)
        part = warp(part, np.eye(2, 3) * scale, size, cv2.BORDER_REPLICATE)
        return part, (np.r_[box[:2] - first, box[2:]] * scale).tolist(), (points - first) * scale

    def _vary(
        self, image: Pixels, box: list[float], points: Array, random: np.random.Generator
    ) -> tuple[Pixels, tuple[float, float, float, float], Array]:
        shares, (x, y, width, height) = self.augmenter.shares, box
        cropping, shrunk, turned, hidden, end, amount = random.random(6).tolist()
        side, (least, most) = math.sqrt(width * height), self.plan.sides
        room = [_CONTEXT * side] * 4
        if cropping < shares.cut_off:
            room[int(4 * end)] = box[2 + int(4 * end) % 2] * random.uniform(-0.38, 0.05)
        elif cropping < shares.cut_off + shares.tight:
            room = (side * random.uniform(-0.05, 0.15, 4)).tolist()
        left = int(min(max(x - room[0], 0), image.shape[1] - 1))
        top = int(min(max(y - room[1], 0), len(image) - 1))
        right = int(max(x + width + room[2], left + 1))
        part = image[top : int(max(y + height + room[3], top + 1)), left:right]

        wanted = min(side, most)
        if shrunk < shares.shrunk and wanted > least:
            wanted = least * (wanted / least) ** amount
        scale, stretch = wanted / side, math.exp(random.normal(0, shares.stretch_spread))
        degrees = random.uniform(-self.augmenter.rotation, self.augmenter.rotation)
        if turned < shares.turned:
            spreads = shares.roll_spreads if len(points) else (shares.turn_spread,)
            degrees += random.normal(0, spreads[int(turned / shares.turned * len(spreads))])
        # The picture is turned, never the window: a scan sees image edges upright.
        centre = np.array([x + width / 2 - left, y + height / 2 - top])
        placed = centre * (scale * stretch, scale)
        matrix = turning(scale, stretch, degrees, centre, placed)
        size = max(round(part.shape[1] * scale * stretch), 1), max(round(len(part) * scale), 1)
        part = warp(part, matrix, size, self.augmenter.border)
        width, height = width * scale * stretch, height * scale
        if len(points):
            points = (points - (left, top)) @ matrix[:, :2].T + matrix[:, 2]
        else:  # Nothing will set it upright, so its box is the bounds of the turned ellipse.
            width, height = np.sqrt(matrix[:, :2] ** 2 @ np.square(box[2:])).tolist()
        if hidden < shares.hidden:
            towards, away = 2 * math.pi * end, random.uniform(0.5, 0.8)
            at = placed + away * np.array([width * math.cos(towards), height * math.sin(towards)])
            other = self.covers[int(random.integers(len(self.covers)))]
            part = cover(part, at, wanted * random.uniform(0.35, 0.6), other, random)
        return self.augmenter.relight(part, random), (placed[0], placed[1], width, height), points
