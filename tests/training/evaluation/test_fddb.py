import numpy as np
import pytest
from PIL import Image

from haarcade_training.datasets import DatasetError, read_set

FOLD = """2002/08/11/big/img_1
2
30.000000 20.000000 1.570796 50.000000 40.000000  1
10.000000 8.000000 -0.000000 90.000000 20.000000  1
"""


@pytest.fixture
def fddb(tmp_path):
    """The two archives, unpacked."""
    (tmp_path / "folds").mkdir()
    for fold, day in enumerate(("11", "12"), 1):
        (folder := tmp_path / f"pictures/2002/08/{day}/big").mkdir(parents=True)
        for name in ("img_1.jpg", "img_2.jpg"):
            Image.new("L", (120, 90)).save(folder / name)
        stem = tmp_path / f"folds/FDDB-fold-0{fold}"
        stem.with_suffix(".txt").write_text(f"2002/08/{day}/big/img_1\n")
        stem.with_name(f"{stem.name}-ellipseList.txt").write_text(FOLD.replace("/11/", f"/{day}/"))
    return tmp_path


def test_the_folds_are_read_together_or_alone(fddb):
    photos = read_set(fddb / "folds", images=fddb / "pictures")
    assert [photo.name for photo in photos] == [f"2002/08/{d}/big/img_1.jpg" for d in (11, 12)]
    np.testing.assert_allclose(photos[0].boxes, [[30, 10, 40, 60], [80, 12, 20, 16]], atol=1e-3)
    assert photos[0].ellipses[0].tolist() == [30, 20, 1.570796, 50, 40]
    assert len(read_set(fddb / "folds/FDDB-fold-02-ellipseList.txt", images=fddb / "pictures")) == 1
    assert len(read_set(fddb)) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FOLD.replace("\n2\n", "\n3\n"), "txt:1: expected a path, a count"),
        (FOLD + "img_2\n", "txt:5: expected a path, a count"),
        (FOLD.replace("8.000000", "eight"), "txt:4: .*not a number"),
    ],
)
def test_damage_is_placed(fddb, text, message):
    (fddb / "folds/FDDB-fold-01-ellipseList.txt").write_text(text)
    with pytest.raises(DatasetError, match=message):
        read_set(fddb)
