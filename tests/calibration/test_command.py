import json
from itertools import repeat

import av
import cv2
import numpy as np
import pytest
from calibration_clips import SIDE, recorded, shift_fields, texture, warped
from click.testing import CliRunner

from turbgen import Optics, Zernike
from turbgen.calibration.clip import LONGEST_SIDE_PX, read_clip
from turbgen.cli import main

OPTICS = {
    "aperture_m": 0.15,
    "wavelength_m": 4e-6,
    "range_m": 2500,
    "focal_length_m": 0.6,
    "pixel_pitch_m": 8e-6,
}
FLAGS = [f"--{key.replace('_', '-')}={value}" for key, value in OPTICS.items()]


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def folder_of(frames, folder):
    folder.mkdir()
    for number, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{number}.png"), frame)
    return folder


def h264_of(frames, path):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "23", "threads": "1"})
        stream.height, stream.width = frames[0].shape
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        container.mux(stream.encode())
    return path


def calibrated(clip, out, *options):
    result = run("calibrate", clip, "-o", out / "camera.json", *options)
    assert result.exit_code == 0, result.output
    return result.stdout, json.loads((out / "camera.report.json").read_text())


def values_of(report):
    return {name: each["value"] for name, each in report["fits"][0]["parameters"].items()}


@pytest.fixture(scope="module")
def turbulent():
    return recorded(warped(texture(), shift_fields(48, rms_px=0.8, sigma_px=8, kept=0.55)))


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    shake = np.random.default_rng(0).normal(0, 1, (30, 2, 1, 1))
    return folder_of(recorded(warped(texture(), shake)), tmp_path_factory.mktemp("calm") / "clip")


def test_a_warp_is_recovered_after_h264_as_a_recipe_that_works(turbulent, tmp_path):
    clip = h264_of(turbulent, tmp_path / "clip.mp4")

    printed, report = calibrated(clip, tmp_path / "new", "--sim", "geometric")

    found = values_of(report)
    assert found["gamma"] == pytest.approx(80, rel=0.1)
    assert found["sigma_d_px"] == pytest.approx(8, rel=0.15)
    assert found["correlation_time_s"] == pytest.approx(-1 / np.log(0.55) / 25, rel=0.25)
    assert "cannot be had without the camera's optics" in printed
    described = run("describe", "--json", "--recipe", tmp_path / "new/camera.json")
    air, sensor = json.loads(described.stdout)["stages"]
    assert (air["gamma"], "fps" in air, sensor["name"]) == (found["gamma"], False, "sensor")
    picture = cv2.imread(str(tmp_path / "new/camera.png"))
    assert picture.shape[1] > 1024 and picture[:, 600:].std() > 20


def test_known_optics_give_r0_cn2_and_the_wind(tmp_path):
    air = Zernike(
        Optics(**OPTICS, cn2=8e-14), diffraction=True, fps=25, wind_m_s=2, wind_direction_deg=180
    )
    frames = [frame.image for frame in air.film(repeat(texture(), 48), np.random.default_rng(3))]

    _, report = calibrated(h264_of(recorded(frames), tmp_path / "clip.mp4"), tmp_path, *FLAGS)

    found = values_of(report)
    assert found["r0_m"] == pytest.approx(air.optics.fried_m, rel=0.15)
    assert found["cn2"] == pytest.approx(8e-14, rel=0.25)
    assert found["wind_m_s"] == pytest.approx(2, rel=0.25)
    assert abs(report["fits"][0]["recipe"]["stages"][0]["wind_direction_deg"]) > 150


@pytest.mark.parametrize("compressed", [False, True])
def test_a_shaken_camera_in_still_air_shows_no_turbulence(calm, tmp_path, compressed):
    clip = h264_of(read_clip(calm, fps=25).frames, tmp_path / "a.mp4") if compressed else calm

    printed, report = calibrated(clip, tmp_path, "--fps", 25)

    assert "No turbulence" in printed
    assert not report["turbulent"]
    assert "sensor" in run("describe", "--json", "--recipe", tmp_path / "camera.json").stdout


def test_one_picture_repeated_shows_no_turbulence_and_no_noise(tmp_path):
    clip = folder_of(recorded([texture()] * 30, noise_grey=0), tmp_path / "clip")

    _, report = calibrated(clip, tmp_path, "--fps", 25)

    assert (report["turbulent"], report["noise_grey"]["value"]) == (False, 0)


def test_16_bit_counts_measure_as_8_bit_greys_do(turbulent, tmp_path):
    counts = [frame.astype(np.uint16) * 2 + 30000 for frame in turbulent]

    _, report = calibrated(
        folder_of(counts, tmp_path / "a"), tmp_path, "--fps=25", "--sim=geometric"
    )

    assert values_of(report)["gamma"] == pytest.approx(80, rel=0.1)
    assert report["noise_grey"]["value"] > 1
    assert "noise_grey" not in json.loads((tmp_path / "camera.json").read_text())["stages"][1]


def test_air_that_outruns_the_camera_has_no_correlation_time(tmp_path):
    clip = folder_of(recorded(warped(texture(), shift_fields(kept=0))), tmp_path / "clip")

    printed, report = calibrated(clip, tmp_path, "--fps=25", "--sim=geometric")

    found = report["fits"][0]["parameters"]
    assert found["correlation_time_s"]["error"] is None
    assert found["gamma"]["error"] < 10
    assert "changes completely between frames" in printed


def test_optics_that_cannot_explain_the_motion_are_refused(turbulent, tmp_path):
    words = [flag for flag in FLAGS if "pitch" not in flag]
    words += "--fps=25", "--pixel-pitch-m=1e-3", "-o", tmp_path / "camera.json"

    result = run("calibrate", folder_of(turbulent, tmp_path / "clip"), *words)

    assert "Check that all lengths are in metres" in result.stderr


def test_air_that_hardly_changes_in_the_clip_is_refused(tmp_path):
    clip = folder_of(recorded(warped(texture(), shift_fields(32, kept=0.97))), tmp_path / "clip")

    result = run("calibrate", clip, "--fps", 25, "-o", tmp_path / "camera.json")

    assert "too short for its motion" in result.stderr
    assert list(tmp_path.iterdir()) == [clip]


@pytest.mark.parametrize("name", ["camera.json", "camera.report.json", "camera.png"])
def test_nothing_is_overwritten_unasked(calm, tmp_path, name):
    (tmp_path / name).write_text("mine")
    words = "calibrate", calm, "--fps", 25, "-o", tmp_path / "camera.json"

    assert "--overwrite" in run(*words).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert run(*words, "--overwrite").exit_code == 0
    assert (tmp_path / name).read_bytes() != b"mine"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Give it with --fps"),
        ("--fps nan", "--fps"),
        ("--fps 25 --start 5", "too short: it has 25 frames"),
        ("--fps 25 --region 0 0 64 160", "too small"),
        ("--fps 25 --region 40 0 128 128", "outside the 160×160"),
        ("--fps 25 --aperture-m 0.1 --range-m 900", "needs --wavelength-m and --focal-length-m"),
        ("--fps 25 --preset long-range-mwir --sim geometric", "has no optics"),
        ("--fps 25 --preset long-range-mwir", "Give --range-m"),
        ("--fps 25 --exposure-s 1", "longer than a frame"),
        ("--fps 25 -o {out}/camera.png", "name a .json"),
        ("--fps 25 -o {clip}/camera.json", "would become a frame"),
    ],
)
def test_bad_input_gets_its_reason(calm, tmp_path, options, message):
    words = [word.format(out=tmp_path, clip=calm) for word in options.split()]

    result = run("calibrate", calm, *["-o", tmp_path / "camera.json"] * ("-o" not in words), *words)

    assert result.exit_code == 1
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


def test_frames_shown_twice_are_counted_once(turbulent, tmp_path):
    doubled = h264_of([frame for frame in turbulent for _ in range(2)], tmp_path / "clip.mp4")

    clip = read_clip(doubled)

    assert (len(clip.frames), clip.fps) == (48, 12.5)


def test_only_the_frames_and_pixels_that_are_measured_are_held(tmp_path):
    wide = [np.full((SIDE, 1000, 3), number, np.uint8) for number in range(50)]

    clip = read_clip(folder_of(wide, tmp_path / "clip"), fps=25, start=7, count=30)

    assert [frame[0, 0] for frame in clip.frames] == list(range(7, 37))
    assert clip.region == (180, 0, LONGEST_SIDE_PX, SIDE)
    assert all(frame.base is None and frame.nbytes == 640 * SIDE for frame in clip.frames)


def test_noise_that_was_measured_in_greys_is_not_taken_for_counts(calm, tmp_path):
    calibrated(calm, tmp_path, "--fps", 25)
    counts = np.random.default_rng(0).normal(7000, 30, (128, 160)).astype(np.uint16)
    cv2.imwrite(str(tmp_path / "in.png"), counts)
    stages = "--gamma", 0, "--sigma-b-px", 2, "--stage", tmp_path / "camera.json"

    run("apply", tmp_path / "in.png", "-o", tmp_path / "out.png", *stages)

    assert cv2.imread(str(tmp_path / "out.png"), -1).std() == pytest.approx(30, rel=0.06)


@pytest.mark.slow
def test_with_optics_the_wind_matches_a_real_clip_s_change_in_time(real_data, tmp_path):
    optics = "--focal-length-m 1 --aperture-m 0.25 --pixel-pitch-m 12e-6 --wavelength-m 4.2e-6"
    rest = "--range-m 9800 --exposure-s 0.005 --fps 25"

    _, report = calibrated(real_data / "turbulent/casino-ir", tmp_path, *f"{optics} {rest}".split())

    assert values_of(report)["wind_m_s"] == pytest.approx(4.4, rel=0.15)
    for key in (f"correlation_lag_{lag}" for lag in range(1, 6)):
        assert report["fits"][0]["simulated"][key] == pytest.approx(
            report["measured"][key], abs=0.08
        )
