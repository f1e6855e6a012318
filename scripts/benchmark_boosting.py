"""AdaBoost beside scikit-learn's, on one matrix of Haar features, on one thread.

Needs HAARCADE_DATA. Our time includes binning the matrix.
"""

import os
import time
from pathlib import Path

import numpy as np
from sklearn.ensemble import AdaBoostClassifier

from benchmark_training import WINDOW, background_photos, face_crops, split_backgrounds
from haarcade_training.boosting import AdaBoost
from haarcade_training.classic.features import draw_features
from haarcade_training.classic.mining import Negatives
from haarcade_training.classic.responses import feature_values

FEATURES = 1000
ROUNDS = 100


def haar_matrix(data):
    """Faces and as many background windows, shuffled."""
    random, window = np.random.default_rng(0), (WINDOW, WINDOW)
    faces = face_crops(data)
    photos = background_photos(split_backgrounds(data)[0])
    negatives = Negatives(photos, window, 20 * len(faces), mirror=True, seed=0)
    negatives.top_up([], 1, lambda: None)
    windows = np.concatenate([faces, random.permutation(negatives.windows)[: len(faces)]])
    values = feature_values(draw_features(window, "basic", FEATURES, random), windows)
    order = random.permutation(len(windows))
    return values.T[order], order < len(faces)


def main():
    X, y = haar_matrix(Path(os.environ["HAARCADE_DATA"]))
    half = len(y) // 2
    AdaBoost(rounds=1).fit(X[:50], y[:50])
    models = {
        "scikit-learn": AdaBoostClassifier(n_estimators=ROUNDS, random_state=0),
        **{
            f"Haarcade, {variant}": AdaBoost(variant, rounds=ROUNDS, threads=1)
            for variant in ("discrete", "real", "gentle")
        },
    }
    print(
        f"{ROUNDS} stumps, {FEATURES:,} features, {half:,} samples to fit and {half:,} held out\n"
    )
    print("| | CPU seconds | speed (target: 10×) | held-out accuracy (target: equal) |")
    print("|---|---|---|---|")
    peer_seconds = None
    for name, model in models.items():
        start = time.process_time()
        model.fit(X[:half], y[:half])
        seconds = time.process_time() - start
        peer_seconds = peer_seconds or seconds
        accuracy = np.mean(model.predict(X[half:]) == y[half:])
        doubt = np.sqrt(accuracy * (1 - accuracy) / half)
        speed = peer_seconds / seconds
        print(f"| {name} | {seconds:.2f} | {speed:.0f}× | {accuracy:.3f} ± {doubt:.3f} |")


if __name__ == "__main__":
    main()
