"""Features as small whole numbers, so that a split search is a pass over a histogram."""

from dataclasses import dataclass

import numpy as np

from haarcade.arrays import Array, Pixels
from haarcade.errors import UsageError
from haarcade.threads import map_threads

MAX_BINS = 256


@dataclass(frozen=True, eq=False)
class Binned:
    """Quantised features. `codes` is uint8, [features, samples], with values below `bins`."""

    codes: Pixels
    bins: int

    def __post_init__(self) -> None:
        codes = self.codes
        if codes.dtype != np.uint8 or codes.ndim != 2 or not codes.flags.c_contiguous:
            raise UsageError("codes must be a C-contiguous uint8 array of [features, samples]")
        if not 2 <= self.bins <= MAX_BINS:
            raise UsageError(f"bins must be from 2 to {MAX_BINS}, not {self.bins}")
        if codes.max(initial=0) >= self.bins:
            raise UsageError(f"codes must be below bins={self.bins}, but one is {codes.max()}")

    def __len__(self) -> int:
        return int(self.codes.shape[1])

    def __getitem__(self, samples: Array) -> "Binned":
        """Copy out some samples, given by indices or a mask."""
        return Binned(self.codes.take(np.arange(len(self))[samples], axis=1), self.bins)


Features = Binned | Array
"""Binned features, or a plain array of [samples, features]."""


def as_table(features: Features) -> Array:
    """A view of either kind of features as [samples, features]."""
    return features.codes.T if isinstance(features, Binned) else features


def quantise(table: Array, threads: int) -> tuple[Binned, Array]:
    """Bin each column by its quantiles. A code is above `c` where the value is above edge `c`.

    A column with at most MAX_BINS distinct values loses nothing.
    """
    samples, features = table.shape
    codes = np.empty((features, samples), np.uint8)
    edges = np.full((features, MAX_BINS), np.inf)

    def quantise_column(feature: int) -> None:
        column = table[:, feature].astype(np.float64)
        order = np.argsort(column)
        ranked = column[order]
        steps = np.flatnonzero(ranked[1:] != ranked[:-1])
        if len(steps) >= MAX_BINS:
            quantiles = np.arange(1, MAX_BINS) * samples // MAX_BINS - 1
            steps = np.unique(steps.take(np.searchsorted(steps, quantiles), mode="clip"))
        below, above = ranked[steps], ranked[steps + 1]
        middle = below / 2 + above / 2
        # Between neighbouring floats, the middle can round up to the larger.
        edges[feature, : len(steps)] = np.where(middle < above, middle, below)
        sizes = np.diff(steps, prepend=-1, append=samples - 1)
        codes[feature, order] = np.repeat(np.arange(len(sizes)), sizes)

    map_threads(quantise_column, range(features), threads)
    return Binned(codes, max(2, int(codes.max()) + 1)), edges
