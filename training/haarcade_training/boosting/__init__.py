"""Boosting, bagging and stacking on plain arrays. docs/boosting.md gives the equations."""

from haarcade_training.boosting.adaboost import AdaBoost
from haarcade_training.boosting.bagging import Bagging
from haarcade_training.boosting.binning import Binned
from haarcade_training.boosting.gradient import GradientBoosting
from haarcade_training.boosting.stacking import Stacking
from haarcade_training.boosting.tree import Tree
from haarcade_training.boosting.validation import cross_validate_rounds, held_out_predictions

__all__ = [
    "AdaBoost",
    "Bagging",
    "Binned",
    "GradientBoosting",
    "Stacking",
    "Tree",
    "cross_validate_rounds",
    "held_out_predictions",
]
