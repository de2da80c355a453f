"""`harden`, and the training behind it, on stock models as their frameworks save them."""

import json
import shutil
from functools import partial

import cv2
import numpy as np
import pytest
import torch
from evaluation.blob_scenes import turbgen
from frameworks import adapter_kit as kit

from turbgen import Range, Sensor
from turbgen.augment import Draw, Turbulence
from turbgen.files import sha256_of_file

STILL = dict.fromkeys(("mosaic", "fliplr", "hsv_h", "hsv_s", "hsv_v", "scale", "translate"), 0.0)
OWN_ARGS = STILL | {"imgsz": 128, "mixup": 0.0, "data": "mine.yaml", "single_cls": False}


def stock_model(adapter, folder):
    """Its weights, its file, and the options that name its config."""
    file, config = folder / "start.pt", folder / "config.py"
    weights = kit.coco_checkpoint(adapter, kit.SMALL[adapter], file)
    if adapter == "yolov8":
        torch.save(torch.load(file, weights_only=False) | {"train_args": OWN_ARGS}, file)
        return weights, file, []
    config.write_text(kit.recipe(adapter, "tiny", 128).inference_config(80).pretty_text)
    return weights, file, ["--config", config]


def harden(model, source, folder, *options):
    where = "--source", source, "--runs", folder / "runs", "--jobs", 1
    return turbgen("harden", "--model", model, *where, "--steps", 2, "--batch", 2, *options)


@pytest.fixture(scope="module", params=["yolov8", "rtmdet"])
def hardened(request, sets, tmp_path_factory):
    adapter, folder = request.param, tmp_path_factory.mktemp("hardened")
    before, start, config = stock_model(adapter, folder)
    digest = sha256_of_file(start)
    again = partial(harden, ",".join(map(str, [*config[1:], start])), sets / "source", folder)
    done = again("--gamma", 50, "-o", folder / "hardened.pt")
    assert done.exit_code == 0, done.output
    assert "too few to tell" in done.stdout and sha256_of_file(start) == digest
    return adapter, folder, before, config, again


def test_the_result_has_the_same_form_and_classes_and_its_backbone_has_learnt(hardened, capsys):
    adapter, folder, before, config, _ = hardened
    after = kit.weights_in(folder / "hardened.pt")
    assert {k: v.shape for k, v in after.items()} == {k: v.shape for k, v in before.items()}
    assert kit.is_backbone(adapter, first := next(iter(before)))
    assert not torch.equal(after[first], before[first])
    classes = []
    for file in ("start.pt", "hardened.pt"):
        capsys.readouterr()
        assert kit.run(adapter, "classes", "--checkpoint", folder / file, *config) == 0
        classes.append(json.loads(capsys.readouterr().out))
    assert len(classes[0]) == 80 and classes[1] == classes[0]


def test_the_turbulence_reaches_the_training(hardened):
    """Training on a CPU repeats bit for bit, and the two runs differ in nothing else."""
    _, folder, _, _, again = hardened
    assert again("--gamma", 150, "-o", folder / "stronger.pt").exit_code == 0
    weak, strong = (kit.weights_in(folder / name) for name in ("hardened.pt", "stronger.pt"))
    assert any(not torch.equal(weak[name], strong[name]) for name in weak)


@pytest.mark.parametrize("hardened", ["yolov8"], indirect=True)
def test_it_keeps_the_model_s_settings_and_its_export_is_not_scored_on_its_frames(hardened, sets):
    from ultralytics import YOLO

    folder = hardened[1]
    assert YOLO(folder / "hardened.pt").ckpt["train_args"].items() >= OWN_ARGS.items()
    export = YOLO(folder / "hardened.pt").export(format="onnx", simplify=False)
    renamed = shutil.move(export, folder / "deployed.onnx")
    training = "--annotations", sets / "source/images_thermal_train/coco.json"
    done = turbgen("sweep", "--model", renamed, *training, "--out", folder / "swept")
    assert "was hardened on 4 of these 6 frames" in done.stderr


def test_rt_detr_is_refused_before_anything_is_rendered(sets, tmp_path):
    from ultralytics.nn.tasks import RTDETRDetectionModel

    model = RTDETRDetectionModel("rtdetr-l.yaml", nc=2, verbose=False)
    model.names = {0: "person", 1: "car"}
    torch.save({"model": model.half(), "train_args": {"imgsz": 128}}, tmp_path / "detr.pt")
    done = harden(tmp_path / "detr.pt", sets / "source", tmp_path, "-o", tmp_path / "out.pt")
    assert "cannot be trained here" in done.stderr and not list(tmp_path.rglob("*.png"))


@pytest.mark.parametrize("adapter", ["yolov8", "rtmdet"])
def test_a_model_that_learnt_without_flips_or_mosaics_goes_on_without(adapter, sets, tmp_path):
    _, start, config = stock_model(adapter, tmp_path)
    if config:
        steps = "[dict(type='LoadImageFromFile'), dict(type='Resize', scale=(128, 96))]"
        with config[1].open("a") as file:
            file.write(f"train_dataloader = dict(dataset=dict(pipeline={steps}))\n")
    own = {"model": None, "imgsz": None, "weights": start, "steps": 3}
    with kit.training_batches() as seen:
        kit.train(adapter, sets, tmp_path / "run", *config, "--keep-classes", **own)

    boxes = json.loads((sets / "train-clean/annotations.json").read_bytes())["annotations"]
    columns = np.array([(box["bbox"][0] + box["bbox"][2] / 2) / 2 for box in boxes])
    assert len(seen) == 6
    for _, centres, _ in seen:
        assert len(centres) == 2
        assert abs(centres[:, :1].numpy() - columns).min(axis=1).max() < 0.1


def test_a_config_s_cached_mosaics_and_second_stage_are_followed(sets, tmp_path):
    _, start, _ = stock_model("rtmdet", tmp_path)
    config = kit.recipe("rtmdet", "tiny").stock_config.pretty_text
    (tmp_path / "whole.py").write_text(config.replace("640", "128").replace("1280", "256"))
    own = {"model": None, "imgsz": None, "weights": start, "config": tmp_path / "whole.py"}
    with kit.training_batches() as seen:
        kit.train("rtmdet", sets, tmp_path / "run", "--keep-classes", **own, steps=4)
    counts = [len(centres) for _, centres, _ in seen]
    assert max(counts[:-2]) > 2 >= max(counts[-2:])


def yolo_sample(folder, image, row, turbulence):
    from ultralytics.cfg import get_cfg

    from turbgen.augment.ultralytics import TurbulentDataset

    for name in ("images", "labels"):
        (folder / name).mkdir()
    cv2.imwrite(str(folder / "images/a.png"), image)
    (folder / "labels/a.txt").write_text(row)
    settings = get_cfg(overrides=STILL)
    data = {"names": {0: "car"}, "channels": 3}
    where = {"img_path": str(folder / "images"), "imgsz": 128, "hyp": settings, "data": data}
    return TurbulentDataset(**where, turbulence=Turbulence(turbulence))[Draw(sample=0)]


def test_a_polygon_shrinks_with_its_object(tmp_path):
    square = "0 0.25 0.25 0.75 0.25 0.75 0.75 0.25 0.75"
    far = Range(source_range_m=1, range_m=4)
    sample = yolo_sample(tmp_path, np.zeros((128, 128), np.uint8), square, far)
    assert 128 * sample["bboxes"][0, 2:].numpy() == pytest.approx([16, 16], abs=0.5)


def test_a_sensor_s_noise_is_in_counts_for_a_16_bit_frame_as_in_a_set(tmp_path):
    counts = np.full((128, 128), 30_000, np.uint16)
    sample = yolo_sample(tmp_path, counts, "0 0.5 0.5 0.2 0.2", Sensor(noise_grey=5 * 256))
    assert sample["img"].float().std() == pytest.approx(5, rel=0.05)
