"""A video is what a player shows: in sets, and after `apply`."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from tiny_sources import fail, invoke, pixels, read_json, succeed
from tiny_videos import (
    TS_PACKET_BYTES,
    length_s,
    moving,
    played,
    sound_times_s,
    times_s,
    write_clip,
    write_interlaced,
)

from turbgen.footage.reader import open_footage

UNCHANGED = ("--gamma", 0, "--sigma-b-px", 0, "--jobs", 1)
EITHER = pytest.mark.parametrize("out", ["out.mp4", "out.mkv"])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def apply(source, out, *options):
    """Returns the notes."""
    result = invoke("apply", source, "-o", out, *(options or UNCHANGED))
    assert result.exit_code == 0, result.output
    return result.stderr


def images_in(folder):
    return np.array([cv2.imread(str(file), -1) for file in sorted(folder.rglob("*.png"))])


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_deep_greys_keep_their_counts(tmp_path, bits):
    counts, form = 500 + moving(2).astype(np.uint16), f"gray{bits}le"
    write_clip("in.mkv", counts, "ffv1", form, given=form)
    succeed("make-test", "--sim", "clean", "--depth", 16, "--source", "in.mkv", "--out", "sets")
    apply("in.mkv", "out.mkv")

    assert np.array_equal(images_in(tmp_path / "sets"), counts)
    assert played("out.mkv")[0].format.name == form
    assert np.array_equal([frame.to_ndarray() for frame in played("out.mkv")], counts)


@EITHER
@pytest.mark.parametrize(("codec", "stored"), [("mjpeg", "yuvj420p"), ("libx264", "yuv420p")])
def test_an_avi_s_dropped_frames_stay_pauses(codec, stored, out):
    ticks = [0, 1, 2, 3, 9, 10, 11, 24] if codec == "mjpeg" else range(8)
    write_clip("in.avi", moving(8), codec, stored, ticks=ticks)
    apply("in.avi", out)

    assert times_s(out) == pytest.approx(np.array(ticks) / 25, abs=1e-3)
    assert length_s(out) == pytest.approx((ticks[-1] + 1) / 25, abs=1e-3)


@EITHER
def test_a_gif_s_last_frame_stays_as_long(out):
    first, *later = map(Image.fromarray, moving(4))
    first.save("in.gif", save_all=True, append_images=later, duration=[50, 50, 300, 1500])
    apply("in.gif", out)

    assert times_s(out) == pytest.approx([0, 0.05, 0.1, 0.4], abs=1e-3)
    assert length_s(out) == pytest.approx(1.9, abs=1e-3)


@EITHER
@pytest.mark.parametrize("later_start", [0, 5000])
def test_joined_recordings_follow_one_another_with_their_sound(tmp_path, later_start, out):
    offsets = ({"output_ts_offset": str(1 + start / 25)} for start in (0, later_start))
    parts = [write_clip("a.ts", moving(10), sound="aac", muxing=m).read_bytes() for m in offsets]
    (tmp_path / "in.ts").write_bytes(b"".join(parts))
    apply("in.ts", out)

    assert times_s(out) == pytest.approx(np.arange(20) / 25, abs=1e-3)
    heard = sound_times_s(out)
    assert heard[-1] - heard[0] == pytest.approx(0.8, abs=0.05)
    assert max(np.diff(heard)) < 0.05


def test_a_recording_that_starts_between_key_frames_gives_those_that_decode(tmp_path):
    whole = write_clip("whole.ts", moving(30), options={"g": "10", "bf": "0"}).read_bytes()
    with av.open("whole.ts") as container:
        fourth = [packet.pos for packet in container.demux()][3]
    (tmp_path / "in.ts").write_bytes(whole[: 3 * TS_PACKET_BYTES] + whole[fourth:])
    succeed("make-test", "--sim", "clean", "--source", "in.ts", "--out", "sets")
    apply("in.ts", "out.mkv")

    assert len(played("out.mkv")) == 20
    assert np.array_equal(
        images_in(tmp_path / "sets"), list(open_footage(tmp_path / "whole.ts").frames())[10:]
    )


@pytest.mark.parametrize(
    ("name", "muxing"),
    [
        ("in.ts", {}),
        ("in.mkv", {"live": "1"}),
        ("in.mp4", {"movflags": "frag_keyframe+empty_moov"}),
    ],
)
def test_a_recording_that_stops_anywhere_is_read(name, muxing):
    path = write_clip(name, pixels(0, (30, 32, 48)), options={"g": "15"}, muxing=muxing)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    apply(name, "out.mkv")

    assert 15 < len(played("out.mkv")) == len(played(name)) < 30


def test_a_video_of_which_nothing_decodes_is_refused():
    path = write_clip("in.avi", moving(3), "png", "gray")
    path.write_bytes(path.read_bytes().replace(b"\x89PNG", b"none"))

    assert "none of its frames" in fail("apply", path, "-o", "out.mkv")


def test_a_damaged_frame_is_left_out_with_a_note():
    path = write_clip("in.mov", moving(4), "png", "gray")
    *before, after = path.read_bytes().rsplit(b"\x89PNG", 2)
    path.write_bytes(b"none".join(before) + b"\x89PNG" + after)

    assert "1 damaged frame" in apply(path, "out.mkv")
    assert times_s("out.mkv") == pytest.approx([0, 0.04, 0.12])


def test_a_stream_that_changes_size_keeps_its_first(tmp_path):
    parts = [write_clip("a.ts", moving(5, s)).read_bytes() for s in [(32, 48), (64, 96)]]
    (tmp_path / "in.ts").write_bytes(b"".join(parts))

    assert "changes its size" in apply("in.ts", "out.mkv")
    assert [(frame.height, frame.width) for frame in played("out.mkv")] == [(32, 48)] * 10


def test_pixels_keep_their_shape_or_a_note_says_which_file_would():
    write_clip("in.mp4", moving(3), sample_aspect_ratio=Fraction(16, 11))
    apply("in.mp4", "out.mp4")

    with av.open("out.mp4") as container:
        assert container.streams.video[0].sample_aspect_ratio == Fraction(16, 11)
    assert "16:11" in apply("in.mp4", "out.mkv")


@pytest.mark.parametrize(
    ("stored", "tags"),
    [("yuv420p10le", (9, 16, 9, 1)), ("yuv420p", (1, 1, 1, 1)), ("yuv420p", (1, 13, 6, 2))],
)
def test_colours_keep_their_tags_and_their_values(stored, tags):
    names = "color_primaries", "color_trc", "colorspace", "color_range"
    red = np.full((3, 32, 48, 3), (40, 60, 200), np.uint8)
    write_clip(
        "in.mp4", red, "libx264", stored, given="bgr24", **dict(zip(names, tags, strict=True))
    )
    apply("in.mp4", "out.mp4")
    apply("in.mp4", "out.mkv")

    before, after, lossless = (played(name)[0] for name in ("in.mp4", "out.mp4", "out.mkv"))
    assert tuple(getattr(after, name) for name in names) == tags
    assert (lossless.color_primaries, lossless.color_trc) == tags[:2]
    for frame in (after, lossless):
        # FFmpeg's quick way to 8 bits is off by two greys itself.
        shown, wanted = (each.to_ndarray(format="gbrp16le") / 257 for each in (frame, before))
        assert np.abs(shown - wanted).max() <= 3


@pytest.mark.parametrize("stored", ["yuv420p10le", "yuv420p12le", "yuv422p10le", "gbrp10le"])
def test_deep_colour_keeps_its_hue(stored):
    red = np.full((1, 32, 48, 3), (40, 60, 200), np.uint8)
    (image,) = open_footage(write_clip("in.mkv", red, "ffv1", stored, given="bgr24")).frames()

    assert np.abs(image / 257 - red).max() < 1.5


@EITHER
def test_limited_greys_are_not_called_full(out):
    write_clip("in.mkv", np.full((2, 32, 48), 16, np.uint8), "ffv1", "gray", color_range=1)
    apply("in.mkv", out)

    frame = played(out)[0]
    assert (frame.color_range, bytes(frame.planes[0])[0]) == (1, 16)


def test_fields_are_not_blended(tmp_path):
    write_interlaced("in.ts")

    assert "deinterlaced" in apply("in.ts", "out", "--gamma", 0, "--sigma-b-px", 1)
    succeed("make-test", "--sim", "clean", "--source", "in.ts", "--out", "sets")
    for images in map(images_in, (tmp_path / "out", tmp_path / "sets")):
        assert len(images) == 4
        assert np.abs(images[:, 5:-5].astype(int) - 50).max() <= 2


@pytest.mark.parametrize(
    ("source", "codec", "refusing", "holding"),
    [("in.mkv", "libopus", ".mov", ".mp4"), ("in.mov", "pcm_alaw", ".mkv", ".mov")],
)
def test_sound_is_kept_or_the_note_names_a_file_that_holds_it(source, codec, refusing, holding):
    write_clip(source, moving(5), sound=codec)

    advice = apply(source, f"out{refusing}").partition("cannot hold it.")[2]
    assert holding in advice and refusing not in advice
    assert (len(played(f"out{refusing}")), sound_times_s(f"out{refusing}")) == (5, [])
    assert "Note" not in apply(source, f"out{holding}")
    assert len(sound_times_s(f"out{holding}")) == len(sound_times_s(source)) > 0


@pytest.mark.parametrize(
    ("name", "kind", "codec"),
    [("a.3gp", "3gp", "mpeg4"), ("a.h264", "h264", "libx264"), ("clip.bak", "mp4", "libx264")],
)
def test_a_video_is_known_by_its_content(tmp_path, name, kind, codec):
    write_clip(name, moving(7), codec, kind=kind, fps=10)
    apply(name, "out.mp4")
    succeed("make-test", "--sim", "clean", "--source", name, "--out", "sets")

    assert times_s("out.mp4") == pytest.approx(np.arange(7) / 10)
    assert len(images_in(tmp_path / "sets")) == 7


@pytest.mark.parametrize("command", ["apply", "make-test"])
def test_the_air_moves_on_during_a_pause(tmp_path, command):
    scene = cv2.resize(pixels(0, (8, 12)), (96, 64), interpolation=cv2.INTER_CUBIC)
    write_clip("in.mkv", [scene] * 6, "ffv1", "gray", ticks=[0, 1, 2, 102, 103, 104])
    air = "--sim", "geometric", "--correlation-time-s", 2, "--gamma", 200, "--jobs", 1
    source = ["in.mkv"] if command == "apply" else ["--source", "in.mkv"]
    succeed(command, *source, "--out", "out", *air)

    changes = np.diff(images_in(tmp_path / "out").astype(float), axis=0).std(axis=(1, 2))
    assert changes[2] > 3 * np.delete(changes, 2).max()
    if command == "make-test":
        images = read_json("out/test-geometric/annotations.json")["images"]
        assert [image["frame_id"] for image in images] == [1, 2, 3, 103, 104, 105]
        assert images[0]["extra_info"] == {"fps": 25}


def test_a_video_s_transparency_is_kept_and_an_opaque_one_gets_none(tmp_path):
    images = pixels(0, (3, 32, 48, 4))
    images[0, ..., 3] = 255
    write_clip("in.mov", images, "png", "rgba", given="bgra")
    write_clip("opaque.mov", images[:1], "png", "rgba", given="bgra")
    apply("in.mov", "out.mkv")
    apply("out.mkv", "out")
    apply("opaque.mov", "opaque")

    assert np.array_equal(images_in(tmp_path / "out"), images)
    assert np.array_equal(images_in(tmp_path / "opaque"), images[:1, ..., :3])


KINDS = [
    ("mp4", "libx264"),
    ("mov", "mpeg4"),
    ("mkv", "libx264"),
    ("webm", "libvpx"),
    ("flv", "flv"),
    ("ts", "libx264"),
    ("ts", "mpeg2video"),
    ("nut", "mpeg4"),
]


@pytest.mark.parametrize("seed", range(4 * len(KINDS)))
def test_count_and_times_are_ffmpeg_s(seed):
    rng, (suffix, codec) = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    fps = [25, 30, Fraction(30000, 1001), 50][rng.integers(4)]
    steps = np.where(
        rng.random(rng.integers(24, 40)) < rng.choice([0, 0.2]), rng.integers(2, 40), 1
    )
    options = {"g": str(rng.integers(3, 9)), "bf": str(rng.integers(3) * (codec != "flv"))}
    sound = "aac" if suffix in ("mp4", "ts", "mkv") and rng.random() < 0.5 else None
    ticks = np.cumsum(steps)
    path = write_clip(
        f"in.{suffix}",
        moving(len(ticks)),
        codec,
        fps=fps,
        ticks=ticks,
        options=options,
        sound=sound,
    )
    if suffix == "ts" and not sound:
        data = path.read_bytes()
        start, end = rng.integers(len(data) // 4, size=2)
        path.write_bytes(data[start : len(data) - end])
    out, expected = f"out.{rng.choice(['mp4', 'mov', 'mkv'])}", times_s(path)
    apply(path, out)

    assert open_footage(path).count == len(expected) > 5
    assert times_s(out) == pytest.approx(expected, abs=2e-3)
    assert len(sound_times_s(out)) == len(sound_times_s(path))


@pytest.mark.parametrize(("name", "codec"), [("in.avi", "mpeg4"), ("in.flv", "flv")])
def test_a_slow_clip_whose_last_frame_is_held_is_whole(name, codec):
    clip = write_clip(name, moving(4), codec, ticks=[0, 25, 50, 75], last_ticks=25)
    assert open_footage(clip).count == 4


def test_a_webm_keeps_its_transparency(tmp_path):
    image = np.full((32, 32, 4), 200, np.uint8)
    image[:, :16, 3] = 0
    apply(write_clip("in.webm", [image] * 3, "libvpx-vp9", "yuva420p", given="rgba"), "out")
    np.testing.assert_allclose(images_in(tmp_path / "out")[..., 3], [image[..., 3]] * 3, atol=8)


def test_a_preview_among_the_frames_is_not_one_of_them(tmp_path):
    cv2.imwrite("a.png", moving(1)[0])
    succeed("preview", "a.png", "--out", "preview.png")
    assert open_footage(tmp_path).names == ["a.png"]
