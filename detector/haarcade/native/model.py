"""Haarcade's own kind of model. Building one checks everything that a kernel relies on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.engine import PRESETS
from haarcade.errors import ModelError
from haarcade.native.kernels.channels import CHANNELS, MAX_AREA
from haarcade.native.kernels.scan import MAX_FRONT_LEAF, TREES_A_CHECK
from haarcade.native.kernels.stage import MOVE_SIZE
from haarcade.native.kernels.tile import KEPT_ROWS, MAX_FRONT_CELLS
from haarcade.native.kernels.trees import DEPTH, LEAVES
from haarcade.native.kernels.window import Window

MAX_CELLS = 64
MAX_TREES = 30_000
MAX_STAGES = 16
MAX_POINTS = 128
MAX_PLANES = 64

# The columns of a feature: rectangle A less rectangle B, of one size, and the threshold.
CHANNEL_A, X_A, Y_A, CHANNEL_B, X_B, Y_B, COLUMNS, ROWS, THRESHOLD = range(9)
FEATURE_SIZE = 9
NOTHING = CHANNELS
"""As B's channel: the feature is A alone."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ModelError(problem)


def _require_array(name: str, array: Array, dtype: type, shape: tuple[int, ...]) -> None:
    require(array.dtype == dtype and array.shape == shape, f"{name} have the wrong type or shape")
    if array.dtype.kind == "f":
        require((np.abs(array) < 1e9).all(), f"{name} hold a number that is out of range")


@dataclass(frozen=True, eq=False)
class Forest:
    """Oblivious trees. Each output is `base` + `scale` × the sum of the leaves reached."""

    features: Array
    """int16 [tree, level, FEATURE_SIZE]"""
    leaves: Array
    """int16 [tree, output, leaf]"""
    scale: Array
    base: Array

    def __post_init__(self) -> None:
        require(self.features.ndim == self.leaves.ndim == 3, "a forest has the wrong shape")
        trees = len(self.features)
        require(1 <= trees <= MAX_TREES, f"a forest has {trees} trees, not 1 to {MAX_TREES}")
        _require_array("features", self.features, np.int16, (trees, DEPTH, FEATURE_SIZE))
        _require_array("leaves", self.leaves, np.int16, (trees, self.outputs, LEAVES))
        _require_array("scales", self.scale, np.float32, (self.outputs,))
        _require_array("bases", self.base, np.float32, (self.outputs,))

    @property
    def outputs(self) -> int:
        return int(self.leaves.shape[1])

    def check_fit(self, window: Window, outputs: int) -> None:
        require(self.outputs == outputs, f"a forest has {self.outputs} outputs, not {outputs}")
        each = self.features.reshape(-1, FEATURE_SIZE).T.astype(np.int32)
        require(
            (each[:THRESHOLD] >= 0).all()
            and (each[CHANNEL_A] < CHANNELS).all()
            and (each[CHANNEL_B] <= NOTHING).all()
            and (each[[COLUMNS, ROWS]] > 0).all()
            and (each[COLUMNS] * each[ROWS] <= MAX_AREA).all(),
            "a feature has an unknown channel or a wrong size",
        )
        require(
            (each[[X_A, X_B]] + each[COLUMNS] <= window.columns).all()
            and (each[[Y_A, Y_B]] + each[ROWS] <= window.rows).all(),
            "a feature lies outside its window",
        )


@dataclass(frozen=True, eq=False)
class Stage:
    """What is asked of one patch: is it the object, where exactly, and where are its points."""

    window: Window
    views: tuple[Forest, ...] = ()
    """A classifier for each range of poses. The best of them is the stage's score."""
    move: Forest | None = None
    points: Forest | None = None

    def __post_init__(self) -> None:
        columns, rows, object_height, margin_x, margin_y = self.window
        require(
            all(type(number) is int and number >= 0 for number in self.window)
            and 2 * margin_x < columns <= MAX_CELLS
            and 2 * margin_y < rows <= MAX_CELLS
            and (columns - 2 * margin_x) * (rows - 2 * margin_y) <= 2048
            and 4 <= object_height <= 8 * MAX_CELLS,
            f"the window {tuple(self.window)} is not valid",
        )
        require(
            self.forests and len(self.views) <= MAX_STAGES, "a stage has no or too many forests"
        )
        for view in self.views:
            view.check_fit(self.window, 1)
        if self.move:
            self.move.check_fit(self.window, MOVE_SIZE)
        if self.points:
            self.points.check_fit(self.window, self.points.outputs)

    @property
    def forests(self) -> list[Forest]:
        return [forest for forest in (*self.views, self.move, self.points) if forest]


@dataclass(frozen=True, eq=False)
class Landmarker:
    outline: Stage
    """Sees the whole object, for the final box and a first guess at every point."""
    close_ups: tuple[Stage, ...]
    """For each point: sees the surroundings of that guess, and corrects it."""
    mirror_order: Array
    """int32: which point each point becomes in a mirror."""

    def __post_init__(self) -> None:
        count = len(self.close_ups)
        require(1 <= count <= MAX_POINTS, f"it has {count} points, not 1 to {MAX_POINTS}")
        _require_array("mirrored points", self.mirror_order, np.int32, (count,))
        require(sorted(self.mirror_order) == list(range(count)), "mirrored points are not valid")
        for stage in self.outline, *self.close_ups:
            wanted = [MOVE_SIZE, 2 * count] if stage is self.outline else [2]
            outputs = [forest.outputs for forest in stage.forests]
            require(stage.points and outputs == wanted, "the points do not match")


class Preset(NamedTuple):
    """One trade of time against recall, calibrated on held-out images."""

    levels_per_octave: int
    rejection: Array
    """int32: the least sum of leaves at each of the front's checks."""
    gates: Array
    """float32: the least running score after each stage. A preset may stop before the last."""
    blend: Array
    """float32: a weight for each column of evidence, then the intercept, giving log-odds."""
    threshold: float


@dataclass(frozen=True, eq=False)
class Cascade:
    aspect: float
    """The object's usual width over its height."""
    front: Stage
    """Runs on every window."""
    stages: tuple[Stage, ...]
    """Run on the survivors, each at the pose that the one before predicted."""
    presets: dict[str, Preset]
    landmarker: Landmarker | None = None
    """Runs on merged detections."""

    def __post_init__(self) -> None:
        require(1 / 16 <= self.aspect <= 16, f"the aspect {self.aspect} is not from 1/16 to 16")
        front = self.front
        require(len(front.views) == len(front.forests) == 1, "the front must be one classifier")
        require(max(front.window[:2]) <= MAX_FRONT_CELLS, "the front's window is too large")
        forest = front.views[0]
        checks, spare = divmod(len(forest.features), TREES_A_CHECK)
        require(not spare, f"the front's trees must be a multiple of {TREES_A_CHECK}")
        require(
            (np.abs(forest.leaves, dtype=np.int32) <= MAX_FRONT_LEAF).all()
            and (forest.features[..., ROWS] < KEPT_ROWS).all()
            and len(plane_shapes(forest)[0]) <= MAX_PLANES,
            "the front has too large a leaf, too tall a rectangle or too many sizes of them",
        )
        require(len(self.stages) <= MAX_STAGES, "there are too many stages")
        require(all(each.views and not each.points for each in self.stages), "a stage is not valid")
        require(set(self.presets) == set(PRESETS), "a preset is missing or unknown")
        for levels, rejection, gates, blend, threshold in self.presets.values():
            require(type(levels) is int and 1 <= levels <= 16, "levels per octave must be 1 to 16")
            require(0 <= threshold <= 1, "a threshold is not from 0 to 1")
            _require_array("rejections", rejection, np.int32, (checks,))
            _require_array("gates", gates, np.float32, (min(gates.size, len(self.stages)),))
            _require_array("blend weights", blend, np.float32, (evidence_size(self.stages) + 1,))


def evidence_size(stages: tuple[Stage, ...]) -> int:
    """The front's score, each view's, the neighbours' mean score and their log count."""
    return 1 + sum(len(stage.views) for stage in stages) + 2


def plane_shapes(forest: Forest) -> tuple[Array, Array]:
    """Each channel, width and height in use, and for rectangles A and B their row plus one."""
    features = forest.features.astype(np.int32)
    channels = features[..., [CHANNEL_A, CHANNEL_B]]
    keys = (channels << 16) + (features[..., [COLUMNS]] << 8) + features[..., [ROWS]]
    used = np.unique(keys[channels != NOTHING])
    planes = np.where(channels == NOTHING, 0, np.searchsorted(used, keys) + 1)
    return np.column_stack([used >> 16, (used >> 8) & 255, used & 255]), planes
