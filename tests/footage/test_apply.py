import subprocess
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from tiny_sources import TURBGEN, fail, pixels, snapshot, succeed, write_image

from turbgen.apply.threads import map_in_threads
from turbgen.cli import main
from turbgen.footage.reader import open_footage
from turbgen.footage.video_writer import write_video

NTSC = Fraction(30000, 1001)
SCENE = cv2.resize(
    np.random.default_rng(0).integers(0, 256, (8, 12), np.uint8), (96, 64), interpolation=2
)
UNCHANGED = ("--gamma", 0, "--sigma-b-px", 0)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, command="apply", code=0):
    result = CliRunner().invoke(main, [command, *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stderr


def clip(path, image=SCENE, count=8, fps=NTSC):
    write_video(path, [(None, image)] * count, fps)
    return path


def frames(path):
    return np.array(list(open_footage(path).frames()))


@pytest.mark.parametrize("name", ["out.mp4", "out.mov", "out.mkv"])
@pytest.mark.parametrize("image", [SCENE, np.dstack([SCENE, SCENE // 2, ~SCENE])[1:, 1:]])
def test_a_video_keeps_its_rate_count_and_levels_for_another_reader(tmp_path, name, image):
    run(clip(tmp_path / "in.mkv", image), "-o", name, *UNCHANGED)
    written, (_, first) = open_footage(tmp_path / name), cv2.VideoCapture(name).read()

    assert (written.count, written.fps) == (8, NTSC)
    for seen in (first, np.atleast_3d(next(written.frames()))):
        assert np.abs(seen - np.atleast_3d(image).astype(int)).mean() < 1


@pytest.mark.parametrize("shape", [(64, 96), (64, 96, 3)])
def test_16_bits_pass_through_mkv_and_png_unchanged(tmp_path, shape):
    image = np.random.default_rng(0).integers(7000, 9000, shape, np.uint16)
    run(clip(tmp_path / "in.mkv", image, 3), "-o", "frames", *UNCHANGED)
    run("frames", "-o", "out.mkv", "--fps", 9, *UNCHANGED)

    np.testing.assert_array_equal(frames(tmp_path / "out.mkv"), [image] * 3, strict=True)
    assert open_footage(tmp_path / "out.mkv").fps == 9


def test_temperatures_stay_temperatures_and_holes_stay_holes(tmp_path):
    kelvin = SCENE.astype(np.float32) / 100 + 290
    kelvin[5, 5], kelvin[20, 20] = 900, np.nan
    write_image(tmp_path / "in.tif", kelvin)
    run("in.tif", "-o", "out.tif", *UNCHANGED)

    np.testing.assert_allclose(cv2.imread("out.tif", cv2.IMREAD_UNCHANGED), kelvin, rtol=1e-6)


def test_h264_keeps_faint_sensor_noise(tmp_path):
    slope = np.tile(np.arange(80, 176, dtype=np.uint8) // 4, (64, 1))
    for name in ("out.mp4", "out.mkv"):
        run(clip(tmp_path / "in.mkv", slope), "-o", name, *UNCHANGED, "--noise-grey", 2)
    lossy = frames(tmp_path / "out.mp4")[..., 0].astype(float) - slope
    exact = frames(tmp_path / "out.mkv").astype(float) - slope

    assert exact.std() > 1.5
    assert lossy.std() == pytest.approx(exact.std(), rel=0.05)
    assert np.corrcoef(lossy.ravel(), exact.ravel())[0, 1] > 0.95


@pytest.mark.parametrize("sim", ["geometric", "zernike", "p2s"])
def test_the_bytes_depend_on_the_seed_and_not_on_the_jobs(tmp_path, sim):
    source = clip(tmp_path / "in.mkv", count=6)
    for name, options in {"a": ["-j1"], "b": ["-j3"], "c": ["-j3", "--seed=1"]}.items():
        run(source, "-o", f"{name}.mkv", "--sim", sim, "--sensor", *options)
    one, three, reseeded = ((tmp_path / f"{name}.mkv").read_bytes() for name in "abc")

    assert one == three != reseeded


def test_a_video_s_frames_share_their_air_and_a_folder_s_only_with_fps(tmp_path):
    def correlation(*arguments):
        run(*arguments, "-o", "out", "--overwrite", "--sigma-b-px", 0)
        changes = frames(tmp_path / "out").astype(float) - SCENE
        return np.corrcoef(changes[1:].ravel(), changes[:-1].ravel())[0, 1]

    run(clip(tmp_path / "in.mkv", fps=Fraction(500)), "-o", "frames", *UNCHANGED)

    assert correlation("in.mkv") > 0.8
    assert correlation("frames", "--fps", 500) > 0.8
    assert abs(correlation("frames")) < 0.3


def test_sound_and_uneven_frame_times_are_kept(tmp_path):
    times_ms = [0, 40, 80, 400, 440, 900]
    with av.open("in.mp4", "w") as container:
        video, audio = container.add_stream("mpeg4", 25), container.add_stream("aac", 8000)
        video.width, video.height = 96, 64
        video.codec_context.time_base = Fraction(1, 1000)
        for time_ms in times_ms:
            frame = av.VideoFrame.from_ndarray(SCENE, "gray")
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            container.mux(video.encode(frame))
        tone = av.AudioFrame.from_ndarray(np.sin(np.arange(8000, dtype="f4"))[None], "fltp", "mono")
        tone.sample_rate, tone.pts = 8000, 0
        container.mux([*video.encode(), *audio.encode(tone), *audio.encode()])
    run("in.mp4", "-o", "out.mp4")

    def sound(name):
        with av.open(name) as container:
            return [(p.pts, bytes(p)) for p in container.demux(audio=0) if p.size]

    shown = [1000 * time_s for time_s, _ in open_footage(tmp_path / "out.mp4").timed_frames()]
    assert shown == pytest.approx(times_ms, abs=2)
    assert sound("out.mp4") == sound("in.mp4") != []


def test_a_folder_keeps_its_names_and_a_bad_image_costs_only_itself(tmp_path):
    see_through = np.dstack([SCENE, SCENE, SCENE, SCENE.T.reshape(SCENE.shape)])
    for name, image in {"a.jpg": SCENE, "a.png": see_through, "b/é.tif": SCENE}.items():
        write_image(tmp_path / "in" / name, image)
    (tmp_path / "in/0.png").write_text("not an image")

    assert "0.png" in run("in", "-o", "out", code=1)
    assert snapshot(tmp_path / "out").keys() == {"a.jpg", "a.png", "b", "b/é.tif"}
    assert np.array_equal(cv2.imread("out/a.png", -1)[..., 3], see_through[..., 3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.mkv -o old.mp4", "give --overwrite"),
        ("in.mkv -o link.mkv --overwrite", "is the input"),
        ("in/1.png -o in --overwrite", "is the input"),
        ("in -o in/out", "inside the input"),
        ("in -o out.mp4", "Give --fps"),
        ("in -o out.mp4 --fps 5", "Frame 2 differs"),
        ("in.mkv -o out.png", "can hold one frame"),
        ("in.mkv -o out.avi", ".mp4, .mov, .mkv"),
        ("in.mkv -o out.mp4 --gamma 1,2", "Give one strength"),
        ("old.mp4 -o out.mp4", "not a video"),
    ],
)
def test_a_refused_run_changes_nothing(tmp_path, arguments, message):
    (tmp_path / "link.mkv").hardlink_to(clip(tmp_path / "in.mkv"))
    (tmp_path / "old.mp4").write_text("mine")
    write_image(tmp_path / "in/1.png", SCENE)
    write_image(tmp_path / "in/2.png", SCENE[:32])
    before = snapshot(tmp_path)

    assert message in run(*arguments.split(), code=1)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", ["stack.tif", "moving.png", "moving.webp"])
def test_a_file_of_several_frames_is_not_cut_to_its_first(tmp_path, name):
    first, *later = (Image.fromarray(np.roll(SCENE, 9 * step)) for step in range(3))
    first.save(name, save_all=True, append_images=later)

    assert "holds 3 frames" in run(name, "-o", "out.png", code=1)
    assert not (tmp_path / "out.png").exists()
    first.save("one.tif", save_all=True, append_images=[first.reduce(4)])
    run("one.tif", "-o", "out.png")


def test_a_full_disk_gets_one_message_and_keeps_the_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    clip(tmp_path / "in.mkv", count=60)
    run("in.mkv", "-o", "out.mp4", "--noise-grey", 9)
    before, limits = snapshot(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        errors = run("in.mkv", "-o", "out.mp4", "--overwrite", "--noise-grey", 9, code=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert "Free some space" in errors
    assert "Traceback" not in errors
    assert snapshot(tmp_path) == before


def test_a_killed_run_leaves_nothing(tmp_path):
    clip(tmp_path / "in.mkv", count=60)
    (tmp_path / "fatal.py").write_text(
        "import dataclasses, os, turbgen\n"
        "@dataclasses.dataclass(frozen=True)\n"
        "class Fatal(turbgen.Stage):\n"
        "    name = 'fatal'\n"
        "    def apply(self, pixels, shot):\n"
        "        return os._exit(9) if shot.number == 50 else turbgen.Frame(pixels)\n"
    )
    command = "apply in.mkv -o out/a.mp4 --plugin fatal.py --sim fatal"

    assert subprocess.run([*TURBGEN, *command.split()], capture_output=True).returncode == 9
    assert list((tmp_path / "out").iterdir()) == []


def test_threads_keep_the_order_and_read_only_a_little_ahead():
    taken = []
    items = (taken.append(number) or number for number in range(200))

    for number, result in enumerate(map_in_threads(str, items, 3)):
        assert result == str(number)
        assert len(taken) <= number + 5
    assert len(taken) == 200


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.mp4"])
@pytest.mark.parametrize(("source", "count"), [("in.png", 5), ("in.mkv", 3)])
def test_a_preview_moves_and_replaces_only_an_earlier_one(tmp_path, name, source, count):
    write_image(tmp_path / "in.png", SCENE)
    clip(tmp_path / "in.mkv", count=3)
    arguments = source, "-o", name, "--gamma", 200, "--frames", 5, "--panel-px", 256
    for _ in range(2):
        run(*arguments, command="preview")
    pictures = frames(tmp_path / name) if name != "a.webp" else webp_frames(name)
    clean, turbulent = np.array_split(np.diff(pictures.astype(float), axis=0), 2, axis=2)

    assert len(pictures) == count
    assert np.abs(turbulent).mean() > max(1, 5 * np.abs(clean).mean())
    (tmp_path / name).write_text("mine")
    assert "not an earlier preview" in run(*arguments, command="preview", code=1)


def webp_frames(name):
    with Image.open(name) as image:
        return np.array([image.seek(n) or np.array(image) for n in range(image.n_frames)])


def test_transparency_shrinks_with_the_picture(tmp_path):
    image = np.zeros((96, 96, 4), np.uint8)
    image[4:24, 4:24] = 255
    cv2.imwrite(str(tmp_path / "in.png"), image)
    far = "--source-range-m", 500, "--range-m", 1000, "--gamma", 0, "--no-sensor"

    succeed("apply", tmp_path / "in.png", "-o", tmp_path / "out.png", *far)

    out = cv2.imread(str(tmp_path / "out.png"), -1)
    assert (out[..., 3][out[..., 0] > 128] == 255).all() and (out[..., 3] > 0).sum() == 100


def test_a_shorter_video_does_not_end_in_the_frames_of_a_longer_one(tmp_path):
    for name, count in {"long": 3, "short": 2}.items():
        for number in range(count):
            write_image(tmp_path / name / f"{number}.png", pixels(number))
        succeed("apply", tmp_path / name, "-o", tmp_path / f"{name}.mkv", "--fps", 30)
    succeed("apply", tmp_path / "long.mkv", "-o", tmp_path / "frames")

    assert "000003.png" in fail(
        "apply", tmp_path / "short.mkv", "-o", tmp_path / "frames", "--overwrite"
    )
