"""``turbgen calibrate``."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import cv2
from tqdm import tqdm

from turbgen.calibration import clip as clips
from turbgen.calibration import fitting
from turbgen.calibration.picture import comparison
from turbgen.calibration.report import report, text
from turbgen.cli.simulator_options import Numbers
from turbgen.errors import TurbgenError
from turbgen.files import write_atomically
from turbgen.optics.cameras import CAMERAS
from turbgen.optics.checks import checked
from turbgen.simulators import Optics
from turbgen.simulators.recipes import camera_recipe
from turbgen.simulators.stage import FPS_RANGE

_CAMERA = ("aperture_m", "wavelength_m", "range_m", "focal_length_m", "pixel_pitch_m")


@click.command(context_settings={"show_default": True})
@click.argument("clip", type=click.Path(path_type=Path))
@click.option(
    "--out",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    default="camera.json",
    help="The recipe to write. A .report.json and a .png go beside it.",
)
@click.option("--overwrite", is_flag=True, help="Replace those three files.")
@click.option("--fps", type=float, help="The rate at which it was filmed.  [the file's]")
@click.option("--start", type=click.IntRange(0), default=0, help="Frames to skip.")
@click.option(
    "--frames",
    type=click.IntRange(clips.FEWEST_FRAMES, clips.MOST_FRAMES),
    default=clips.USUAL_FRAMES,
    help="The most frames to measure.",
)
@click.option(
    "--region",
    type=(int, int, int, int),
    metavar="LEFT TOP WIDTH HEIGHT",
    help=f"The part to measure. At most its middle {clips.LONGEST_SIDE_PX} px a side are used.",
)
@click.option(
    "--sim",
    type=click.Choice(fitting.SIMULATORS),
    help="The simulator to fit.  [zernike if the optics are given, or else the better]",
)
@click.option("--preset", type=click.Choice(list(CAMERAS)), help="This camera, with --range-m.")
@click.option("--aperture-m", type=float, help="Pupil diameter.")
@click.option("--wavelength-m", type=float, help="Wavelength.")
@click.option("--range-m", type=float, help="Distance to the scene.")
@click.option("--focal-length-m", type=float, help="Focal length.")
@click.option("--pixel-pitch-m", type=float, help="Pixel pitch, times any shrinking of the clip.")
@click.option("--outer-scale-m", type=float, help="Size of the largest eddies.  [infinite]")
@click.option(
    "--cn2-profile",
    "profile",
    type=Numbers(),
    metavar="NEAR,...,FAR",
    help="Relative Cn² of equally thick slabs, from the camera to the scene.  [even]",
)
@click.option("--exposure-s", type=float, default=0.0, help="Exposure time.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the trial simulations.")
def calibrate(
    clip: Path,
    out: Path,
    overwrite: bool,
    fps: float | None,
    start: int,
    frames: int,
    region: clips.Region | None,
    sim: str | None,
    exposure_s: float,
    seed: int,
    **optics: Any,
) -> None:
    """Measure the turbulence in CLIP, a video or a folder of frames from a fixed camera.

    Writes the recipe that fits it best, for --recipe. Given the camera's optics and the range, it
    also gives r0, Cn² and the wind.
    """
    camera = _camera({key: value for key, value in optics.items() if value is not None})
    if sim == "geometric" and (camera or exposure_s):
        raise TurbgenError("The geometric simulator has no optics. Leave them out, or --sim.")
    if camera and optics["range_m"] is None:
        raise TurbgenError("Cn² and the wind depend on the distance to the scene. Give --range-m.")
    if fps is not None:
        checked("--fps", fps, *FPS_RANGE)
    paths = _outputs(out, clip, overwrite)
    with tqdm(desc="Reading", bar_format="{desc} [{elapsed}]", leave=False, disable=None) as bar:
        footage = clips.read_clip(clip, fps=fps, start=start, count=frames, region=region)
        result = fitting.calibrate(
            footage,
            camera,
            sim=sim,
            exposure_s=exposure_s,
            seed=seed,
            on_step=bar.set_description_str,
        )
    found = report(result)
    click.echo(text(found))
    # With a frame rate, it would make one clip of any dataset's stills.
    recipe = camera_recipe(result.recipe.filmed_at(None))
    contents = [f"{json.dumps(each, indent=2)}\n".encode() for each in (recipe, found)]
    contents.append(cv2.imencode(".png", comparison(result))[1].tobytes())
    out.parent.mkdir(parents=True, exist_ok=True)
    # Checked again, as a run takes a while.
    for path, content in zip(_outputs(out, clip, overwrite), contents, strict=True):
        write_atomically(path, content)
    click.echo(f"\nWrote {', '.join(map(str, paths))}.")


def _camera(given: dict[str, Any]) -> Optics | None:
    if preset := given.pop("preset", None):
        return replace(CAMERAS[preset].with_strength(1), **given)
    if given and (lacking := [key for key in _CAMERA if key not in given]):
        flags = " and ".join("--" + key.replace("_", "-") for key in lacking)
        raise TurbgenError(f"Your camera also needs {flags}. Or give no optics, or a --preset.")
    return Optics(d_over_r0=1, **given) if given else None


def _outputs(out: Path, clip: Path, overwrite: bool) -> list[Path]:
    if out.suffix != ".json":
        raise TurbgenError(f"{out}: name a .json file for the recipe.")
    if out.parent.resolve() == clip.resolve():
        raise TurbgenError(
            f"The picture would become a frame of {clip}. Name a file elsewhere with --out."
        )
    paths = [out, out.with_suffix(".report.json"), out.with_suffix(".png")]
    if not overwrite and (there := [path for path in paths if path.exists()]):
        raise TurbgenError(
            f"{there[0]} exists. Name another file with --out, or replace it with --overwrite."
        )
    return paths
