"""Renews manifests/demo/ and the demo pictures in docs/images/, after pixels change on purpose."""

import shutil
import tempfile
from pathlib import Path

from turbgen.cli.preview import preview_simulators
from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.demo.sets import plan_demo
from turbgen.demo.source import demo_scene, write_demo_source
from turbgen.preview import preview_picture
from turbgen.preview.files import write_pictures
from turbgen.sets.layout import MANIFEST
from turbgen.sets.render import render_sets

ROOT = Path(__file__).parents[1]


def refresh_manifests(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        scenes = write_demo_source(Path(scratch, "source"), progress=True)
        for result in render_sets(plan_demo(scenes, Path(scratch)), progress=True):
            print(shutil.copyfile(result.folder / MANIFEST, folder / f"{result.folder.name}.json"))


def refresh_pictures(folder: Path) -> None:
    study, literal = SimulatorChoice({}), SimulatorChoice({"preset": "literal"})
    pictures = {
        "preview.png": preview_simulators(study),
        "gamma-ladder.png": preview_simulators(study, ladder=True),
        "literal.png": [*study.simulators("geometric"), *literal.simulators("geometric")],
    }
    for name, simulators in pictures.items():
        picture = preview_picture(demo_scene().image, simulators, panel_px=320, zoom=3)
        write_pictures([picture], folder / name)
        print(folder / name)


if __name__ == "__main__":
    refresh_pictures(ROOT / "docs/images")
    refresh_manifests(ROOT / "manifests/demo")
