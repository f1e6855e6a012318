import os
import signal
from pathlib import Path

import pytest

# A shell's background jobs ignore Ctrl-C, which tests here send to themselves and their children.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real training, evaluation, video and format files."""
    folder = os.environ.get("HAARCADE_DATA")
    if not folder:
        pytest.skip("HAARCADE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def samples():
    """The folder of sample photos: astronaut.jpg and hopper.jpg, one face in each."""
    return Path(__file__).parents[1] / "data"
