"""Train the bundled `face` model: train_face_model.py WORK_FOLDER

Needs HAARCADE_DATA. A stopped run carries on. The result is WORK_FOLDER/face.npz; if the
benchmarks find it better, copy it over detector/haarcade/native/face.npz.
"""

import os
import resource
import sys
import time
from pathlib import Path

from face_recipe import RECIPE, face_photos
from haarcade_training.job import run_training
from haarcade_training.native.trainer import NativeTrainer


def main(work):
    start = time.perf_counter()
    training, held_out = face_photos(Path(os.environ["HAARCADE_DATA"]))
    result = run_training(training, held_out, NativeTrainer(recipe=RECIPE), work / "face.npz")
    print(
        f"{(time.perf_counter() - start) / 60:.1f} minutes, "
        f"{time.process_time() / 60:.1f} minutes of CPU, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB at most, "
        f"a model of {result.model.stat().st_size / 1e6:.2f} MB"
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
