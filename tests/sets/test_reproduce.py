import json
import shutil

import pytest
from tiny_sources import edit_json, fail, pixels, read_json, snapshot, succeed, write_image

from turbgen.sets.render import seeding

FRAME = "data/video-v0-frame-000001-x.jpg"


@pytest.fixture
def copy(source, tmp_path):
    return shutil.copytree(source, tmp_path / "their copy")


@pytest.fixture
def manifest(made, tmp_path):
    return shutil.copyfile(made / "manifest.json", tmp_path / "received.json")


@pytest.fixture
def reproduce(manifest, copy, tmp_path):
    return "reproduce", manifest, "--source", copy, "--out", tmp_path / "theirs"


def test_every_kind_of_set_comes_out_the_same_from_its_manifest(source, copy, tmp_path):
    where = "--source", source, "--out", tmp_path / "ours"
    choices = "--seed", 3, "--split-seed", 4, "--classes", "bike,car", "--boxes", "follow"
    succeed("make-train", "--strength-range", "20,90", "--limit", 5, *choices, *where)
    succeed("make-test", "--preset", "literal", *where)

    for folder in (tmp_path / "ours").iterdir():
        where = "--source", copy, "--out", tmp_path / "theirs"
        assert "digest matches" in succeed("reproduce", folder / "manifest.json", *where)

    assert snapshot(tmp_path / "theirs") == snapshot(tmp_path / "ours")


def test_a_source_that_gives_the_same_pixels_and_labels_matches(reproduce, copy, manifest):
    def renumber_and_extend(coco):
        for entry, key in [(i, "id") for i in coco["images"]] + [
            (a, "image_id") for a in coco["annotations"]
        ]:
            entry[key] += 50
        coco["images"].append({"id": 1, "file_name": "extra.jpg", "width": 1, "height": 1})

    edit_json(copy / "images_thermal_val/coco.json", renumber_and_extend)
    with (copy / "images_thermal_val" / FRAME).open("ab") as file:
        file.write(b"\0")
    manifest.write_text(json.dumps(read_json(manifest), sort_keys=True), encoding="utf-8-sig")

    assert "digest matches" in succeed(*reproduce)


def test_an_altered_frame_is_named(reproduce, copy):
    write_image(copy / "images_thermal_val" / FRAME, pixels(99))

    assert fail(*reproduce).endswith(f"source image differs (1 of the frames):\n  {FRAME}\n")


def test_an_altered_label_is_named(reproduce, copy):
    edit_json(copy / "images_thermal_val/coco.json", lambda coco: coco["annotations"].pop(3))

    assert fail(*reproduce).endswith(f"labels differ (1 of the frames):\n  {FRAME}\n")


def test_a_frame_that_the_source_lacks_is_named(reproduce, copy):
    edit_json(copy / "images_thermal_val/coco.json", lambda coco: coco["images"].pop(1))

    assert f"does not list (1 of the frames):\n  {FRAME}" in fail(*reproduce)


def test_the_needed_revision_is_named(reproduce, manifest, tmp_path):
    edit_json(manifest, lambda content: content["recipe"].update(revision=99))

    assert "needs revision 99 of the geometric simulator" in fail(*reproduce)
    assert not (tmp_path / "theirs").exists()


def test_an_edited_manifest_does_not_match(reproduce, manifest):
    edit_json(manifest, lambda content: content["recipe"].update(seed=1))

    assert "manifest was edited" in fail(*reproduce)


def test_other_pixels_from_the_same_source_point_to_the_libraries(reproduce, monkeypatch):
    rng = seeding._rng
    monkeypatch.setattr(seeding, "_rng", lambda key, name: rng(key, name + "!"))

    message = fail(*reproduce)

    assert "same source frame gives other pixels (6 of the frames)" in message
    assert "numpy" in message


def test_the_original_is_never_replaced_by_a_mismatch(made, manifest, copy):
    write_image(copy / "images_thermal_val" / FRAME, pixels(99))
    before, where = snapshot(made), ("--source", copy, "--out", made.parent)

    assert "1 of its 6 frames would be replaced" in fail("reproduce", manifest, *where)
    assert "holds the manifest" in fail("reproduce", made / "manifest.json", *where)
    assert snapshot(made) == before
