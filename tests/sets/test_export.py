import errno
import filecmp
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from evaluation.blob_scenes import edit_labels, render_clean, turbgen, write_source

from turbgen.files import locked
from turbgen.sets.reader import read_set
from turbgen.sets.verify import verify_set


@pytest.fixture
def sets(tmp_path):
    return render_clean(write_source(tmp_path / "source", videos=3), tmp_path / "sets")


def export(out, *folders):
    return turbgen("export", *folders, "--format", "yolo", "--out", out)


def data_of(out):
    return yaml.safe_load((out / "data.yaml").read_text("utf-8"))


def test_sets_take_their_roles_and_labels_give_back_the_boxes(sets, tmp_path):
    out = tmp_path / "yolo"
    assert export(out, *sets.glob("*-clean")).stdout.strip() == str(out / "data.yaml")
    assert data_of(out) == {
        **{role: [f"{role}-clean/images"] for role in ("train", "val", "test")},
        **{"nc": 2, "names": ["person", "car"]},
    }
    coco = read_set(sets / "test-clean").coco
    for image in coco["images"]:
        name = Path(image["file_name"])
        assert filecmp.cmp(*(each / "test-clean/images" / name for each in (out, sets)), False)
        rows = np.loadtxt(out / "test-clean/labels" / name.with_suffix(".txt"))
        centre, size = rows[:, 1:3] * (64, 48), rows[:, 3:] * (64, 48)
        boxes = [box for box in coco["annotations"] if box["image_id"] == image["id"]]
        assert np.hstack([centre - size / 2, size]) == pytest.approx(
            np.array([box["bbox"] for box in boxes]), abs=1e-3
        )
        assert rows[:, 0].tolist() == [int(width > height) for width, height in size]


def test_test_frames_never_stand_in_for_validation_while_training(sets, tmp_path):
    export(tmp_path / "a", sets / "train-clean", sets / "test-clean")
    assert data_of(tmp_path / "a")["val"] is None
    export(tmp_path / "b", sets / "test-clean")
    assert data_of(tmp_path / "b")["val"] == ["test-clean/images"]


def test_training_on_validation_frames_is_refused(sets, tmp_path):
    done = export(
        tmp_path / "yolo",
        sets / "train-clean",
        "--val",
        shutil.copytree(sets / "train-clean", tmp_path / "copy"),
    )
    assert "shares 2 frames" in done.stderr and not (tmp_path / "yolo").exists()


def test_crowds_are_left_out_and_awkward_class_names_stay_text(tmp_path):
    def edit(coco):
        coco["categories"] = [{"id": 1, "name": "no"}, {"id": 3, "name": "a: [b] #ü"}]
        coco["annotations"][0]["iscrowd"] = coco["annotations"][1]["iscrowd"] = 1

    source = write_source(tmp_path / "source", videos=3)
    for split in ("train", "val"):
        edit_labels(source, split, edit)
    sets = render_clean(source, tmp_path / "sets", classes=("no", "a: [b] #ü"))
    assert "Left out 2" in export(tmp_path / "yolo", sets / "test-clean").stderr
    assert (tmp_path / "yolo/test-clean/labels/val-0.txt").read_text() == ""
    assert data_of(tmp_path / "yolo")["names"] == ["no", "a: [b] #ü"]


def test_sets_of_one_name_stay_apart_and_other_classes_are_refused(sets, tmp_path):
    twin = render_clean(tmp_path / "source", tmp_path / "twin")
    export(tmp_path / "yolo", sets / "test-clean", twin / "test-clean")
    assert data_of(tmp_path / "yolo")["test"] == ["test-clean/images", "test-clean-2/images"]
    swapped = render_clean(tmp_path / "source", tmp_path / "swapped", classes=("car", "person"))
    done = export(tmp_path / "yolo", sets / "test-clean", swapped / "test-clean")
    assert "has the classes" in done.stderr


def test_caches_land_in_the_export_and_exporting_again_clears_them(sets, tmp_path):
    out = tmp_path / "yolo"
    export(out, sets / "test-clean", sets / "val-clean")
    image = (out / "test-clean/images/val-0.png").resolve()
    caches = [image.with_suffix(".npy"), image.parents[1] / "labels.cache"]
    for cache in caches:
        cache.write_text("stale")
    assert verify_set(sets / "test-clean").ok
    assert export(out, sets / "test-clean").exit_code == 0
    assert not any(path.exists() for path in [*caches, out / "val-clean"])
    assert verify_set(sets / "val-clean").ok


@pytest.mark.parametrize(
    "name",
    [
        "notes.txt",
        "data.yaml",
        "test-clean/labels/val-0.txt",
        "runs/embeddings.npy",
        "test-clean/images/val-0.png",
        "project/.git/HEAD",
        "models/.cache/weights",
    ],
)
@pytest.mark.parametrize("exported_before", [False, True])
def test_foreign_and_edited_files_are_never_overwritten(sets, tmp_path, name, exported_before):
    out = tmp_path / "yolo"
    if exported_before:
        export(out, sets / "test-clean")
    (out / name).parent.mkdir(parents=True, exist_ok=True)
    (out / name).write_text("mine")
    done = export(out, sets / "test-clean")
    assert done.exit_code == 1 and str(out / name) in done.stderr
    assert (out / name).read_text() == "mine"


@pytest.mark.parametrize("out", ["test-clean", "test-clean/yolo", "val-clean/yolo", "."])
def test_an_export_never_goes_into_or_over_a_set(sets, out):
    assert export(sets / out, sets / "test-clean").exit_code == 1
    assert verify_set(sets / "test-clean").ok and verify_set(sets / "val-clean").ok


def refuse_hard_links(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(Path, "hardlink_to", refuse)


def test_another_disk_gets_symbolic_links_to_single_files(sets, tmp_path, monkeypatch):
    refuse_hard_links(monkeypatch)
    for _ in range(2):
        assert export(tmp_path / "yolo", sets / "test-clean", "--link").exit_code == 0
    links = [path for path in (tmp_path / "yolo").rglob("*") if path.is_symlink()]
    assert len(links) == 3 and all(link.is_file() for link in links)


def test_a_role_that_is_named_replaces_the_set_s_own(sets, tmp_path):
    export(
        tmp_path / "yolo", sets / "train-clean", sets / "test-clean", "--val", sets / "test-clean"
    )
    assert data_of(tmp_path / "yolo")["test"] is None


def test_a_second_run_into_one_folder_is_refused(sets, tmp_path):
    with locked(tmp_path / "yolo"):
        assert "Another run is writing" in export(tmp_path / "yolo", sets / "test-clean").stderr


def test_an_edit_to_an_exported_frame_leaves_the_set_whole(sets, tmp_path):
    export(tmp_path / "yolo", sets / "test-clean")
    (tmp_path / "yolo/test-clean/images/val-0.png").write_bytes(b"edited in place")
    assert verify_set(sets / "test-clean").ok


def test_a_renamed_test_set_is_not_trained_on(sets, tmp_path):
    export(tmp_path / "yolo", (sets / "test-clean").rename(sets / "mwir"))
    assert data_of(tmp_path / "yolo")["train"] is None


def test_a_missing_image_is_named_before_anything_is_written(sets, tmp_path):
    (sets / "test-clean/images/val-1.png").unlink()
    assert "missing: images/val-1.png" in export(tmp_path / "yolo", sets / "test-clean").stderr
    assert not (tmp_path / "yolo").exists()
