#!/usr/bin/env bash
# Install the last commit as users do, and find the sample faces: by the README's first command on
# a machine where libGL does not load, and by pip from a git URL.
set -euo pipefail
checkout="$(realpath "$(dirname "$0")/..")"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
git clone --quiet "$checkout" "$work/clone"
cd "$work/clone"

mkdir "$work/libraries"
touch "$work/libraries/libGL.so.1"
export LD_LIBRARY_PATH="$work/libraries"
first_command="$(grep --max-count 1 '^python3 scripts/run.py' README.md)"
bash -c "$first_command"
grep --quiet hopper.jpg annotated/index.html
source .venv/bin/activate
pip show --quiet opencv-python-headless

cd "$work"
pip uninstall --quiet --yes haarcade
pip install --quiet --no-deps "git+file://$checkout"
rm -r clone/detector clone/training
haarcade doctor
haarcade train --help >/dev/null
echo "The first command works without libGL, and so does an install from a git URL."
