"""Renders the demo against the reference manifests in manifests/demo/."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from turbgen.cli import main
from turbgen.sets.manifest import read_manifest
from turbgen.sets.verify import verify_set

REFERENCES = Path(__file__).parents[2] / "manifests/demo"
SETS = [
    "train-clean",
    "val-clean",
    *(f"train-gamma{gamma}" for gamma in (25, 50, 100, 150)),
    *(f"test-{name}" for name in ("clean", "geometric", "zernike", "p2s")),
]
SMALL = ["--train-videos", "4", "--test-videos", "2", "--frames-per-video", "1", "--jobs", "1"]
REMEDY = "If this is on purpose, raise the revision and run scripts/refresh_demo.py."


def run(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    run("demo", "--out", out, *SMALL)
    return out


@pytest.mark.parametrize("name", SETS)
def test_a_few_frames_have_the_references_pixels_and_labels(small, name):
    def hashes(*manifests):
        return {f.name: (f.pixels_sha256, f.labels_sha256) for m in manifests for f in m.frames}

    # With fewer videos, others are held out for validation.
    kin = ["train-clean", "val-clean"] if name in ("train-clean", "val-clean") else [name]
    reference = hashes(*(read_manifest(REFERENCES / f"{each}.json") for each in kin))
    rendered = hashes(read_manifest(small / name))
    shared = rendered.keys() & reference.keys()

    assert shared
    assert {k: rendered[k] for k in shared} == {k: reference[k] for k in shared}, REMEDY
    assert read_manifest(small / name).recipe == read_manifest(REFERENCES / f"{name}.json").recipe


def test_the_demo_makes_what_the_ordinary_commands_make(small):
    common = ["--source", small / "source", "--out", small, "--jobs", 1]
    output = run("make-train", *common) + run("make-test", *common)

    assert output.count("already whole") == len(SETS)
    assert sorted(path.name for path in small.iterdir()) == sorted([*SETS, "source"])
    assert all(verify_set(small / name).ok for name in SETS)


def test_source_only_renders_no_set(tmp_path):
    run("demo", "--out", tmp_path, "--source-only", *SMALL)

    assert [path.name for path in tmp_path.iterdir()] == ["source"]


@pytest.mark.slow
def test_the_whole_demo_has_the_references_digests(tmp_path):
    run("demo", "--out", tmp_path)
    reference = {path.stem: read_manifest(path).digest for path in REFERENCES.glob("*.json")}

    assert {name: read_manifest(tmp_path / name).digest for name in SETS} == reference, REMEDY
