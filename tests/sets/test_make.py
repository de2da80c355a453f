import contextlib
import io
import shutil
import socket
import subprocess

import numpy as np
import pytest
from doc_examples import python_example
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from tiny_sources import (
    TURBGEN,
    edit_json,
    fail,
    pixels,
    read_json,
    snapshot,
    succeed,
    write_coco,
    write_image,
)

from turbgen.errors import TurbgenError
from turbgen.sets.manifest import read_manifest
from turbgen.sets.overlap import refuse_shared_frames
from turbgen.sets.render import frames as frames_module
from turbgen.sources.images import read_image


def folders(out):
    return sorted(path.name for path in out.iterdir())


def pixel_hashes(folder):
    return {frame.source: frame.pixels_sha256 for frame in read_manifest(folder).frames}


def ap_against_own_boxes(folder):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(folder / "annotations.json")
        boxes = truth.dataset["annotations"]
        keys = "image_id", "category_id", "bbox"
        found = truth.loadRes([{key: box[key] for key in keys} | {"score": 1} for box in boxes])
        evaluation = COCOeval(truth, found, "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats[0]


def test_make_train_makes_the_studys_sets_and_decodes_each_frame_once(
    source, tmp_path, monkeypatch
):
    decoded, decode = [], frames_module.decode_image
    monkeypatch.setattr(frames_module, "decode_image", lambda *a: decoded.append(1) or decode(*a))
    monkeypatch.setattr(socket, "socket", None)

    printed = succeed("make-train", "--source", source, "--out", tmp_path / "out")

    gammas = [f"train-gamma{gamma}" for gamma in (100, 150, 25, 50)]
    assert folders(tmp_path / "out") == ["train-clean", *gammas, "val-clean"]
    assert len(decoded) == 20
    assert (
        "train-gamma150: 18 frames; 14 person, 14 car boxes (14 of other classes left out)"
        in printed
    )
    assert "tilt 1.50 px" in printed
    succeed("verify", *(tmp_path / "out").iterdir())


def test_a_set_is_coco_with_the_sources_ids_and_videos(made):
    coco = read_json(made / "annotations.json")

    assert folders(made) == ["README.md", "annotations.json", "images", "manifest.json"]
    assert [(image["id"], image["video_id"]) for image in coco["images"][2:4]] == [
        (2, "v0"),
        (3, "v1"),
    ]
    assert [image["file_name"] for image in coco["images"]] == folders(made / "images")
    assert [box["id"] for box in coco["annotations"]] == list(range(1, 11))
    assert ap_against_own_boxes(made) == pytest.approx(1)


def test_nothing_of_this_machine_is_in_a_set(made, source, tmp_path, monkeypatch):
    elsewhere = tmp_path / "ein Ordner für Wärme"
    shutil.copytree(source, elsewhere / "FLIR_ADAS_v2")
    for path in (elsewhere / "FLIR_ADAS_v2").rglob("*"):
        path.chmod(0o555)
    before = snapshot(elsewhere / "FLIR_ADAS_v2")
    monkeypatch.chdir(elsewhere)
    monkeypatch.delenv("TURBGEN_SOURCE", raising=False)
    monkeypatch.setenv("TURBGEN_OUT", "my sets")

    succeed("make-test", "--sim", "geometric", "--name", "naïve")

    assert snapshot(elsewhere / "my sets" / "naïve") == snapshot(made)
    assert snapshot(elsewhere / "FLIR_ADAS_v2") == before


def test_two_workers_write_the_same_bytes_as_one(source, tmp_path):
    command = "make-train", "--gamma", "50,100", "--boxes", "follow", "--source", source
    succeed(*command, "--out", tmp_path / "one")
    subprocess.run([*TURBGEN, *command, "--out", tmp_path / "two", "--jobs", "2"], check=True)

    assert snapshot(tmp_path / "two") == snapshot(tmp_path / "one")


def test_pixels_do_not_depend_on_other_frames_order_or_ids(made, command, source):
    def keep_two_renumbered(coco):
        coco["images"] = [coco["images"][4] | {"id": 0}, coco["images"][2] | {"id": 1}]

    edit_json(source / "images_thermal_val/coco.json", keep_two_renumbered)
    succeed(*command, "--name", "subset")

    subset = pixel_hashes(made.with_name("subset"))
    assert len(subset) == 2
    assert subset.items() < pixel_hashes(made).items()


def test_each_frame_gets_turbulence_of_its_own(tmp_path):
    path = write_coco(tmp_path / "coco.json", ["a/1.png", "b/1.png", "1.png", "A/1.PNG"])
    for image in read_json(path)["images"]:
        write_image(tmp_path / image["file_name"], pixels(0))

    succeed("make-test", "--sim", "geometric", "--annotations", path, "--out", tmp_path / "out")

    assert len(set(snapshot(tmp_path / "out/test-geometric/images").values())) == 4


def test_the_seed_changes_turbulence_and_leaves_the_clean_sets_alone(source, tmp_path):
    out = tmp_path / "out"
    command = "make-train", "--gamma", 100, "--source", source, "--out", out
    succeed(*command)

    printed = succeed(*command, "--seed", 1, "--boxes", "follow", "--name", "second")

    assert printed.count("already whole") == 2
    assert folders(out) == ["second", "train-clean", "train-gamma100", "val-clean"]
    first, second = pixel_hashes(out / "train-gamma100"), pixel_hashes(out / "second")
    assert first.keys() == second.keys()
    assert set(first.values()).isdisjoint(second.values())


@pytest.mark.parametrize(
    ("option", "value", "difference"),
    [
        ("--limit", 3, "limit is unset, not 3"),
        ("--classes", "car", 'classes is ["person", "car"], not ["car"]'),
        ("--seed", 1, "seed is 0, not 1"),
        ("--sigma-d-px", 3, "simulator.sigma_d_px is 7, not 3"),
    ],
)
def test_another_recipe_is_refused_and_the_offered_name_works(
    source, tmp_path, option, value, difference
):
    out = tmp_path / "out"
    command = "make-train", "--gamma", 100, "--source", source, "--out", out
    succeed(*command)
    before = snapshot(out)

    message = fail(*command, option, value)

    assert difference in message
    assert "--name" in message
    assert snapshot(out) == before
    succeed(*command, option, value, "--name", "other")
    assert snapshot(out).items() > before.items()
    assert succeed(*command, option, value, "--name", "other").count("already whole") == 3


def test_limit_takes_the_first_frames_with_the_same_pixels(made, command):
    succeed(*command, "--limit", 2, "--name", "two")

    assert pixel_hashes(made.with_name("two")) == dict(list(pixel_hashes(made).items())[:2])
    assert "already whole" in succeed(*command, "--limit", 100)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["make-test", "--sim", "geometric", "--gamma", "25,50"], ["test-gamma25", "test-gamma50"]),
        (
            ["make-test", "--sim", "clean", "--sim", "geometric", "--name", "x"],
            ["x-clean", "x-geometric"],
        ),
        (["make-train", "--sim", "clean", "--name", "x"], ["x-train-clean", "x-val-clean"]),
        (["make-train", "--strength-range", "25,150"], ["train-gamma25-150"]),
        (
            ["make-train", "--gamma", "12.5", "--gamma", "0", "--name", "x"],
            ["x-gamma0", "x-gamma12.5"],
        ),
    ],
)
def test_folder_names(source, tmp_path, arguments, expected):
    succeed(*arguments, "--limit", 1, "--source", source, "--out", tmp_path / "out")

    assert [
        n for n in folders(tmp_path / "out") if n not in ("train-clean", "val-clean")
    ] == expected


def test_a_range_records_each_frames_strength(source, tmp_path):
    succeed("make-train", "--strength-range", "25,150", "--source", source, "--out", tmp_path)

    manifest = read_manifest(tmp_path / "train-gamma25-150")
    strengths = [frame.strength for frame in manifest.frames]
    assert manifest.recipe.simulator["strength_range"] == [25, 150]
    assert len(set(strengths)) == 18
    assert 25 <= min(strengths) < 60 < 115 < max(strengths) <= 150


@pytest.mark.slow
@pytest.mark.parametrize("sim", ["zernike", "p2s"])
def test_training_sets_with_optical_turbulence(source, tmp_path, sim):
    out, where = tmp_path / "out", ("--source", source)
    command = "make-train", "--sim", sim, "--limit", 3, *where, "--out", out
    succeed(*command)
    succeed(*command, "--d-over-r0", "1,3")
    succeed(*command, "--strength-range", "1,3", "--boxes", "follow")

    def strengths(label):
        return {frame.strength for frame in read_manifest(out / f"train-{sim}{label}").frames}

    assert (len(strengths("")), strengths("-dr1"), strengths("-dr3")) == (1, {1}, {3})
    assert len(strengths("-dr1-3")) == 3
    assert all(1 < strength < 3 for strength in strengths("-dr1-3"))
    again = *where, "--out", tmp_path / "again"
    in_two_workers = "reproduce", out / f"train-{sim}-dr1-3", "--jobs", "2"
    subprocess.run([*TURBGEN, *in_two_workers, *again], check=True)
    for folder in out.iterdir():
        succeed("reproduce", folder, *again)
    assert snapshot(tmp_path / "again") == snapshot(out)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--gamma", -5], "-5"),
        (["--classes", "person,tank"], "tank"),
        (["--classes", ""], "--classes"),
        (["--gamma", 100, "--name", "../up"], "plain folder name"),
        (["--gamma", 100, "--name", "train-clean"], "both be"),
        (["--limit", 0], "--limit"),
    ],
)
def test_bad_options_give_one_message_and_write_nothing(source, tmp_path, arguments, cause):
    assert cause in fail("make-train", *arguments, "--source", source, "--out", tmp_path / "out")
    assert folders(tmp_path) == ["source"]


def test_colour_and_mixed_sizes_keep_their_shapes_and_clipping_is_counted(tmp_path):
    path = write_coco(tmp_path / "coco.json", ["grey.png", "colour.png"])
    write_image(tmp_path / "colour.png", pixels(0, (15, 11, 3)))
    edit_json(path, lambda coco: coco["images"][1].update(width=11, height=15))

    printed = succeed(
        "make-test", "--sim", "geometric", "--annotations", path, "--out", tmp_path / "out"
    )

    images = tmp_path / "out/test-geometric/images"
    assert [read_image(images / n).shape for n in folders(images)] == [(15, 11, 3), (32, 48)]
    assert "2 person, 2 bike, 1 car boxes (2 clipped, 1 dropped" in printed


@pytest.fixture
def radiometric(source):
    """TIFFs of fine stripes at FLIR's levels, but the last has 8 bits."""
    stripes = np.tile(np.array([7000, 7400], np.uint16), (32, 24))
    jpegs = sorted((source / "images_thermal_val/data").iterdir())
    for jpeg in jpegs:
        image = pixels(0) // 4 if jpeg == jpegs[-1] else stripes
        write_image(jpeg.parents[1] / "analyticsData" / f"{jpeg.stem}.tiff", image)
    return "make-test", "--sim", "clean", "--sim", "geometric", "--radiometric", "--source", source


def frames_in(folder):
    return [read_image(path) for path in sorted((folder / "images").iterdir())]


def test_16_bit_frames_fill_the_greys_and_lost_contrast_stays_lost(radiometric, tmp_path):
    succeed(*radiometric, "--out", tmp_path)

    clean, turbulent = frames_in(tmp_path / "test-clean"), frames_in(tmp_path / "test-geometric")
    assert (clean[0].dtype, clean[0].min(), clean[0].max()) == (np.uint8, 0, 255)
    assert 80 < turbulent[0][8:-8, 8:-8].min() < turbulent[0][8:-8, 8:-8].max() < 175
    assert np.array_equal(clean[-1], pixels(0) // 4)
    windows = [frame.window for frame in read_manifest(tmp_path / "test-geometric").frames]
    assert windows == [(7000, 7400)] * 5 + [None]


def test_16_bit_output_keeps_the_sources_values(radiometric, tmp_path):
    succeed(*radiometric, "--depth", 16, "--out", tmp_path)

    assert np.unique(frames_in(tmp_path / "test-clean")[0]).tolist() == [7000, 7400]
    assert frames_in(tmp_path / "test-geometric")[0].mean() == pytest.approx(7200, abs=5)


def test_training_refuses_frames_shared_with_held_out_sets(radiometric, source, tmp_path):
    succeed(*radiometric, "--out", tmp_path)
    command = "make-train", "--gamma", 25, "--out", tmp_path
    succeed(*command, "--source", source)
    val = source / "images_thermal_val/coco.json"
    succeed(*command[:-1], tmp_path / "resplit", "--source", source, "--split-by", "frame")
    succeed(*command[:-1], tmp_path / "leak", "--annotations", val)
    held_out = [tmp_path / "val-clean", tmp_path / "test-geometric"]

    refuse_shared_frames([tmp_path / "train-clean", tmp_path / "train-gamma25"], held_out)
    with pytest.raises(TurbgenError, match=r"train-clean shares \d frames? with .*val-clean"):
        refuse_shared_frames([tmp_path / "resplit/train-clean"], held_out)
    with pytest.raises(TurbgenError, match=r"train-clean shares 3 frames with .*test-geometric"):
        refuse_shared_frames([tmp_path / "leak/train-clean"], held_out)


def test_the_sources_words_stay_text_in_the_card(tmp_path):
    path = write_coco(tmp_path / "coco.json", ["ü.png"])
    words = "<script>x</script> [a](b)\n---\n# `z`"
    edit_json(path, lambda c: c.update(info={"description": words}, licenses=[{"name": words}]))

    succeed("make-test", "--sim", "clean", "--annotations", path, "--out", tmp_path / "out")

    card = (tmp_path / "out/test-clean/README.md").read_text(encoding="utf-8")
    assert card.count(r"\<script\>x\</script\> [a]\(b) --- \# \`z\`") == 2
    assert (tmp_path / "out/test-clean/annotations.json").read_bytes().isascii()


def test_the_manuals_python_example(source, tmp_path, monkeypatch):
    source.rename(tmp_path / "FLIR_ADAS_v2")
    monkeypatch.chdir(tmp_path)

    exec(python_example("docs/sets.md", "From Python"), {})

    assert succeed("verify", *(tmp_path / "datasets").iterdir()).count("ok, 6 frames") == 2


def test_real_16_bit_frames_show_every_grey(real_data, tmp_path):
    where = "--source", real_data / "flir-16bit", "--out", tmp_path
    printed = succeed("make-test", "--sim", "geometric", "--radiometric", *where)

    assert "4 frames; 23 person, 40 car boxes" in printed
    assert [len(np.unique(frame)) for frame in frames_in(tmp_path / "test-geometric")] == [256] * 4


@pytest.mark.slow
def test_real_test_sets_hold_flirs_boxes_and_reproduce_from_a_copy(real_data, tmp_path):
    out, copy = tmp_path / "out", tmp_path / "copy" / "images_thermal_val"
    printed = succeed("make-test", "--sim", "all", "--source", real_data, "--out", out)

    assert printed.count("158 frames; 222 person, 889 car boxes") == 4
    assert [ap_against_own_boxes(folder) for folder in out.iterdir()] == pytest.approx([1] * 4)

    shutil.copytree(real_data / "FLIR_ADAS_v2" / copy.name, copy, copy_function=shutil.copyfile)
    reproduce = "reproduce", out / "test-geometric/manifest.json", "--source", copy, "--out"
    assert "digest matches" in succeed(*reproduce, tmp_path / "same")
    altered = sorted((copy / "data").iterdir())[7]
    write_image(altered, 255 - read_image(altered))
    assert altered.name in fail(*reproduce, tmp_path / "altered")
