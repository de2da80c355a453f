import pytest
from labelled_frames import (
    NAMES,
    boxes_of,
    expected,
    first_labels,
    random_frames,
    read_boxes,
    write_frames,
    write_text,
    write_yolo,
)
from tiny_sources import succeed

from turbgen.errors import TurbgenError
from turbgen.sources.source import Source

LISTED = f"names: [{', '.join(NAMES)}]\n"
MAPPED = "names:\n" + "".join(f"  {i}: {name}\n" for i, name in reversed(list(enumerate(NAMES))))
# The images' folder, the labels' folder, and data.yaml.
LAYOUTS = [
    ("images/{}", "labels/{}", "train: images/train\nval: images/val\ntest:\n" + LISTED),
    ("{}/images", "{}/labels", "train: ../train/images\nval: ../val/images\nnc: 4\n" + MAPPED),
    ("images/{}", "labels/{}", "path: ../gone\ntrain: images/train\nval: [images/val]\n" + MAPPED),
    ("{}/images", "{}/labels", "train: D:\\x\\train\\images\nval: /x/val/images/\n" + LISTED),
    ("images/{}", "labels/{}", "path: .\ntrain: train.txt\nval: val.txt\n" + LISTED),
    ("images/{}", "labels/{}", None),
    ("{}/images", "{}/labels", None),
    ("obj_{}_data", "obj_{}_data", None),
    ("obj", "obj", None),
]


@pytest.mark.parametrize("seed", range(len(LAYOUTS)))
def test_random_boxes_come_back_from_every_layout(tmp_path, seed):
    images, labels, data_yaml = LAYOUTS[seed]
    root, frames = tmp_path / "set", {"train": random_frames(seed), "val": random_frames(seed + 50)}
    for split, prefix in (("train", "./"), ("val", "/another/machine/")):
        write_yolo(root / images.format(split), root / labels.format(split), frames[split])
        listed = (f"{prefix}{images.format(split)}/{stem}.png\r\n" for stem in frames[split])
        write_text(root / f"{split}.txt", "".join(listed))
    described = write_text(
        root / ("data.yaml" if data_yaml else "classes.txt"), data_yaml or "\n".join(NAMES)
    )
    places = [tmp_path, root, *[described] * bool(data_yaml)]
    places += [] if "obj" in images else [root / images.format("train")]

    for place in places:
        assert read_boxes(place, "train") == expected(frames["train"])
        assert read_boxes(place, "test") == expected(frames["val"])
    dataset = Source(root).read("test")
    assert (dataset.classes, dataset.title) == (tuple(NAMES), "a YOLO dataset")
    assert Source(root, classes=["007"]).read("test").class_ids == {3: 1}


def one_frame(root, rows, data_yaml="val: images\nnames: [a, b]\n"):
    write_frames(root / "images", {"f": (100, 50, [])})
    write_text(root / "labels/f.txt", rows)
    return write_text(root / "data.yaml", data_yaml)


def test_polygons_oriented_boxes_tracks_and_keypoints(tmp_path):
    rows = "\ufeff0 .1 .2 .5 .2 .5 .6\r\n\r\n1 .5 0 1 .5 .5 1 0 .5\n1.0\t.5 .5 .2 .2 7"
    triangle, oriented, tracked = first_labels(one_frame(tmp_path, rows))
    assert (triangle.bbox, triangle.area) == ((10, 10, 40, 20), 400)
    assert triangle.segmentation == [[10, 10, 50, 10, 50, 30]]
    assert (oriented.bbox, tracked.track_id) == ((0, 0, 100, 50), 7)

    pose = "val: images\nnc: 1\nkpt_shape: [2, 3]"
    [label] = first_labels(one_frame(tmp_path, "0 .5 .5 .2 .2 .5 .4 2 0 0 0", pose))
    assert (label.bbox, label.keypoints) == ((40, 20, 20, 10), [50, 20, 2, 0, 0, 0])


@pytest.mark.parametrize(
    "row",
    [
        "0 50 25 10 10",
        "0 0,5 0,5 0,1 0,1",
        "0 .5 .5 .1",
        "0 .5 .5 .1 nan",
        "0 .5 .5 -.1 .1",
        "0 .5 .5 .1 .1 0.93",
        "0.5 .5 .5 .1 .1",
        "a .5 .5 .1 .1",
    ],
)
def test_a_bad_row_is_named_by_file_and_line(tmp_path, row):
    with pytest.raises(TurbgenError, match=r"f\.txt, line 2: "):
        first_labels(one_frame(tmp_path, f"0 .5 .5 .1 .1\n{row}\n"))


def test_a_class_with_no_name_is_left_out_unless_all_are_shifted(tmp_path):
    rows = "0 .5 .5 .1 .1\n1 .5 .5 .1 .1\n78 .5 .5 .1 .1"
    dataset = Source(one_frame(tmp_path, rows)).read("test")
    assert (dataset.frames[0].left_out, "class 78" in dataset.notes[0]) == (1, True)

    with pytest.raises(TurbgenError, match="from 0 or from 1"):
        first_labels(one_frame(tmp_path, "1 .5 .5 .1 .1\n2 .5 .5 .1 .1"))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(99))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BOMB + "val: images\nnames: *a99", "a single name"),
        ("val: " + "[" * 5000, "nested too deeply"),
        ("#" * 2**20 + "\n", "over 1 MiB"),
        ("val: images\nnc: 3\nnames: [a, b]", "line 3: there are 2 names, but nc is 3"),
        ("val: images\nnc: 99999999999", "line 2: .* whole number"),
        ("val: images\nnames:\n  0: a\n  0: b", "line 4: '0' is given twice"),
        ("val: images\nnames: [a", "not valid YAML.* line 2"),
        ("test: /gone/test/images\nnames: [a]", "none is there"),
        ("names: [a]", "names no train, val or test"),
    ],
    ids=range(9),
)
def test_a_bad_data_yaml_is_refused(tmp_path, text, cause):
    with pytest.raises(TurbgenError, match=cause):
        first_labels(one_frame(tmp_path, "0 .5 .5 .1 .1", text))


def test_a_pasted_no_break_space_in_a_name_is_a_space(tmp_path):
    path = one_frame(tmp_path, "0 .5 .5 .1 .1", "val: images\nnames: [Stop\xa0sign]")

    assert Source(path, classes=["stop sign"]).read("test").classes == ("stop sign",)


def test_nothing_in_a_data_yaml_is_run(tmp_path):
    ran = tmp_path / "ran"
    text = (
        f"train: gone\nval: images\nnames: [a]\ndownload: open('{ran}', 'w')\n"
        f"x: !!python/object/apply:os.mkdir ['{ran}']"
    )
    assert len(first_labels(one_frame(tmp_path, "0 .5 .5 .1 .1", text))) == 1
    with pytest.raises(TurbgenError, match="gone is missing"):
        Source(tmp_path).read("train")
    assert not ran.exists()


def test_splits_without_names_agree_on_their_classes(tmp_path):
    for split, index in (("train", 2), ("val", 0)):
        frames = {split: (20, 20, [(index, 1, 1, 5, 5)])}
        write_yolo(tmp_path / "images" / split, tmp_path / "labels" / split, frames)
    write_text(tmp_path / "labels/val/misspelt.txt", "")

    dataset = Source(tmp_path).read("test")
    assert dataset.classes == ("class_0", "class_1", "class_2")
    assert "misspelt.txt" in dataset.notes[0]


def test_a_test_split_whose_labels_are_kept_back_gives_way_to_val(tmp_path):
    frames = random_frames(0)
    write_yolo(tmp_path / "images/val", tmp_path / "labels/val", frames)
    write_frames(tmp_path / "images/test", random_frames(1))
    write_text(tmp_path / "data.yaml", "val: images/val\ntest: images/test\n" + LISTED)

    assert read_boxes(tmp_path) == expected(frames)


def test_a_yolo_dataset_renders_and_reproduces_from_elsewhere(tmp_path):
    write_yolo(tmp_path / "a/images", tmp_path / "a/labels", random_frames(0))
    succeed("make-test", "--sim", "geometric", "--source", tmp_path / "a", "--out", tmp_path)
    moved = (tmp_path / "a").rename(tmp_path / "b")

    manifest = tmp_path / "test-geometric/manifest.json"
    succeed("reproduce", manifest, "--source", moved, "--out", tmp_path / "again")


@pytest.mark.parametrize(
    ("split", "counts"), [("train", [296, 1712, 1813]), ("test", [250, 892, 3126])]
)
def test_flir_yolo_is_read_as_published(real_data, split, counts):
    dataset = Source(real_data / "flir-yolo").read(split)

    names = [box[0] for boxes in boxes_of(dataset).values() for box in boxes]
    assert [len(dataset.frames), names.count("person"), names.count("car")] == counts
    assert "Teledyne FLIR" in dataset.terms


@pytest.mark.parametrize("points", [" .5 .4 2", " .5 .4 2 0 0 0", " .5 .4 1 0 0 0" * 3])
def test_keypoints_are_never_taken_for_a_polygon(tmp_path, points):
    with pytest.raises(TurbgenError, match=rf"kpt_shape: \[{len(points.split()) // 3}, 3\]"):
        first_labels(one_frame(tmp_path, "0 .5 .5 .2 .2" + points))


def with_last_numbers(root, frames):
    for index, numbers in enumerate(frames):
        write_frames(root, {str(index): (20, 20, [])})
        rows = (f"0 .{place + 2} .5 .2 .2 {number}\n" for place, number in enumerate(numbers))
        write_text(root / f"{index}.txt", "".join(rows))
    return root


@pytest.mark.parametrize("frames", [[[45]], [[30, 75], [12], [170, 4]], [[0, 0], [0]]])
def test_angles_are_never_taken_for_tracks(tmp_path, frames):
    with pytest.raises(TurbgenError, match="no track ids"):
        first_labels(with_last_numbers(tmp_path, frames))


def test_numbers_that_last_are_tracks(tmp_path):
    labels = first_labels(with_last_numbers(tmp_path, [[45, 90, -1, -1], [90, 45], [45]]))

    assert [label.track_id for label in labels] == [45, 90, None, None]


@pytest.mark.parametrize("names", ["{}/_darknet.labels", "boats.names"])
def test_darknets_class_lists_name_the_classes(tmp_path, names):
    frames = random_frames(0)
    for split in ("train", "valid"):
        write_yolo(tmp_path / split, tmp_path / split, frames)
        write_text(tmp_path / names.format(split), "\n".join(NAMES))

    assert read_boxes(tmp_path) == expected(frames)
    assert Source(tmp_path).read("test").notes == []


def test_path_is_looked_for_in_datasets_before_it_is_given_up(tmp_path):
    near, far = random_frames(0), random_frames(1)
    write_yolo(tmp_path / "images/val", tmp_path / "labels/val", near)
    path = write_text(tmp_path / "far.yaml", "path: far\nval: images/val\n" + LISTED)
    assert "path 'far' is not there" in Source(path).read("test").notes[0]

    write_yolo(tmp_path / "datasets/far/images/val", tmp_path / "datasets/far/labels/val", far)
    assert read_boxes(path) == expected(far)


@pytest.mark.parametrize("labels", ["store/labels", "set/labels"])
@pytest.mark.parametrize("described", ["data.yaml", "classes.txt"])
def test_a_linked_folder_of_images_keeps_its_labels(tmp_path, labels, described):
    frames = random_frames(0)
    write_yolo(tmp_path / "store/images", tmp_path / labels, frames)
    text = "val: images\n" + LISTED if described == "data.yaml" else "\n".join(NAMES)
    write_text(tmp_path / "set" / described, text)
    (tmp_path / "set/images").symlink_to(tmp_path / "store/images")

    assert read_boxes(tmp_path / "set") == expected(frames)
