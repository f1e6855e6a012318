"""Forests, laid out for the kernel and run on any number of threads."""

from collections.abc import Sequence

import numpy as np

from haarcade.arrays import Floats
from haarcade.native.kernels.octaves import Octaves
from haarcade.native.kernels.stage import predict
from haarcade.native.kernels.window import LANES, Window
from haarcade.native.layout import lay_out_forests
from haarcade.native.model import Forest
from haarcade.threads import map_runs

_RUNS_A_THREAD = 2


class Predictor:
    def __init__(self, window: Window, forests: Sequence[Forest]) -> None:
        self.forests = lay_out_forests(window, forests)

    def __call__(self, octaves: Octaves, poses: Floats, threads: int = 1) -> Floats:
        """For each pose, the outputs of every forest."""
        if threads == 1 or len(poses) <= LANES:
            return predict(octaves, poses, self.forests)
        # A block costs the same however few lanes it fills, so runs are whole blocks.
        length = LANES * -(-len(poses) // (LANES * _RUNS_A_THREAD * threads))
        return np.concatenate(
            map_runs(
                lambda run: predict(octaves, poses[run], self.forests), len(poses), length, threads
            )
        )
