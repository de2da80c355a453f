"""What every training adapter must do, shown on its small variant."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from frameworks import adapter_kit as kit

from turbgen import Geometric
from turbgen.augment import Turbulence
from turbgen.sets.verify import verify_set

every_adapter = pytest.mark.parametrize("adapter", kit.SMALL)


@pytest.fixture(scope="module", params=kit.SMALL)
def tuned(request, sets, tmp_path_factory):
    """Three steps from an 80-class checkpoint that sees only cars."""
    adapter, folder = request.param, tmp_path_factory.mktemp("tuned")
    folder /= "it's a folder"
    folder.mkdir()
    start = kit.coco_checkpoint(adapter, kit.SMALL[adapter], folder / "coco.pt")
    end = kit.train(
        adapter, sets, folder / "run", "--freeze-backbone", weights=folder / "coco.pt", steps=3
    )
    return SimpleNamespace(adapter=adapter, start=start, end=end, out=folder / "run")


def test_a_frozen_backbone_and_its_statistics_stay_while_the_rest_learns(tuned):
    moved = {name for name, end in tuned.end.items() if not torch.equal(end, tuned.start[name])}
    backbone = {name for name in tuned.end if kit.is_backbone(tuned.adapter, name)}
    same_shape = {name for name in moved if tuned.end[name].shape == tuned.start[name].shape}

    assert sum(name.endswith("running_var") for name in backbone) > 10
    assert not moved & backbone
    assert sum(name.endswith("weight") for name in same_shape) > 10


def test_training_takes_the_steps_asked_for_and_leaves_the_sets_whole(tuned, sets):
    assert json.loads((tuned.out / "train.json").read_bytes())["steps"] == 3
    assert verify_set(sets / "train-clean").ok
    assert verify_set(sets / "val-clean").ok


@pytest.mark.parametrize(("classes", "car_id"), [(("person", "car"), 2), (("car", "person"), 1)])
def test_cars_come_back_as_cars_whatever_their_id(tuned, classes, car_id, tmp_path):
    test_set = kit.painted_sets(tmp_path, classes=classes) / "test-clean"
    found = kit.predict(tuned.adapter, tuned.out / "checkpoint.pt", test_set, tmp_path / "p.json")

    assert {d["category_id"] for d in found if d["score"] > 0.1} == {car_id}
    assert {d["image_id"] for d in found} == {10, 11}


def test_boxes_come_back_in_the_frames_own_pixels(tuned, sets, tmp_path):
    """Both sizes of a frame reach the model as the same 128 pixels."""
    larger = kit.painted_sets(tmp_path, zoom=2)
    small, large = (
        kit.predict(tuned.adapter, tuned.out / "checkpoint.pt", f / "test-clean", tmp_path / "p")
        for f in (sets, larger)
    )
    small, large = (np.array([d["bbox"] for d in found]) for found in (small, large))
    mismatch_px = np.abs(large[:, None] - 2 * small).max(axis=2).min(axis=1)
    far_corner = (small[:, :2] + small[:, 2:]).max(axis=0) / (kit.WIDTH, kit.HEIGHT)

    assert np.median(mismatch_px) < 0.5
    assert 0.75 < far_corner.min() <= far_corner.max() < 1.001


@every_adapter
def test_training_labels_lie_on_objects_of_their_class(adapter, sets, tmp_path):
    """The second training set numbers its classes the other way round."""
    swapped = kit.painted_sets(tmp_path / "sets", classes=("car", "person")) / "train-clean"
    arguments = kit.train_arguments(adapter, sets, tmp_path / "run", steps=4)
    with kit.training_batches() as seen:
        assert kit.run(adapter, *arguments, "--train", swapped) == 0

    agrees = []
    for image, centres, labels in seen:
        for (x, y), label in zip(centres.int().tolist(), labels.tolist(), strict=True):
            blue, _, red = image[:, min(y, image.shape[1] - 1), min(x, image.shape[2] - 1)]
            agrees.append(label == int(blue > red))
    assert len(agrees) > 10
    assert np.mean(agrees) > 0.9  # mix-up may lay one object over another


@every_adapter
def test_turbulence_changes_the_pixels_that_reach_the_model(adapter, sets, tmp_path, monkeypatch):
    sizes, simulate = [], Geometric.__call__

    def recording(simulator, image, rng, exact):
        sizes.append(image.shape[:2])
        return simulate(simulator, image, rng, exact=exact)

    monkeypatch.setattr(Geometric, "__call__", recording)
    runs = {}
    for p in (None, 0.0, 1.0):
        spec = None if p is None else tmp_path / f"{p}.json"
        if spec:
            spec.write_text(json.dumps(Turbulence(Geometric(gamma=150), p=p).recipe()))
        with kit.training_batches() as runs[p]:
            kit.train(adapter, sets, tmp_path / str(p), turbulence=spec, steps=1)

    assert set(sizes) == {(kit.HEIGHT, kit.WIDTH)}
    assert len(runs[None]) == 2
    for plain, never, always in zip(*runs.values(), strict=True):
        assert torch.equal(never[0], plain[0])
        assert 0.5 < (always[0] - plain[0]).abs().mean() < 20
        assert torch.equal(never[1], plain[1])
        assert 0 < (always[1] - plain[1]).abs().max() < 3  # Boxes follow the content.


@every_adapter
def test_an_interrupted_run_ends_with_the_same_weights(adapter, sets, tmp_path, monkeypatch):
    whole = kit.train(adapter, sets, tmp_path / "whole", steps=None, epochs=2)
    with kit.stopped_after_its_first_save(monkeypatch):
        arguments = kit.train_arguments(adapter, sets, tmp_path / "cut", steps=None, epochs=2)
        assert kit.run(adapter, *arguments) != 0
    assert not (tmp_path / "cut" / "train.json").exists()
    with kit.training_batches() as seen:
        resumed = kit.train(adapter, sets, tmp_path / "cut", steps=None, epochs=2)
        kit.train(adapter, sets, tmp_path / "cut", steps=None, epochs=2)

    assert len(seen) == 4  # the second epoch, once
    assert all(torch.equal(resumed[name], whole[name]) for name in whole)


@every_adapter
def test_a_checkpoint_that_would_run_code_is_refused(adapter, sets, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    file = tmp_path / "payload.pt"
    torch.save({"model": Payload(), "state_dict": Payload()}, file)
    predicting = [
        "predict",
        "--checkpoint",
        file,
        "--set",
        sets / "test-clean",
        "--out",
        tmp_path / "p",
    ]

    for arguments in (
        kit.train_arguments(adapter, sets, tmp_path / "run", weights=file),
        predicting,
    ):
        assert "could run code" in kit.run(adapter, *arguments)
    assert not (tmp_path / "ran").exists()


def test_weights_of_another_model_are_refused(tuned, sets, tmp_path):
    adapter, model = {
        "yolov8": ("yolov8", "s"),
        "rtmdet": ("dino", "tiny"),
        "dino": ("rtmdet", "tiny"),
    }[tuned.adapter]
    weights = tuned.out.parent / "coco.pt"
    arguments = kit.train_arguments(adapter, sets, tmp_path, model=model, weights=weights)

    assert "is for another model" in kit.run(adapter, *arguments)


def test_mmdet_trains_alike_with_workers_and_keeps_no_history(sets, tmp_path, monkeypatch):
    from mmengine.logging import MessageHub

    monkeypatch.setattr("turbgen.detectors.contract.training_gpus", lambda: 0)
    monkeypatch.setattr("turbgen.detectors.mmdet.training.device", lambda: "cpu")
    alone = kit.train("dino", sets, tmp_path / "alone")
    monkeypatch.setattr("turbgen.detectors.job.TrainingJob.workers", 2)
    helped = kit.train("dino", sets, tmp_path / "helped")

    assert all(torch.equal(alone[name], helped[name]) for name in alone)
    assert not MessageHub.get_current_instance().log_scalars  # Appending to it slows as it grows.
