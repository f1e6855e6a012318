"""Stages, laid out for the kernel and run on any number of threads."""

from collections.abc import Sequence

import numpy as np

from haarcade.arrays import Floats
from haarcade.native.kernels.forests import predict
from haarcade.native.kernels.octaves import Octaves
from haarcade.native.kernels.window import LANES, Window
from haarcade.native.layout import lay_out_series
from haarcade.native.model import Forest
from haarcade.threads import map_runs

LEAST_TO_SHARE = 4 * LANES
"""Fewer poses are done before another thread has woken and read the forests."""
_RUNS_A_THREAD = 2


class Predictor:
    def __init__(self, *stages: tuple[Window, Sequence[Forest]]) -> None:
        self.series = lay_out_series(*stages)

    def __call__(self, octaves: Octaves, poses: Floats, threads: int = 1, stage: int = 0) -> Floats:
        """For each pose, the outputs of every forest of that stage."""

        def predict_run(run: slice) -> Floats:
            return predict(octaves, poses[run], self.series, stage)

        if threads == 1 or len(poses) < LEAST_TO_SHARE:
            return predict_run(slice(None))
        # A block costs the same however few lanes it fills, so runs are whole blocks.
        length = LANES * -(-len(poses) // (LANES * _RUNS_A_THREAD * threads))
        return np.concatenate(map_runs(predict_run, len(poses), length, threads))
