"""Haarcade's own kind of model. Building one checks everything that a kernel relies on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.engine import PRESETS
from haarcade.errors import ModelError
from haarcade.native.kernels.channels import CHANNELS, FIRST_COLOUR, MAX_AREA, NORMALISER_NAMES
from haarcade.native.kernels.merge import Merging
from haarcade.native.kernels.scan import MAX_FRONT_LEAF, TREES_A_CHECK
from haarcade.native.kernels.scoring import Scoring
from haarcade.native.kernels.stage import MOVE_SIZE
from haarcade.native.kernels.tile import MAX_FRONT_CELLS
from haarcade.native.kernels.trees import DEPTH, LEAVES
from haarcade.native.kernels.window import STAGE_SCORES, Window

MAX_CELLS = 64
MAX_TREES = 30_000
MAX_STAGES = 16
MAX_POINTS = 128
MAX_CLASSES = 256
MAX_PLANES = 64
MAX_BANDS = 8

FEATURE = np.dtype(
    [
        *((name, "i1", 2) for name in ("channel", "x", "y")),
        *((name, "i1") for name in ("columns", "rows", "normaliser")),
        ("threshold", "<i2"),
    ]
)
"""One rectangle's sum less another's of the same size, over a normaliser, against a threshold."""
NOTHING = -1
"""As the second channel: the feature is the first rectangle alone."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ModelError(problem)


def _require_array(name: str, array: Array, dtype: object, shape: tuple[int, ...]) -> None:
    require(array.dtype == dtype and array.shape == shape, f"{name} have the wrong type or shape")
    if array.dtype.kind == "f":
        require((np.abs(array) < 1e9).all(), f"{name} hold a number that is out of range")


def _require_numbers(name: str, numbers: tuple[float, ...], least: float, most: float) -> None:
    valid = all(isinstance(number, float) and least <= number <= most for number in numbers)
    require(valid, f"{name} must be from {least} to {most}")


def _require_window(window: Window) -> None:
    problem = f"the window {tuple(window)} is not valid"
    require(all(type(number) is int and 0 <= number < 2**15 for number in window), problem)
    inner = window.columns - 2 * window.margin_x, window.rows - 2 * window.margin_y
    require(
        min(*inner, window.variance_floor) > 0
        and max(window.columns, window.rows) <= MAX_CELLS
        and inner[0] * inner[1] <= 2048
        and 4 <= window.object_height <= 8 * MAX_CELLS
        and window.object_width <= 8 * MAX_CELLS,
        problem,
    )


def _require_names(kind: str, names: tuple[str, ...], count: int) -> None:
    valid = all(isinstance(name, str) and name for name in names)
    require(valid and len(set(names)) == len(names) == count, f"it needs {count} names of {kind}")


@dataclass(frozen=True, eq=False)
class Forest:
    """Oblivious trees. Each output is `base` + `scale` × the sum of the leaves reached."""

    features: Array
    """FEATURE [tree, level]"""
    leaves: Array
    """int16 [tree, output, leaf]"""
    scale: Array
    base: Array

    def __post_init__(self) -> None:
        require(self.features.ndim == 2 and self.leaves.ndim == 3, "a forest has the wrong shape")
        trees = len(self.features)
        require(1 <= trees <= MAX_TREES, f"a forest has {trees} trees, not 1 to {MAX_TREES}")
        _require_array("features", self.features, FEATURE, (trees, DEPTH))
        _require_array("leaves", self.leaves, np.int16, (trees, self.outputs, LEAVES))
        _require_array("scales", self.scale, np.float32, (self.outputs,))
        _require_array("bases", self.base, np.float32, (self.outputs,))

    @property
    def outputs(self) -> int:
        return int(self.leaves.shape[1])

    def check_fit(self, window: Window, outputs: int) -> None:
        require(self.outputs == outputs, f"a forest has {self.outputs} outputs, not {outputs}")
        each = self.features.ravel()
        columns, rows = each["columns"].astype(int)[:, None], each["rows"].astype(int)[:, None]
        require(
            ((each["channel"] >= (0, NOTHING)) & (each["channel"] < CHANNELS)).all()
            and ((each["normaliser"] >= 0) & (each["normaliser"] < len(NORMALISER_NAMES))).all()
            and ((columns > 0) & (rows > 0) & (columns * rows <= MAX_AREA)).all(),
            "a feature has an unknown channel or a wrong size",
        )
        require(
            ((each["x"] >= 0) & (each["x"] + columns <= window.columns)).all()
            and ((each["y"] >= 0) & (each["y"] + rows <= window.rows)).all(),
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
    thinning: Merging | None = None
    """Merges the survivors that have moved onto the same place, to spare the next stage."""

    def __post_init__(self) -> None:
        window = self.window
        _require_window(window)
        require(
            self.forests and len(self.views) <= MAX_STAGES, "a stage has no or too many forests"
        )
        for view in self.views:
            view.check_fit(window, 1)
        if self.move:
            self.move.check_fit(window, MOVE_SIZE)
        if self.points:
            self.points.check_fit(window, self.points.outputs)
        _require_numbers("the values for thinning", self.thinning or (), 0.01, 100)

    @property
    def forests(self) -> list[Forest]:
        return [forest for forest in (*self.views, self.move, self.points) if forest]


@dataclass(frozen=True, eq=False)
class Classifier:
    """Tells the classes of merged detections apart."""

    window: Window
    logits: Forest

    def __post_init__(self) -> None:
        _require_window(self.window)
        require(self.logits.outputs <= MAX_CLASSES, f"it has over {MAX_CLASSES} classes")
        self.logits.check_fit(self.window, max(self.logits.outputs, 2))


@dataclass(frozen=True, eq=False)
class Landmarker:
    names: tuple[str, ...]
    outline: Stage
    """Sees the whole object, for the final box and a first guess at every point."""
    close_ups: tuple[Stage, ...]
    """For each point: sees the surroundings of that guess, and corrects it."""
    mirror_order: Array
    """int32: which point each point becomes in a mirror."""

    def __post_init__(self) -> None:
        count = len(self.close_ups)
        require(1 <= count <= MAX_POINTS, f"it has {count} points, not 1 to {MAX_POINTS}")
        _require_names("points", self.names, count)
        _require_array("mirrored points", self.mirror_order, np.int32, (count,))
        require(sorted(self.mirror_order) == list(range(count)), "mirrored points are not valid")
        for stage in self.outline, *self.close_ups:
            wanted = [MOVE_SIZE, 2 * count] if stage is self.outline else [2]
            outputs = [forest.outputs for forest in stage.forests]
            require(stage.points and outputs == wanted, "the points do not match")


class Preset(NamedTuple):
    """One trade of time against recall, calibrated on held-out images, for each band of sizes."""

    levels_per_octave: Array
    """int32 [band]"""
    rejection: Array
    """int32 [band, check]: the least sum of leaves at each of the front's checks."""
    stage_thresholds: Array
    """float32 [stage, band]: the least running score. A preset may stop before the last stage."""
    blend: Array
    """float32: the weights that turn a candidate's evidence into log-odds."""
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
    band_heights: tuple[float, ...]
    """The heights in pixels at which the second and later bands start. Large windows are few, so
    they can be given more time each."""
    carry: float
    """The share of its running score that a candidate takes into the next stage."""
    least_turn: float
    """A smaller angle counts as none, because an upright patch is far quicker to cut."""
    merging: Merging
    scoring: Scoring
    class_names: tuple[str, ...]
    size_range: tuple[float, float] | None
    """The heights to search by default."""
    classifier: Classifier | None = None
    landmarker: Landmarker | None = None

    def __post_init__(self) -> None:
        _require_numbers("the aspect", (self.aspect,), 1 / 16, 16)
        _require_numbers("the carry and least turn", (self.carry, self.least_turn), 0, 1)
        _require_numbers("the values for merging", self.merging, 0.01, 100)
        _require_numbers("the prior's weight", self.scoring[:1], 0, 10)
        _require_numbers("the values for scoring", self.scoring[1:], 0.001, 1e9)
        _require_numbers("heights", self.band_heights + (self.size_range or ()), 1, 1e6)
        if self.size_range is not None:
            least, greatest = self.size_range
            require(least <= greatest, "its range of sizes is empty")
        front = self.front
        require(len(front.views) == len(front.forests) == 1, "the front must be one classifier")
        require(max(front.window[:2]) <= MAX_FRONT_CELLS, "the front's window is too large")
        forest = front.views[0]
        checks, spare = divmod(len(forest.features), TREES_A_CHECK)
        require(not spare, f"the front's trees must be a multiple of {TREES_A_CHECK}")
        each = forest.features.ravel()
        shapes = np.c_[each["channel"].ravel(), each["columns"].repeat(2), each["rows"].repeat(2)]
        require(
            (np.abs(forest.leaves, dtype=np.int32) <= MAX_FRONT_LEAF).all()
            and len({*map(tuple, shapes[shapes[:, 0] != NOTHING].tolist())}) <= MAX_PLANES,
            "the front has too large a leaf or too many sizes of rectangle",
        )
        require(len(self.stages) <= MAX_STAGES, "there are too many stages")
        require(all(each.views and not each.points for each in self.stages), "a stage is not valid")
        classes = self.classifier.logits.outputs if self.classifier else 1
        _require_names("classes", self.class_names, classes)
        require(set(self.presets) == set(PRESETS), "a preset is missing or unknown")
        bands = len(self.band_heights) + 1
        require(bands <= MAX_BANDS, "there are too many bands of sizes")
        for levels, rejection, thresholds, blend, threshold in self.presets.values():
            _require_array("levels per octave", levels, np.int32, (bands,))
            require(((levels >= 1) & (levels <= 16)).all(), "levels per octave must be 1 to 16")
            _require_numbers("a threshold", (threshold,), 0, 1)
            _require_array("rejections", rejection, np.int32, (bands, checks))
            stages = min(thresholds.size // bands, len(self.stages))
            _require_array("stage thresholds", thresholds, np.float32, (stages, bands))
            _require_array("blend weights", blend, np.float32, (blend_size(self.stages),))

    @property
    def candidate_size(self) -> int:
        return first_score_column(self.stages)

    @property
    def forests(self) -> list[Forest]:
        forests = [forest for stage in (self.front, *self.stages) for forest in stage.forests]
        if self.classifier:
            forests.append(self.classifier.logits)
        if self.landmarker:
            for stage in self.landmarker.outline, *self.landmarker.close_ups:
                forests += stage.forests
        return forests

    @property
    def uses_colour(self) -> bool:
        return any((each.features["channel"] >= FIRST_COLOUR).any() for each in self.forests)


def first_score_column(earlier: tuple[Stage, ...]) -> int:
    """Where, in a candidate, the scores of the stage after these start."""
    return STAGE_SCORES + 1 + sum(len(stage.views) for stage in earlier)


def blend_size(stages: tuple[Stage, ...]) -> int:
    return first_score_column(stages) - STAGE_SCORES + 4
