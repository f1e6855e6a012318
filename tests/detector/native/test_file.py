import io
import json

import numpy as np
import pytest

from haarcade import Detector
from haarcade.errors import ModelError
from haarcade.native.file import dump_cascade, load_cascade
from native_reference import random_cascade, textured

FRONT = "cascade.front.views.0"
VIEW = "cascade.stages.0.views.0"


@pytest.fixture(scope="module")
def content():
    return dump_cascade(random_cascade(np.random.default_rng(0)))


def edited(content, edit):
    arrays = dict(np.load(io.BytesIO(content)))
    outline = json.loads(arrays["haarcade"].tobytes())
    edit(arrays, outline)
    arrays["haarcade"] = np.frombuffer(json.dumps(outline).encode(), np.uint8)
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def test_a_model_survives_saving(content):
    assert dump_cascade(load_cascade(content, "model")) == content


@pytest.mark.parametrize(
    ("name", "index", "value", "cause"),
    [
        (f"{FRONT}.features", (0, 0, 1), 30, "outside its window"),
        (f"{VIEW}.features", (1, 2, 5), 32767, "outside its window"),
        (f"{VIEW}.features", (0, 0, 2), -1, "wrong size"),
        (f"{VIEW}.features", (0, 0, 0), 6, "unknown channel"),
        (f"{VIEW}.features", (0, 0, 6), 33, "wrong size"),
        (f"{FRONT}.leaves", (0, 0, 0), -32768, "too large a leaf"),
        (f"{VIEW}.scale", 0, np.nan, "out of range"),
        ("cascade.landmarker.mirror_order", 0, 2, "mirrored points"),
    ],
)
def test_a_bad_value_is_refused(content, name, index, value, cause):
    damaged = edited(content, lambda arrays, _: arrays[name].__setitem__(index, value))
    with pytest.raises(ModelError, match=f"my.npz.*{cause}"):
        load_cascade(damaged, "my.npz")


@pytest.mark.parametrize(
    "change",
    [
        lambda a: np.concatenate([a, a]),
        lambda a: a.astype(np.float64),
        lambda a: a[None],
        lambda a: a.astype("O"),
    ],
)
def test_every_array_is_checked_for_shape_and_type(content, change):
    for name in set(np.load(io.BytesIO(content))) - {"haarcade"}:
        damaged = edited(content, lambda arrays, _: arrays.update({name: change(arrays[name])}))  # noqa: B023
        with pytest.raises(ModelError):
            load_cascade(damaged, "model")


@pytest.mark.parametrize("value", [0, -1, 10**6, 2.5, None, "9"])
@pytest.mark.parametrize("key", ["columns", "rows", "object_height"])
def test_a_bad_window_is_refused(content, key, value):
    damaged = edited(content, lambda _, o: o["cascade"]["front"]["window"].update({key: value}))
    with pytest.raises(ModelError, match="window"):
        load_cascade(damaged, "model")


def test_a_newer_format_asks_for_an_upgrade(content):
    with pytest.raises(ModelError, match=r"version 2.*upgrade"):
        load_cascade(edited(content, lambda _, outline: outline.update(version=2)), "model")


def test_a_cut_or_flipped_file_is_refused_or_unharmed(content):
    random = np.random.default_rng(0)
    for place in random.integers(len(content), size=150):
        with pytest.raises(ModelError):
            load_cascade(content[:place], "model")
        flipped = bytearray(content)
        flipped[place] ^= 1 << random.integers(8)
        try:
            cascade = load_cascade(bytes(flipped), "model")
        except ModelError:
            continue
        assert dump_cascade(cascade) == content


def test_arrays_in_fortran_order_give_the_same_detections(content, tmp_path):
    def reorder(arrays, _):
        arrays.update({name: np.asfortranarray(array) for name, array in arrays.items()})

    image, results = textured(np.random.default_rng(0), 120, 160), []
    for version in content, edited(content, reorder):
        (tmp_path / "model.npz").write_bytes(version)
        results.append(Detector(tmp_path / "model.npz", threshold=0).detect(image).boxes)
    assert len(results[0])
    np.testing.assert_array_equal(*results)


def test_a_missing_or_foreign_file_is_named(tmp_path, samples):
    for path in tmp_path / "gone.npz", tmp_path, samples / "hopper.jpg":
        with pytest.raises(ModelError, match=path.name):
            Detector(path)
