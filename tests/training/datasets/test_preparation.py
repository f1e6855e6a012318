from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from haarcade.labels.problems import Problems
from haarcade_training.datasets import DatasetError, Parts, Photo, read_set, split
from haarcade_training.datasets.photo import as_crop
from haarcade_training.datasets.preparation import digest_pixels, prepare
from haarcade_training.datasets.synthesis import MAX_ANGLES, synthesise


def photo(name, pixels):
    return Photo(name, pixels.copy, pixels.shape[::-1])


def noise(seed):
    return np.random.default_rng(seed).integers(256, size=(20, 20), dtype=np.uint8)


def crops(count):
    return [as_crop(photo(f"{n}.png", noise(n))) for n in range(count)]


def prepared(photos, said=None):
    digests = digest_pixels(photos, Problems(), 2, lambda activity: None)
    return prepare(
        Parts(photos, [], [], []), digests, 0, MAX_ANGLES, ([] if said is None else said).append
    )


@pytest.mark.parametrize(("count", "aside"), [(1, 0), (2, 1), (50, 10), (1500, 200), (3000, 300)])
def test_share_held_out_of_each_kind(count, aside):
    photos = crops(count) + [photo(f"b{n}", noise(0)) for n in range(count)]
    training, held_out = split(photos, 0)
    assert set(training) | set(held_out) == set(photos) and not set(training) & set(held_out)
    assert sorted(each.object_count for each in held_out) == [0] * aside + [1] * aside


def test_the_split_follows_names_and_seed():
    photos = crops(501)
    held_out = set(split(photos[:500], 0)[1])
    assert len(held_out ^ set(split(photos[::-1], 0)[1])) <= 2
    assert len(held_out & set(split(photos[:500], 1)[1])) < 50


def test_copies_stay_on_one_side():
    photos = [photo("background", noise(999))]
    for n in range(40):
        variants = {"a": noise(n), "b": noise(n), "c": noise(n)[:, ::-1]}
        photos += [as_crop(photo(f"{n}-{kind}", pixels)) for kind, pixels in variants.items()]
        photos += [as_crop(photo(f"{n}-a.rf.1", noise(100 + n)))]
    training, held_out = ({each.name.split("-")[0] for each in side} for side in prepared(photos))
    assert len(held_out) == 8 and not training & held_out


def test_a_positive_among_the_backgrounds_is_left_out():
    said = []
    sides = prepared([*crops(5), photo("twin", noise(3)), photo("other", noise(9))], said)
    assert {each.name for side in sides for each in side if not each.object_count} == {"other"}
    assert "twin" in said[0]


def test_what_is_lacking_is_asked_for():
    with pytest.raises(DatasetError, match="no backgrounds"):
        prepared(crops(5))
    only = Photo("only", noise(0).copy, (20, 20), np.float32([[1, 1, 9, 9]]), np.zeros(1, bool))
    with pytest.raises(DatasetError, match="only image with objects"):
        prepared([only])


@pytest.fixture
def logo(tmp_path):
    """A grey 60×30 bar with a see-through hole, on a larger see-through canvas."""
    pixels = np.zeros((100, 100, 4), np.uint8)
    pixels[10:40, 20:80] = (128, 128, 128, 255)
    pixels[18:32, 40:60] = 0
    Image.fromarray(pixels).save(tmp_path / "logo.png")
    return read_set(tmp_path / "logo.png")[0]


def test_synthesis_puts_the_visible_part_in_the_box(logo):
    black = photo("black", np.zeros((5, 5), np.uint8))
    samples = synthesise(logo, [black], 200, np.random.default_rng(0), (0, 0, 0))
    mean = np.mean([sample.load() for sample in samples], axis=0)
    ((x, y, width, height),) = samples[0].boxes
    rows, columns = np.nonzero(mean > mean.max() / 2)
    edges = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    np.testing.assert_allclose(edges, [x, y, x + width, y + height], atol=1.5)
    assert width / height == pytest.approx(2, abs=0.05)
    assert mean[len(mean) // 2, mean.shape[1] // 2] < 1
    levels = [sample.load().max() for sample in samples]
    assert min(levels) < 40 and max(levels) > 140


@pytest.mark.slow
def test_synthesised_samples_use_only_their_own_sides_backgrounds(logo):
    flats = [photo(f"flat {level}", np.full((90, 90), level, np.uint8)) for level in range(10)]
    for side in prepared([logo, *flats]):
        own = {each.load()[0, 0] for each in side if not each.object_count}
        samples = [each.load() for each in side if each.object_count]
        assert {sample[0, 0] for sample in samples} == own
        assert len({sample.tobytes() for sample in samples}) == len(samples) >= 300


def test_synthesised_samples_have_colour_and_a_class(tmp_path):
    Image.new("RGB", (30, 30), "red").save(tmp_path / "red.png")
    (picture,) = read_set(tmp_path / "red.png", label="sign")
    samples = synthesise(picture, [], 5, np.random.default_rng(0), (0, 0, 0))
    blue, _, red = np.mean([sample.pixels()[56, 56] for sample in samples], axis=0)
    assert red > blue + 50 and samples[0].labels.tolist() == ["sign"]


def scene(seed, *labels):
    boxes = np.tile(np.float32([1, 1, 9, 9]), (len(labels), 1))
    flags, names = np.zeros(len(labels), bool), np.array(labels)
    return replace(photo(f"scene {seed}", noise(seed)), boxes=boxes, ignored=flags, labels=names)


def prepared_parts(*groups):
    parts = Parts(*groups)
    digests = digest_pixels(parts.photos, Problems(), 1, lambda activity: None)
    return prepare(parts, digests, 0, MAX_ANGLES, lambda note: None)


def test_validation_is_held_out_and_nothing_of_the_test_part_is_used():
    own, validation, test = ([scene(n, "a") for n in seeds] for seeds in (range(6), (4, 7), (5, 8)))
    backgrounds = [photo(f"b{n}", noise(n)) for n in range(8, 14)]
    training, held_out = prepared_parts(own, validation, test, backgrounds)
    assert (training[:4], held_out[:2], len(held_out)) == (own[:4], validation, 3)
    assert {*training[4:], held_out[2]} == set(backgrounds[1:])


def test_a_stray_class_is_ignored():
    own = [scene(1, *["pawn"] * 40), scene(2, "king", "king", "king", "stray")]
    training, held_out = prepared_parts(own, [scene(3, "pawn", "other")], [], [])
    assert training[1].ignored.tolist() == [False, False, False, True]
    assert held_out[0].ignored.tolist() == [False, True]
