"""A clip keeps its frame rate, and one window of greys, through every command."""

import json

import cv2
import numpy as np
import pytest
from tiny_sources import fail, invoke, pixels, read_json, succeed, write_image

from turbgen import Geometric
from turbgen.sets.plan import plan_test
from turbgen.sources.source import Source


def frames_in(folder):
    return np.array([cv2.imread(str(file), -1) for file in sorted(folder.rglob("*.png"))], float)


def write_hot_clip(folder, count=4):
    """A hot object passes in the third frame."""
    for number in range(count):
        counts = 7000 + 8 * np.arange(48) + pixels(number).astype(np.uint16) // 32
        counts[20:30, 30:40] += 6000 * (number == 2)
        write_image(folder / f"{number}.png", counts.astype(np.uint16))
    return folder


def write_sequence(folder, fps):
    for number in (1, 2):
        write_image(folder / f"img1/{number:06}.png", pixels(0))
    (folder / "gt").mkdir()
    (folder / "gt/gt.txt").write_text("1,1,5,5,9,9,1,1,1\n2,1,5,5,9,9,1,1,1\n")
    (folder / "seqinfo.ini").write_text(f"[Sequence]\nframeRate={fps}\n")


@pytest.mark.parametrize("sim", ["clean", "geometric"])
def test_a_hot_object_does_not_darken_the_rest_of_a_deep_set(sim, tmp_path):
    where = "--source", write_hot_clip(tmp_path / "clip"), "--out", tmp_path
    succeed("make-test", "--sim", sim, "--fps", 30, *where)

    assert np.ptp(frames_in(tmp_path / f"test-{sim}")[:, :10].mean(axis=(1, 2))) < 1
    succeed("reproduce", tmp_path / f"test-{sim}", *where, "--name", "again")


def test_a_clip_that_grows_does_not_mix_two_windows(tmp_path):
    command = "make-test", "--sim", "clean", "--fps", 30, "--source", tmp_path / "clip"
    write_hot_clip(tmp_path / "clip", 2)
    succeed(*command, "--out", tmp_path)
    write_hot_clip(tmp_path / "clip")
    assert "would be replaced" in fail(*command, "--out", tmp_path)


@pytest.mark.parametrize("through", [None, "deep.mkv"])
def test_nor_the_rest_of_a_video(through, tmp_path):
    clip, still = write_hot_clip(tmp_path / "clip"), ("--gamma", 0, "--fps", 30)
    if through:
        succeed("apply", clip, "-o", clip := tmp_path / through, *still)
    succeed("apply", clip, "-o", tmp_path / "out.mp4", *still)
    succeed("apply", tmp_path / "out.mp4", "-o", tmp_path / "back", *still)

    assert np.ptp(frames_in(tmp_path / "back")[:, :10].mean(axis=(1, 2, 3))) < 2


def test_each_video_of_a_source_is_filmed_at_the_rate_that_it_states(tmp_path):
    for name, fps in {"fast": 10_000, "slow": 1}.items():
        write_sequence(tmp_path / "mot" / name, fps)
    where = "--source", tmp_path / "mot", "--out", tmp_path
    succeed("make-test", "--sim", "geometric", "--correlation-time-s", 0.1, *where)
    succeed("make-test", "--sim", "geometric", "--fps", 0, "--name", "stills", *where)

    changes = {}
    for name in ("test-geometric", "stills"):
        listed = read_json(tmp_path / name / "manifest.json")["frames"]
        files = (tmp_path / name / "images" / frame["name"] for frame in listed)
        frames = np.array([cv2.imread(str(file), -1) for file in files], float)
        changes[name] = np.std(frames[::2] - frames[1::2], axis=(1, 2))
    fast, slow = changes["test-geometric"]
    assert fast < 0.2 * slow and min(changes["stills"]) > 0.5 * slow
    succeed("reproduce", tmp_path / "test-geometric", *where, "--name", "again")
    succeed("export", tmp_path / "again", "--format", "mot", "--out", tmp_path / "export")
    assert "frameRate=1\n" in next(tmp_path.glob("export/*/*slow/seqinfo.ini")).read_text()


def test_a_recipe_s_frame_rate_makes_a_clip_of_a_folder(tmp_path):
    write_sequence(tmp_path / "mot", 30)
    recipe = {"name": "geometric", "fps": 30, "correlation_time_s": 1000}
    (tmp_path / "r.json").write_text(json.dumps(recipe))
    succeed("apply", tmp_path / "mot/img1", "-o", tmp_path / "out", "--recipe", tmp_path / "r.json")

    assert np.diff(frames_in(tmp_path / "out"), axis=0).std() < 1.5


def test_a_file_of_several_bands_is_refused(tmp_path):
    (tmp_path / "source").mkdir()
    cv2.imwritemulti(str(tmp_path / "source/a.tif"), [pixels(0), pixels(1)])
    where = "--source", tmp_path / "source", "--out", tmp_path
    assert "holds 2 frames or bands" in fail("make-test", "--sim", "clean", *where)


def test_a_clean_set_that_is_planned_beside_a_filmed_one_shares_its_greys(tmp_path):
    source = Source(write_hot_clip(tmp_path / "clip"))
    clean, filmed = plan_test(source, tmp_path, [None, Geometric(fps=30)])
    assert clean.windows == filmed.windows != {}


@pytest.mark.parametrize(("step", "has_note"), [(1, False), (40, True)])
def test_names_that_may_be_times_get_a_note(tmp_path, step, has_note):
    for number in range(3):
        write_image(tmp_path / f"clip/{1_600_000_000_000 + step * number}.png", pixels(0))
    where = "--source", tmp_path / "clip", "--out", tmp_path
    result = invoke("make-test", "--sim", "geometric", "--fps", 25, *where)

    assert result.exit_code == 0
    assert ("moves on by 1.6 s" in result.output) == has_note
