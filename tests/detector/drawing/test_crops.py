import cv2
import numpy as np
import pytest

from drawn import found, leaning, noise
from haarcade import crop
from haarcade.errors import UsageError


def dotted(face, shape=(300, 400)):
    """An image with a dot on each landmark, in a channel of its own."""
    image = np.zeros((*shape, 3), np.uint8)
    for colour, point in zip(np.eye(3) * 255, face.landmarks[0], strict=True):
        cv2.circle(image, point.astype(int).tolist(), 3, colour.tolist(), cv2.FILLED)
    return image


def dots(picture):
    return [np.argwhere(picture[..., n] > 100).mean(axis=0)[::-1] for n in range(3)]


@pytest.mark.parametrize("degrees", [25, -40, 90, 180])
@pytest.mark.parametrize("size", [None, (60, 60)])
def test_a_crop_levels_the_eyes(degrees, size):
    face = leaning([150, 100, 100, 100], degrees)
    (picture,) = crop(dotted(face), face, size)
    assert picture.shape[:2] == (size or (160, 160))
    expected = np.array([[60, 60], [100, 60], [80, 100]]) * len(picture) / 160 - 0.5
    assert dots(picture) == pytest.approx(expected, abs=1)


def test_eyes_named_from_the_subjects_side_give_an_upright_crop():
    face = leaning([150, 100, 100, 100], 20, names=("right_eye", "left_eye", "nose"))
    first, second, nose = dots(crop(dotted(face), face)[0])
    assert second - first == pytest.approx([40, 0], abs=1)
    assert nose[1] > first[1]


def test_only_points_named_as_eyes_are_levelled():
    box, own_pixels = [30, 25, 40, 50], noise(100)[10:90, 10:90]
    assert np.array_equal(crop(noise(100), leaning(box, 30, names=tuple("abc")))[0], own_pixels)
    assert np.array_equal(crop(noise(100), leaning(box, 30), level=False)[0], own_pixels)


def test_at_an_edge_a_crop_moves_or_shrinks():
    assert np.array_equal(crop(noise(100), found([0, 30, 40, 50]))[0], noise(100)[15:95, :80])
    assert np.array_equal(crop(noise(100), found([-9, 5, 90, 120]))[0], noise(100))


def test_a_crop_anywhere_shows_only_the_photo_and_keeps_the_face():
    random = np.random.default_rng(0)
    ramp = np.dstack([*np.mgrid[:200, :250], np.zeros((200, 250))]).astype(np.uint8)
    for _ in range(150):
        box = np.r_[random.choice([0, 3, 15, 90, 185, 200]), random.choice([0, 8, 60, 140]), 50, 60]
        face = leaning(box, random.uniform(-180, 180))
        (picture,) = crop(ramp, face, (40, 50))
        # Past the edge, the ramp would stop rising.
        assert abs(np.diff(picture[::7, ::7].astype(int), 2, axis=0)).max() <= 2
        assert abs(np.diff(picture[::7, ::7].astype(int), 2, axis=1)).max() <= 2
        for x, y in face.landmarks[0]:
            assert np.hypot(picture[..., 1] - x, picture[..., 0] - y).min() < 3


@pytest.mark.parametrize(
    ("options", "shape", "face_shape"),
    [
        ({"size": (60, 80), "share": 0.5}, (80, 60), (40, 20)),
        ({"aspect": 2, "share": 0.8}, (50, 100), (40, 20)),
        ({"aspect": 0.25, "share": 0.5}, (160, 40), (40, 20)),
        ({"size": (10, 10), "share": 0.4}, (10, 10), (4, 2)),
    ],
)
def test_size_aspect_and_share(options, shape, face_shape):
    image = np.zeros((200, 200), np.uint8)
    image[80:120, 90:110] = 255
    (picture,) = crop(image, found([90, 80, 20, 40]), **options)
    assert picture.shape == shape
    assert cv2.boundingRect((picture > 128).astype(np.uint8))[:1:-1] == face_shape


def test_a_small_crop_of_a_large_face_is_averaged_not_sampled():
    (picture,) = crop(noise(400), found([100, 100, 200, 200]), (20, 20))
    assert picture.std() < noise(400).std() / 8


def test_largest_keeps_one_crop():
    faces = found([10, 10, 10, 10], [40, 40, 30, 30], [70, 10, 20, 20])
    assert [len(picture) for picture in crop(noise(100), faces)] == [16, 48, 32]
    assert [len(picture) for picture in crop(noise(100), faces, largest=True)] == [48]
    assert crop(noise(100), found(), largest=True) == []


def test_a_panorama_wider_than_opencv_warps_is_cropped():
    face = leaning([39_000, 30, 40, 40], 10)
    assert crop(np.ones((100, 40_000), np.uint8), face, (32, 32))[0].all()


@pytest.mark.parametrize(
    "wrong",
    [
        {"size": 100},
        {"size": (0, 5)},
        {"size": (10**6, 10**6)},
        {"share": 50},
        {"aspect": "4:3"},
        {"aspect": 2, "size": (5, 5)},
    ],
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        crop(noise(9), found(), **wrong)
