"""The values that tune the native trainer. A checkpoint stores them all.

Counts of trees and samples are for a set of `Recipe.full_set` objects at an effort of 1. A side is
that of a square with the object's area, in pixels.
"""

from dataclasses import dataclass
from functools import partial

from haarcade.native.kernels.merge import Merging
from haarcade.native.kernels.scoring import Scoring

_MERGING = Merging(supporting=0.5, suppressing=0.5, nested=1.0, softness=4.0)
_NO_PRIOR = Scoring(prior_weight=0.0, usual_room=30.0, expected=0.5, knee=3.0)


@dataclass(frozen=True)
class StageRecipe:
    side: float
    """The object's side in the window. `--window` scales those above the first stage's."""
    margin: float
    """What the window shows around the object, as a share of its side."""
    trees: int
    """In the classifier, or in the regressor of points."""
    move_trees: int = 0
    rectangles: int = 10_000
    """About how many distinct ones its features use. Each costs as much as a third of a tree."""
    positives: int = 400_000
    negatives: int = 0
    strictness: float = 0.0
    """The log of how much more a sure false alarm weighs than a sure miss."""
    least_overlap: float = 0.0
    """A window that overlaps its object less than this teaches only the move."""
    thinning: float | None = None
    """Survivors that overlap by more than this are merged before the next stage."""
    survivors: float = 0.0
    """False alarms that may pass it in a megapixel, at a leniency of 1."""
    near_miss: float = 0.0
    """Windows that overlap an object by up to this are false alarms too. No later stage will move
    them far, and they would outrank better boxes."""
    stretched: bool = False
    """Whether each patch is stretched to its box, so that objects of all shapes look alike."""
    in_halves: bool = False
    """Whether the second half of its trees gets new examples: twice the data in the same memory."""


_Stretched = partial(StageRecipe, stretched=True)


@dataclass(frozen=True)
class Growth:
    """How a forest's questions are chosen."""

    group: int = 128
    """Trees that share one draw of features and samples."""
    samples: int = 40_000
    features: int = 6144
    features_per_level: int = 16
    shrinkage: float = 0.22
    sizes: tuple[tuple[int, int], ...] = (
        *((1, 1), (2, 1), (1, 2), (2, 2), (2, 2)),
        *((3, 3), (3, 3), (4, 2), (2, 4), (5, 5), (7, 3), (3, 7)),
    )
    """Of rectangles, in cells. Each is as likely as any other."""
    grey_share: float = 0.3
    colour_share: float = 0.18
    """Of the features drawn. The rest read edges."""
    alone: tuple[float, ...] = (0.03, 0.22, 0.3)
    crossed: tuple[float, ...] = (0, 0.5, 0.3)
    by_brightness: tuple[float, ...] = (0.2, 0.3, 1)
    """The shares with one rectangle, two channels, and that normaliser: of grey, edges, colour."""
    most_vote: float = 3
    """Of one leaf of a classifier."""
    screened: int = 768
    """Features that a classifier's tree rates roughly, to choose those that each level tries."""
    nudged: float = 0.35
    transplanted: float = 0.45
    """The shares of features that are earlier choices: moved a little, or to another's place."""


@dataclass(frozen=True)
class Refit:
    """How all of a forest's leaves are then learned together, by stochastic gradient descent."""

    passes: int = 2
    rate: float = 0.25
    """How far one sample moves its own output, at first, for each unit of gradient."""
    kept: float = 0.7
    """The share of its boosted value that each leaf starts from."""
    margin: float = 2
    """By how much more, in log-odds, a classifier of two classes is asked to be right."""


@dataclass(frozen=True)
class Augmentation:
    """Each field that is not a spread is the share of the samples that get that change."""

    turned: float = 0.6
    turn_spread: float = 4
    """In degrees."""
    roll_spreads: tuple[float, ...] = (8, 8, 8, 22)
    """In its place, for objects that have points and so can be set upright."""
    stretch_spread: float = 0.15
    """The most. It is less where the boxes are alike in shape."""
    shrunk: float = 0.45
    cut_off: float = 0.1
    """By the picture's edge."""
    tight: float = 0.05
    """Cropped to the box."""
    hidden: float = 0.12
    blurred: float = 0.15
    sharpened: float = 0.0
    dim: float = 0.12
    hazy: float = 0.12
    overexposed: float = 0.05
    noisy: float = 0.15
    tint_spread: float = 0.05
    strong_tint: float = 0.03
    greyed: float = 0.02
    swapped: float = 0.0
    """Red for blue."""


@dataclass(frozen=True)
class Tradeoff:
    """A preset. The tuples have an entry for each band of sizes, smallest first."""

    stages: int
    levels_per_octave: tuple[int, ...]
    leniency: tuple[float, ...]
    """Multiplies how many false alarms may survive each step."""
    late_leniency: float = 0
    """The least after `Recipe.early_stages`, where the candidates are few and cost little."""


@dataclass(frozen=True)
class Recipe:
    front: StageRecipe = StageRecipe(13, 0.38, 128, positives=300_000, negatives=600_000)
    stages: tuple[StageRecipe, ...] = (
        StageRecipe(15, 0.35, 512, 192, 1400, 400_000, 800_000, 0.5, 0.38, 0.6, 500),
        _Stretched(22, 0.38, 1536, 384, 3000, 450_000, 700_000, 1.5, 0.48, 0.65, 100),
        _Stretched(30, 0.3, 3584, 512, 5500, 450_000, 500_000, 1.5, 0.55, 0.7, 35, near_miss=0.35),
        _Stretched(25, 0.55, 3584, 256, 5500, 450_000, 350_000, 1, 0.6, 0.75, 20, near_miss=0.4),
        _Stretched(30, 0.3, 3584, 384, 5500, 450_000, 350_000, 0.5, 0.62, None, 15, near_miss=0.47),
    )
    classes: StageRecipe = StageRecipe(34, 0.25, 2048, positives=400_000)
    outline: StageRecipe = StageRecipe(32, 0.12, 384, 192, 2500)
    close_up: StageRecipe = StageRecipe(54, 0, 256, rectangles=1000, positives=250_000)
    close_up_cells: int = 12
    close_up_jitter: float = 0.01
    """In heights."""
    view_overlap: float = 0.15
    """The share of the objects by which each range of yaw reaches into its neighbours."""

    front_growth: Growth = Growth(
        8, 80_000, 4096, 48, 0.8, ((1, 1), (1, 1), (2, 2)), 0.4, 0.15, screened=4096
    )
    front_steps: tuple[float, ...] = (1 / 16, 3 / 16, 1 / 2, 1)
    """The shares of its trees after which the front gets new negatives."""
    growth: Growth = Growth()
    regressor_growth: Growth = Growth(64, 30_000, 3072, 64, 0.2, colour_share=0.1)
    refit: Refit = Refit()
    regressor_refit: Refit = Refit(3, 0.08, 0.8)
    class_refit: Refit = Refit(3, 1, 0.5)
    move_importance: tuple[float, ...] = (1, 1, 0.8, 0.8, 0.5, 0.06)
    """Puts a move's outputs in one unit."""
    move_reach: float = 1
    """Past so many typical errors, a badly placed box pulls a move no harder."""
    rough_point_weight: float = 0.06
    """How often an object with model-labelled points is drawn, beside one labelled by people."""

    augmentation: Augmentation = Augmentation()
    objects: int = 60_000
    """Varied copies of the objects that each round cuts."""
    side_view: tuple[float, float] = (0.9, 1)
    """From this yaw, in standard deviations, an object gets so many times as many copies."""
    sides: tuple[float, float] = (18, 44)
    """The range of the copies."""
    scans_per_positive: float = 0.4
    """The most. One scan of a copy delivers a few windows on it."""
    choice: float = 2
    """How many windows are gathered for each positive that is kept."""
    scanned_from: tuple[float, float] = (0.45, 0.6)
    scanned_span: float = 3.2
    """A copy is scanned from a share of its size in that range, up to this many times that."""
    searched_side: float = 21
    """The smallest that is searched for false alarms."""
    front_jitter: tuple[float, float] = (0.05, 0.11)
    """The spread of shifts and of log sizes among the front's positives."""
    crop_context: float = 0.1
    """With less room around them, as a share of their side, objects count as tight crops."""
    crop_overlap: float = 0.56
    """The least for a window on a tight crop. Further off it shows mostly invented border, whose
    edge would teach a move that no scene bears out."""
    negative_overlap: float = 0.25
    """A window that overlaps every object by less than this is background."""
    background_scales: tuple[float, float] = (0.75, 1.5)
    """The range by which photos are scaled before they are searched for false alarms."""
    mined_pixels: float = 1.2e9
    """The most that one stage, or half of one, searches for false alarms."""
    carried_over: float = 0.2
    """The share of its first half's false alarms that a stage in halves keeps for the second."""

    presets: tuple[Tradeoff, ...] = (
        Tradeoff(2, (2, 2, 3), (0.4, 1, 2)),
        Tradeoff(5, (3, 3, 3), (1.5, 3, 6)),
        Tradeoff(5, (4, 4, 4), (3, 6, 12)),
    )
    """`fast`, `default` and `thorough`."""
    early_stages: int = 2
    learned_band: int = 0
    """Stages learn from what `thorough` would pass if all sizes were treated as this band is."""
    band_sizes: tuple[float, ...] = (2, 4)
    """Where the later bands start, in multiples of the smallest height searched by default."""
    front_survivors: float = 0.02
    haste: float = 0.9
    """After a share s of the front, `front_survivors` / s^`haste` of the windows may be left."""
    front_loss: float = 0.02
    stage_loss: float = 0.002
    """The share of objects that a step may lose to meet its budget, at a leniency of 1."""
    carry: float = 0.5
    least_turn: float = 0.12
    merging: Merging = _MERGING
    least_rivalry: float = 0.0
    """The least that full rivalry costs, in log-odds. The blend's own fit suits the many weak
    candidates, and the ranking of strong ones may want more."""
    scoring: Scoring = _NO_PRIOR
    false_alarms: float = 0.25
    """In a megapixel, at the default threshold. Whole labelled scenes get their best F1 instead."""
    f1_slack: float = 0.015
    """That threshold is among those that come this close to the best F1."""
    hit_overlap: float = 0.45
    """The least for a held-out candidate to count as right."""
    size_slack: tuple[float, float] | None = (1.3, 2.0)
    """How many times smaller and larger than those in whole scenes the objects searched for may be.
    None where the photos' sizes say nothing about the objects'."""

    full_set: int = 40_000
    least_share: float = 0.12
    """Of the trees and samples, that the smallest set gets."""
    small_set: int = 5_000
    """With fewer objects, the leaves are finally fitted on the held-out photos too."""
    final_stages: int = 3
    """How many are fitted so, counting from the last. The ranking rests on them."""
    patch_bytes: float = 4.5e9
    cache_bytes: float = 1e9
    """The most that is held of samples, and of decoded photos."""
