import json
import math

import pytest
from labelled_frames import (
    NAMES,
    SEEDS,
    expected,
    first_labels,
    random_frames,
    read_boxes,
    read_source,
    write_frames,
    write_text,
    write_yolo,
)
from tiny_sources import succeed

from turbgen.errors import TurbgenError
from turbgen.labels.label import decode_labels
from turbgen.sources.source import Source


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>\n" for tag, value in values.items())


def write_voc(images, labels, frames, *, sized=True):
    write_frames(images, frames)
    for stem, (width, height, boxes) in frames.items():
        size = tags(width=width * sized, height=height * sized)
        objects = "".join(
            tags(
                object=tags(
                    name=NAMES[c], bndbox=tags(xmin=x + 1, ymin=y + 1, xmax=x + w, ymax=y + h)
                )
            )
            for c, x, y, w, h in boxes
        )
        text = tags(annotation=tags(filename="wrong.jpg", size=size) + objects)
        write_text(labels / f"{stem}.xml", text)


# The images' folder, the labels' folder, and the names of the lists.
LAYOUTS = [
    ("JPEGImages", "Annotations", ("ImageSets/Main/train.txt", "ImageSets/Main/val.txt")),
    ("JPEGImages", "Annotations", ("ImageSets/Main/trainval.txt", "ImageSets/Main/test.txt")),
    ("JPEGImages", "Annotations", ("align_train.txt", "align_validation.txt")),
    ("images", "annotations", ("ImageSets/Main/train.txt", "ImageSets/Main/test.txt")),
    ("infrared/{0}", "Annotations", None),
    ("{0}", "{0}", None),
    ("{0}/{0}imgr", "{0}/{0}labelr", None),
    ("{0}/JPEGImages", "{0}/Annotations", None),
    ("JPEGImages", "Annotations", ("ImageSets/Main/Train.txt", "ImageSets/Main/Validation.txt")),
    ("JPEGImages", "Annotations", ("ImageSets/training.txt", "ImageSets/TEST.txt")),
    ("JPEGImages", "Annotations", ("train.txt", "valid.txt")),
    ("images/{0}", "Annotations/{0}", None),
    ("{0}/images/north", "{0}/Annotations/north", None),
]


@pytest.mark.parametrize("seed", range(len(LAYOUTS)))
def test_random_boxes_come_back_from_every_layout(tmp_path, seed):
    images, labels, lists = LAYOUTS[seed]
    root = tmp_path / "set"
    frames = {"train": random_frames(seed), "test": {"t": (30, 20, [(2, 0, 0, 30, 20)])}}
    for place, (split, own) in enumerate(frames.items()):
        write_voc(root / images.format(split), root / labels.format(split), own, sized=seed % 2)
        if lists:
            write_text(root / lists[place], "\r\n".join(own))

    for place in (tmp_path, root, root / images.format("test").split("/")[0]):
        for split, own in frames.items():
            assert read_boxes(place, split) == expected(own)
    dataset = Source(root).read("test")
    assert (dataset.classes, dataset.title) == (tuple(sorted(NAMES)), "a Pascal VOC dataset")


@pytest.mark.parametrize("seed", SEEDS)
def test_coco_yolo_and_voc_give_the_same_boxes(tmp_path, seed):
    frames = random_frames(seed)
    write_voc(tmp_path / "voc", tmp_path / "voc", frames)
    write_yolo(tmp_path / "yolo", tmp_path / "yolo", frames)
    write_text(tmp_path / "yolo/classes.txt", "\n".join(NAMES))
    write_frames(tmp_path / "coco", frames)
    coco = {
        "images": [{"id": stem, "file_name": f"{stem}.png"} for stem in frames],
        "categories": [{"id": index, "name": name} for index, name in enumerate(NAMES)],
        "annotations": [
            {"image_id": stem, "category_id": c, "bbox": box}
            for stem, (_, _, boxes) in frames.items()
            for c, *box in boxes
        ],
    }
    write_text(tmp_path / "coco/coco.json", json.dumps(coco))

    for name in ("coco", "yolo", "voc"):
        assert read_boxes(tmp_path / name) == expected(frames)


def test_a_test_split_whose_labels_are_kept_back_gives_way_to_val(tmp_path):
    frames = random_frames(0)
    write_voc(tmp_path / "JPEGImages", tmp_path / "Annotations", frames)
    write_frames(tmp_path / "JPEGImages", {"t": (20, 20, [])})
    write_text(tmp_path / "ImageSets/Main/val.txt", "\n".join(frames))
    write_text(tmp_path / "ImageSets/Main/test.txt", "t")

    assert read_boxes(tmp_path) == expected(frames)


def one_frame(root, *objects, head=""):
    write_frames(root, {"f": (100, 50, [])})
    text = "".join(tags(object=tags(name="car") + each) for each in objects)
    write_text(root / "f.xml", head + tags(annotation=text))
    return root


BOX = tags(bndbox=tags(xmin=1, ymin=1, xmax=10, ymax=5))


def test_difficult_parts_and_oriented_boxes(tmp_path):
    labels = first_labels(
        one_frame(
            tmp_path,
            tags(difficult=1, part=tags(name="wheel", bndbox=tags(xmin=3))) + BOX,
            tags(polygon=tags(x1=11, y1=6, x2=20, y2=1, x3=30, y3=6, x4=20, y4=10)),
            tags(robndbox=tags(cx=50, cy=25, w=20, h=10, angle=math.pi / 2)),
            tags(point=tags(x=3, y=3)),
        )
    )

    assert [(label.bbox, label.iscrowd) for label in labels] == [
        ((0, 0, 10, 5), 1),
        ((10, 0, 20, 10), 0),
        ((45, 15, 10, 20), 0),
    ]


def test_filename_pairs_what_stems_do_not_and_the_rest_is_noted(tmp_path):
    write_frames(one_frame(tmp_path, BOX), {"g": (20, 20, []), "unlabelled": (20, 20, [])})
    write_text(tmp_path / "renamed.xml", tags(annotation=tags(filename="C:\\x\\g.jpg")))

    dataset = Source(tmp_path).read("test")
    assert [frame.file_name for frame in dataset.frames] == ["f.png", "g.png"]
    assert "1 image that no split or label file lists: unlabelled.png" in dataset.notes[0]


@pytest.mark.parametrize(
    ("body", "head", "cause"),
    [
        (BOX, '<!DOCTYPE a [<!ENTITY x "y">]>', "line 1: turbgen expands no XML entities"),
        (BOX + "&x;", '<!DOCTYPE a SYSTEM "f.dtd">', "expands no XML entities"),
        (BOX.replace(">10<", ">1,5<"), "", "line 4: <xmax> is '1,5', not a number"),
        (BOX.replace(">10<", ">nan<"), "", "not a number"),
        (tags(bndbox=tags(xmin=0.1, ymin=0.1, xmax=0.5, ymax=0.5)), "", "fractions"),
        ("", "", "line 1: an object has no <bndbox>"),
        ("<a>", "", "not valid XML.*line 2"),
        (" " * 2**22, "", "over 4 MiB"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named(tmp_path, body, head, cause):
    with pytest.raises(TurbgenError, match=rf"f\.xml.*{cause}"):
        first_labels(one_frame(tmp_path, body, head=head))


@pytest.mark.parametrize("folders", [["east"], ["east", "west/roof", ""]])
@pytest.mark.parametrize("listed_in", ["default", "test"])
def test_frames_in_subfolders_keep_their_own_labels(tmp_path, folders, listed_in):
    for x, folder in enumerate(folders):
        frames = {"f": (30, 20, [(0, x, 2, 5, 6)])}
        write_voc(tmp_path / "JPEGImages" / folder, tmp_path / "Annotations" / folder, frames)
    stems = [f"{folder}/f".lstrip("/") for folder in folders]
    write_text(tmp_path / f"ImageSets/Main/{listed_in}.txt", "\n".join(stems))

    dataset = read_source(tmp_path)
    assert {f.file_name: decode_labels(f.labels)[0].bbox[0] for f in dataset.frames} == {
        f"{stem}.png": x for x, stem in enumerate(stems)
    }
    assert dataset.notes == []


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("utf8", "vélo"),
        ("latin-1", "vélo"),
        ("GBK", "行人"),
        ("utf-16", "行人"),
        ("utf-8-sig", "é"),
    ],
)
def test_a_file_is_read_in_the_encoding_that_it_declares(tmp_path, encoding, name):
    path = one_frame(tmp_path, BOX, head=f"<?xml version='1.0' encoding='{encoding}'?>") / "f.xml"
    path.write_bytes(path.read_text().replace("car", name).encode(encoding))

    assert read_boxes(tmp_path) == {"f": [(name, 0, 0, 10, 5)]}


def turned(**angle):
    return tags(bndbox=tags(xmin=41, ymin=21, xmax=70, ymax=26, **angle))


def test_a_box_is_turned_by_its_angle_if_that_is_in_radians(tmp_path):
    labels = first_labels(one_frame(tmp_path, turned(rotate_angle=math.pi / 2), turned(angle=0)))
    assert [label.bbox for label in labels] == [(52, 8, 6, 30), (40, 20, 30, 6)]

    for angle in ({"rotate_angle": 90}, {"angle": 1}):
        with pytest.raises(TurbgenError, match="unknown unit"):
            first_labels(one_frame(tmp_path, turned(**angle)))


@pytest.mark.parametrize(
    ("alarm", "ap50"), [([50, 10, 5, 5], 1 / 3), ([40, 0, 60, 30], 1), ([40, 0, 60, 20], 1 / 3)]
)
def test_a_difficult_object_forgives_only_an_iou_of_a_half(tmp_path, alarm, ap50):
    difficult = tags(difficult=1, bndbox=tags(xmin=41, ymin=1, xmax=100, ymax=50))
    source = one_frame(tmp_path / "voc", BOX, difficult)
    succeed("make-test", "--sim", "clean", "--source", source, "--out", tmp_path)
    found = [
        {"image_id": 1, "category_id": 1, "bbox": box, "score": score}
        for box, score in ((alarm, 0.9), (alarm, 0.8), ([0, 0, 10, 5], 0.7))
    ]
    path = write_text(tmp_path / "found.json", json.dumps(found))

    scores = json.loads(succeed("score", tmp_path / "test-clean", path, "--json"))
    assert scores["AP50"] == pytest.approx(ap50)
