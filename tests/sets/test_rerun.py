"""Running a command on a folder that already holds something."""

import shutil

import msgspec
import pytest
from tiny_sources import (
    edit_json,
    fail,
    invoke,
    pixels,
    replacing,
    snapshot,
    stamps,
    succeed,
    write_coco,
    write_image,
)

from turbgen.files import locked
from turbgen.sets.manifest import read_manifest
from turbgen.simulators import Geometric


def frame(folder, index=0):
    return sorted((folder / "images").iterdir())[index]


def source_frame(source, index):
    return sorted((source / "images_thermal_val/data").iterdir())[index]


def rewritten(before, folder):
    return len(stamps(folder / "images").items() - before.items())


def test_a_whole_set_is_left_alone_even_if_other_libraries_made_it(made, command):
    old = msgspec.structs.replace(read_manifest(made), libraries={"numpy": "0.1"})
    (made / "manifest.json").write_bytes(old.sealed().encode())
    before = stamps(made), stamps(made / "images")

    assert "already whole" in succeed(*command)
    assert (stamps(made), stamps(made / "images")) == before


def test_verify_lists_missing_changed_and_unexpected_files(made):
    changed, missing = frame(made, 0), frame(made, 1)
    changed.write_bytes(changed.read_bytes()[:-1] + b"\0")
    missing.unlink()
    (made / "images" / "labels.cache").touch()

    result = invoke("verify", made)

    assert result.exit_code == 1
    assert [line.strip() for line in result.stdout.splitlines()[1:]] == [
        f"missing: images/{missing.name}",
        f"changed: images/{changed.name}",
        "unexpected: images/labels.cache",
    ]


def test_verify_checks_every_set_and_fails_if_any_does(made, tmp_path):
    result = invoke("verify", tmp_path / "absent", tmp_path, made)

    assert result.exit_code == 1
    assert f"{made}: ok, 6 frames" in result.stdout
    assert "no set or manifest" in result.stderr
    assert "unfinished or not a set" in result.stderr


# What is done to the set, and how many frames it then takes to repair it.
DAMAGE = {
    "frame deleted": (lambda f: frame(f).unlink(), 1),
    "frames swapped": (lambda f: shutil.copy(frame(f, 0), frame(f, 1)), 1),
    "images deleted": (lambda f: shutil.rmtree(f / "images"), 6),
    "card edited": (lambda f: (f / "README.md").write_text("mine"), 0),
    "annotations cut": (lambda f: (f / "annotations.json").write_text("{"), 0),
    "manifest deleted": (lambda f: (f / "manifest.json").unlink(), 6),
    "manifest cut": (lambda f: (f / "manifest.json").write_text("{"), 6),
    "manifest edited": (
        lambda f: edit_json(f / "manifest.json", lambda m: m["frames"][0].update(id=9)),
        6,
    ),
}


@pytest.mark.parametrize("boxes", ["keep", "follow"])
@pytest.mark.parametrize("kind", DAMAGE)
def test_running_again_repairs_a_damaged_set(command, tmp_path, kind, boxes):
    command, folder = (*command, "--boxes", boxes), tmp_path / "out/test-geometric"
    succeed(*command)
    whole, before = snapshot(folder), stamps(folder / "images")
    damage, frames = DAMAGE[kind]
    damage(folder)
    fail("verify", folder)

    if kind in ("frame deleted", "images deleted"):
        succeed(*command)
    else:  # It may be the user's own edit.
        damaged = snapshot(folder)
        assert "--overwrite" in fail(*command)
        assert snapshot(folder) == damaged
        succeed(*command, "--overwrite")

    assert snapshot(folder) == whole
    assert rewritten(before, folder) == (
        6 if (kind, boxes) == ("annotations cut", "follow") else frames
    )


def renumber(coco):
    for entry in coco["images"]:
        entry["id"] += 1
    for entry in coco["annotations"]:
        entry["image_id"] += 1


# What is done to the source's JSON, and how many frames are then rendered again.
EDITS = {
    "box moved": (
        lambda coco: coco["annotations"][0].update(bbox=[1, 1, 9, 12], segmentation=[]),
        1,
    ),
    "box deleted": (lambda coco: coco["annotations"].pop(0), 1),
    "video renamed": (lambda coco: coco["images"][0].update(extra_info={"video_id": "z"}), 1),
    "frame removed": (lambda coco: coco["images"].pop(), 0),
    "ids renumbered": (renumber, 0),
    "licence added": (lambda coco: coco["licenses"].append({"id": 1, "name": "CC0"}), 0),
    "pixels changed": (None, 1),
}


@pytest.mark.parametrize("boxes", ["keep", "follow"])
@pytest.mark.parametrize("kind", EDITS)
def test_a_changed_source_is_never_served_stale(command, source, tmp_path, kind, boxes):
    command, folder = (*command, "--boxes", boxes), tmp_path / "out/test-geometric"
    succeed(*command)
    old, before = snapshot(folder), stamps(folder / "images")
    edit, frames = EDITS[kind]
    if edit:
        edit_json(source / "images_thermal_val/coco.json", edit)
    else:
        write_image(source_frame(source, 2), pixels(99))

    if kind != "licence added":
        assert "of its 6 frames would" in fail(*command)
        assert snapshot(folder) == old
    succeed(*command, *([] if kind == "licence added" else ["--overwrite"]))

    succeed(*command, "--name", "fresh")
    assert snapshot(folder) == snapshot(folder.with_name("fresh")) != old
    assert rewritten(before, folder) == frames


def test_bad_images_are_listed_and_the_finished_frames_kept(command, source, tmp_path):
    paths = [source_frame(source, index) for index in (0, 2, 4)]
    originals = [path.read_bytes() for path in paths]
    paths[0].unlink()
    paths[1].write_bytes(b"")
    paths[2].write_bytes(originals[2][:-200])
    folder = tmp_path / "out/test-geometric"

    message = fail(*command)

    for path, cause in zip(paths, ["missing", "empty", "truncated"], strict=True):
        assert f"{path.name}: {cause}" in message
    assert "unfinished" in fail("verify", folder)
    for path, original in zip(paths, originals, strict=True):
        path.write_bytes(original)
    assert "kept 3 finished frames" in succeed(*command)
    succeed("verify", folder)


def test_a_source_gone_bad_leaves_a_finished_set_finished(made, command, source):
    before = snapshot(made)
    source_frame(source, 0).write_bytes(b"not an image")

    assert source_frame(source, 0).name in fail(*command)
    assert snapshot(made) == before


def test_no_set_is_begun_if_no_image_is_found(command, source, tmp_path):
    shutil.rmtree(source / "images_thermal_val/data")

    assert "check --source or --images" in fail(*command)
    assert snapshot(tmp_path / "out") == {}


@pytest.mark.parametrize(
    "name", ["notes.txt", "README.md", "annotations.json", "manifest.json", "images/a.png"]
)
def test_a_users_folder_is_never_written_to(command, tmp_path, name):
    path = tmp_path / "out/test-geometric" / name
    path.parent.mkdir(parents=True)
    path.write_text("{}")
    before = snapshot(tmp_path / "out")

    assert f"did not write: {name}" in fail(*command, "--sim", "clean")
    assert snapshot(tmp_path / "out") == before


def test_a_set_with_a_users_file_in_it_is_not_repaired(made, command):
    frame(made).rename(made / "images/mine.png")

    assert "did not write: images/mine.png" in fail(*command)


def test_another_source_does_not_replace_a_set(made, command, tmp_path):
    before = snapshot(made)
    other = write_coco(tmp_path / "other/coco.json", ["a.png"])

    message = fail(*replacing(command, "--source", other), "--classes", "person,car")

    assert "6 of its 6 frames would be deleted" in message
    assert snapshot(made) == before


def test_overwrite_replaces_another_recipe_but_no_file_of_the_users(made, command):
    (made / "notes.txt").write_text("mine")
    assert "did not write: notes.txt" in fail(*command, "--seed", 1, "--limit", 2, "--overwrite")
    (made / "notes.txt").unlink()

    succeed(*command, "--seed", 1, "--limit", 2, "--overwrite")

    succeed(*command, "--seed", 1, "--limit", 2, "--name", "fresh")
    assert snapshot(made) == snapshot(made.with_name("fresh"))


def test_another_revision_of_the_simulator_is_another_recipe(made, command, monkeypatch):
    revision = Geometric().revision
    monkeypatch.setattr(Geometric, "revision", revision + 1)

    assert f"revision is {revision}, not {revision + 1}" in fail(*command)


def test_an_unfinished_set_is_not_resumed_with_another_recipe(command, source):
    source_frame(source, 0).unlink()
    fail(*command)

    assert "seed is 0, not 1" in fail(*command, "--seed", 1)


def test_a_run_that_wrote_no_frame_leaves_the_folder_free(command, source, tmp_path):
    original = source_frame(source, 0).read_bytes()
    source_frame(source, 0).write_bytes(b"")
    fail(*command, "--limit", 1)
    source_frame(source, 0).write_bytes(original)

    succeed(*command)
    succeed("verify", tmp_path / "out/test-geometric")


def test_a_second_run_on_one_folder_is_refused(made, command):
    with locked(made):
        assert "Another run is writing" in fail(*command)
        assert "Another run is writing" in fail(*command)
    succeed(*command)
