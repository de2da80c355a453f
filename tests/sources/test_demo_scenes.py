import hashlib
import json
import shutil

import numpy as np
import pytest
from pycocotools.coco import COCO

from turbgen import TurbgenError
from turbgen.demo.source import is_outdated, write_demo_source
from turbgen.demo.street import Street
from turbgen.sources.images import read_image

SMALL = {"train_videos": 1, "test_videos": 1, "frames_per_video": 1}
FRAME = "images_thermal_val/data/video-val000-frame-000000-demo.png"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {p.relative_to(folder): hashlib.sha256(p.read_bytes()).hexdigest() for p in files}


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    return write_demo_source(tmp_path_factory.mktemp("drawn"), **SMALL)


@pytest.fixture
def source(drawn, tmp_path):
    return shutil.copytree(drawn, tmp_path / "source")


@pytest.fixture(scope="module")
def scenes():
    return [Street(f"train {video}").frame(video % 4) for video in range(12)]


@pytest.mark.parametrize(("label", "flir_median_px"), [("person", (9, 24)), ("car", (27, 22))])
def test_boxes_are_of_flirs_sizes_and_inside_the_frame(scenes, label, flir_median_px):
    boxes = np.array([box for scene in scenes for name, box in scene.boxes if name == label])

    assert len(boxes) > 2 * len(scenes)
    assert np.median(boxes[:, 2:], axis=0) == pytest.approx(flir_median_px, rel=0.5)
    assert boxes.min() >= 0
    assert (boxes[:, :2] + boxes[:, 2:] <= (640, 512)).all()


def test_a_persons_box_is_warmer_than_what_surrounds_it(scenes):
    contrasts = [
        scene.image[y : y + h, x : x + w].mean() - scene.image[y : y + h, x - w : x + 2 * w].mean()
        for scene in scenes
        for label, (x, y, w, h) in scene.boxes
        if label == "person" and x >= w
    ]

    assert np.mean(np.array(contrasts) > 10) > 0.85


def test_the_files_hold_the_scenes_in_flirs_layout(drawn):
    coco, scene = COCO(drawn / "images_thermal_val/coco.json"), Street("val 0").frame(0)
    boxes = [(coco.cats[a["category_id"]]["name"], a["bbox"]) for a in coco.imgToAnns[0]]

    assert coco.getCatIds(["person", "car"]) == [1, 3]
    assert boxes == scene.boxes
    assert np.array_equal(
        read_image(drawn / "images_thermal_val" / coco.imgs[0]["file_name"]), scene.image
    )


def test_a_track_is_one_object_that_grows_as_the_camera_nears(tmp_path):
    folder = write_demo_source(tmp_path, **{**SMALL, "frames_per_video": 2})
    coco = COCO(folder / "images_thermal_val/coco.json")
    before, after = ({a["track_id"]: a for a in coco.imgToAnns[index]} for index in (0, 1))
    shared = before.keys() & after.keys()

    assert [image["frame_id"] for image in coco.imgs.values()] == [0, 1]
    assert len(before) + len(after) == len(coco.anns) and len(shared) > len(before) / 2
    assert all(before[track]["category_id"] == after[track]["category_id"] for track in shared)
    growth = [after[track]["bbox"][3] / before[track]["bbox"][3] for track in shared]
    assert 1 < np.median(growth) < 1.4


def test_an_earlier_releases_scenes_serve_until_they_are_overwritten(source):
    record = json.loads((source / "turbgen-demo.json").read_text())
    record["request"]["revision"] = 1
    (source / "turbgen-demo.json").write_text(json.dumps(record))

    assert is_outdated(write_demo_source(source, **SMALL))
    assert not is_outdated(write_demo_source(source, **SMALL, overwrite=True))


def test_drawing_again_does_nothing_or_mends(source):
    before, inode = contents(source), (source / FRAME).stat().st_ino
    write_demo_source(source, **SMALL)
    assert (source / FRAME).stat().st_ino == inode

    (source / FRAME).unlink()
    write_demo_source(source, **SMALL)
    assert contents(source) == before
    assert [path.name for path in source.parent.iterdir()] == ["source"]


def test_other_counts_do_not_replace_scenes_that_sets_may_rest_on(source):
    before = contents(source)

    with pytest.raises(TurbgenError, match="other scenes"):
        write_demo_source(source, **{**SMALL, "test_videos": 2})
    assert contents(source) == before


@pytest.mark.parametrize("name", ["notes.txt", FRAME, "turbgen-demo.json"])
def test_a_users_file_or_edit_is_never_overwritten(source, name):
    (source / name).write_text("mine")
    before = contents(source)

    with pytest.raises(TurbgenError, match=name):
        write_demo_source(source, **SMALL)
    assert contents(source) == before


def test_a_real_dataset_in_the_same_layout_is_left_alone(source):
    (source / "turbgen-demo.json").unlink()
    before = contents(source)

    with pytest.raises(TurbgenError, match="did not draw"):
        write_demo_source(source, **SMALL)
    assert contents(source) == before
