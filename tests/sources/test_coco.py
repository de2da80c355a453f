import codecs
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_sources import CATEGORIES, HEIGHT, WIDTH, edit_json, read_json, write_coco

from turbgen.errors import TurbgenError
from turbgen.files import folded
from turbgen.labels.label import decode_labels
from turbgen.sources.json_files import MAX_JSON_BYTES
from turbgen.sources.source import Source

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@pytest.fixture
def path(tmp_path):
    return write_coco(tmp_path / "coco.json", [f"in/{index}.png" for index in range(4)])


def read(path, *classes):
    return Source(annotations=path, classes=classes or ("person", "car")).read("test")


def content(dataset):
    frames = [(f.file_name, f.name, f.width, f.height, f.labels) for f in dataset.frames]
    return dataset.categories, frames


def each(key, **changes):
    """Sets the given values, or their result on the old ones, in every entry. None removes one."""

    def change(coco):
        for entry in coco[key]:
            for name, value in changes.items():
                old = entry.pop(name, None)
                if value is not None:
                    entry[name] = value(old) if callable(value) else value

    return change


HARMLESS = {
    "no info or licences": [lambda coco: (coco.pop("info"), coco.pop("licenses"))],
    "no area or iscrowd": [each("annotations", area=None, iscrowd=None)],
    "iscrowd as a number": [each("annotations", iscrowd=0)],
    "no sizes": [each("images", width=None, height=None)],
    "numbers as text or floats": [
        each("images", width=str, height=float),
        each(
            "annotations", bbox=lambda box: [str(v) for v in box], category_id=str, image_id=float
        ),
    ],
    "backslashes": [each("images", file_name=lambda name: ".\\" + name.replace("/", "\\"))],
    "ids as words": [each("images", id="f{}".format), each("annotations", image_id="f{}".format)],
    "annotation ids all 0": [each("annotations", id=0)],
    "classes in another case and order": [
        each("categories", name=str.upper),
        lambda coco: coco["categories"].reverse(),
    ],
    "images in another order": [lambda coco: coco["images"].reverse()],
    "unknown keys": [each("images", hours="night"), lambda coco: coco.update(videos=[])],
    "empty masks": [each("annotations", segmentation=[])],
    "HIT-UAV's keys": [
        lambda coco: coco.update(annotation=coco.pop("annotations")),
        lambda coco: [image.update(filename=image.pop("file_name")) for image in coco["images"]],
    ],
}


@pytest.mark.parametrize("variant", HARMLESS)
def test_harmless_variants_read_as_the_clean_file(path, variant):
    clean = content(read(path))
    for change in HARMLESS[variant]:
        edit_json(path, change)

    assert content(read(path)) == clean


def test_a_byte_order_mark_is_ignored(path):
    clean = read(path)
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes())

    assert read(path) == clean


FAULTS = {
    'no "annotations" key': lambda coco: coco.update(labels=coco.pop("annotations")),
    "missing required field `categories`": lambda coco: coco.pop("categories"),
    "lists no images": lambda coco: coco["images"].clear(),
    'bad "bbox"': each("annotations", bbox=[1, 2, 3]),
    r"annotations\[0\].area": each("annotations", area="inf"),
    "several images have id 7": each("images", id=7),
    "lists same.png twice": each("images", file_name="same.png"),
    'no "file_name"': each("images", file_name=None),
    "two categories have id 1": each("categories", id=1),
    "category_id 0": each("annotations", category_id=lambda old: old - 1),
    "no annotation's image_id": each("annotations", image_id=99),
    "in pixels": each("annotations", bbox=[0.1, 0.2, 0.3, 0.4]),
    'bad "keypoints"': each("annotations", keypoints=[1, 2]),
    "size is not": each("annotations", segmentation={"size": [1, 1], "counts": [1]}),
    "do not fill": each("annotations", segmentation={"size": [HEIGHT, WIDTH], "counts": [1]}),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_faults_are_named_with_their_file(path, cause):
    edit_json(path, FAULTS[cause])

    with pytest.raises(TurbgenError, match=rf"coco\.json.*{cause}"):
        read(path)


@pytest.mark.parametrize("name", ["../x.png", "a/../../x.png", "..\\x.png", "/x.png", "C:\\x.png"])
def test_a_file_name_may_not_leave_the_folder(path, name):
    edit_json(path, lambda coco: coco["images"][0].update(file_name=name))

    with pytest.raises(TurbgenError, match="leaves the images folder"):
        read(path)


def test_broken_json_is_placed_by_line(path):
    path.write_text('{\n"images": [],\n oops}')

    with pytest.raises(TurbgenError, match=r"not valid UTF-8 JSON.*line 3"):
        read(path)


def test_json_past_the_limit_is_refused_unread(path):
    os.truncate(path, MAX_JSON_BYTES + 1)

    with pytest.raises(TurbgenError, match="limit for a JSON file is 2 GiB"):
        read(path)
    path.unlink()


def test_an_unknown_class_lists_those_present(path):
    with pytest.raises(TurbgenError, match=r"no class 'tank'.*bike, car, person"):
        read(path, "person", "tank")


def test_classes_are_numbered_as_asked_for(path):
    dataset = read(path, " Car", "BIKE")

    assert dataset.classes == ("car", "bike")
    assert [(x.category_id, x.bbox[2]) for x in decode_labels(dataset.frames[0].labels)] == [
        (2, 10),
        (1, 11),
    ]


def test_annotations_of_unlisted_images_are_noted(path):
    edit_json(path, lambda coco: coco["images"].pop(0))

    annotations, image = read(path).notes
    assert "ignored 2 annotations" in annotations
    assert "passed over 1 image that no split or label file lists: in/0.png" in image


def test_a_box_of_five_numbers_is_said_to_be_turned(path):
    edit_json(path, each("annotations", bbox=[20, 10, 8, 4, 30]))

    with pytest.raises(TurbgenError, match="may be a turned box"):
        read(path)


def test_masks_keypoints_and_crowds_survive(path):
    polygon, runs = (
        [[1, 1, 9, 1, 9, 9]],
        {"counts": [5, 7, HEIGHT * WIDTH - 12], "size": [HEIGHT, WIDTH]},
    )

    def change(coco):
        coco["categories"][0] |= {"keypoints": ["head", "foot"], "skeleton": [[1, 2]]}
        coco["annotations"][0] |= {"segmentation": polygon, "keypoints": [5, 7, 2, 0, 0, 0]}
        coco["annotations"][2] |= {"segmentation": runs, "iscrowd": 1, "area": 7}

    edit_json(path, change)
    dataset = read(path)

    person, car = decode_labels(dataset.frames[0].labels)
    assert dataset.categories[0]["keypoints"] == ["head", "foot"]
    assert (person.segmentation, person.keypoints, person.num_keypoints) == (
        polygon,
        [5, 7, 2, 0, 0, 0],
        1,
    )
    assert (car.segmentation, car.iscrowd, car.area) == (runs, 1, 7)


def write_listing(folder, file_names, boxes=()):
    images = [
        {"id": index, "file_name": name, "width": WIDTH, "height": HEIGHT}
        for index, name in enumerate(file_names)
    ]
    anchor = [[2, 2, 5, 5]]
    annotations = [{"image_id": 0, "category_id": 1, "bbox": box} for box in [*anchor, *boxes]]
    path = folder / "listing.json"
    path.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": CATEGORIES})
    )
    return path


@seeded
@given(st.lists(st.tuples(*[st.integers(-240, 280).map(lambda v: v / 4)] * 4), max_size=8))
def test_each_box_becomes_its_overlap_with_the_frame(tmp_path_factory, boxes):
    [frame] = read(write_listing(tmp_path_factory.getbasetemp(), ["a.png"], boxes)).frames

    boxes = [(min(x, x + w), min(y, y + h), abs(w), abs(h)) for x, y, w, h in boxes]
    corners = [
        (max(x, 0), max(y, 0), min(x + w, WIDTH), min(y + h, HEIGHT)) for x, y, w, h in boxes
    ]
    overlaps = [(x0, y0, x1 - x0, y1 - y0) for x0, y0, x1, y1 in corners]
    kept = [(new, old) for new, old in zip(overlaps, boxes, strict=True) if min(new[2:]) > 0]
    labels = decode_labels(frame.labels)[1:]
    assert [label.bbox for label in labels] == [new for new, _ in kept]
    assert [label.area for label in labels] == [new[2] * new[3] for new, _ in kept]
    assert frame.dropped == len(boxes) - len(kept)
    assert frame.clipped == sum(new != old for new, old in kept)


NAMES = [
    folder + stem + suffix
    for folder in ("", "a/", "B/")
    for stem in ("1", "x", "X", "\u00e9", "e\u0301", "x.y")
    for suffix in (".jpg", ".png")
]


@seeded
@given(st.lists(st.sampled_from(NAMES), min_size=1, unique=True))
def test_output_names_are_distinct_on_any_file_system(tmp_path_factory, file_names):
    folder = tmp_path_factory.getbasetemp()
    names = [frame.name for frame in read(write_listing(folder, file_names)).frames]

    assert len({folded(name) for name in names}) == len(file_names)
    assert names == [frame.name for frame in read(write_listing(folder, file_names[::-1])).frames]


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "7", "inf", "nan", "x"]),
    lambda inner: (
        st.lists(inner, max_size=7) | st.dictionaries(st.sampled_from(["size", "counts"]), inner)
    ),
    max_leaves=8,
)
PLACES = {
    "images": ["id", "file_name", "width", "license", "video_id", "frame_id", "im_name"],
    "annotations": [
        "image_id",
        "category_id",
        "bbox",
        "area",
        "iscrowd",
        "segmentation",
        "keypoints",
        "ignore",
        "track_id",
        "attributes",
    ],
    "categories": ["id", "name", "keypoints"],
}


@settings(seeded, max_examples=250)
@given(st.sampled_from([(part, key) for part, keys in PLACES.items() for key in keys]), json_values)
def test_any_value_anywhere_gives_usable_labels_or_a_message(tmp_path_factory, place, value):
    path = write_listing(tmp_path_factory.getbasetemp(), ["a.png"])
    coco = read_json(path)
    coco[place[0]][0][place[1]] = value
    path.write_text(json.dumps(coco))
    try:
        [frame] = read(path).frames
    except TurbgenError as error:
        assert "listing.json" in str(error)
        return
    for label in decode_labels(frame.labels):
        x, y, w, h = label.bbox
        assert 0 <= x < x + w <= frame.width + 1e-6
        assert 0 <= y < y + h <= frame.height + 1e-6
        assert label.area > 0
