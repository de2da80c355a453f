"""Files as users have them give the right labels and pixels, through the commands."""

import io
import json
import os
import subprocess
import tarfile
import zlib

import numpy as np
import pytest
import yaml
from PIL import Image
from tiny_sources import (
    TURBGEN,
    fail,
    invoke,
    pixels,
    read_json,
    snapshot,
    succeed,
    write_image,
)

from turbgen.sets.manifest import read_manifest
from turbgen.sets.render import frames as rendering
from turbgen.sources import images
from turbgen.sources.images import read_image

BOX = [8, 8, 16, 24]


def write(folder, *annotations, names=("person", "car"), image=None, entry=None, file="a.png"):
    """One frame. Annotations and the image's entry get what they lack."""
    image = pixels(0, (48, 64)) if image is None else image
    write_image(folder / file, image)
    coco = {
        "images": [{"id": 1, "file_name": file} | (entry or {})],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": BOX} | a for a in annotations],
        "categories": [{"id": id_, "name": name} for id_, name in enumerate(names, 1)],
    }
    (folder / "labels.json").write_text(json.dumps(coco))
    return folder / "labels.json"


def make(path, *options, sim="clean"):
    out = path.parent / "out"
    printed = succeed("make-test", "--sim", sim, "--annotations", path, "--out", out, *options)
    return out / f"test-{sim}", printed


def labels_of(folder):
    return read_json(folder / "annotations.json")["annotations"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"bbox": [24, 32, -16, -24]}, {"bbox": BOX, "area": 384}),
        ({"bbox": [12, 20, 40, 8], "attributes": {"rotation": 90.0}}, {"bbox": [28, 4, 8, 40]}),
        (
            {"bbox": [20, 14, 20, 20], "attributes": {"rotation": 45}},
            {"bbox": [15.858, 9.858, 28.284, 28.284]},
        ),
        ({"area": 1}, {"area": 384}),
        ({"area": 0.125}, {"area": 384}),
        ({"area": 64 * 48}, {"area": 384}),
        ({"area": 90}, {"area": 90}),
        ({"ignore": 1}, {"iscrowd": 1}),
        ({"ignore": True}, {"iscrowd": 1}),
        ({"ignore": 0, "iscrowd": 0.0}, {"iscrowd": 0}),
        ({"iscrowd": 1.0}, {"iscrowd": 1}),
        ({"bbox": None, "segmentation": [[8, 8, 24, 8, 24, 32, 8, 32]]}, {"bbox": BOX}),
        ({"bbox": [], "segmentation": [[8, 8, 24, 8, 20, 32]]}, {"bbox": BOX}),
        (
            {"bbox": None, "segmentation": {"size": [48, 64], "counts": [50, 3, 48 * 64 - 53]}},
            {"bbox": [1, 2, 1, 3]},
        ),
        ({"track_id": 7}, {"track_id": 7}),
        ({"attributes": {"track_id": 0}}, {"track_id": 0}),
    ],
)
def test_a_label_means_what_its_tool_meant(tmp_path, given, expected):
    path = write(tmp_path, given)
    folder, _ = make(path)

    [label] = labels_of(folder)
    assert {key: label[key] for key in expected} == expected
    succeed("reproduce", folder / "manifest.json", "--annotations", path, "--out", tmp_path)


def test_tracks_and_frame_numbers_survive_turbulence(tmp_path):
    path = write(tmp_path, {"track_id": 3}, entry={"video_id": "v", "frame_id": 12})
    folder, _ = make(path, sim="geometric")

    assert read_json(folder / "annotations.json")["images"][0]["frame_id"] == 12
    [label] = labels_of(folder)
    assert (label["track_id"], label["bbox"] != BOX) == (3, True)


@pytest.mark.parametrize("region", [{"ignore": 1}, {"category_id": 3}])
def test_an_ignored_region_is_neither_missed_nor_wrongly_found(tmp_path, region):
    region = region | {"bbox": [40, 8, 16, 24]}
    folder, printed = make(write(tmp_path, {}, region, names=("person", "car", "DontCare")))
    found = [{"image_id": 1, "category_id": 1, "bbox": BOX, "score": 0.5}]

    assert "1 person, 0 car boxes" in printed
    for detections in (found, [*found, found[0] | {"bbox": region["bbox"], "score": 0.9}]):
        (tmp_path / "found.json").write_text(json.dumps(detections))
        scores = json.loads(succeed("score", folder, tmp_path / "found.json", "--json"))
        assert scores["AP"] == pytest.approx(1)


def test_a_box_that_is_listed_twice_need_be_found_only_once(tmp_path):
    folder, printed = make(write(tmp_path, {}, {}))
    found = [{"image_id": 1, "category_id": 1, "bbox": BOX, "score": 0.5}]
    (tmp_path / "found.json").write_text(json.dumps(found))

    assert "2 person, 0 car boxes (1 exact repeats" in printed
    scores = json.loads(succeed("score", folder, tmp_path / "found.json", "--json"))
    assert scores["AP"] == pytest.approx(1)


def test_every_class_is_kept_and_any_left_out_are_counted(tmp_path):
    path = write(tmp_path, {}, {"category_id": 2}, {"category_id": 75}, names=("truck", "bus"))

    assert "1 truck, 1 bus boxes (1 of other classes left out)" in make(path)[1]
    assert "1 bus boxes (2 of other classes left out)" in make(path, "--classes=bus", "--name=b")[1]


@pytest.mark.parametrize(
    "name", ["/home/ada/project/images/a.png", "..\\..\\media\\4\\a.png", "C:\\data\\a.png"]
)
def test_a_path_from_another_machine_is_found_in_the_images_folder(tmp_path, name):
    path = write(tmp_path, {}, file="images/a.png", entry={"file_name": name})

    folder, _ = make(path, "--images", tmp_path / "images")

    assert read_manifest(folder).frames[0].source == "a.png"


def test_such_a_path_is_refused_if_two_files_fit_or_only_one_outside(tmp_path):
    outside = tmp_path / "secret/a.png"
    path = write(tmp_path, {}, file="secret/a.png", entry={"file_name": str(outside)})
    (folder := tmp_path / "images").mkdir()
    command = "make-test", "--annotations", path, "--images", folder, "--out", tmp_path / "out"

    assert "no file there fits" in fail(*command)
    write_image(folder / "a.png", pixels(0))
    write_image(folder / "secret/a.png", pixels(1))
    assert "both secret/a.png and a.png" in fail(*command)


def test_kaists_names_find_the_thermal_frame(tmp_path):
    entry = {"file_name": None, "im_name": "set01/V000/I00001"}
    path = write(tmp_path, {}, file="set01/V000/lwir/I00001.png", entry=entry)
    write_image(tmp_path / "set01/V000/visible/I00001.png", pixels(1, (48, 64, 3)))

    [frame] = read_manifest(make(path)[0]).frames

    assert (frame.source, frame.video_id) == ("set01/V000/lwir/I00001.png", "set01/V000")


@pytest.mark.parametrize(
    ("labels", "folder", "name"),
    [
        ("annotations/instances_default.json", "images/default", "a.png"),
        ("annotations/instances_default.json", "images", "a.png"),
        ("annotations/instances_val2017.json", "val2017", "a.png"),
        ("result.json", "images", "images/a.png"),
        ("annotations.json", "images", "a.png"),
    ],
)
def test_other_tools_coco_trees_are_found(tmp_path, labels, folder, name):
    path = write(tmp_path, {}, file=f"{folder}/a.png", entry={"file_name": name})
    (tmp_path / labels).parent.mkdir(exist_ok=True)
    path.rename(tmp_path / labels)

    printed = succeed("make-test", "--sim", "clean", "--source", tmp_path, "--out", tmp_path / "o")

    assert "1 frame; 1 person" in printed


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_turns_a_frame_with_alpha_as_it_turns_one_without(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    for name, channels in (("rgb.png", 3), ("rgba.png", 4), ("rgb.jpg", 3)):
        Image.fromarray(pixels(0, (6, 9, 4))[..., :channels]).save(tmp_path / name, exif=exif)
        assert images.image_size(tmp_path / name) == read_image(tmp_path / name).shape[1::-1]

    assert np.array_equal(
        read_image(tmp_path / "rgba.png")[..., :3], read_image(tmp_path / "rgb.png")
    )


def test_a_hot_target_keeps_its_size_in_8_bits(tmp_path):
    image = np.random.default_rng(0).normal(7000, 5, (256, 320)).astype(np.uint16)
    image[100:108, 150:158] = 9000
    path = write(tmp_path, {"bbox": [150, 100, 8, 8]}, image=image)
    make(path, "--depth", 16, "--name", "deep", sim="p2s")
    make(path, "--name", "grey", sim="p2s")

    areas = []
    for name in ("deep", "grey"):
        frame = read_image(tmp_path / "out" / name / "images/a.png").astype(float)
        frame -= np.median(frame)
        areas.append((frame > frame.max() / 2).sum())
    assert areas[1] == pytest.approx(areas[0], rel=0.1)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(-9999, "f4"), (-3.4e38, "f4"), (np.nan, "f4"), (np.inf, "f4"), (-32768, "i2"), (0, "u2")],
)
def test_pixels_with_no_data_stay_out_of_the_window_and_the_blur(tmp_path, value, dtype):
    image = np.tile(np.linspace(7000, 7600, 64), (48, 1)).astype(dtype)
    whole, _ = make(write(tmp_path / "whole", {}, image=image, file="a.tiff"), sim="geometric")
    image[:12], image[30, 30] = value, value

    holed, printed = make(
        write(tmp_path / "holed", {}, image=image, file="a.tiff"), sim="geometric"
    )

    assert "769 pixels with no data" in printed
    ours, theirs = (read_image(folder / "images/a.png").astype(int) for folder in (holed, whole))
    assert ours[:12].max() == ours[30, 30] == 0
    ours[30, 30] = theirs[30, 30]
    assert np.abs(ours - theirs)[12:].max() <= 1


def test_exported_boxes_stay_inside_and_names_stay_distinct_text(tmp_path):
    names = ["x\x7fy", "no", "a: b", "maße", "masse", "é", "1"]
    edges = [{"bbox": [0, 0, 16, 20]}, {"bbox": [64 - 7, 48 - 20, 7, 20]}, {"bbox": [0, 0, 64, 48]}]
    folder, _ = make(write(tmp_path, *edges, names=names))

    succeed("export", folder, "--out", tmp_path / "yolo")

    assert yaml.safe_load((tmp_path / "yolo/data.yaml").read_bytes())["names"] == names
    for dtype in (np.float32, np.float64):
        boxes = np.loadtxt(tmp_path / "yolo/test-clean/labels/a.txt", dtype)
        assert (boxes[:, 1:3] - boxes[:, 3:] / 2).min() >= 0
        assert (boxes[:, 1:3] + boxes[:, 3:] / 2).max() <= 1


def test_export_refuses_a_swapped_frame(made, tmp_path):
    write_image(next((made / "images").iterdir()), pixels(99))

    assert "changed: images/" in fail("export", made, "--out", tmp_path / "yolo")


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_preview_replaces_only_its_own_pictures(tmp_path, suffix):
    write_image(tmp_path / "frame.png", pixels(0))
    write_image(photo := tmp_path / f"photo{suffix}", pixels(1))
    command, before = (
        ("preview", tmp_path / "frame.png", "--gamma", 50, "-o", photo),
        snapshot(tmp_path),
    )

    assert "not an earlier preview" in fail(*command)
    assert snapshot(tmp_path) == before
    succeed(*command, "--overwrite")
    succeed(*command)


def test_clutter_blocks_nothing_and_is_not_packed(made, command, tmp_path):
    succeed("pack", made, "-o", tmp_path / "clean.tar")
    succeed("export", made, "--out", tmp_path / "yolo")
    for folder in (made, tmp_path / "yolo"):
        (folder / ".cache/huggingface").mkdir(parents=True)
        for name in (".DS_Store", "._README.md", ".gitattributes", ".cache/huggingface/x.lock"):
            (folder / name).write_text("x")
    (made / "images/Thumbs.db").write_text("x")

    succeed("verify", made)
    assert "already whole" in succeed(*command)
    succeed("export", made, "--out", tmp_path / "yolo")
    succeed("pack", made, "-o", tmp_path / "again.tar")
    assert (tmp_path / "again.tar").read_bytes() == (tmp_path / "clean.tar").read_bytes()
    with tarfile.open(tmp_path / "finder.tar", "w") as tar:
        tar.add(made, made.name)
    succeed("unpack", tmp_path / "finder.tar", "--out", tmp_path / "received")


def huge_png(width, height):
    """Only its header is whole, so decoding it would give another message."""
    file = io.BytesIO()
    Image.new("L", (1, 1)).save(file, "PNG")
    data = file.getvalue()
    header = b"IHDR" + width.to_bytes(4) + height.to_bytes(4) + data[24:29]
    return data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:]


@pytest.mark.parametrize("side", [9000, 30000])
@pytest.mark.parametrize(
    "stated", [{}, {"width": 64, "height": 48}, {"width": 9000, "height": 9000}]
)
def test_an_oversize_frame_is_refused_by_its_header_unless_it_is_left_out(tmp_path, side, stated):
    path = write(tmp_path, {})
    (tmp_path / "z.png").write_bytes(huge_png(side, side))
    coco = read_json(path)
    coco["images"].append({"id": 2, "file_name": "z.png"} | stated)
    path.write_text(json.dumps(coco))

    message = fail("make-test", "--sim", "clean", "--annotations", path, "--out", tmp_path / "all")

    assert "z.png: its size is" in message
    assert "above the limit" in message
    assert "1 frame;" in make(path, "--limit", 1)[1]


def test_running_out_of_memory_is_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(rendering, "encode_png", lambda image: np.empty(2**60, np.uint8))

    assert "too little memory" in fail(
        "make-test", "--annotations", write(tmp_path, {}), "--out", tmp_path
    )


@pytest.mark.parametrize("arguments", [["make-train", "--help"], ["describe", "--gamma", "50"]])
def test_output_survives_a_windows_code_page(arguments):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}

    done = subprocess.run([*TURBGEN, *arguments], env=environment, capture_output=True, check=True)

    assert b"\\u03b3" in done.stdout


@pytest.mark.parametrize("strength", [[], ["--d-over-r0", 1.99]])
def test_optics_beyond_the_model_get_a_note_even_if_they_are_the_studys(source, tmp_path, strength):
    result = invoke("make-test", "--sim", "p2s", "--source", source, "--out", tmp_path, *strength)

    assert "outside the model's range" in result.stderr
    assert "Limits of the simulation" in (tmp_path / "test-p2s/README.md").read_text("utf-8")
