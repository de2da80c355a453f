from itertools import permutations

import pytest
from labelled_frames import read_source
from tiny_sources import (
    edit_json,
    fail,
    pixels,
    read_json,
    succeed,
    write_coco,
    write_flir,
    write_image,
)

from turbgen.errors import TurbgenError
from turbgen.labels.label import decode_labels
from turbgen.sources.images import read_image
from turbgen.sources.source import Source


@pytest.mark.parametrize(
    "place",
    ["", "FLIR_ADAS_v2", "FLIR_ADAS_v2/images_thermal_train", "FLIR_ADAS_v2/images_thermal_val"],
)
def test_flir_is_found_from_its_parent_itself_or_a_split(tmp_path, place):
    write_flir(tmp_path / "FLIR_ADAS_v2")
    source = Source(tmp_path / place)

    assert [len(source.read(split).frames) for split in ("train", "test")] == [20, 6]


def test_flir_keeps_person_and_car_empty_frames_and_videos_but_no_masks(tmp_path):
    dataset = Source(write_flir(tmp_path)).read("test")

    labels = [decode_labels(frame.labels) for frame in dataset.frames]
    assert [[label.category_id for label in each] for each in labels[2:4]] == [[1, 2], []]
    assert [label.bbox for label in labels[0]] == [(4, 6, 9, 12), (12, 6, 11, 12)]
    assert labels[0][0].segmentation is None
    assert [frame.video_id for frame in dataset.frames] == ["v0"] * 3 + ["v1"] * 3
    assert "Teledyne FLIR" in dataset.terms


def test_a_lone_test_split_is_never_trained_on(tmp_path):
    folder = tmp_path / "images_thermal_val"
    write_coco(folder / "coco.json", ["data/a.jpg", "data/b.jpg"])

    with pytest.raises(TurbgenError, match=r"images_thermal_train.coco\.json is missing"):
        Source(folder).read("train")


def test_another_flir_split_is_used_when_it_is_named(tmp_path):
    write_flir(tmp_path)
    write_coco(tmp_path / "video_thermal_test" / "coco.json", ["data/only.jpg"])

    [frame] = Source(tmp_path / "video_thermal_test").read("test").frames
    assert frame.file_name == "data/only.jpg"


@pytest.mark.parametrize("listed_under", ["thermal_8_bit", "Annotated_thermal_8_bit"])
def test_flir_v1_3_is_read_without_its_burnt_in_boxes(tmp_path, listed_under):
    val = tmp_path / "FLIR_ADAS_1_3" / "val"
    write_coco(val / "thermal_annotations.json", [f"{listed_under}/FLIR_08863.jpeg"])
    write_image(val / "Annotated_thermal_8_bit/FLIR_08863.jpeg", pixels(1))
    write_image(val / "thermal_8_bit/FLIR_08863.jpeg", pixels(2))

    succeed("make-test", "--sim", "clean", "--source", tmp_path, "--out", tmp_path / "out")

    written = read_image(tmp_path / "out/test-clean/images/FLIR_08863.png")
    assert (written == read_image(val / "thermal_8_bit/FLIR_08863.jpeg")).all()
    [frame] = Source(tmp_path, radiometric=True).read("test").frames
    assert frame.pixel_file == "thermal_16_bit/FLIR_08863.tiff"


def write_roboflow(root, **counts):
    def add_dummy_category(coco):
        dummy = {"id": 0, "name": "Thermal-things", "supercategory": "none"}
        coco["categories"] = [dummy, *reversed(coco["categories"])]

    for seed, (split, count) in enumerate(counts.items()):
        names = [f"{split}{index}_jpg.rf.{index:04x}.jpg" for index in range(count)]
        path = write_coco(root / split / "_annotations.coco.json", names, seed=seed)
        edit_json(path, add_dummy_category)
    return root


@pytest.mark.parametrize(
    ("counts", "frames"),
    [({"train": 10, "valid": 3, "test": 2}, [10, 3, 2]), ({"train": 10, "valid": 3}, [9, 1, 3])],
)
def test_roboflow_splits_are_used_for_what_they_are(tmp_path, counts, frames):
    where = "--source", write_roboflow(tmp_path / "export", **counts), "--out", tmp_path
    succeed("make-train", "--sim", "clean", *where)
    succeed("make-test", "--sim", "clean", *where)

    sets = [read_json(tmp_path / f"{s}-clean/annotations.json") for s in ("train", "val", "test")]
    assert [len(coco["images"]) for coco in sets] == frames
    assert [category["name"] for category in sets[0]["categories"]] == ["car", "bike", "person"]
    succeed("reproduce", tmp_path / "val-clean/manifest.json", *where, "--name", "again")


@pytest.mark.parametrize("place", ["", "val", "train"])
def test_roboflows_layout_is_read_with_val_for_valid(tmp_path, place):
    root = write_roboflow(tmp_path, train=3, val=2) / place

    assert [len(read_source(root, split).frames) for split in ("train", "test")] == [3, 2]


@pytest.mark.parametrize("folder", ["", "images"])
def test_label_studios_project_number_is_left_out_of_a_name(tmp_path, folder):
    path = write_coco(tmp_path / "any.json", ["images/7.png"])
    edit_json(path, lambda coco: coco["images"][0].update(file_name="images\\12/7.png"))

    dataset = Source(annotations=path, images=tmp_path / folder).read("test")
    assert dataset.images / dataset.frames[0].pixel_file == tmp_path / "images/7.png"


def test_all_classes_leaves_out_roboflows_dummy(tmp_path):
    source = Source(write_roboflow(tmp_path, train=2), classes=["all"])

    assert source.read("train").classes == ("car", "bike", "person")


def test_sources_that_cannot_be_found_say_what_to_do(tmp_path):
    def message(*where):
        return fail("make-test", "--sim", "clean", *where, "--out", tmp_path / "out")

    assert "no folder" in message("--source", tmp_path / "absent")
    assert "--annotations FILE --images DIR" in message("--source", tmp_path)
    assert "no file" in message("--annotations", tmp_path / "absent.json")
    for both in permutations((("--source", tmp_path), ("--annotations", tmp_path / "a.json"))):
        assert "not both" in message(*both[0], *both[1])
    assert "--images needs --annotations" in message("--images", tmp_path)
    write_flir(tmp_path / "one")
    write_flir(tmp_path / "two")
    assert "several datasets" in message("--source", tmp_path)
    assert not (tmp_path / "out").exists()


def test_hit_uav_is_read(real_data, tmp_path):
    root = real_data / "hit-uav"
    where = "--annotations", root / "annotations/val.json", "--images", root / "val"

    printed = succeed("make-test", "--sim", "clean", *where, "--out", tmp_path)

    assert "25 frames; 75 person, 55 car, 19 bicycle, 2 othervehicle boxes" in printed


@pytest.mark.parametrize(
    ("labels", "folder", "listed_as"),
    [
        ("annotations/instances_val2017.json", "val2017", "a.jpg"),
        ("annotations/instances_default.json", "images/default", "a.jpg"),
        ("annotations/instances_default.json", "images", "a.jpg"),
        ("annotations.json", "images", "a.jpg"),
        ("result.json", "images", "images\\a.jpg"),
        ("result.json", "images", "images/1/a.jpg"),
        ("result.json", "images", "..\\..\\label-studio\\media\\upload\\4\\a.jpg"),
    ],
)
def test_other_tools_coco_is_found_from_its_folder_or_file(tmp_path, labels, folder, listed_as):
    written = write_coco(tmp_path / folder / "labels.json", ["a.jpg"])
    edit_json(written, lambda coco: coco["images"][0].update(file_name=listed_as))
    (tmp_path / labels).parent.mkdir(exist_ok=True)
    written.rename(tmp_path / labels)

    for place in (tmp_path, tmp_path / labels):
        dataset = Source(place).read("test")
        assert dataset.images / dataset.frames[0].pixel_file == tmp_path / folder / "a.jpg"


def test_label_studios_export_is_read_on_the_machine_that_holds_its_uploads(tmp_path):
    write_image(upload := tmp_path / "media/upload/1/a.jpg", pixels(0))
    written = write_coco(tmp_path / "export/images/labels.json", ["a.jpg"])
    edit_json(written, lambda coco: coco["images"][0].update(file_name=str(upload)))
    written.rename(tmp_path / "export/result.json")

    assert Source(tmp_path / "export").read("test").frames[0].file_name == "images/a.jpg"
