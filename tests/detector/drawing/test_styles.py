import cv2
import numpy as np
import pytest

from haarcade.detections import Detection, Detections
from haarcade.drawing.crops import crop
from haarcade.drawing.styles import REDACTING_STYLES, STYLES, draw
from haarcade.errors import UsageError


def found(*boxes):
    return Detections(np.array(boxes, np.float32).reshape(-1, 4), np.ones(len(boxes), np.float32))


def noise(side):
    return np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)


@pytest.mark.parametrize("style", REDACTING_STYLES)
@pytest.mark.parametrize("size", [16, 100, 600])
def test_redaction_removes_the_same_detail_from_the_whole_head_at_any_size(style, size):
    # Six light and dark bands across the face are coarser than eyes and mouth.
    bands = 128 + 100 * np.sin(np.arange(3 * size) * 2 * np.pi * 3.2 / size)
    original = np.broadcast_to(bands[:, None, None], (3 * size, 3 * size, 3)).astype(np.uint8)
    image = original.copy()
    draw(image, found([size, size, size, size]), style)
    head = slice(round(0.6 * size), round(2.4 * size))
    assert image[head, head].std() < 0.25 * original[head, head].std()
    assert np.array_equal(image[: size // 2], original[: size // 2])


@pytest.mark.parametrize("style", STYLES)
def test_boxes_may_reach_past_the_image(style):
    image = noise(50)
    draw(image, found([-500, -500, 20, 20], [900, 10, 20, 20]), style)
    assert np.array_equal(image, noise(50))
    draw(image, found([-10, 40, 20, 20]), style, labels=["1"])
    assert not np.array_equal(image[40:, :10], noise(50)[40:, :10])


def test_a_box_leaves_the_face_alone():
    image = noise(100)
    draw(image, found([20, 20, 60, 60]), "box")
    assert np.array_equal(image[25:75, 25:75], noise(100)[25:75, 25:75])
    assert len(np.unique(image[20, 25:75], axis=0)) == 1


def test_an_unknown_style_lists_the_known():
    with pytest.raises(UsageError, match="blur"):
        draw(noise(4), found(), "smudge")


def test_a_crop_levels_the_eyes():
    image = np.zeros((300, 400, 3), np.uint8)
    cv2.circle(image, (180, 130), 3, (255, 0, 0), -1)
    cv2.circle(image, (220, 150), 3, (0, 255, 0), -1)
    points = np.array([[180, 130], [220, 150], [0, 0], [0, 0], [0, 0]], np.float32)
    face = crop(image, Detection(np.array([150, 100, 100, 100], np.float32), 1, points))
    left, right = (np.argwhere(face[..., channel] > 128).mean(axis=0) for channel in (0, 1))
    assert face.shape == (160, 160, 3)
    assert right - left == pytest.approx([0, np.hypot(40, 20)], abs=1)


def test_a_crop_without_landmarks_is_the_photos_own_pixels():
    face = crop(noise(100), Detection(np.array([0, 30, 40, 50], np.float32), 1, None))
    assert np.array_equal(face[:, 20:], noise(100)[15:95, :60])
    assert not face[:, :20].any()
