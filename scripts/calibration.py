"""The figures of docs/calibrate.md.

    python scripts/calibration.py blind --seed 1 --clips 12 [--scenes "frames/*.jpg"]
    python scripts/calibration.py real door.mp4 hillhouse:30 casino:25

`blind` draws settings at random, films them, and calibrates each clip as it is and after H.264.
`real` calibrates clips (PATH or PATH:FPS), and measures fresh simulations from their recipes.
"""

import glob
import math
import tempfile
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import av
import click
import cv2
import numpy as np
from numpy.typing import NDArray

from turbgen import Chain, Geometric, Sensor, Stage, Zernike
from turbgen.calibration.clip import Clip, read_clip
from turbgen.calibration.fitting import SIMULATORS, calibrate
from turbgen.calibration.replay import replay
from turbgen.calibration.report import report
from turbgen.demo.street import Street
from turbgen.errors import TurbgenError
from turbgen.optics.cameras import CAMERAS
from turbgen.sources.images import read_image

SIDE_PX, FRAMES, FPS, CRF = 256, 60, 30, 23
TRACKED_CAMERAS = ("long-range-lwir", "long-range-mwir", "long-range-visible")


@click.group(help=__doc__)
def main() -> None:
    pass


def drawn_air(number: int, rng: np.random.Generator) -> tuple[Stage, dict[str, float]]:
    """Optical and geometric in turn, and the values that a calibration should find."""

    def between(low: float, high: float) -> float:
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    if number % 2:
        truth = {
            "gamma": between(40, 250),
            "sigma_d_px": between(5, 20),
            "correlation_time_s": between(0.8, 6) / FPS,
        }
        return Geometric(fps=FPS, **truth), truth
    camera = CAMERAS[TRACKED_CAMERAS[number // 2 % 3]]
    camera = replace(camera, range_m=camera.range_m * between(0.7, 2))
    truth = {"d_over_r0": between(1, 6), "wind_m_s": between(0.1, 1) * camera.aperture_m * FPS}
    wind = {"wind_m_s": truth["wind_m_s"], "wind_direction_deg": rng.uniform(-180, 180)}
    return Zernike(camera.with_strength(truth["d_over_r0"]), fps=FPS, **wind), truth


def through_h264(frames: list[NDArray]) -> Clip:
    with tempfile.TemporaryDirectory() as folder:
        with av.open(path := Path(folder, "clip.mp4"), "w") as container:
            stream = container.add_stream("libx264", FPS, {"crf": str(CRF), "threads": "1"})
            stream.height, stream.width = frames[0].shape
            for frame in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
            container.mux(stream.encode())
        return read_clip(path)


@main.command()
@click.option("--seed", default=0)
@click.option("--clips", default=12)
@click.option("--scenes", help="A pattern of 8-bit images. By default, demo streets are drawn.")
@click.option("--sim", type=click.Choice(SIMULATORS), help="Only this one's half of the clips.")
def blind(sim: str | None, seed: int, clips: int, scenes: str | None) -> None:
    files = sorted(glob.glob(scenes)) if scenes else []  # noqa: PTH207
    for number in range(clips):
        rng = np.random.default_rng([seed, number])
        air, truth = drawn_air(number, rng)
        if sim not in (None, air.name):
            continue
        scene = (
            read_image(rng.choice(files)) if files else Street(f"{seed} {number}").frame(0).image
        )
        scene = cv2.getRectSubPix(
            np.atleast_3d(scene)[..., 0], (SIDE_PX, SIDE_PX), (np.array(scene.shape[1::-1]) - 1) / 2
        )
        recipe = Chain([air, Sensor(noise_grey=rng.uniform(1, 4))])
        frames = [frame.image for frame in recipe.film(repeat(scene, FRAMES), rng)]
        camera = air.optics.with_strength(1) if isinstance(air, Zernike) else None
        as_it_is = Clip(frames, FPS, (0, 0, SIDE_PX, SIDE_PX))
        for form, clip in {"lossless": as_it_is, "H.264": through_h264(frames)}.items():
            try:
                fit = calibrate(clip, camera, sim=air.name).fits[0]
            except (TurbgenError, IndexError) as error:
                print(number, form, truth, "not fitted:", error, flush=True)
                continue
            cells = (
                f"{name} {value:.3g}: {fit.values[name] / value - 1:+.1%} "
                f"± {fit.log_errors[name]:.1%}"
                for name, value in truth.items()
            )
            print(number, form, *cells, sep=" | ", flush=True)


@main.command()
@click.argument("clips", nargs=-1)
@click.option("--runs", default=3, help="Fresh simulations from each recipe.")
def real(clips: tuple[str, ...], runs: int) -> None:
    for named in clips:
        path, _, fps = named.partition(":")
        result = calibrate(read_clip(Path(path), fps=float(fps) if fps else None))
        found, frames = report(result), result.clip.frames
        values = result.motion.figures().values
        print(f"\n{Path(path).name}: {len(frames)} frames, noise {found['noise_grey']}")
        print("| Clip |", " | ".join(f"{value:.2f}" for value in values), "|")
        print("errors", np.round(list(found["measured_errors"].values()), 3), found["measured"])
        for fit, entry in zip(result.fits, found["fits"], strict=True):
            air = fit.recipe.stages[0]
            fresh = [
                replay(air, frames, result.tracks, len(frames), 100 + n) for n in range(runs - 1)
            ]
            off = (
                np.array([each.measured.figures().values for each in [fit.check, *fresh]]) / values
                - 1
            )
            within = np.sum(np.abs(off).max(axis=1) <= 0.2)
            print(f"| {air.name} |", " | ".join(f"{each:+.0%}" for each in off.mean(axis=0)), "|")
            print(
                f"{within} of {runs} runs within 20% on all.",
                entry["parameters"],
                entry["simulated"],
            )
        print(*found["notes"], sep="\n", flush=True)


if __name__ == "__main__":
    main()
