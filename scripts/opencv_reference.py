"""OpenCV's stock models, for the scripts and tests that compare with OpenCV 4."""

import os
from pathlib import Path

import cv2

LBP_FOLDER = Path(os.environ.get("OPENCV_LBP_CASCADES", "/usr/share/opencv4/lbpcascades"))


def stock_models() -> list[Path]:
    """The 17 Haar models of opencv-python 4, then the 5 LBP models of Debian's opencv-data."""
    return sorted(Path(cv2.data.haarcascades).glob("*.xml")) + sorted(LBP_FOLDER.glob("*.xml"))


def all_stock_models() -> list[Path]:
    models = stock_models()
    if len(models) != 22 or not hasattr(cv2, "CascadeClassifier"):
        raise SystemExit(
            f"Found {len(models)} of the 22 stock models. Install opencv-python 4.14 and "
            "Debian's opencv-data, or set OPENCV_LBP_CASCADES to a folder of the LBP models."
        )
    return models


def data_folder() -> Path:
    if not os.environ.get("HAARCADE_DATA"):
        raise SystemExit("Set HAARCADE_DATA to the folder that holds fddb-1-5 and videos.")
    return Path(os.environ["HAARCADE_DATA"])
