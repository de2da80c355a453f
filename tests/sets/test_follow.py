import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as coco_mask
from scipy import ndimage
from tiny_sources import edit_json, read_json, succeed, write_coco, write_image

from turbgen import P2S
from turbgen.labels.follow import follow_boxes, follow_labels, follow_mask, follow_points
from turbgen.labels.label import Label
from turbgen.sources.images import read_image

SHAPE = HEIGHT, WIDTH = 30, 40
seeded = settings(derandomize=True, max_examples=80, deadline=None, database=None)


def uniform(down, right):
    return np.stack([np.full(SHAPE, down), np.full(SHAPE, right)]).astype(np.float32)


@st.composite
def boxes(draw, margin=0):
    def edges(size):
        quarters = st.integers(4 * margin, 4 * (size - margin))
        return sorted(v / 4 for v in draw(st.lists(quarters, min_size=2, max_size=2, unique=True)))

    (x0, x1), (y0, y1) = edges(WIDTH), edges(HEIGHT)
    return np.array([x0, y0, x1, y1])


@seeded
@given(boxes(margin=4), st.floats(-4, 4, width=32), st.floats(-4, 4, width=32))
def test_a_uniform_shift_translates_boxes_and_points(box, down, right):
    expected = box + np.array([right, down] * 2)

    assert follow_boxes(box, uniform(down, right))[0] == pytest.approx(expected)
    assert follow_points(box, uniform(down, right)).ravel() == pytest.approx(expected)


@seeded
@given(boxes(), st.integers(0, 99), st.sampled_from([0.5, 5, 100]))
def test_no_field_loses_a_box_or_takes_it_outside(box, seed, rms_px):
    shift = np.random.default_rng(seed).normal(0, rms_px, (2, *SHAPE))
    x, y, x1, y1 = box.tolist()
    label = Label(category_id=1, bbox=(x, y, x1 - x, y1 - y), area=(x1 - x) * (y1 - y), iscrowd=0)

    [moved] = follow_labels([label], shift)

    x, y, w, h = moved.bbox
    assert 0 <= x < x + w <= WIDTH + 1e-9
    assert 0 <= y < y + h <= HEIGHT + 1e-9
    assert moved.area == pytest.approx(w * h, abs=1e-4)


@seeded
@given(boxes(), st.integers(0, 99))
def test_rows_and_columns_are_treated_alike(box, seed):
    shift = np.random.default_rng(seed).normal(0, 2, (2, *SHAPE))
    swap = [1, 0, 3, 2]

    transposed = follow_boxes(box[swap], shift[::-1].transpose(0, 2, 1))

    assert transposed[0, swap] == pytest.approx(follow_boxes(box, shift)[0])


def test_each_edge_moves_by_the_mean_shift_along_it():
    shift = uniform(0, 0)
    shift[1, 10:15, :15] = 4  # Half of the left edge.
    shift[0, 18:, 15:20] = -2  # A quarter of the bottom edge.

    assert follow_boxes(np.array([10, 10, 30, 20]), shift).tolist() == [[12, 10, 30, 19.5]]


def test_points_land_where_the_mask_does_under_a_stretch():
    shift = uniform(0, 0)
    shift[1] = 0.25 * np.arange(WIDTH)
    mask = np.zeros(SHAPE, np.uint8)
    mask[5, 24] = 1

    [[x, y]] = follow_points(np.array([24.5, 5.5]), shift)

    assert follow_mask(mask, shift)[int(y), int(x)] == 1
    assert x == pytest.approx(32.5, abs=0.5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_labels_in_a_set_stay_on_their_object(tmp_path):
    image = np.zeros((96, 128), np.uint8)
    image[40:52, 60:68] = 255
    names = [f"{index}.png" for index in range(12)]
    path = write_coco(tmp_path / "coco.json", names, shape=image.shape)
    for name in names:
        write_image(tmp_path / name, image)
    box = {"category_id": 1, "bbox": [60, 40, 8, 12]}
    polygon = {
        "segmentation": [[60, 40, 68, 40, 68, 52, 60, 52]],
        "keypoints": [64, 46, 2, 0, 0, 0],
    }
    runs = [60 * 96 + 40, *[12, 84] * 7, 12, 44 + 60 * 96]
    crowd = {"segmentation": {"size": [96, 128], "counts": runs}, "iscrowd": 1}
    labels = [box | {"image_id": i} | extra for i in range(12) for extra in (polygon, crowd)]
    edit_json(path, lambda coco: coco.update(annotations=labels))

    strong = "--sim", "geometric", "--gamma", 400, "--sigma-d-px", 40
    succeed(
        "make-test", *strong, "--boxes", "follow", "--annotations", path, "--out", tmp_path / "o"
    )

    coco, travelled = read_json(tmp_path / "o/test-geometric/annotations.json"), []
    for index, entry in enumerate(coco["images"]):
        bright = read_image(tmp_path / "o/test-geometric/images" / entry["file_name"]) > 127
        centre = np.argwhere(bright).mean(0)[::-1] + 0.5
        single, crowd = coco["annotations"][2 * index : 2 * index + 2]
        x, y, w, h = single["bbox"]
        mask = coco_mask.decode(crowd["segmentation"]).astype(bool)
        assert [x + w / 2, y + h / 2] == pytest.approx(centre, abs=1)
        assert single["keypoints"] == pytest.approx([*centre, 2, 0, 0, 0], abs=0.6)
        assert np.reshape(single["segmentation"], (4, 2)).mean(0) == pytest.approx(centre, abs=0.6)
        assert (mask & bright).sum() / (mask | bright).sum() > 0.85
        assert (crowd["iscrowd"], crowd["area"]) == (1, mask.sum())
        travelled.append(np.hypot(*(centre - (64, 46))))
    assert np.mean(travelled) > 3


def test_points_and_masks_follow_rough_optical_tilt():
    simulator, rng = P2S().with_strength(4), np.random.default_rng(0)
    image = np.zeros((192, 192, 2))
    image[16::32, 16::32, 0] = image[70:110, 80:100, 1] = 1
    frame = simulator(image, rng)
    starts = np.argwhere(image[..., 0])

    moved = follow_points(starts[:, ::-1] + 0.5, frame.shift_px, frame.by_source)
    mask = follow_mask(image[..., 1] > 0, frame.shift_px, frame.by_source)

    spots = [frame.image[y - 12 : y + 13, x - 12 : x + 13, 0] ** 2 for y, x in starts]
    seen = starts - 12 + [ndimage.center_of_mass(spot) for spot in spots]
    kept_error, error = (np.std(seen - each) for each in (starts, moved[:, ::-1] - 0.5))
    assert error < 0.35 * kept_error
    assert ndimage.label(mask)[1] == ndimage.label(~mask)[1] == 1
    bright = frame.image[..., 1] > 0.5
    assert np.sum(mask != bright) < 0.7 * np.sum((image[..., 1] > 0) != bright)
