"""A user's own stage, in the commands."""

import json
import subprocess

import pytest
from tiny_sources import TURBGEN, read_json

from turbgen.sources.images import read_image

PLUGIN = """
from dataclasses import dataclass
from turbgen import Frame, Stage

@dataclass(frozen=True)
class Veil(Stage):
    name = "veil"
    strength: float = 0.5

    def apply(self, pixels, shot):
        return Frame(pixels * (1 - self.strength) + shot.rng.random())
"""


@pytest.mark.slow
def test_a_plugin_renders_in_workers_and_reproduces_only_when_it_is_named(source, tmp_path):
    def turbgen(*arguments):
        command = [*TURBGEN, *map(str, arguments), "--source", str(source)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/veil.py").write_text(PLUGIN)
    (tmp_path / "thin.json").write_text(json.dumps({"name": "veil", "strength": 0.25}))
    plugin = "--plugin", "plugins/veil.py"

    done = turbgen("make-test", *plugin, "--sim", "veil", "--strength", "0.5,0.75", "--jobs", 2)
    assert done.returncode == 0, done.stderr
    assert read_image(next(tmp_path.glob("datasets/test-veil-0.75/images/*"))).max() in range(
        55, 66
    )
    assert turbgen("make-train", *plugin, "--gamma", 50, "--stage", "thin.json").returncode == 0
    manifest = tmp_path / "datasets/train-gamma50/manifest.json"
    assert read_json(manifest)["recipe"]["simulator"]["stages"][1]["strength"] == 0.25

    assert "give its file as --plugin" in turbgen("reproduce", manifest, "--out", "again").stderr
    assert "digest matches" in turbgen("reproduce", manifest, "--out", "again", *plugin).stdout
