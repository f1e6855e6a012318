import os
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

KERNEL = """
import os
import numba.core.caching as caching
exec(os.environ.get("CHANGE_TO_NUMBA", ""))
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


def zero_the_machine_code(content):
    """Numba would still unpickle this, and run it."""
    start = re.search(rb"\x7fELF|\xcf\xfa\xed\xfe|\.text", content).start() + 64
    return content[:start] + bytes(256) + content[start + 256 :]


@pytest.mark.parametrize("damage", [lambda content: content[:40], zero_the_machine_code])
def test_a_damaged_cache_is_rebuilt(run, tmp_path, damage):
    run()
    (path,) = (tmp_path / "cache").rglob("*.nbc")
    path.write_bytes(damage(path.read_bytes()))
    assert [run(), run()] == [(7, True), (7, False)]


@pytest.mark.parametrize(
    "change",
    [
        "caching.FunctionCache = None",
        "caching.Cache.__init__ = lambda self, function, more: None",
        "del caching.Cache._load_overload, caching.Cache._save_overload",
    ],
)
def test_works_when_numbas_private_interface_changes(run, change):
    assert run(CHANGE_TO_NUMBA=change) == (7, True)


def test_works_with_nowhere_to_write(run, tmp_path):
    # A file where each folder would be stops root too.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    nowhere = dict.fromkeys(["NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME"], str(blocked))
    assert [run(**nowhere), run(**nowhere)] == [(7, True), (7, True)]
