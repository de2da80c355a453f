"""What a sweep shows belongs to the command that was given."""

import json
import subprocess

from evaluation.blob_scenes import BLOB_ADAPTER, turbgen, write_source
from tiny_sources import TURBGEN

PLUGIN = """from dataclasses import dataclass
from pathlib import Path
from turbgen import Frame, Stage

@dataclass(frozen=True)
class Dim(Stage):
    name = "dim"
    strength: float = 1

    def apply(self, pixels, shot):
        return Frame(pixels * {})
"""


def sweep_options(folder, *options):
    where = (
        "--source",
        write_source(folder / "source", 3),
        "--out",
        folder / "runs",
        "--jobs",
        1,
        "--frames",
        0,
    )
    return "sweep", *where, *options


def scores_in(folder):
    results = json.loads((folder / "runs/results.json").read_bytes())["results"]
    return [round(result["scores"]["AP"]) for result in results]


def test_an_edited_plugin_renders_anew_and_overwrite_covers_what_it_reads(tmp_path):
    (tmp_path / "w.pt").write_text(json.dumps({"threshold": 100}))
    model = "--model", f"{BLOB_ADAPTER},{tmp_path / 'w.pt'}"
    options = sweep_options(tmp_path, *model, "--plugin", "dim.py", "--sim", "dim", "--strength", 1)

    def swept(gain, *more):
        (tmp_path / "dim.py").write_text(PLUGIN.format(gain))
        subprocess.run([*TURBGEN, *map(str, options), *more], cwd=tmp_path, check=True)
        return scores_in(tmp_path)[-1]

    assert swept("0") == 0
    (tmp_path / "gain").write_text("1")
    assert swept("float(Path('gain').read_text())") == 1
    (tmp_path / "gain").write_text("0")
    assert swept("float(Path('gain').read_text())", "--overwrite") == 0


def test_overwrite_runs_an_adapter_that_reads_a_second_file_again(tmp_path):
    (tmp_path / "adapter.py").write_text(
        f"import runpy, sys\nsys.argv[3] = {str(tmp_path / 'second')!r}\n"
        f"runpy.run_path({str(BLOB_ADAPTER)!r}, run_name='__main__')"
    )
    options = sweep_options(tmp_path, "--model", tmp_path / "adapter.py", "--gamma", 1)
    for threshold, more, score in (100, [], 1), (255, ["--overwrite"], 0):
        (tmp_path / "second").write_text(json.dumps({"threshold": threshold}))
        assert turbgen(*options, *more).exit_code == 0
        assert scores_in(tmp_path)[0] == score


def test_strengths_that_round_alike_get_a_curve_each(tmp_path):
    (tmp_path / "w.pt").write_text(json.dumps({"threshold": 100}))
    ladder = "--gamma", "100.2,100.4", "--range-m", "1000,2000", "--source-range-m", 1000
    turbgen(*sweep_options(tmp_path, "--model", f"{BLOB_ADAPTER},{tmp_path / 'w.pt'}", *ladder))
    ladder = json.loads((tmp_path / "runs/results.json").read_bytes())["ladder"]
    assert (ladder["values"], list(ladder["curves"])) == ([1000, 2000], ["γ = 100.2", "γ = 100.4"])
