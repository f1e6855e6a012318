"""A stage's forests, laid out for the kernel and run on any number of threads."""

import numpy as np

from haarcade.arrays import Floats
from haarcade.native.kernels.channels import LANES
from haarcade.native.kernels.patches import Octaves
from haarcade.native.kernels.stage import predict
from haarcade.native.layout import lay_out_forests
from haarcade.native.model import Stage
from haarcade.threads import map_threads

_MOST_BLOCKS_A_JOB = 4


class Predictor:
    def __init__(self, stage: Stage) -> None:
        self._forests = lay_out_forests(stage.window, stage.forests)

    def __call__(self, octaves: Octaves, poses: Floats, threads: int = 1) -> Floats:
        """For each pose: each view's score, then the move, then the points."""
        if threads == 1 or len(poses) <= LANES:
            return predict(octaves, poses, self._forests)
        # A block costs the same however few lanes it fills, so jobs are whole blocks.
        step = LANES * min(-(-len(poses) // (LANES * threads)), _MOST_BLOCKS_A_JOB)
        jobs = [poses[first : first + step] for first in range(0, len(poses), step)]
        parts = map_threads(lambda job: predict(octaves, job, self._forests), jobs, threads)
        return np.concatenate(parts)
