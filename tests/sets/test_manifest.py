import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from doc_examples import python_example
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_sources import edit_json, fail, read_json, snapshot, succeed

from turbgen.errors import TurbgenError
from turbgen.sets.manifest import decode_manifest, read_manifest
from turbgen.sets.render.seeding import Streams
from turbgen.simulators import Chain, Frame, Stage

# Written by the first release, and never to be written again.
FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
SET = FIXTURES / "test-geometric"
DIGEST = "1a72aeae20da83ca1ad15713e75aabaa8130f05755cced1607867118710e5825"

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def test_the_format_1_set_still_verifies():
    assert f"ok, 3 frames, digest {DIGEST}" in succeed("verify", SET)
    assert read_manifest(SET).compute_digest() == DIGEST


def test_the_format_1_archive_still_unpacks_and_packs_alike(tmp_path):
    succeed("unpack", FIXTURES / "sets.tar", "--out", tmp_path)
    succeed("pack", SET, "-o", tmp_path / "again.tar")

    assert snapshot(tmp_path / SET.name) == snapshot(SET)
    assert (tmp_path / "again.tar").read_bytes() == (FIXTURES / "sets.tar").read_bytes()


def test_the_manuals_own_code_arrives_at_the_digest(made, monkeypatch):
    for folder in (SET, made):
        monkeypatch.chdir(folder)
        names = {}
        exec(python_example("docs/manifest.md", "The digest"), names)
        assert names["digest"] == read_manifest(folder).digest


def test_the_checksum_is_the_documented_one():
    text, checksum = (SET / "manifest.json").read_bytes(), read_manifest(SET).checksum
    compact = re.sub(rb'("(?:[^"\\]|\\.)*")|\s', rb"\1", text.replace(checksum.encode(), b""))

    assert hashlib.sha256(compact).hexdigest() == checksum


def test_each_stages_streams_are_the_documented_ones():
    entropies = []

    @dataclass(frozen=True)
    class Spy(Stage):
        name = "spy"
        gamma: float = 100.0

        def apply(self, pixels, shot):
            entropies.extend(r.bit_generator.seed_seq.entropy for r in (shot.rng, shot.clip_rng))
            return Frame(pixels)

    frame = SimpleNamespace(file_name="data/a.jpg", video_id="v", clip="v", number=0)
    Streams(Chain([Spy(), Spy()]), 3, "test").render(np.zeros((2, 2)), frame)

    key = b'[3,{"gamma":100,"name":"spy"},"test"]'
    ends = b"data/a.jpg", b"\0clip/v", b"+data/a.jpg", b"+\0clip/v"
    assert entropies == [int(hashlib.sha256(key + end).hexdigest(), 16) for end in ends]


def test_a_newer_format_is_refused_by_every_command(made, command, source, tmp_path):
    edit_json(made / "manifest.json", lambda content: content.update(format=99, frames="new"))
    before = snapshot(made)

    for arguments in (
        command,
        ("verify", made),
        ("pack", made, "-o", tmp_path / "a.tar"),
        ("reproduce", made / "manifest.json", "--source", source, "--out", tmp_path),
    ):
        assert "has manifest format 99" in fail(*arguments)
    assert snapshot(made) == before


@pytest.mark.parametrize("path", ["../../a.png", "/a.png", "..\\a.png"])
@pytest.mark.parametrize("where", ["name", "source", "files"])
def test_a_manifest_may_name_nothing_outside_its_folder(where, path):
    content = read_json(SET / "manifest.json")
    if where == "files":
        content["files"][path] = "0" * 64
    else:
        content["frames"][0][where] = path

    with pytest.raises(TurbgenError, match="leaves its folder"):
        decode_manifest(json.dumps(content).encode(), SET)


def places(value, path=()):
    if not isinstance(value, dict | list):
        return [path]
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return [place for key, item in items for place in places(item, (*path, key))]


@settings(seeded, max_examples=300)
@given(st.data(), st.none() | st.integers(2, 2**70) | st.floats(1e-9, 0.9) | st.text(min_size=7))
def test_any_changed_value_is_refused_or_breaks_the_checksum(data, value):
    content = node = read_json(SET / "manifest.json")
    *parents, key = data.draw(st.sampled_from(places(content)))
    for parent in parents:
        node = node[parent]
    unchanged, node[key] = node[key] == value, value
    try:
        assert decode_manifest(json.dumps(content).encode(), SET).is_intact() == unchanged
    except TurbgenError:
        assert not unchanged


@seeded
@given(
    st.text(),
    st.integers(0, 2**63),
    st.floats(0, 1e6),
    st.dictionaries(st.text(), st.text(), max_size=3),
)
def test_a_manifest_survives_writing_and_only_its_recipe_moves_the_digest(
    text, seed, gamma, libraries
):
    replace, old = msgspec.structs.replace, read_manifest(SET)
    frames = [replace(frame, video_id=text, strength=gamma) for frame in old.frames]
    same_set = replace(old, frames=frames, libraries=libraries).sealed()
    recipe = replace(old.recipe, seed=seed, simulator=old.recipe.simulator | {"gamma": gamma})
    other = replace(same_set, recipe=recipe).sealed()

    read = decode_manifest(other.encode(), SET)

    assert read == other
    assert read.is_intact()
    assert same_set.digest == DIGEST
    assert (other.digest == DIGEST) == (recipe == old.recipe)
