"""``make-test --fps``, from the source's files to the set's."""

import json
import shutil

import numpy as np
import pytest
from labelled_frames import write_text
from scipy.ndimage import center_of_mass
from tiny_sources import fail, snapshot, succeed, write_image

from turbgen.sets.reader import read_set
from turbgen.sources.images import read_image

NUMBERS = [1, 2, 3, 4, 5, 6, 9, 12, 100]
FPS, CORRELATION_TIME_S = 30, 0.1
SPOTS = [(x, y) for x in range(10, 190, 14) for y in range(10, 190, 14)]


def write_video(video, image, numbers=NUMBERS):
    """A still scene in MOTChallenge's layout, with a track for each spot."""
    for number in numbers:
        write_image(video / f"img1/{number:06d}.png", image)
    rows = (
        f"{number},{track},{x + 1},{y + 1},4,4,1,1,1\n"
        for number in numbers
        for track, (x, y) in enumerate(SPOTS, 1)
    )
    write_text(video / "gt/gt.txt", "".join(rows))
    write_text(video / "seqinfo.ini", f"[Sequence]\nframeRate={FPS}\n")


def render(source, out, *options):
    recipe = {"name": "geometric", "fps": FPS, "correlation_time_s": CORRELATION_TIME_S}
    path = write_text(out.with_suffix(".json"), json.dumps(recipe))
    succeed(
        "make-test", "--source", source, "--out", out, "--recipe", path, "--name", "set", *options
    )
    return out / "set"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    image, root = np.zeros((200, 200), np.uint8), tmp_path_factory.mktemp("videos")
    for x, y in SPOTS:
        image[y : y + 4, x : x + 4] = 250
    write_video(root / "a", image)
    write_video(root / "b", image, NUMBERS[:1])
    return root


@pytest.fixture(scope="module")
def rendered(source, tmp_path_factory):
    return render(source, tmp_path_factory.mktemp("rendered") / "out")


def spot_shifts(folder):
    """By video and frame number: how far each track's spot moved, and how far its box did."""
    finished, shifts = read_set(folder), {}
    for image, labels in finished.frames():
        pixels, spots, boxes = read_image(finished.path_of(image)), [], []
        for label in labels:
            x, y = SPOTS[label["track_id"] - 1]
            spots.append(np.array(center_of_mass(pixels[y - 5 : y + 9, x - 5 : x + 9]))[::-1] - 6.5)
            left, top, width, height = label["bbox"]
            boxes.append([left + width / 2 - x - 2, top + height / 2 - y - 2])
        shifts[image["video_id"], image["frame_id"]] = np.ravel(spots), np.ravel(boxes)
    return shifts


def test_motion_correlates_by_the_time_between_frames_and_boxes_follow(rendered):
    shifts = spot_shifts(rendered)

    def correlation(*pairs):
        return np.mean([np.corrcoef(shifts[a][0], shifts[b][0])[0, 1] for a, b in pairs])

    def expected(lag):
        return np.exp(-lag / FPS / CORRELATION_TIME_S)

    # A pair has about 200 independent samples, so an error of 0.07 at most. These allow two.
    neighbours = [(("a", n), ("a", n + 1)) for n in range(1, 6)]
    assert correlation(*neighbours) == pytest.approx(expected(1), abs=0.05)
    gaps = [(("a", n), ("a", n + 3)) for n in (6, 9)]
    assert correlation(*gaps) == pytest.approx(expected(3), abs=0.1)
    assert correlation((("a", 12), ("a", 100))) == pytest.approx(0, abs=0.14)
    assert correlation((("a", 1), ("b", 1))) == pytest.approx(0, abs=0.14)
    spots, boxes = np.hstack(list(shifts.values()))
    assert len(boxes) == 2 * len(SPOTS) * (len(NUMBERS) + 1)
    assert np.std(spots - boxes) < 0.2 * np.std(spots)


def test_workers_resuming_and_reproducing_give_the_same_bytes(source, rendered, tmp_path):
    wanted = snapshot(rendered)
    assert snapshot(render(source, tmp_path / "two", "--jobs", 2)) == wanted

    shutil.copytree(rendered, tmp_path / "resumed/set")
    for path in sorted((tmp_path / "resumed/set/images").iterdir())[2::3]:
        path.unlink()
    assert snapshot(render(source, tmp_path / "resumed")) == wanted

    succeed("reproduce", rendered / "manifest.json", "--source", source, "--out", tmp_path)
    assert snapshot(tmp_path / "test-geometric") == wanted


def test_fixed_pattern_noise_stays_through_a_video_and_temporal_noise_does_not(tmp_path):
    for video in "ab":
        write_video(tmp_path / "source" / video, np.full((200, 200), 128, np.uint8), [1, 50])

    def correlations(name, **sensor):
        stages = [{"name": "geometric", "fps": FPS}, {"name": "sensor", **sensor}]
        recipe = write_text(
            tmp_path / "recipe.json", json.dumps({"name": "chain", "stages": stages})
        )
        where = "--source", tmp_path / "source", "--out", tmp_path, "--name", name
        succeed("make-test", "--recipe", recipe, *where)
        finished = read_set(tmp_path / name)
        frames = [read_image(finished.path_of(image)).ravel() for image in finished.coco["images"]]
        return np.corrcoef(frames)[0, 1:3]

    assert correlations("fixed", noise_grey=0, fixed_pattern_grey=5) == pytest.approx(
        [1, 0], abs=0.03
    )
    assert correlations("temporal", noise_grey=5) == pytest.approx([0, 0], abs=0.03)


def test_frames_with_no_order_are_refused(tmp_path):
    for name in ("left", "right"):
        write_image(tmp_path / f"source/{name}.png", np.zeros((20, 20), np.uint8))

    where = "--source", tmp_path / "source", "--out", tmp_path
    assert "would both be frame 0" in fail("make-test", "--sim", "geometric", "--fps", 30, *where)
