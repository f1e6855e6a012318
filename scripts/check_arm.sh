#!/usr/bin/env bash
# Run the detector on aarch64, under emulation, and compare its results with this machine's.
# Needs Debian's qemu-user-static, and the `dev` extra's environment to be active.
set -euo pipefail
cd "$(dirname "$0")/.."
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

# Debian's arm64 Python is unpacked, not installed, so apt gets a state of its own.
mkdir -p "$work/apt/lists/partial" "$work/apt/archives/partial"
apt=(
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State="$work/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$work/apt"
)
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends --yes python3 libstdc++6
for package in "$work"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$work/root"; done
arm_python=(qemu-aarch64-static -cpu cortex-a72 -L "$work/root" "$work/root/usr/bin/python3")

# The same libraries as here, so that only the processor differs.
uv pip freeze --quiet --exclude-editable | sed 's/^opencv-python=/opencv-python-headless=/' >"$work/pins"
uv pip install --quiet --compile-bytecode --target "$work/site" --constraints "$work/pins" \
    --python-platform aarch64-manylinux_2_28 --only-binary :all: --excludes <(echo opencv-python) \
    --python-version "$("${arm_python[@]}" -c 'import platform; print(platform.python_version())')" \
    --requirements pyproject.toml opencv-python-headless pytest

python scripts/compare_processors.py write "$work/results.json"
export PYTHONPATH="$PWD/detector:$work/site" NUMBA_CACHE_DIR="$work/cache"
"${arm_python[@]}" -m pytest --quiet -p no:cacheprovider tests/detector/simd/test_lookup.py
"${arm_python[@]}" scripts/compare_processors.py check "$work/results.json"
