"""A model gets 16-bit frames in the form that it has learnt."""

import json

import cv2
import pytest
from evaluation.blob_scenes import BLOB_ADAPTER, turbgen, write_source


def deep_source(folder, offset, gain):
    for file in write_source(folder / "source", 4).rglob("*.png"):
        cv2.imwrite(str(file), offset + gain * cv2.imread(str(file), -1).astype("u2"))
    return "--source", folder / "source", "--gamma", 1, "--jobs", 1


def model(folder, threshold):
    (path := folder / f"{threshold}.pt").write_text(json.dumps({"threshold": threshold}))
    return "--model", f"{BLOB_ADAPTER},{path}"


@pytest.mark.parametrize(
    ("offset", "gain", "threshold", "right", "wrong"), [(0, 32, 10, 16, 8), (7000, 4, 100, 8, 16)]
)
def test_the_right_form_is_found_and_the_wrong_one_refused(
    offset, gain, threshold, right, wrong, tmp_path
):
    options = (
        *deep_source(tmp_path, offset, gain),
        *model(tmp_path, threshold),
        "--out",
        tmp_path / "runs",
    )

    done = turbgen("sweep", *options, "--frames", 0)

    results = json.loads((tmp_path / "runs/results.json").read_bytes())["results"]
    assert results[0]["scores"]["AP"] > 0.9 and f"(--depth {right}). In a" in done.stderr
    assert (
        "unlike those that it was trained on" in turbgen("sweep", *options, "--depth", wrong).stderr
    )


def test_harden_refuses_noise_that_would_be_greys_in_training_and_counts_in_scoring(tmp_path):
    options = *deep_source(tmp_path, 7000, 4), *model(tmp_path, 100), "--runs", tmp_path / "runs"
    done = turbgen("harden", *options, "--noise-grey", 20, "-o", tmp_path / "out.pt")
    assert "greys in training and counts in scoring" in done.stderr
