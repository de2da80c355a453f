"""Video against nrtk, and the commands that take a user's own footage and model."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import count, product
from pathlib import Path

import nrtk.experimental  # noqa: F401 (it unlocks the video perturber)
import numpy as np
import torch
from nrtk.impls.perturb_video.optical import TurbulenceVideoPerturber
from nrtk.interfaces import VideoFrame
from timing import TURBGEN, Row, cpu_seconds, ms, read_frames, repeated_source, run

from turbgen import P2S
from turbgen.detectors.yolov8 import isolate_ultralytics
from turbgen.footage.video_writer import write_video
from turbgen.optics.cameras import CAMERAS
from turbgen.simulators import Chain, Sensor

FPS, CLIP_FRAMES = 30, 600
SWEPT_FRAMES, SWEPT_GAMMAS = 100, (50, 100, 150)


def peer_row(files: list[Path], channels: int, sub_pixel: bool) -> Row:
    """Most videos decode to three channels, which are equal for a thermal camera."""
    grey, optics = read_frames(files), CAMERAS["long-range-mwir"]

    def frame(number: int) -> np.ndarray:
        return np.dstack([grey(number)] * channels).squeeze()

    simulator = P2S(optics, diffraction=True, fps=FPS)
    rng = np.random.default_rng(0)
    ours = Chain([simulator, Sensor()]).film(map(frame, count()), rng, exact=False)
    peer = TurbulenceVideoPerturber(
        path_avg_cn2=optics.cn2,
        slant_range=optics.range_m,
        D=optics.aperture_m,
        pixel_pitch=optics.pixel_pitch_m,
        focal_length=optics.focal_length_m,
        wavelength=optics.wavelength_m,
        wind_speed=simulator.wind_m_s,
        sub_pixel=sub_pixel,
        seed=0,
    )
    theirs = peer.perturb(frames=(VideoFrame(image=frame(n), timestamp=n / FPS) for n in count()))
    ours_s, theirs_s = cpu_seconds(lambda _: next(ours), lambda _: next(theirs), rounds=15)
    name = (
        f"Video, long-range MWIR with the sensor, {'grey' if channels == 1 else 'three channels'}"
    )
    baseline = f"nrtk, by {'parts of' if sub_pixel else 'whole'} pixels {ms(theirs_s)}"
    return Row(name, ms(ours_s), baseline, theirs_s / ours_s, "× faster", 3)


def sweep_row(files: list[Path], scratch: Path) -> Row:
    isolate_ultralytics()
    from turbgen.detectors.ultralytics import model as yolo

    model, file = yolo.build_model("n", ["person", "car"]), scratch / "random.pt"
    torch.save(yolo.checkpoint_of(model, 640), file)
    split = repeated_source(files, scratch / "flir", SWEPT_FRAMES) / "images_thermal_train"
    source = split.rename(scratch / "swept")
    options = "--model", file, "--source", source, "--out", scratch / "sweep", "--jobs", 1
    seconds = run(*TURBGEN, "sweep", *options, "--gamma", ",".join(map(str, SWEPT_GAMMAS)))[0]
    predictor = yolo.YoloPredictor.of_model(model, 640, "cpu")
    alone_s = cpu_seconds(lambda _: predictor(files[0]), rounds=9)[0]
    alone_s *= SWEPT_FRAMES * (len(SWEPT_GAMMAS) + 1)
    name = f"sweep, YOLOv8n on {SWEPT_FRAMES} frames, clean and at {len(SWEPT_GAMMAS)} γ"
    return Row(name, f"{seconds:.1f} s", f"detecting alone {alone_s:.1f} s", seconds / alone_s, "×")


def rows(files: list[Path], scratch: Path) -> Iterator[Row]:
    for channels, sub_pixel in product((1, 3), (False, True)):
        yield peer_row(files, channels, sub_pixel)

    clear, scene = scratch / "clear.mp4", read_frames(files)(0)
    write_video(clear, [(None, scene)] * CLIP_FRAMES, Fraction(FPS))
    for preset in ("study", "table3", "long-range-mwir"):
        out = scratch / f"{preset}.mp4"
        seconds = run(*TURBGEN, "apply", clear, "-o", out, "--preset", preset, "--jobs", 2)[0]
        name = f"apply, {preset}, {CLIP_FRAMES} frames on two cores"
        yield Row(name, f"{seconds:.1f} s", "", CLIP_FRAMES / seconds, " frames/s", FPS)

    seconds = run(*TURBGEN, "calibrate", out, "-o", scratch / "camera.json")[0]
    yield Row("calibrate, 120 frames", "", "", seconds, " s")
    yield sweep_row(files, scratch)
