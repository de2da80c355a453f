"""Manifests that a release wrote give their digests for ever. The fixtures are never renewed."""

from pathlib import Path

import pytest
from tiny_sources import read_json, succeed

from turbgen.sets.manifest import read_manifest

FIXTURES = Path(__file__).parents[1] / "fixtures"
MANIFESTS = sorted(FIXTURES.glob("format-*/manifests/*.json"))


@pytest.mark.parametrize("path", MANIFESTS, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_a_released_manifest_is_intact_and_reproduces(path, tmp_path):
    sources = FIXTURES / "format-1" / "sources"
    source = sources / ("awkward" if path.stem.startswith("awkward") else "streets")
    if path.stem.startswith("deep-clip"):
        source = FIXTURES / "format-2" / "sources" / "deep-clip"
    released = read_json(path)

    succeed("reproduce", path, "--source", source, "--out", tmp_path, "--name", "again")

    assert read_manifest(path).is_intact()
    assert released["digest"] in succeed("verify", tmp_path / "again")
    again = read_json(tmp_path / "again" / "manifest.json")
    assert again["recipe"] == released["recipe"]
    assert again["frames"] == released["frames"]
    assert again["files"]["annotations.json"] == released["files"]["annotations.json"]


@pytest.mark.parametrize(("version", "count"), [(1, 19), (2, 20)])
def test_each_format_has_its_fixtures(version, count):
    assert sum(f"format-{version}" in path.parts for path in MANIFESTS) == count
