"""Check that two processors find the same things in the sample photos.

python scripts/compare_processors.py write results.json    on one
python scripts/compare_processors.py check results.json    on the other
"""

import argparse
import json
import platform
from pathlib import Path

import numpy as np

from haarcade import Detector

ROOT = Path(__file__).resolve().parents[1]
STORED = ROOT / "tests" / "stored" / "0.1.0"
SEARCHES = [
    ("face", ROOT / "data" / "astronaut.jpg"),
    ("face", ROOT / "data" / "hopper.jpg"),
    (STORED / "cartoon.npz", STORED / "scene.png"),
    (STORED / "cartoon.xml", STORED / "scene.png"),
]
# Only float32's rounding may differ: that of a coordinate in the hundreds, and of a score.
TOLERANCES = {"boxes": 1e-3, "landmarks": 1e-3, "scores": 1e-6}


def results() -> dict[str, dict[str, list]]:
    found = {
        f"{Path(model).name}, {preset}, {photo.name}": Detector(model, preset, threshold=0).detect(
            photo
        )
        for model, photo in SEARCHES
        for preset in ("fast", "default", "thorough")
    }
    return {
        search: {field: np.ravel(_or_empty(getattr(each, field))).tolist() for field in TOLERANCES}
        for search, each in found.items()
    }


def _or_empty(values: np.ndarray | None) -> np.ndarray:
    return np.zeros(0) if values is None else values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["write", "check"])
    parser.add_argument("file", type=Path)
    options = parser.parse_args()
    if options.action == "write":
        options.file.write_text(json.dumps(results()))
        return
    expected, failed = json.loads(options.file.read_text()), 0
    for search, fields in results().items():
        gaps = {
            field: np.abs(np.subtract(values, expected[search][field])).max(initial=0)
            if len(values) == len(expected[search][field])
            else np.inf
            for field, values in fields.items()
        }
        failed += not fields["scores"] or any(not gaps[key] <= TOLERANCES[key] for key in gaps)
        differences = ", ".join(f"{field} by {gap:g}" for field, gap in gaps.items())
        print(f"{platform.machine()}, {search}: {len(fields['scores'])} found; {differences}")
    print(f"{len(expected) - failed} passed, {failed} failed")
    raise SystemExit(failed > 0)


if __name__ == "__main__":
    main()
