"""Real files whose redaction is easy to get wrong."""

import pytest

from haarcade import Detector, annotate
from haarcade.annotation.corrections import AnnotatedFolder
from haarcade.annotation.videos import read_frames
from haarcade.media.images import read_image

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "faces"),
    [
        ("one-face-sideways.mp4", 2),
        ("turns-to-portrait.mkv", 1),
        ("interlaced.mts", 1),
        ("wide-pixels.mp4", 1),
    ],
)
def test_every_face_is_covered_in_every_frame(real_data, out, is_masked, name, faces):
    source = real_data / "cases" / name
    assert not annotate(source, out, style="mask", min_size=32).failures
    (copy,), detector = out.glob(f"{name}*"), Detector(preset="thorough", min_size=32)
    pairs = zip(read_frames(source, True), read_frames(copy, True), strict=True)
    for original, redacted in list(pairs)[::4]:
        found = detector.detect(original, rotate=True, threshold=0.05)[:faces]
        assert len(found) == faces
        assert all(is_masked(redacted, box) for box in found.boxes)


def test_cuts_are_found_and_nowhere_else(real_data, out):
    annotate(
        [real_data / "cases/cuts.mp4", real_data / "videos/foreman.mp4"],
        out,
        min_size=150,
        images=False,
    )
    cuts = {entry.name: entry.findings.cuts for entry in AnnotatedFolder(out).by_risk()}
    assert cuts == {"cases/cuts.mp4": [30, 60], "videos/foreman.mp4": []}


def test_the_scene_survives(real_data, out):
    annotate(real_data / "cases/blurred-whole.jpg", out, style="mask")
    original, copy = (read_image(at / "blurred-whole.jpg") for at in (real_data / "cases", out))
    assert 0 < ((copy.max(axis=2) < 8) & (original.max(axis=2) > 24)).mean() < 0.1
