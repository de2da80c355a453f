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
    write_frames,
    write_text,
    write_yolo,
)

from turbgen.errors import TurbgenError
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
]


@pytest.mark.parametrize("seed", SEEDS)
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
    assert "1 image with no XML file: unlabelled.png" in dataset.notes[0]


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
