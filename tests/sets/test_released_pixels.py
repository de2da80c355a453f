"""Sources whose pixels or times 0.2.0 read otherwise. Its manifests of them are never renewed."""

from pathlib import Path

import pytest
from tiny_sources import read_json, succeed
from tiny_videos import moving, write_clip

from turbgen.sources.source import Source

FIXTURES = Path(__file__).parents[1] / "fixtures/format-2/pixels"
EACH = pytest.mark.parametrize(
    "name", ["tiff-alpha", "grey-12-bits", "colour-10-bits", "pause", "interlaced"]
)


def where(name, out):
    (source,) = (FIXTURES / name).glob("source*")
    return "--source", source, "--out", out


@EACH
def test_a_released_manifest_reproduces_and_resumes(name, tmp_path):
    manifest = FIXTURES / name / "manifest.json"
    for _ in range(2):
        succeed("reproduce", manifest, *where(name, tmp_path), "--name", "again")

    again, released = read_json(tmp_path / "again/manifest.json"), read_json(manifest)
    assert (again["digest"], again["frames"]) == (released["digest"], released["frames"])


@EACH
def test_a_new_set_records_the_third_reading_and_reproduces(name, tmp_path):
    succeed("make-test", "--sim", "geometric", *where(name, tmp_path))
    succeed("reproduce", tmp_path / "test-geometric", *where(name, tmp_path), "--name", "again")

    assert read_json(tmp_path / "again/manifest.json")["recipe"]["reading"] == 3


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_an_ordinary_video_keeps_its_reading_and_so_its_digest(name, tmp_path):
    assert Source(write_clip(tmp_path / name, moving(12))).read("test").reading == 2
