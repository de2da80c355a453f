"""Every file of a source is used, named with a reason, or refused."""

import msgspec
import pytest
from labelled_frames import NAMES, random_frames, write_frames, write_text, write_yolo
from tiny_sources import fail, pixels, succeed, write_coco, write_image

from turbgen.benchmark.results import RESULTS, Results
from turbgen.errors import TurbgenError
from turbgen.sources.source import Source

TRAIN, VAL = random_frames(0), random_frames(1)


@pytest.fixture
def root(tmp_path):
    for split, frames in (("train", TRAIN), ("val", VAL)):
        write_yolo(tmp_path / split / "images", tmp_path / split / "labels", frames)
    write_text(tmp_path / "data.yaml", f"train: train/images\nval: val/images\nnames: {NAMES}")
    return tmp_path


def test_a_source_that_is_used_whole_gets_no_note(root):
    write_text(root / "README.txt", "Boats.")
    write_text(root / "classes.txt", "\n".join(NAMES))
    write_text(root / "val.txt", "\n".join(f"val/images/{stem}.png" for stem in VAL))
    source = Source(root)

    assert source.read("train").notes == source.read("test").notes == source.read_all().notes == []


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("spare/a.png", "", "1 image that no split"),
        ("val/images/a.avif", "", "1 image that no split"),
        ("val/labels/misspelt.txt", "0 .5 .5 .1 .1", "named after no frame"),
        (f"xml/{next(iter(VAL))}.xml", "<annotation/>", "labels were read elsewhere"),
        ("old.names", "cat", "1 list of classes"),
        ("val.txt", next(iter(TRAIN)), "1 list of frames"),
    ],
)
@pytest.mark.parametrize("given", ["", "data.yaml"])
def test_a_file_that_is_passed_over_is_named(root, given, name, text, reason):
    write_text(root / name, text)

    [note] = Source(root / given).read("test").notes
    assert reason in note
    assert note.endswith(f": {name}.")


@pytest.mark.parametrize("given", ["", "data.yaml", "val", "val/images"])
def test_labels_in_a_folder_that_is_not_read_stop_the_command(root, given):
    (root / "val/labels").rename(root / "val/labelTxt")

    message = fail("make-test", "--sim", "clean", "--source", root / given, "--out", root / "out")
    assert "may be labels" in message
    assert "labelTxt/" in message
    assert not (root / "out").exists()


def test_labels_in_another_format_for_some_frames_stop_the_command(root):
    write_frames(root / "val/images", {"late": (20, 20, [])})
    write_text(root / "val/images/late.json", '{"shapes": []}')

    with pytest.raises(TurbgenError, match=r"no boxes: val/images/late\.json"):
        Source(root).read("test")


def test_a_coco_file_that_is_named_is_the_labels_whatever_lies_beside_it(tmp_path):
    path = write_coco(tmp_path / "mine.json", [f"{n}.png" for n in range(4)])
    write_text(tmp_path / "3.txt", "0 .5 .5 .1 .1")

    [note] = Source(annotations=path).read("test").notes
    assert "3.txt" in note


@pytest.mark.parametrize("name", ["autosplit_val.txt", "ImageSets/Main/test.txt"])
def test_a_split_list_that_is_not_followed_stops_all_but_a_new_split(tmp_path, name):
    write_yolo(tmp_path / "images", tmp_path / "labels", TRAIN)
    write_text(tmp_path / name, f"./images/{next(iter(TRAIN))}.png")

    with pytest.raises(TurbgenError, match=f"{name} lists a .* split"):
        Source(tmp_path).read("test")
    assert name in Source(tmp_path).read_all().notes[0]


def test_a_list_of_test_frames_whose_labels_are_kept_back_is_only_named(root):
    write_frames(root / "test/images", {"t": (20, 20, [])})
    write_text(root / "test-dev.txt", "./test/images/t.png")

    images, listed = Source(root).read("test").notes
    assert ("test/images/t.png" in images, "test-dev.txt" in listed) == (True, True)


def test_runs_previews_and_plots_are_never_frames(tmp_path):
    write_yolo(tmp_path, tmp_path, TRAIN)
    before = Source(tmp_path).read("test")
    record = Results(
        profile="sweep", on="test", caveats=[], source="", terms="", tests={}, planned=0, results=[]
    )
    write_text(tmp_path / "any/name" / RESULTS, msgspec.json.encode(record).decode())
    write_text(tmp_path / "camera.report.json", "{}")
    for name in ("any/name/report/curve.png", "camera.png"):
        write_image(tmp_path / name, pixels(0))
    for name in ("look.png", "look.jpg"):
        succeed("preview", tmp_path / "camera.png", "--gamma", 50, "-o", tmp_path / name)

    after = Source(tmp_path).read("test")
    assert (after.frames, after.reading) == (before.frames, before.reading)


@pytest.mark.parametrize("name", ["license_plate.txt", "notes_1.json", "a.geojson", "a.mat"])
def test_labels_that_are_named_after_a_frame_are_never_taken_for_prose(name, tmp_path):
    write_frames(tmp_path / "frames", {name.partition(".")[0]: (20, 20, [])})
    write_text(tmp_path / "truth" / name, "1 2 3 4")

    with pytest.raises(TurbgenError, match="may be labels"):
        Source(tmp_path).read("test")


@pytest.mark.parametrize("name", ["val/images/late.json", "runs/detect/labels/late.txt"])
def test_a_frame_with_nothing_in_it_may_have_other_files(root, name):
    write_frames(root / "val/images", {"late": (20, 20, [])})
    write_text(root / name, '{"shapes": []}')
    if name.startswith("val"):
        write_text(root / "val/labels/late.txt", "")

    [note] = Source(root).read("test").notes
    assert name in note


@pytest.mark.parametrize("name", ["val.csv", "val.lst", "eval.txt"])
def test_a_split_list_in_another_form_stops_the_command(name, tmp_path):
    write_yolo(tmp_path / "images", tmp_path / "labels", TRAIN)
    write_text(tmp_path / name, f"{next(iter(TRAIN))}.png,1")

    with pytest.raises(TurbgenError, match="lists a val split"):
        Source(tmp_path).read("test")


def test_class_lists_that_disagree_stop_the_command(tmp_path):
    write_yolo(tmp_path / "images", tmp_path / "labels", TRAIN)
    write_text(tmp_path / "coco.names", "person")
    write_text(tmp_path / "drone.names", "drone")

    with pytest.raises(TurbgenError, match="could each name the classes"):
        Source(tmp_path).read("test")


def test_rows_that_all_end_in_visibilities_are_no_polygons(tmp_path):
    write_frames(tmp_path / "images", {"a": (20, 20, [])})
    write_text(tmp_path / "labels/a.txt", "0 .5 .5 .25 .5 .45 .4 1 .55 .6 1")

    with pytest.raises(TurbgenError, match=r"kpt_shape: \[2, 3\]"):
        Source(tmp_path).read("test")
