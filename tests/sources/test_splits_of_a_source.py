"""What must hold between the splits that a source comes with."""

import pytest
from tiny_sources import edit_json, pixels, read_json, succeed, write_coco, write_image

from turbgen.errors import TurbgenError
from turbgen.sources.source import Source

ROBOFLOW = "_annotations.coco.json"


def test_splits_that_list_their_classes_differently_number_them_alike(tmp_path):
    def reordered_with_no_bikes(coco):
        person, bike, car = coco["categories"]
        coco["categories"] = [car, person]
        coco["annotations"] = [a for a in coco["annotations"] if a["category_id"] != bike["id"]]

    for seed, split in enumerate(("train", "valid", "test")):
        path = write_coco(tmp_path / "source" / split / ROBOFLOW, [f"{split}.png"], seed=seed)
        if split != "train":
            edit_json(path, reordered_with_no_bikes)
    where = "--source", tmp_path / "source", "--out", tmp_path
    succeed("make-train", "--sim", "clean", *where)
    succeed("make-test", "--sim", "clean", *where)

    for split in ("train", "val", "test"):
        coco = read_json(tmp_path / f"{split}-clean/annotations.json")
        assert [each["name"] for each in coco["categories"]] == ["person", "bike", "car"]
    # A box's width tells its class in the source.
    assert [(a["category_id"], a["bbox"][2]) for a in coco["annotations"]] == [(1, 9), (3, 11)]
    succeed("reproduce", tmp_path / "test-clean/manifest.json", *where, "--name", "again")


def test_a_real_class_0_keeps_its_place_beside_a_split_that_counts_from_1(tmp_path):
    def converted(coco, shift):
        for annotation in coco["annotations"]:
            annotation["category_id"] -= shift
        for category in coco["categories"]:
            category.update(id=category["id"] - shift, supercategory="none")

    for split, shift in {"train": 1, "test": 0}.items():
        path = write_coco(tmp_path / split / ROBOFLOW, [f"{split}.png"])
        edit_json(path, lambda coco, shift=shift: converted(coco, shift))

    for split in ("train", "test"):
        assert Source(tmp_path).read(split).classes == ("person", "bike", "car")


def test_pooling_refuses_class_ids_that_are_off_by_one(tmp_path):
    def count_names_from_0(coco):
        for category in coco["categories"]:
            category["id"] -= 1

    for split in ("train", "valid"):
        edit_json(write_coco(tmp_path / split / ROBOFLOW, [f"{split}.png"]), count_names_from_0)

    with pytest.raises(TurbgenError, match="count from 0 or from 1"):
        Source(tmp_path).read_all()


def test_pooling_takes_a_frame_that_two_splits_list_once(tmp_path):
    for number in range(4):
        write_image(tmp_path / f"{number}.png", pixels(number))
        (tmp_path / f"{number}.txt").write_text("0 0.5 0.5 0.25 0.25\n")
    (tmp_path / "train.txt").write_text("0.png\n1.png\n2.png\n")
    (tmp_path / "val.txt").write_text("2.png\n3.png\n")
    (tmp_path / "data.yaml").write_text("train: train.txt\nval: val.txt\nnames: [car]\n")

    dataset = Source(tmp_path).read_all()

    assert [frame.labels.count(b"bbox") for frame in dataset.frames] == [1, 1, 1, 1]
    assert not dataset.notes
