"""Oblivious trees: every node of a level asks the same question, so a tree has no branches."""

from dataclasses import dataclass

import numpy as np

from haarcade.arrays import Array, Pixels
from haarcade_training.boosting.binning import Features, as_table

MAX_DEPTH = 8


@dataclass(frozen=True, eq=False)
class Tree:
    """Bit `level` of a sample's leaf is set where `features[level] > thresholds[level]`."""

    features: Array
    thresholds: Array
    """Codes for binned features; otherwise in the features' own units."""
    leaves: Array
    """[2**depth], or [2**depth, outputs]."""

    def apply(self, X: Features) -> Pixels:
        """The leaf that each sample falls in."""
        table = as_table(X)
        leaf = np.zeros(len(table), np.uint8)
        for level, feature in enumerate(self.features):
            leaf |= (table[:, feature] > self.thresholds[level]) * np.uint8(1 << level)
        return leaf

    def predict(self, X: Features) -> Array:
        return self.leaves.take(self.apply(X), axis=0)
