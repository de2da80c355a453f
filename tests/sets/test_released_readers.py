"""Sources that 0.2.0 read otherwise, or that are now refused, still reproduce its manifests."""

from pathlib import Path

import pytest
from tiny_sources import invoke, read_json, succeed

FIXTURES = Path(__file__).parents[1] / "fixtures/format-2/readers"
NAMES = ["coco-val", "mot", "mot-seqinfo", "mot-size", "voc", "yolo-path", "yolo-rows"]


@pytest.mark.parametrize("name", NAMES)
def test_a_manifest_is_read_by_its_own_rules_and_a_new_set_by_the_latest(tmp_path, name):
    source = FIXTURES / name / ("source/val" if name == "coco-val" else "source")
    manifest, where = FIXTURES / name / "manifest.json", ("--source", source, "--out", tmp_path)

    succeed("reproduce", manifest, *where, "--name", "again")
    assert read_json(tmp_path / "again/manifest.json")["digest"] == read_json(manifest)["digest"]

    is_refused = invoke("make-test", "--sim", "clean", *where).exit_code != 0
    assert is_refused == (name in ("mot-size", "yolo-rows"))
    assert is_refused or read_json(tmp_path / "test-clean/manifest.json")["recipe"]["reading"] == 3
