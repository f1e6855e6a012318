import gc
import io
from contextlib import closing
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest

from clips import make_clip, packets
from haarcade.errors import HaarcadeError, UsageError
from haarcade.media.containers import open_container
from haarcade.media.scrubbing import Scrubber
from haarcade.media.video import VideoReader, open_video
from haarcade.media.video_writer import VideoWriter


def quadrants(width=64, height=48):
    picture = np.zeros((height, width, 3), np.uint8)
    picture[: height // 2, : width // 2] = 200, 40, 40
    picture[: height // 2, width // 2 :] = 40, 200, 40
    picture[height // 2 :, : width // 2] = 40, 40, 200
    return picture


def copy(source, target, **options):
    with (
        open_video(source) as reader,
        closing(VideoWriter(target, reader.size, reader.rate, reader, **options)) as writer,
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
def test_rotation_is_applied_and_the_copy_is_upright(tmp_path, quarter_turns, mirrored):
    source, target = tmp_path / "in.mp4", tmp_path / "out.mp4"
    make_clip(source, [quadrants()] * 3, rotation=90 * quarter_turns, mirrored=mirrored)
    copy(source, target)
    upright = np.rot90(quadrants(), quarter_turns)[:, :: -1 if mirrored else 1]
    assert difference(frames_of(source)[0].pixels, upright) <= 4
    assert difference(frames_of(target)[0].pixels, upright) <= 8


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


@pytest.mark.slow
@pytest.mark.parametrize("name", ["carphone.mp4", "signer.mkv"])
def test_real_clips_keep_their_timing(real_data, tmp_path, name):
    source = real_data / "videos" / name
    copy(source, tmp_path / name)
    times = [[time for time, _ in packets(path, "video")] for path in (source, tmp_path / name)]
    assert sorted(times[0]) == sorted(times[1])


def encode(path, pictures, codec="libx264", options=None, sound=None, layout="stereo", **settings):
    """Write BGR arrays or PyAV frames, ten a second. `settings` are the codec context's."""
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, 10, dict(options or {}))
        frames = [
            av.VideoFrame.from_ndarray(p, "bgr24") if isinstance(p, np.ndarray) else p
            for p in pictures
        ]
        for name, value in {
            "width": frames[0].width,
            "height": frames[0].height,
            **settings,
        }.items():
            setattr(video.codec_context, name, value)
        if sound:
            name, rate = sound
            audio = container.add_stream(name, rate, layout=layout)
            audio.codec_context.bit_rate = min(2 * rate, 64_000)
            tone = np.sin(np.arange(rate * len(frames) // 10) * 2 * np.pi * 440 / rate) / 2
            for start in range(0, len(tone), 1024):
                piece = tone[None, start : start + 1024].astype(np.float32)
                piece = av.AudioFrame.from_ndarray(piece, "fltp", "mono")
                piece.sample_rate, piece.pts, piece.time_base = rate, start, Fraction(1, rate)
                container.mux(audio.encode(piece))
            container.mux(audio.encode())
        for number, frame in enumerate(frames):
            frame.pts = number
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return path


def counting(count):
    """Pictures that all differ: a bar crosses the quadrants."""
    pictures = [quadrants() for _ in range(count)]
    for number, picture in enumerate(pictures):
        picture[:, number : number + 4] = 255
    return pictures


def times_of(path):
    return [float(frame.time) for frame in frames_of(path)]


def heard(path):
    """Return the sound's length in seconds and its strongest pitch."""
    with av.open(str(path)) as container:
        resampler = av.AudioResampler("flt", "mono", 8000)
        pieces = [p for frame in container.decode(audio=0) for p in resampler.resample(frame)]
    samples = np.hstack([piece.to_ndarray()[0] for piece in pieces])
    return len(samples) / 8000, np.abs(np.fft.rfft(samples, 8000)).argmax()


SOUND_KINDS = {
    "avi": "pcm_mulaw pcm_alaw pcm_s16le pcm_u8 adpcm_ms adpcm_ima_wav libmp3lame ac3 mp2 aac",
    "wmv": "wmav1 wmav2",
    "mpg": "mp2 ac3 pcm_s16be",
    "m2ts": "pcm_bluray ac3 eac3",
    "ts": "aac mp2 libopus",
    "flv": "aac libmp3lame pcm_s16le adpcm_swf nellymoser",
    "mkv": "pcm_s16le pcm_s24le pcm_f32le flac libopus alac",
    "mov": "pcm_s16be pcm_s24le pcm_mulaw adpcm_ima_qt alac aac",
    "mp4": "aac libmp3lame ac3 flac libopus pcm_s16be",
    "3gp": "aac libopencore_amrnb",
    "webm": "libopus",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "sound"), [(kind, s) for kind, sounds in SOUND_KINDS.items() for s in sounds.split()]
)
def test_every_kind_of_sound_reaches_the_copy(tmp_path, kind, sound):
    if sound not in av.codecs_available:
        pytest.skip("this FFmpeg cannot make that sound")
    codec = {"wmv": "wmv2", "mpg": "mpeg2video", "webm": "libvpx-vp9"}.get(kind, "libx264")
    rate = 8000 if "amr" in sound else 44_100 if kind == "flv" else 48_000
    layout = "mono" if sound in ("nellymoser", "libopencore_amrnb") else "stereo"
    source = encode(tmp_path / f"a.{kind}", counting(5), codec, None, (sound, rate), layout)
    own = kind if kind in ("mov", "mp4", "webm") else "mkv"
    for target in {tmp_path / f"b.{own}", tmp_path / "b.mp4"}:
        copy(source, target)
        seconds, pitch = heard(target)
        assert seconds == pytest.approx(heard(source)[0], abs=0.07)
        assert pitch == pytest.approx(440, abs=3)
        assert np.diff(times_of(target)) == pytest.approx([0.1] * 4, abs=0.002)


def test_sound_can_be_dropped(tmp_path):
    make_clip(tmp_path / "a.mp4", counting(3), sound=True)
    copy(tmp_path / "a.mp4", tmp_path / "b.mp4", sound=False)
    with av.open(tmp_path / "b.mp4") as container:
        assert [stream.type for stream in container.streams] == ["video"]


def test_b_frames_in_an_avi_are_evenly_timed(tmp_path):
    path = encode(tmp_path / "a.avi", counting(12), options={"bf": "3", "b_strategy": "0"})
    assert times_of(path) == pytest.approx(np.arange(12) / 10)


def test_recordings_joined_end_to_end_keep_time_and_sound(tmp_path):
    part = encode(tmp_path / "part.ts", counting(15), sound=("mp2", 48_000))
    (tmp_path / "a.ts").write_bytes(part.read_bytes() * 2)
    copy(tmp_path / "a.ts", tmp_path / "b.mkv")
    assert np.diff(times_of(tmp_path / "b.mkv")) == pytest.approx([0.1] * 29, abs=0.002)
    assert packets(tmp_path / "b.mkv", "audio")[-1][0] == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize(("aspect", "size"), [(2, (128, 48)), (Fraction(3, 4), (64, 64))])
def test_pixels_are_made_square(tmp_path, aspect, size):
    source = encode(tmp_path / "a.mp4", [quadrants()] * 2, sample_aspect_ratio=Fraction(aspect))
    copy(source, tmp_path / "b.mp4")
    for path in source, tmp_path / "b.mp4":
        assert difference(frames_of(path)[0].pixels, quadrants(*size)) <= 8


def test_a_change_of_size_squashes_nothing(tmp_path):
    shapes = (48, 64, 3), (96, 48, 3)
    parts = [
        encode(tmp_path / "a.ts", [np.full(s, 255, np.uint8)] * 3).read_bytes() for s in shapes
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    last = frames_of(tmp_path / "a.ts")[-1].pixels
    assert (last[..., 1] > 128).sum(axis=0).tolist() == [0] * 20 + [48] * 24 + [0] * 20
    with open_container(io.BytesIO(b"".join(parts)), {}) as container:
        live = VideoReader(tmp_path, container, 1, live=True).frames(colour=True)
        assert [pixels.shape for pixels, _ in live] == [shapes[0]] * 3 + [shapes[1]] * 3


def combed(count):
    pictures = [np.zeros((64, 96, 3), np.uint8) for _ in range(count)]
    for number, picture in enumerate(pictures):
        for field in 0, 1:
            left = (16 * number + 8 * field) % 88
            picture[field::2, left : left + 8] = 255
    return pictures


def test_interlaced_frames_lose_their_combs(tmp_path):
    source = encode(tmp_path / "a.mts", combed(5), options={"flags": "+ildct", "crf": "5"})
    frames = frames_of(source)
    assert [float(time) for _, time in frames] == pytest.approx(np.arange(5) / 10)
    for pixels, _ in frames[1:-1]:
        assert pixels.max() > 200
        assert np.abs(np.diff(pixels.astype(int), axis=0)).mean() < 4  # Combed, it is 42.


@pytest.mark.parametrize(("transfer", "paper_white"), [(16, 0.58), (18, 0.75)])
def test_hdr_is_tone_mapped_and_the_copy_says_so(tmp_path, transfer, paper_white):
    frame = av.VideoFrame(64, 48, "yuv420p10le")
    for number, plane in enumerate(frame.planes):
        rows = np.full((plane.height, plane.line_size // 2), 512, np.uint16)
        if number == 0:
            rows[:16], rows[16:32], rows[32:] = 64, 64 + 876 * paper_white, 940
        plane.update(rows)
    described = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    source = encode(tmp_path / "a.mov", [frame], pix_fmt="yuv420p10le", **described)
    copy(source, tmp_path / "b.mov")
    for path in source, tmp_path / "b.mov":
        black, white, peak = frames_of(path)[0].pixels[8::16, 32]
        assert black.max() <= 3
        assert white.tolist() == pytest.approx([226] * 3, abs=4)
        assert peak.min() > 243
    with av.open(tmp_path / "b.mov") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.colorspace, codec.color_primaries, codec.color_trc) == (1, 1, 1)


@pytest.mark.parametrize(("matrix", "full_range"), [(1, False), (6, False), (1, True)])
def test_the_colour_matrix_and_range_are_obeyed(tmp_path, matrix, full_range):
    frame = av.VideoFrame(64, 48, "yuv420p")
    for plane, value in zip(frame.planes, (100, 128, 178), strict=True):
        plane.update(bytes([value]) * plane.buffer_size)
    path = encode(tmp_path / "a.mkv", [frame], colorspace=matrix, color_range=1 + full_range)
    luma, chroma = (100, 50) if full_range else (84 * 255 / 219, 50 * 255 / 224)
    red = luma + chroma * (1.5748 if matrix == 1 else 1.402)
    assert frames_of(path)[0].pixels[9, 9, ::2].tolist() == pytest.approx([luma, red], abs=3)


@pytest.mark.parametrize(
    "description", [{"color_trc": 3, "color_primaries": 3}, {"color_trc": 9}, {"colorspace": 8}]
)
def test_an_odd_colour_description_does_not_cost_the_video(tmp_path, description):
    copy(encode(tmp_path / "a.mkv", counting(2), **description), tmp_path / "b.mkv")
    assert len(frames_of(tmp_path / "b.mkv")) == 2


def test_tags_need_not_be_utf8(tmp_path):
    make_clip(tmp_path / "a.mkv", counting(2), tags={"title": "cafe"})
    (tmp_path / "b.mkv").write_bytes((tmp_path / "a.mkv").read_bytes().replace(b"cafe", b"caf\xe9"))
    assert len(frames_of(tmp_path / "b.mkv")) == 2


def assert_scrubs(path, numbers):
    frames = frames_of(path)
    with closing(Scrubber(path)) as scrubber:
        for number in numbers:
            pixels, time = scrubber.frame(number % len(frames))
            assert time == frames[number % len(frames)].time
            assert np.array_equal(pixels, frames[number % len(frames)].pixels)
        assert scrubber.frame_at(float(frames[7].time) + 0.01).time == frames[7].time
        assert scrubber.frame_at(1000).time == frames[-1].time
        assert scrubber.frame_at(-1).time == frames[0].time
        with pytest.raises(UsageError, match="has frames 0 to"):
            scrubber.frame(len(frames))


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *((f"a.{kind}", "libx264") for kind in ("mp4", "mkv", "avi", "ts", "flv", "h264")),
        ("joined.ts", "libx264"),
        ("a.mpg", "mpeg2video"),
        ("a.avi", "mpeg4"),
        ("a.wmv", "wmv2"),
    ],
)
def test_scrubbing_gives_the_frames_that_reading_does(tmp_path, name, codec):
    options = {"g": "8", "bf": "0" if codec == "wmv2" else "2"}
    path = encode(tmp_path / name, counting(45), codec, options)
    if name == "joined.ts":
        path.write_bytes(path.read_bytes() + encode(path, counting(30)[::-1]).read_bytes())
    assert_scrubs(path, [30, 31, 29, 0, -1, 8, 7, 24, 23, 22, 16, 40, 40, 1])


def test_scrubbing_decodes_from_the_nearest_key_frame(tmp_path, monkeypatch):
    path = encode(tmp_path / "a.mp4", counting(60), options={"g": "8"})
    decoded, stamp = [], VideoReader._stamp
    monkeypatch.setattr(VideoReader, "_stamp", lambda *both: decoded.append(1) or stamp(*both))
    with closing(Scrubber(path)) as scrubber:
        assert scrubber.frame_at(5.5).time == Fraction(11, 2)
    assert len(decoded) <= 12


@pytest.mark.parametrize(
    ("name", "count", "size"),
    [
        ("b-frames.avi", 20, (320, 320)),
        ("repeated-frames.ogv", 13, (320, 320)),
        ("interlaced.mts", 20, (320, 320)),
        ("wide-pixels.mp4", 20, (320, 320)),
        ("hdr-10-bit.mov", 20, (320, 320)),
        ("turns-to-portrait.mkv", 75, (640, 360)),
        *((f"sound-{name}", 20, (320, 320)) for name in ("bluray.m2ts", "mulaw.avi", "wma.wmv")),
    ],
)
@pytest.mark.slow
def test_real_cases_are_copied_as_shown(real_data, tmp_path, name, count, size):
    source, target = real_data / "cases" / name, tmp_path / "copy.mkv"
    copy(source, target)
    before, after = frames_of(source), frames_of(target)
    assert (len(before), before[-1].pixels.shape[1::-1]) == (count, size)
    assert np.diff(times_of(target)) == pytest.approx(np.diff(times_of(source)), abs=0.002)
    assert difference(before[-1].pixels, after[-1].pixels) <= 6
    if name.endswith((".avi", ".ogv")):
        assert times_of(source) == pytest.approx(np.arange(count) / 10)
    if name.startswith("sound"):
        assert heard(target) == pytest.approx(heard(source), abs=0.07)
    if name != "interlaced.mts":
        assert_scrubs(source, [12, 3, -1, 9, 0])


@pytest.mark.skipif(
    av.library_versions["libavformat"] < (62,), reason="this muxer drops the repeats"
)
def test_a_still_theora_clip_is_whole(real_data, tmp_path):
    path = real_data / "cases" / "repeated-frames.ogv"
    with av.open(path, container_options={"fflags": "+noparse"}) as source:
        stream = source.streams.video[0]
        with av.open(tmp_path / "a.ogv", "w") as still:
            copied = still.add_stream_from_template(stream, opaque=True)
            for packet in list(source.demux(stream))[:8]:
                packet.stream = copied
                still.mux(packet)
    assert times_of(tmp_path / "a.ogv") == pytest.approx(np.arange(8) / 10)


@pytest.mark.slow
def test_threads_are_kept_to_and_given_back(tmp_path):
    process = pytest.importorskip("psutil").Process()
    source = encode(tmp_path / "a.mp4", counting(3))
    before = process.num_threads()
    with (
        open_video(source, 1) as reader,
        closing(VideoWriter(tmp_path / "b.mp4", reader.size, threads=1)) as writer,
    ):
        for pixels, time in reader.frames(colour=True):
            writer.write(pixels, time)
            # In PyAV 15, each filter graph has an idle pool that cannot be sized.
            assert process.num_threads() <= before or not hasattr(av.filter.Graph, "threads")
    gc.disable()
    try:
        for _ in range(64):
            with open_video(source, 2) as reader:
                assert len(list(reader.frames(colour=False))) == 3
        assert process.num_threads() <= before + 2 * 16
    finally:
        gc.enable()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_a_live_recording_can_go_to_a_pipe(tmp_path, suffix):
    with (tmp_path / "a").open("wb") as file:
        pipe = SimpleNamespace(write=file.write)
        with closing(VideoWriter(pipe, (64, 48), live=True, suffix=suffix)) as writer:
            writer.write(quadrants(), 0)
            writer.write(quadrants(32, 96), 0.5)
    assert times_of(tmp_path / "a") == [0, 0.5]
