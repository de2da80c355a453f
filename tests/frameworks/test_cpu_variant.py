"""The resnet18 variant: its crops, its starting weights and its training."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
import torchvision
from frameworks import adapter_kit as kit
from safetensors.torch import save_file

from turbgen import Geometric
from turbgen.augment import Draw, Turbulence
from turbgen.detectors.coco_set import LabelledFrame
from turbgen.errors import TurbgenError
from turbgen.simulators.range import Range

SMALL = {"model": "resnet18", "imgsz": 256, "crop": 64, "batch": 4}


def crops_of(frame, count, *, imgsz=640, turbulence=None):
    from turbgen.detectors.ultralytics.crops import CropDataset

    dataset = CropDataset(
        [frame], ["Person", "car"], imgsz=imgsz, crop_px=128, turbulence=turbulence
    )
    return [dataset[Draw(sample=0, epoch=epoch)] for epoch in range(count)]


def frame_with_a_car(folder, height, width, box, colour=200):
    image = np.full((height, width, *np.shape(colour)), 114, np.uint8)
    image[box[1] : box[3], box[0] : box[2]] = colour
    cv2.imwrite(str(folder / "frame.png"), image)
    return LabelledFrame(0, folder / "frame.png", height, width, np.float32([box]), ["car"])


def label_errors_px(crops):
    """How far the centre of each whole car's light lies from its box's."""
    errors = []
    for crop in crops:
        for box in crop["bboxes"].numpy() * 128:
            if (abs(box[:2] - 64) + box[2:] / 2).max() < 58:
                image = crop["img"][0].numpy().astype(np.float32)
                moments = cv2.moments(image - np.median(image))
                centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
                errors.append(np.hypot(*(centre - box[:2])))
    assert len(errors) > len(crops) / 3
    return np.array(errors)


@pytest.mark.parametrize(
    ("height", "width", "imgsz"), [(512, 640, 640), (512, 640, 960), (70, 640, 640), (90, 90, 128)]
)
def test_boxes_stay_on_their_objects_through_zoom_and_flip(height, width, imgsz, tmp_path):
    frame = frame_with_a_car(tmp_path, height, width, (30, 24, 54, 40))
    crops = crops_of(frame, 60, imgsz=imgsz)
    widths = [128 * box[2].item() for crop in crops for box in crop["bboxes"]]

    assert label_errors_px(crops).max() < 0.15
    assert max(widths) == pytest.approx(24 * 1.4 * imgsz / width, rel=0.06)
    assert {label for crop in crops for label in crop["cls"][:, 0].tolist()} == {1}


def test_colour_crops_are_rgb(tmp_path):
    frame = frame_with_a_car(tmp_path, 128, 128, (0, 0, 128, 128), colour=(0, 100, 200))
    red, green, blue = crops_of(frame, 1)[0]["img"].float().mean(dim=(1, 2))

    assert red > green > blue


def test_turbulence_acts_at_the_frames_resolution_and_boxes_follow_it(tmp_path):
    frame = frame_with_a_car(tmp_path, 512, 640, (300, 240, 312, 252))
    following = Turbulence(Geometric(gamma=200))

    def error_px(turbulence, imgsz):
        return label_errors_px(crops_of(frame, 60, imgsz=imgsz, turbulence=turbulence)).mean()

    kept = replace(following, boxes="keep")
    assert error_px(following, 640) < error_px(kept, 640) / 2
    assert error_px(kept, 1280) / error_px(kept, 640) == pytest.approx(2, rel=0.25)


def test_objects_that_a_longer_range_draws_into_a_crop_are_labelled(tmp_path):
    image = np.full((512, 640), 114, np.uint8)
    boxes = [(x, y, x + 12, y + 12) for x in range(20, 620, 48) for y in range(20, 500, 48)]
    for left, top, right, bottom in boxes:
        image[top:bottom, left:right] = 250
    cv2.imwrite(str(tmp_path / "frame.png"), image)
    names = ["car"] * len(boxes)
    frame = LabelledFrame(0, tmp_path / "frame.png", 512, 640, np.float32(boxes), names)
    far = Turbulence(Range(source_range_m=100, range_m=200))
    distances_px = []
    for crop in crops_of(frame, 20, turbulence=far):
        pixels = crop["img"][0].numpy().astype(int)
        is_lit = (pixels > (np.median(pixels) + pixels.max()) / 2).astype(np.uint8)
        _, _, stats, centres = cv2.connectedComponentsWithStats(is_lit)
        # Squares that the window's border cuts are slivers, or trail off into the margin.
        is_whole = (abs(stats[:, 2] - stats[:, 3]) <= 1) & (stats[:, 2] >= 4) & (stats[:, 2] <= 9)
        # A sliver's short trail can make it square. It is small, and in the outermost row.
        to_edge_px = np.minimum(centres - centres[1:].min(0), centres[1:].max(0) - centres).min(1)
        is_whole &= (to_edge_px > 9 / 2) | (stats[:, 4] >= np.median(stats[:, 4]))
        labelled = crop["bboxes"].numpy()[:, :2] * 128
        distances_px += [abs(labelled - centre).max(axis=1).min() for centre in centres[is_whole]]
    # A label lies on each. Its neighbour's would be at least 17 px away.
    assert len(distances_px) > 150 and max(distances_px) <= 9 / 2


def test_a_frame_left_clean_gives_the_crops_of_a_run_without_turbulence(tmp_path):
    frame = frame_with_a_car(tmp_path, 512, 640, (500, 0, 640, 90))
    plain, spared = (
        crops_of(frame, 30, turbulence=t) for t in (None, Turbulence(Geometric(), p=0))
    )

    assert any(len(crop["cls"]) == 0 for crop in plain)
    for a, b in zip(plain, spared, strict=True):
        assert (a["img"].int() - b["img"].int()).abs().max() <= 2
        assert torch.allclose(a["bboxes"], b["bboxes"], atol=1e-6)


@pytest.mark.parametrize(("cache_bytes", "reads"), [(512 * 640, 1), (512 * 640 - 1, 3)])
def test_a_frame_is_decoded_once_if_it_fits_in_memory(cache_bytes, reads, tmp_path, monkeypatch):
    from turbgen.detectors.ultralytics import crops

    paths, imread = [], crops.imread
    monkeypatch.setattr(crops, "imread", lambda *given: paths.append(given[0]) or imread(*given))
    monkeypatch.setattr(crops, "CACHE_BYTES", cache_bytes)
    crops_of(frame_with_a_car(tmp_path, 512, 640, (0, 0, 9, 9)), 3)

    assert len(paths) == reads


def test_a_damaged_frame_is_named(tmp_path):
    frame = frame_with_a_car(tmp_path, 64, 64, (0, 0, 9, 9))
    frame.path.write_bytes(frame.path.read_bytes()[:40])

    with pytest.raises(TurbgenError, match=r"frame\.png is damaged"):
        crops_of(frame, 1)


def test_training_starts_from_imagenet_and_adapts_every_stage(sets, tmp_path, monkeypatch):
    from turbgen.detectors.ultralytics import cpu_variant

    resnet, file = torchvision.models.resnet18(), tmp_path / "resnet18.a1_in1k.safetensors"
    resnet(torch.randn(2, 3, 64, 64))  # moves its BatchNorm statistics
    monkeypatch.setenv("TURBGEN_WEIGHTS", str(tmp_path))
    save_file(resnet.state_dict(), file)
    model = cpu_variant.build_model(2).eval()
    cpu_variant.load_imagenet_backbone(model, file)
    rgb = torch.rand(1, 3, 64, 64)
    normalise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    expected = torch.nn.Sequential(*list(resnet.eval().children())[:7])(normalise(rgb))
    assert torch.allclose(model.model[:2](rgb)[-1], expected, rtol=1e-3, atol=5e-3)

    first = kit.train("yolov8", sets, tmp_path / "first", weights="imagenet", **SMALL)
    options = SMALL | {"model": None, "weights": tmp_path / "first/checkpoint.pt"}
    with kit.training_batches() as seen:
        tuned = kit.train("yolov8", sets, tmp_path / "tuned", **options)

    assert [image.shape for image, _, _ in seen] == [(3, 64, 64)] * 8
    for before, after in ((model.state_dict(), first), (first, tuned)):
        for name in before:
            if name.startswith(("model.0.", "model.1.")) and before[name].is_floating_point():
                assert torch.equal(before[name], after[name]) == name.startswith("model.0."), name


def test_a_six_pixel_object_teaches_the_new_head():
    from ultralytics.utils import DEFAULT_CFG

    from turbgen.detectors.ultralytics import cpu_variant

    torch.manual_seed(0)
    model = cpu_variant.build_model(2)
    model.args = DEFAULT_CFG
    box = {"bboxes": torch.tensor([[30, 30, 6, 6]]) / 64, "cls": torch.zeros(1, 1)}
    _, losses = model({"img": torch.rand(2, 3, 64, 64), "batch_idx": torch.zeros(1), **box})

    assert losses["box_loss"] > 1


def test_an_interrupted_run_ends_with_the_same_weights(sets, tmp_path, monkeypatch):
    from turbgen.detectors.ultralytics.training import JobTrainer

    spec = tmp_path / "spec.json"
    spec.write_text(json.dumps(Turbulence(Geometric(), p=0.5).recipe()))
    options = SMALL | {"steps": 4, "turbulence": spec}
    whole = kit.train("yolov8", sets, tmp_path / "whole", **options)
    save = JobTrainer.save_model

    def save_then_stop(trainer):
        save(trainer)
        if trainer.steps_taken == 2:
            raise TurbgenError("Stopped.")

    monkeypatch.setattr(JobTrainer, "save_model", save_then_stop)
    assert "Stopped" in kit.run(
        "yolov8", *kit.train_arguments("yolov8", sets, tmp_path / "cut", **options)
    )
    resumed = kit.train("yolov8", sets, tmp_path / "cut", **options)

    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


def test_lasting_workers_load_the_same_crops(sets, tmp_path, monkeypatch):
    from turbgen.detectors.ultralytics.training import JobTrainer

    alone = kit.train("yolov8", sets, tmp_path / "alone", steps=3, **SMALL)
    loaders, get = [], JobTrainer.get_dataloader

    def with_workers(trainer, *arguments, **options):
        trainer.args.workers = 2  # as on a GPU
        loaders.append(get(trainer, *arguments, **options))
        return loaders[-1]

    monkeypatch.setattr(JobTrainer, "get_dataloader", with_workers)
    helped = kit.train("yolov8", sets, tmp_path / "helped", steps=3, **SMALL)

    assert loaders[0].persistent_workers
    assert all(torch.equal(alone[name], helped[name]) for name in alone)


def test_the_learning_rate_scales_the_first_step(sets, tmp_path):
    def stem(rate):
        options = SMALL | {"steps": 1, "learning-rate": rate}
        return kit.train("yolov8", sets, tmp_path / str(rate), **options)["model.1.m.0.weight"]

    # Adam's first step moves each weight by the rate.
    assert (stem(0.03) - stem(0.01)).abs().median() == pytest.approx(0.02, rel=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crop": 100}, "multiple of 16"),
        ({"model": "n"}, "only to --model resnet18"),
        ({"learning-rate": "nan"}, "between 0 and 1"),
    ],
)
def test_unusable_options_are_refused(options, message, sets, tmp_path):
    assert message in kit.run(
        "yolov8", *kit.train_arguments("yolov8", sets, tmp_path, **SMALL | options)
    )
