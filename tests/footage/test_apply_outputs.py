"""What `apply` writes keeps its transparency, and is safe from another run."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
import tifffile
from PIL import Image
from tiny_sources import invoke, pixels, snapshot, succeed, write_image
from tiny_videos import played

import turbgen
from turbgen.apply import apply_simulator
from turbgen.errors import TurbgenError
from turbgen.footage.reader import open_footage

UNCHANGED = ("--gamma", 0, "--sigma-b-px", 0, "--jobs", 1)
SEE_THROUGH = pixels(0, (32, 48, 4)) | 1


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("source", ["in.tif", "in.webp", "in.png"])
@pytest.mark.parametrize("out", ["out.tif", "out.webp", "out.png", "out.bmp"])
def test_alpha_passes_between_formats(source, out):
    Image.fromarray(SEE_THROUGH).save(source, lossless=True)
    succeed("apply", source, "-o", out, *UNCHANGED)

    assert np.array_equal(Image.open(out), SEE_THROUGH)


@pytest.mark.parametrize(("mode", "key"), [("P", 7), ("L", 7), ("RGB", (7, 7, 7))])
def test_a_colour_that_stands_for_none_stays_transparent(mode, key):
    Image.fromarray(pixels(0)).convert(mode).save("in.png", transparency=key)
    succeed("apply", "in.png", "-o", "out.png", *UNCHANGED)

    assert np.array_equal(Image.open("out.png"), Image.open("in.png").convert("RGBA"))


@pytest.mark.parametrize(("dtype", "opaque"), [("u2", 65535), ("f4", 1)])
def test_deep_alpha_keeps_its_share(dtype, opaque):
    tifffile.imwrite(
        "in.tif", deep := (SEE_THROUGH / 255 * opaque).astype(dtype), photometric="rgb"
    )
    succeed("apply", "in.tif", "-o", "out.tif", *UNCHANGED)
    succeed("apply", "in.tif", "-o", "out.webp", *UNCHANGED)

    np.testing.assert_allclose(tifffile.imread("out.tif"), deep, rtol=1e-6)
    assert np.array_equal(np.array(Image.open("out.webp"))[..., 3], SEE_THROUGH[..., 3])


@pytest.mark.parametrize("first_has_alpha", [True, False])
def test_the_first_frame_decides_whether_a_video_has_alpha(tmp_path, first_has_alpha):
    for name, channels in zip("12", (4, 3) if first_has_alpha else (3, 4), strict=True):
        write_image(tmp_path / f"in/{name}.png", SEE_THROUGH[..., :channels])
    notes = invoke("apply", "in", "-o", "out.mkv", "--fps", 5, *UNCHANGED).stderr

    first, second = (frame.to_ndarray(format="bgra")[..., 3] for frame in played("out.mkv"))
    assert np.array_equal(first, SEE_THROUGH[..., 3]) == first_has_alpha
    assert ("Transparency was left out" in notes) != first_has_alpha
    assert (second == 255).all()


@dataclass(frozen=True)
class Interrupted(turbgen.Stage):
    """Lets something happen in the middle of a run."""

    name = "interrupted"
    meanwhile: Any = None

    def recipe(self):
        return {"name": self.name}

    def apply(self, pixels, shot):
        while self.meanwhile:
            self.meanwhile.pop()()
        return turbgen.Frame(pixels)


def run_around(meanwhile, folder, source, out, **options):
    for number in range(2):
        write_image(folder / f"in/{number}.png", pixels(number))
    footage, stage = open_footage(folder / source), Interrupted([meanwhile])
    apply_simulator(footage, folder / out, stage, jobs=1, **options)


def test_a_folder_is_written_by_one_run_at_a_time(tmp_path):
    results = []
    other = "apply", "in", "-o", "out", "--overwrite"
    run_around(lambda: results.append(invoke(*other)), tmp_path, "in", "out")

    assert "Another run is writing out." in results[0].stderr
    assert snapshot(tmp_path / "out").keys() == {"0.png", "1.png"}
    assert np.array_equal(Image.open("out/0.png"), pixels(0))


@pytest.mark.parametrize(
    ("source", "out", "other"),
    [("in", "a.mkv", "a.mkv"), ("in/0.png", "a.png", "a.png"), ("in", "out", "out/1.png")],
)
def test_what_another_run_finished_meanwhile_is_not_replaced(tmp_path, source, out, other):
    theirs = []

    def other_run():
        succeed("apply", "in/0.png", "-o", other, "--fps", 9)
        theirs.append((tmp_path / other).read_bytes())

    with pytest.raises(TurbgenError, match=r"exists|Another run"):
        run_around(other_run, tmp_path, source, out, fps=5 if out == "a.mkv" else 0)
    assert theirs == [(tmp_path / other).read_bytes()]


def test_single_images_may_go_to_one_folder_at_once(tmp_path):
    run_around(lambda: succeed("apply", "in/1.png", "-o", "out"), tmp_path, "in/0.png", "out")

    assert snapshot(tmp_path / "out").keys() == {"0.png", "1.png"}
