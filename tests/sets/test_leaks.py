"""No frame is in two splits, and no finished frame is lost unless the user asks."""

import itertools
import random
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from doc_examples import ROOT
from tiny_sources import (
    edit_json,
    fail,
    invoke,
    pixels,
    read_json,
    snapshot,
    succeed,
    write_coco,
    write_image,
)

from turbgen.errors import TurbgenError
from turbgen.sets.manifest import read_manifest
from turbgen.sets.plan import Settings, plan_test, plan_train
from turbgen.sets.render import render_sets
from turbgen.sources.source import Source


def numbered(count):
    return [f"f{index:02d}.png" for index in range(count)]


def in_videos(videos, frames=2):
    return [f"video-V{v}-frame-{f:06d}-x.png" for v in videos for f in range(frames)]


def by_split(out, key="source_sha256"):
    found = {"train": set(), "val": set(), "test": set()}
    for path in out.glob("*/manifest.json"):
        manifest = read_manifest(path)
        found[manifest.recipe.split] |= {getattr(frame, key) for frame in manifest.frames}
    return found


def assert_disjoint(out, key="source_sha256"):
    for first, second in itertools.combinations(by_split(out, key).values(), 2):
        assert not first & second - {None}


def run_offered_commands(message):
    commands = re.findall(r"^  turbgen (.*)", message, re.MULTILINE)
    assert len(commands) == 2
    for command in commands:
        succeed(*shlex.split(command), "--sim", "clean")


def test_another_source_with_the_same_names_replaces_nothing(tmp_path):
    command = "make-test", "--sim", "clean", "--out", tmp_path / "out", "--annotations"
    succeed(*command, write_coco(tmp_path / "A/ann.json", numbered(4), seed=1))
    before = snapshot(tmp_path / "out")

    message = fail(*command, write_coco(tmp_path / "B/ann.json", numbered(3), seed=2))

    assert "3 of its 4 frames would be replaced" in message
    assert "1 of its 4 frames would be deleted" in message
    assert snapshot(tmp_path / "out") == before


def test_a_set_grows_freely_and_shrinks_only_on_request(tmp_path):
    command = "make-test", "--sim", "clean", "--out", tmp_path / "out", "--annotations"
    succeed(*command, write_coco(tmp_path / "ann.json", numbered(8)))

    assert "kept 8 finished" in succeed(*command, write_coco(tmp_path / "ann.json", numbered(10)))
    half = write_coco(tmp_path / "half.json", numbered(5))
    assert "5 of its 10 frames would be deleted" in fail(*command, half)
    assert "test-clean: 5 frames" in succeed(*command, half, "--overwrite")
    succeed("verify", tmp_path / "out/test-clean")


@pytest.mark.parametrize("order", [1, -1])
def test_one_file_is_not_both_trained_and_tested_on(tmp_path, order):
    path = write_coco(tmp_path / "my 'data'/ann.json", numbered(20))
    options = "--sim", "clean", "--annotations", path, "--out", tmp_path / "out"
    first, second = ["make-train", "make-test"][::order]
    succeed(first, *options)
    before = snapshot(tmp_path / "out")

    message = fail(second, *options)

    assert "Scores would be inflated" in message
    assert snapshot(tmp_path / "out") == before
    run_offered_commands(message)
    assert all(sizes := list(map(len, by_split(tmp_path / "out-split").values())))
    assert sum(sizes) == 20
    assert_disjoint(tmp_path / "out-split")


def test_the_manuals_commands_split_one_file_three_ways(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_coco(tmp_path / "frames/labels.json", numbered(30)).rename("labels.json")
    page = (ROOT / "docs/sets.md").read_text(encoding="utf-8")
    commands = re.findall(r"^turbgen (make-\w+ .*--test-share.*)", page, re.MULTILINE)

    for command in commands:
        succeed(*shlex.split(command, comments=True))

    assert all(by_split(tmp_path / "datasets").values())
    assert_disjoint(tmp_path / "datasets")
    source = "--annotations", "labels.json", "--images", "frames"
    succeed("reproduce", "datasets/test-clean/manifest.json", *source, "--out", "again")


def test_two_runs_at_once_cannot_both_take_a_frame(tmp_path):
    source = Source(annotations=write_coco(tmp_path / "ann.json", numbered(12)))
    plans = plan_train(source, tmp_path / "out", []), plan_test(source, tmp_path / "out", [None])

    with ThreadPoolExecutor() as pool:
        errors = [run.exception() for run in [pool.submit(render_sets, p, jobs=1) for p in plans]]

    assert sum(isinstance(error, TurbgenError) for error in errors) == 1
    assert_disjoint(tmp_path / "out")


@pytest.fixture
def one_video_everywhere(tmp_path):
    for seed, split in enumerate(("train", "valid", "test")):
        names = [f"video-V{v}-frame-00000{seed}-x_jpg.rf.{seed}.png" for v in range(6)]
        path = write_coco(tmp_path / "export" / split / "_annotations.coco.json", names, seed=seed)
        edit_json(path, lambda coco, seed=seed: shift_category_ids(coco, 10 * seed))
    return tmp_path / "export"


def shift_category_ids(coco, by):
    for category in coco["categories"]:
        category["id"] += by
    for annotation in coco["annotations"]:
        annotation["category_id"] += by


@pytest.mark.parametrize("command", ["make-train", "make-test"])
def test_a_source_that_spreads_a_video_over_its_splits_is_split_again(
    one_video_everywhere, tmp_path, monkeypatch, command
):
    monkeypatch.chdir(tmp_path)

    message = fail(command, "--sim", "clean", "--source", one_video_everywhere)

    assert "both hold frames of video V0" in message
    run_offered_commands(message)
    out = tmp_path / "datasets-split"
    assert sum(map(len, by_split(out).values())) == 18
    assert_disjoint(out, "video_id")
    counts = [read_manifest(folder).box_counts for folder in out.iterdir()]
    assert [sum(each[name] for each in counts) for name in counts[0]] == [15, 15, 15]
    succeed("reproduce", out / "val-clean/manifest.json", "--source", one_video_everywhere)


def test_export_refuses_sets_that_share_a_video(one_video_everywhere, tmp_path):
    for command, split in (("make-train", "train"), ("make-test", "test")):
        path = one_video_everywhere / split / "_annotations.coco.json"
        succeed(command, "--sim", "clean", "--annotations", path, "--out", tmp_path / split)
    sets = tmp_path / "train/train-clean", tmp_path / "test/test-clean"

    assert "shares 5 videos" in fail("export", *sets, "--out", tmp_path / "yolo")


@pytest.mark.parametrize(("folder", "is_shared"), [("", False), ("seq1/", True)])
def test_a_videos_number_counts_across_files_only_with_its_name(tmp_path, folder, is_shared):
    results = []
    for seed, command in enumerate(("make-train", "make-test")):
        names = [f"{folder}{seed}{index}.png" for index in range(4)]
        path = write_coco(tmp_path / f"{command}.json", names, seed=seed)
        edit_json(path, lambda coco: [i.update(video_id=i["id"] // 2) for i in coco["images"]])
        results.append(invoke(command, "--sim", "clean", "--annotations", path, "--out", tmp_path))

    assert [result.exit_code for result in results] == [0, is_shared]


@pytest.mark.parametrize("names", [numbered(40), in_videos(range(20))], ids=["stills", "videos"])
def test_a_grown_source_keeps_every_frame_on_its_side(tmp_path, names):
    out = tmp_path / "out"
    command = "make-train", "--out", out, "--annotations"
    succeed(*command, write_coco(tmp_path / "before.json", names[:18]), "--gamma", 100)
    before = by_split(out)

    succeed(*command, write_coco(tmp_path / "after.json", names), "--gamma", 50)

    assert_disjoint(out)
    assert all(by_split(out)[split] > before[split] for split in ("train", "val"))


def test_another_split_needs_another_folder(source, tmp_path):
    command = "make-train", "--sim", "clean", "--source", source, "--out", tmp_path / "out"
    succeed(*command)

    assert "different folders" in fail(*command, "--split-seed", 5, "--name", "other")


@pytest.mark.parametrize("by", ["video", "frame"])
@pytest.mark.parametrize("names", [numbered(20), in_videos(range(10))], ids=["stills", "videos"])
def test_copies_of_one_image_stay_on_one_side(tmp_path, names, by):
    path = write_coco(tmp_path / "ann.json", names)
    for first, second in zip(names[:10], names[10:], strict=True):
        shutil.copyfile(tmp_path / first, tmp_path / second)

    succeed(
        "make-train", "--sim", "clean", "--annotations", path, "--out", tmp_path, "--split-by", by
    )

    assert_disjoint(tmp_path)


def write_takes(folder, lengths):
    """Numbered frames with no video ids. Each take pans over a scene of its own."""
    takes = [take for take, length in enumerate(lengths) for _ in range(length)]
    path = write_coco(folder / "ann.json", [f"{index}.png" for index in range(len(takes))])
    for index, take in enumerate(takes):
        rng = np.random.default_rng(take)
        scene = cv2.resize(rng.integers(0, 256, (4, 40), np.uint8), (800, 32))
        left = index - takes.index(take)
        write_image(folder / f"{index}.png", scene[:, left : left + 48])
    return path, takes


def sides_of(source, out):
    train, val = plan_train(source, out, [])
    return [{int(frame.name[:-4]) for frame in plan.dataset.frames} for plan in (train, val)]


def test_frames_that_name_no_video_are_split_where_the_scene_changes(tmp_path):
    path, takes = write_takes(tmp_path, [31, 17, 45, 12, 23, 50, 19, 14])

    train, val = sides_of(Source(annotations=path), tmp_path / "out")

    assert len(train) + len(val) == len(takes)
    assert {takes[index] for index in train}.isdisjoint(takes[index] for index in val)


def test_takes_that_a_source_shuffled_over_its_splits_are_put_together_again(tmp_path):
    _, takes = write_takes(tmp_path / "flat", [31, 17, 45, 12, 23, 50, 19, 14])
    for split, digits in {"train": range(7), "valid": (7, 8), "test": (9,)}.items():
        names = [f"{index}.png" for index in range(len(takes)) if index % 10 in digits]
        folder = write_coco(tmp_path / "export" / split / "_annotations.coco.json", names).parent
        for name in names:
            shutil.copy(tmp_path / "flat" / name, folder)
    source, settings = Source(tmp_path / "export"), Settings(test_share=0.2)

    plans = plan_train(source, tmp_path, [], settings)
    plans += plan_test(source, tmp_path, [None], settings)

    sides = [{takes[frame.number] for frame in plan.dataset.frames} for plan in plans]
    assert sum(map(len, sides)) == 8


@pytest.mark.parametrize("is_labelled", [True, False])
@pytest.mark.parametrize("is_finished", [True, False])
def test_sets_inside_the_sources_folder_are_not_more_of_its_frames(
    tmp_path, is_labelled, is_finished
):
    for seed, name in enumerate(numbered(3)):
        write_image(tmp_path / name, pixels(seed))
        if is_labelled:
            (tmp_path / name).with_suffix(".txt").write_text("0 0.5 0.5 0.25 0.25\n")
    succeed("make-test", "--sim", "clean", "--source", tmp_path, "--out", tmp_path / "datasets")
    if is_finished and is_labelled:
        succeed(
            "export", tmp_path / "datasets/test-clean", "--format", "yolo", "--out", tmp_path / "y"
        )
    if not is_finished:
        (tmp_path / "datasets/test-clean/.unfinished").mkdir()
        for name in ("manifest.json", "annotations.json"):
            (tmp_path / "datasets/test-clean" / name).unlink()

    assert [frame.file_name for frame in Source(tmp_path).read("test").frames] == numbered(3)


def test_a_split_through_one_long_take_leaves_a_gap(tmp_path):
    path, _ = write_takes(tmp_path, [300])

    train, val = sides_of(Source(annotations=path), tmp_path / "out")

    assert min(abs(ours - theirs) for ours in train for theirs in val) > 2
    assert len(train) + len(val) > 260


def test_real_frames_renamed_to_numbers_keep_their_neighbours(real_data, tmp_path):
    folder = real_data / "FLIR_ADAS_v2/images_thermal_train"
    coco, videos = read_json(folder / "coco.json"), []
    for index, image in enumerate(sorted(coco["images"], key=lambda image: image["file_name"])):
        (tmp_path / f"{index}.jpg").symlink_to(folder / image["file_name"])
        videos.append(image.pop("extra_info")["video_id"])
        image["file_name"] = f"{index}.jpg"
    edit_json(write_coco(tmp_path / "ann.json", []), lambda empty: empty.update(coco))
    source = Source(annotations=tmp_path / "ann.json", classes=["person", "car"])

    train, val = sides_of(source, tmp_path / "out")

    assert {videos[index] for index in train}.isdisjoint(videos[index] for index in val)


@pytest.mark.parametrize("seed", range(6))
def test_random_commands_over_changing_sources_neither_leak_nor_lose(tmp_path, seed):
    draw, out = random.Random(seed), tmp_path / "out"
    names = in_videos(range(12)) if seed % 2 else numbered(24)
    for index, folder in enumerate("AB"):
        write_coco(tmp_path / folder / "all.json", names, seed=index)
    split = draw.choice([(), ("--test-share", 0.25)])
    folder, count, outcomes = "A", 12, set()

    for _ in range(25):
        folder = draw.choice([folder] * 5 + ["A", "B"])
        count = min(max(count + draw.choice([0, 0, 2, 4, -2]), 8), 24)
        path = shutil.copyfile(tmp_path / folder / "all.json", tmp_path / folder / "some.json")
        edit_json(path, lambda coco, count=count: coco.update(images=coco["images"][:count]))
        options = draw.choice([split] * 4 + [(), ("--test-share", 0.4), ("--split-seed", 1)])
        options += draw.choice([(), (), ("--name", f"n{draw.randrange(3)}"), ("--overwrite",)])
        command = draw.choice(["make-train", "make-test"])
        before = snapshot(out)

        result = invoke(command, "--sim", "clean", "--annotations", path, "--out", out, *options)

        outcomes.add(result.exit_code)
        after = snapshot(out)
        if result.exit_code:
            assert after == before
        elif "--overwrite" not in options:
            assert all(after.get(name) == data for name, data in before.items() if ".png" in name)
        assert_disjoint(out)
        assert_disjoint(out, "video_id")
    assert outcomes == {0, 1}
