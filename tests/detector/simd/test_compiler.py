import os
import subprocess
import sys

import pytest

KERNEL = """
from haarcade.simd.compiler import kernel
from haarcade_part.value import VALUE

@kernel
def value():
    return VALUE

print(value())
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "program.py").write_text(KERNEL)
    (tmp_path / "haarcade_part").mkdir()
    (tmp_path / "haarcade_part" / "value.py").write_text("VALUE = 7")

    def run(**variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        command = [sys.executable, "-B", tmp_path / "program.py"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        return int(done.stdout), "Compiling" in done.stderr

    return run


def test_only_the_first_run_compiles_until_imported_code_changes(run, tmp_path):
    assert [run(), run()] == [(7, True), (7, False)]
    (tmp_path / "haarcade_part" / "value.py").write_text("VALUE = 8")
    assert run() == (8, True)


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_truncated_cache_is_rebuilt(run, tmp_path, pattern):
    run()
    (path,) = (tmp_path / "cache").rglob(pattern)
    path.write_bytes(path.read_bytes()[:40])
    assert [run(), run()] == [(7, True), (7, False)]


def test_works_with_nowhere_to_write(run, tmp_path):
    # A file where each folder would be stops root too.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    nowhere = dict.fromkeys(["NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME"], str(blocked))
    assert [run(**nowhere), run(**nowhere)] == [(7, True), (7, True)]
