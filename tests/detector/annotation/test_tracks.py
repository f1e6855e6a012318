import numpy as np

from haarcade.annotation.findings import Annotation, Entry, Findings
from haarcade.annotation.flags import flags_of, reasons_of
from haarcade.annotation.shots import Shots, thumbnail
from haarcade.annotation.tracks import confirm, covers, number_tracks


def video(count, places, scores=None, cuts=()):
    """Frames at 10 a second, with a 40-pixel face at the given x in some."""
    times = [frame / 10 for frame in range(count)]
    seen = [
        Annotation(x, 50, 40, 40, "face", (scores or {}).get(frame, 0.9), frame=frame)
        for frame, x in places.items()
    ]
    boxes, near_misses = confirm(number_tracks(seen, times, cuts), threshold=0.5)
    return Findings(300, 200, 1, "", boxes, near_misses, count, times, cuts)


def is_covered(boxes, x):
    return any(
        box.x <= x + 5 and box.x + box.width >= x + 35 and box.y <= 51 and box.y + box.height >= 89
        for box in boxes
    )


def test_a_moving_face_is_covered_before_between_and_after_its_sightings():
    findings = video(70, {n: 2.0 * n for n in [20, 21, 22, 35, 36, 37]})
    covered = covers(findings.boxes, findings)
    assert all(is_covered(covered[n], 2.0 * n) for n in range(11, 47))
    assert not any(covered[n] for n in [*range(9), *range(49, 70)])


def test_weak_candidates_count_only_on_a_track_that_is_once_sure():
    places, weak = dict.fromkeys(range(60), 10.0), dict.fromkeys(range(60), 0.3)
    findings = video(60, places, weak)
    assert (len(findings.boxes), len(findings.near_misses)) == (0, 1)
    findings = video(60, places, weak | {59: 0.9})
    assert is_covered(covers(findings.boxes, findings)[0], 10)
    assert len(Entry(1, "", "a.mp4", findings=findings).listed) == 1


def test_tracks_and_covers_end_at_cuts():
    findings = video(30, dict.fromkeys([7, 8, 9, 21, 22, 23], 100.0), cuts=[10, 20])
    assert {box.track for box in findings.boxes} == {1, 2}
    assert sorted(covers(findings.boxes, findings)) == [*range(10), *range(20, 30)]


def test_flags_say_when_a_track_breaks_or_vanishes():
    steady = Entry(1, "", "a.mp4", findings=video(60, dict.fromkeys(range(60), 100.0)))
    assert flags_of(steady) == []
    broken = Entry(1, "", "a.mp4", findings=video(60, dict.fromkeys([0, 1, 2, 15, 16], 100.0)))
    broken.flags = flags_of(broken)
    assert reasons_of(broken) == [
        "at 0:00.2, middle (x 120, y 70): track 1 goes unseen for 1.3 s",
        "at 0:01.6, middle (x 120, y 70): track 1 vanishes in the middle of a shot",
    ]


def test_a_flash_or_a_dimming_is_no_cut(portrait):
    picture, shots = np.asarray(portrait), Shots(portrait.size)
    for frame in picture, np.full_like(picture, 255), picture, picture // 2, picture[::-1].copy():
        shots.add(thumbnail(frame))
    assert shots.cuts == [4]
