import os
from pathlib import Path

import pytest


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
