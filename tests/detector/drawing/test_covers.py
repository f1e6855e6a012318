from typing import get_args

import cv2
import numpy as np
import pytest

from drawn import EYES, found, leaning, noise
from haarcade import Detections, crop, draw, redact
from haarcade.drawing.covers import COVERS, CoverStyle
from haarcade.drawing.styles import STYLES, apply_style
from haarcade.errors import ImageError, UsageError


def covered(detections, side=300, **options):
    return redact(np.full((side, side), 255, np.uint8), detections, "mask", **options) == 0


@pytest.mark.parametrize("style", COVERS)
@pytest.mark.parametrize("size", [16, 100, 400])
def test_a_cover_removes_the_same_detail_at_any_size(style, size):
    # Six light and dark bands across the face are coarser than eyes and mouth.
    bands = 128 + 100 * np.sin(np.arange(3 * size) * 2 * np.pi * 3.2 / size)
    image = np.broadcast_to(bands[:, None, None], (3 * size, 3 * size, 3)).astype(np.uint8)
    hidden, face = redact(image, found([size, size, size, size]), style), slice(size, 2 * size)
    assert hidden[face, face].std() < 0.25 * image[face, face].std()
    assert np.array_equal(hidden[: size // 2], image[: size // 2])


def test_a_face_that_fills_the_image_keeps_no_more_detail():
    hidden = redact(cv2.resize(noise(9), (90, 90)), found([0, 0, 90, 90]), "pixelate")
    assert len(np.unique(hidden.reshape(-1, 3), axis=0)) <= 9


def test_a_cover_hides_the_whole_box_at_any_tilt_and_shape():
    random = np.random.default_rng(0)
    for _ in range(200):
        box = np.r_[random.uniform(-20, 90, 2), random.uniform(1, 80, 2)]
        left, top = np.floor(box[:2]).astype(int).clip(0)
        right, bottom = np.ceil(box[:2] + box[2:]).astype(int).clip(0)
        hidden = covered(leaning(box, random.uniform(-180, 180)), 120, margin=0)
        assert hidden[top:bottom, left:right].all()


@pytest.mark.parametrize("degrees", [0, 20, -20])
def test_a_cover_is_an_ellipse_that_leans_with_the_eyes(degrees):
    points = np.argwhere(covered(leaning([120, 100, 60, 100], degrees)))[:, ::-1]
    _, (short, long), angle = cv2.fitEllipse(cv2.convexHull(points.astype(np.float32)))
    assert (angle + 90) % 180 - 90 == pytest.approx(degrees, abs=2)
    assert len(points) == pytest.approx(np.pi / 4 * short * long, rel=0.05)


def test_points_not_named_as_eyes_do_not_tilt_a_cover():
    box = [120, 100, 60, 100]
    assert np.array_equal(covered(leaning(box, 30, names=tuple("abc"))), covered(found(box)))
    assert not np.array_equal(covered(leaning(box, 30, names=EYES)), covered(found(box)))


def test_the_margin_is_a_share_of_the_box_on_each_side():
    widths = [covered(found([120, 120, 60, 60]), margin=m).any(axis=0).sum() for m in (0, 0.5)]
    assert widths[1] - widths[0] == pytest.approx(60, abs=2)


@pytest.mark.parametrize("style", STYLES)
def test_boxes_may_reach_past_the_image(style):
    image = noise(50)
    apply_style(image, found([-500, -500, 20, 20], [900, 10, 20, 20]), style)
    assert np.array_equal(image, noise(50))
    apply_style(image, found([-10, 40, 20, 20]), style, ["1"])
    assert not np.array_equal(image[40:, :10], noise(50)[40:, :10])


@pytest.mark.parametrize("style", COVERS)
def test_any_array_is_covered_and_keeps_its_layout(style):
    face = found([10, 10, 20, 20])
    expected = redact(noise(50), face, style)
    assert np.array_equal(redact(np.asfortranarray(noise(50)), face, style), expected)
    assert np.array_equal(redact(noise(50)[..., 0], face, style), expected[..., 0])
    assert np.array_equal(redact(noise(50)[..., :1], face, style), expected[..., :1])
    opaque = redact(cv2.cvtColor(noise(50), cv2.COLOR_BGR2BGRA), face, style)
    assert np.array_equal(opaque, cv2.cvtColor(expected, cv2.COLOR_BGR2BGRA))


def test_an_unknown_style_lists_the_known():
    assert get_args(CoverStyle) == tuple(COVERS)
    for call in redact, apply_style:
        with pytest.raises(UsageError, match="blur, pixelate"):
            call(noise(4), found(), "smudge")


@pytest.mark.parametrize("call", [draw, redact])
def test_in_place_changes_the_array_itself_or_refuses(call):
    image, boxes = noise(60), found([20, 20, 20, 20])
    assert call(image, boxes, in_place=True) is image
    assert np.array_equal(image, call(noise(60), boxes))
    for other in image[::-1], cv2.imencode(".png", image)[1].tobytes():
        with pytest.raises(UsageError, match="writable and contiguous"):
            call(other, boxes, in_place=True)


@pytest.mark.parametrize("call", [draw, redact, crop])
def test_the_image_stays_as_it_is(call):
    image = noise(60)
    result = call(image, found([20, 20, 20, 20]))
    assert np.array_equal(image, noise(60))
    assert not np.shares_memory(result[0], image)


@pytest.mark.parametrize("call", [draw, redact, crop])
def test_a_files_bytes_give_the_channels_asked_for(call):
    content, face = cv2.imencode(".png", noise(60))[1].tobytes(), found([20, 20, 20, 20])
    expected = np.array(call(noise(60), face))
    assert np.array_equal(call(content, face), expected)
    assert np.array_equal(call(content, face, channels="rgb"), expected[..., ::-1])


@pytest.mark.parametrize("call", [draw, redact, crop])
def test_wrong_arguments_get_a_remedy(call):
    face = found([5, 5, 9, 9])
    with pytest.raises(UsageError, match=r"resized\(\(20, 20\)\)"):
        call(noise(20), Detections(face.boxes, face.scores, image_size=(40, 40)))
    with pytest.raises(UsageError, match="result of detect"):
        call(noise(20), [[5, 5, 9, 9]])
    with pytest.raises(UsageError, match="finite"):
        call(noise(20), found([5, np.nan, 9, 9]))
    with pytest.raises(ImageError, match="uint8"):
        call(noise(20) / 255, face)


def test_boxes_may_be_plain_lists_and_far_larger_than_the_image():
    assert covered(Detections([[-400_000, -400_000, 900_000, 900_000]], [1], labels=["a"])).all()
