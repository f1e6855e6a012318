#!/usr/bin/env bash
# Install the last commit outside the checkout, from a wheel and from a git URL, with the newest
# opencv-python, and find the sample faces with each.
set -euo pipefail
checkout="$(realpath "$(dirname "$0")/..")"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cd "$work"

python3 -m venv environment
source environment/bin/activate
pip wheel --quiet --no-deps --wheel-dir wheels "git+file://$checkout"

for source in wheels/haarcade-*.whl "git+file://$checkout"; do
    pip install --quiet "$source"
    python -c 'import cv2; assert int(cv2.__version__.split(".")[0]) >= 5, cv2.__version__'
    haarcade annotate "$checkout/data" -o found --format csv
    python - <<'PYTHON'
import csv
from pathlib import Path

rows = csv.DictReader(open("found/detections.csv"))
names = {Path(row["image"]).name for row in rows if row["x"]}
assert names == {"astronaut.jpg", "hopper.jpg"}, names
PYTHON
    haarcade train --help >/dev/null
    pip uninstall --quiet --yes haarcade
    rm -r found
done
echo "Installs from a wheel and from a git URL work."
