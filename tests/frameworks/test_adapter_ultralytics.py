"""The ultralytics binding, and what is particular to the YOLOv8 adapter."""

import albumentations
import pytest
import torch
from doc_examples import python_example
from frameworks import adapter_kit as kit

from turbgen import Geometric
from turbgen.augment import Curriculum, Turbulence
from turbgen.sets.export.yolo import export_yolo
from turbgen.sets.verify import verify_set


@pytest.fixture
def data_yaml(sets, tmp_path, monkeypatch):
    import ultralytics.data.utils

    # ultralytics downloads a font for plots, even when it draws none.
    monkeypatch.setattr(ultralytics.data.utils, "check_font", lambda font: None)
    monkeypatch.chdir(tmp_path)
    return export_yolo(
        tmp_path / "yolo", train=[sets / "train-clean"], val=[sets / "val-clean"]
    ).data_yaml


def batches_of_two_epochs(data_yaml, turbulence, *, workers=0, **overrides):
    from turbgen.augment.ultralytics import turbulent_trainer

    settings = {"model": "yolov8n.yaml", "data": str(data_yaml), "imgsz": 128, "epochs": 2}
    trainer = turbulent_trainer(turbulence)(
        overrides=settings | {"project": str(data_yaml.parents[1])} | overrides
    )
    trainer.args.workers = workers
    loader = trainer.get_dataloader(trainer.data["train"], batch_size=2, rank=-1)
    batches = []
    for epoch in range(2):
        loader.sampler.set_epoch(epoch)
        batches += list(loader)
    return batches


def test_the_manuals_example_trains_through_turbulence(data_yaml, sets, monkeypatch):
    from ultralytics import YOLO

    gammas, simulate, train = [], Geometric.__call__, YOLO.train

    def recording(simulator, image, rng, exact):
        gammas.append(simulator.strength)
        return simulate(simulator, image, rng, exact=exact)

    def briefly(model, **options):
        small = {"epochs": 1, "imgsz": 128, "plots": False, "amp": False}
        return train(model, **options | small | {"project": str(data_yaml.parents[1])})

    monkeypatch.setattr(Geometric, "__call__", recording)
    monkeypatch.setattr(YOLO, "train", briefly)
    exec(python_example("docs/augment.md", "ultralytics"), {})

    assert len(set(gammas)) == len(gammas) > 1
    assert list(data_yaml.parents[1].rglob("best.pt"))
    assert verify_set(sets / "train-clean").ok


def test_batches_do_not_depend_on_the_workers(data_yaml):
    turbulence = Turbulence(Geometric(), strength=(25, 150), curriculum=Curriculum())
    alone, helped = (batches_of_two_epochs(data_yaml, turbulence, workers=n) for n in (0, 2))

    assert len(alone) == 4
    assert all(torch.equal(a["img"], b["img"]) for a, b in zip(alone, helped, strict=True))


def test_no_cache_freezes_a_distortion(data_yaml):
    still = dict.fromkeys(
        ["mosaic", "scale", "translate", "fliplr", "hsv_h", "hsv_s", "hsv_v"], 0.0
    )

    def distinct_frames(turbulence):
        batches = batches_of_two_epochs(
            data_yaml, turbulence, cache="ram", augmentations=[albumentations.NoOp()], **still
        )
        return len({image.numpy().tobytes() for batch in batches for image in batch["img"]})

    assert distinct_frames(None) == 4
    assert distinct_frames(Turbulence(Geometric())) == 8


def test_boxes_follow_only_if_asked(data_yaml):
    kept, followed = (
        batches_of_two_epochs(
            data_yaml, Turbulence(Geometric(gamma=200), boxes=boxes), mosaic=0.0, scale=0.0
        )[0]
        for boxes in ("keep", "follow")
    )

    assert torch.equal(kept["img"], followed["img"])
    assert 0.05 < 128 * (kept["bboxes"] - followed["bboxes"]).abs().mean() < 2


def test_albumentations_runs_on_every_sample(sets, tmp_path, monkeypatch):
    calls, call = [], albumentations.Compose.__call__

    def recording(compose, **data):
        calls.append({type(step).__name__ for step in compose.transforms if step.p})
        return call(compose, **data)

    monkeypatch.setattr(albumentations.Compose, "__call__", recording)
    kit.train("yolov8", sets, tmp_path / "run")
    assert calls == [{"Blur", "MedianBlur", "ToGray", "CLAHE"}] * 4

    monkeypatch.delattr(albumentations, "Blur")
    arguments = kit.train_arguments("yolov8", sets, tmp_path / "broken")
    assert "would train without it" in kit.run("yolov8", *arguments)
