"""Where to get OpenCV's own models, which carry their own licences and are not bundled."""

from pathlib import PureWindowsPath

_FOLDERS = {"haarcascade_": "haarcascades", "lbpcascade_": "lbpcascades"}


def missing_model_hint(name: str) -> str:
    """Advice for a missing file that is named like one of OpenCV's models, or else ""."""
    file = PureWindowsPath(name).name.lower()  # It splits at both kinds of slash.
    for prefix, folder in _FOLDERS.items():
        if file.startswith(prefix):
            return (
                "OpenCV 5 no longer ships its cascades. Download this one from "
                f"https://github.com/opencv/opencv/tree/4.x/data/{folder} and pass its path, or "
                'pass "face" for the more accurate face model that is built in.'
            )
    return ""
