import io
import json
from pathlib import Path

import numpy as np
import pytest

from haarcade import Detector
from haarcade.engine import PRESETS
from haarcade.errors import ModelError
from haarcade.native.file import dump_cascade, load_cascade
from native_reference import colourful, random_cascade, textured

STORED = Path(__file__).parents[2] / "stored" / "0.1.0"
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
    ("forest", "field", "value", "cause"),
    [
        (FRONT, "x", 30, "outside its window"),
        (VIEW, "y", 127, "outside its window"),
        (VIEW, "y", -1, "outside its window"),
        (VIEW, "channel", 9, "damaged"),
        (VIEW, "channel", -1, "unknown channel"),
        (VIEW, "normaliser", 2, "damaged"),
        (VIEW, "columns", 33, "wrong size"),
        (VIEW, "rows", 0, "wrong size"),
    ],
)
def test_a_bad_feature_is_refused(content, forest, field, value, cause):
    damaged = edited(content, lambda arrays, _: arrays[f"{forest}.features"][field].fill(value))
    with pytest.raises(ModelError, match=f"my.npz.*{cause}"):
        load_cascade(damaged, "my.npz")


@pytest.mark.parametrize("value", [-1.0, float("nan"), None, "9", ["x", "y", "z"]])
@pytest.mark.parametrize("key", ["aspect", "carry", "band_heights", "merging", "class_names"])
def test_a_bad_setting_is_refused(content, key, value):
    with pytest.raises(ModelError):
        load_cascade(edited(content, lambda _, o: o["cascade"].update({key: value})), "model")


def test_channels_are_known_by_name_and_not_by_place(content):
    def reverse(arrays, outline):
        outline["channels"].reverse()
        for name in filter(lambda name: name.endswith("features"), arrays):
            channels = arrays[name]["channel"]
            channels[channels >= 0] = len(outline["channels"]) - 1 - channels[channels >= 0]

    assert dump_cascade(load_cascade(edited(content, reverse), "model")) == content


def test_the_file_gives_the_names_and_sizes(content, tmp_path):
    (tmp_path / "surface_crack.npz").write_bytes(content)
    detector = Detector(tmp_path / "surface_crack.npz", threshold=0)
    assert (detector.class_names, detector.landmark_names) == (("cat", "dog"), ("a", "b"))
    assert (detector.min_size, detector.max_size, detector.uses_colour) == (20, 90, True)
    assert set(detector.detect(colourful(np.random.default_rng(0), 200, 200)).labels) <= {
        "cat",
        "dog",
    }


@pytest.mark.parametrize("preset", PRESETS)
def test_a_model_of_the_first_release_gives_its_detections(preset):
    expected = json.loads((STORED / "detections.json").read_text())["cartoon.npz"][preset]
    detector = Detector(STORED / "cartoon.npz", preset)
    found = detector.detect(STORED / "scene.png", threshold=0)
    assert detector.threshold == expected["threshold"] and len(found) >= 2
    for part in "boxes", "scores", "landmarks":
        np.testing.assert_allclose(getattr(found, part), expected[part], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "label"), [("surface_crack", "surface_crack"), ("My-Faces2", "face")]
)
def test_a_model_of_the_first_release_is_named_after_its_file(name, label):
    cascade = load_cascade((STORED / "cartoon.npz").read_bytes(), f"models/{name}.npz")
    assert cascade.class_names == (label,) and not cascade.uses_colour
    assert cascade.landmarker.names == ("point1", "point2", "point3", "point4")


@pytest.mark.parametrize(
    "change",
    [
        lambda a: np.concatenate([a, a]),
        lambda a: np.zeros(a.shape),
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


@pytest.mark.parametrize("news", [{"version": 3}, {"channels": ["grey", "depth"]}])
def test_a_newer_model_asks_for_an_upgrade(content, news):
    with pytest.raises(ModelError, match="upgrade"):
        load_cascade(edited(content, lambda _, outline: outline.update(news)), "model")


def test_a_cut_or_flipped_file_is_refused_or_unharmed(content):
    random = np.random.default_rng(0)
    for place in random.integers(len(content), size=40):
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
