from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest

from clips import make_clip, packets
from haarcade.errors import HaarcadeError
from haarcade.media.video import VideoWriter, open_video


def quadrants(width=64, height=48):
    picture = np.zeros((height, width, 3), np.uint8)
    picture[: height // 2, : width // 2] = 200, 40, 40
    picture[: height // 2, width // 2 :] = 40, 200, 40
    picture[height // 2 :, : width // 2] = 40, 40, 200
    return picture


def copy(source, target):
    with (
        open_video(source) as reader,
        closing(VideoWriter(target, reader.size, reader.rate, reader)) as writer,
    ):
        for pixels, time in reader.frames(colour=True, on_sound=writer.copy_sound):
            writer.write(pixels, time)


def frames_of(path):
    with open_video(path) as reader:
        return list(reader.frames(colour=True))


def difference(first, second):
    return np.median(np.abs(first.astype(int) - second).max(axis=2))


@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv", ".webm"])
@pytest.mark.parametrize("size", [(64, 48), (63, 47)])
def test_frames_keep_their_own_times_and_colours(tmp_path, suffix, size):
    path, times = tmp_path / f"a: b{suffix}", [0, 0.04, 0.2, 0.21, 1.5]
    with closing(VideoWriter(path, size)) as writer:
        for time in times:
            writer.write(quadrants(*size), time)
    frames = frames_of(path)
    assert [float(frame.time) for frame in frames] == pytest.approx(times, abs=1e-3)
    assert difference(frames[-1].pixels, quadrants(*size)) <= 4


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_rotation_is_applied_on_reading_and_kept_on_writing(tmp_path, quarter_turns, mirrored):
    source, target = tmp_path / "in.mp4", tmp_path / "out.mp4"
    make_clip(source, [quadrants()] * 3, rotation=90 * quarter_turns, mirrored=mirrored)
    copy(source, target)
    upright = np.rot90(quadrants(), quarter_turns)[:, :: -1 if mirrored else 1]
    assert difference(frames_of(source)[0].pixels, upright) <= 4
    assert difference(frames_of(target)[0].pixels, upright) <= 8
    with av.open(source) as before, av.open(target) as after:
        old, new = next(before.decode(video=0)), next(after.decode(video=0))
        assert (new.rotation, new.width, new.height) == (old.rotation, 64, 48)


def test_a_copy_keeps_sound_timing_and_date_but_no_position(tmp_path):
    source, target = tmp_path / "in.mp4", tmp_path / "out.mp4"
    tags = {"creation_time": "2020-01-02T03:04:05.000000Z", "location": "+48.8584+002.2945/"}
    make_clip(source, [quadrants()] * 5, ticks=[0, 1, 2, 7, 9], sound=True, tags=tags)
    copy(source, target)
    assert packets(target, "audio") == packets(source, "audio") != []
    assert [f.time for f in frames_of(target)] == [Fraction(n, 25) for n in (0, 1, 2, 7, 9)]
    with av.open(source) as before, av.open(target) as after:
        assert "location" in before.metadata
        assert "location" not in after.metadata
        assert after.metadata["creation_time"] == tags["creation_time"]


@pytest.mark.parametrize(("colorspace", "full_range"), [(1, False), (1, True), (9, False)])
def test_a_copy_keeps_its_colours(tmp_path, colorspace, full_range):
    source, target = tmp_path / "in.mp4", tmp_path / "out.mp4"
    make_clip(source, [quadrants()] * 2, colorspace=colorspace, full_range=full_range)
    copy(source, target)
    assert difference(frames_of(source)[0].pixels, frames_of(target)[0].pixels) <= 4


def test_a_video_cut_short_is_an_error(tmp_path):
    path = tmp_path / "cut.mkv"
    make_clip(path, np.random.default_rng(0).integers(0, 255, (75, 48, 64, 3), np.uint8))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(HaarcadeError, match=r"cut\.mkv: cut short"):
        frames_of(path)


@pytest.mark.parametrize("content", [b"", b"words", b"ffconcat version 1.0\nfile other.mp4\n"])
def test_other_content_is_refused(tmp_path, content):
    make_clip(tmp_path / "other.mp4", [quadrants()] * 2)
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(HaarcadeError, match=r"a\.mp4: not a video"):
        frames_of(tmp_path / "a.mp4")


@pytest.mark.parametrize("name", ["carphone.mp4", "signer.mkv"])
def test_real_clips_keep_their_timing(real_data, tmp_path, name):
    source = real_data / "videos" / name
    copy(source, tmp_path / name)
    times = [[time for time, _ in packets(path, "video")] for path in (source, tmp_path / name)]
    assert sorted(times[0]) == sorted(times[1])
