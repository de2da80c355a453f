import pickle

import albumentations
import numpy as np
import PIL.Image
import pytest
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from turbgen import Geometric, TurbgenError
from turbgen.augment import Draw, Turbulence
from turbgen.augment.albumentations import TurbulenceTransform as AlbumentationsTurbulence
from turbgen.augment.torchvision import TurbulenceTransform as TorchvisionTurbulence

FOLLOW = Turbulence(Geometric(gamma=300, sigma_d_px=20), boxes="follow")
KEEP = Turbulence(FOLLOW.simulator, boxes="keep")
DRAW = Draw(sample=5, epoch=1)
IMAGE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), dtype=np.uint8)
MASK = (IMAGE[..., 0] > 128).astype(np.uint8)
XYXY, XYWH, POINT = [[20.0, 10.0, 40.0, 36.0]], [[20.0, 10.0, 20.0, 26.0]], [[30.0, 22.0]]


def xywh(xyxy):
    return np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])


@pytest.mark.parametrize("turbulence", [FOLLOW, KEEP])
def test_torchvision_gives_the_transforms_own_pixels_and_labels(turbulence):
    size, expected = IMAGE.shape[:2], turbulence(IMAGE, DRAW)
    labels = {
        "boxes": tv_tensors.BoundingBoxes(XYWH, format="XYWH", canvas_size=size),
        "masks": tv_tensors.Mask(np.stack([MASK, 1 - MASK]).astype(bool)),
        "points": tv_tensors.KeyPoints([POINT], canvas_size=size),
        "labels": torch.tensor([2]),
    }
    pipeline = pickle.loads(pickle.dumps(v2.Compose([TorchvisionTurbulence(turbulence)])))
    with DRAW.active():
        image, moved = pipeline(v2.functional.to_image(IMAGE), labels)

    assert isinstance(image, tv_tensors.Image)
    assert np.array_equal(image.permute(1, 2, 0), expected.image)
    assert moved["boxes"].format == tv_tensors.BoundingBoxFormat.XYWH
    assert moved["boxes"].numpy() == pytest.approx(xywh(expected.boxes(XYXY)))
    assert moved["points"][0].numpy() == pytest.approx(expected.points(POINT))
    assert np.array_equal(moved["masks"][0], expected.mask(MASK))
    assert moved["labels"].tolist() == [2]


@pytest.mark.parametrize("array", [IMAGE, IMAGE[..., 0], IMAGE[..., 0].astype(np.uint16) * 30])
def test_torchvision_keeps_a_pil_images_mode(array):
    image = PIL.Image.fromarray(array)
    with DRAW.active():
        result = TorchvisionTurbulence(KEEP)(image)

    assert result.mode == image.mode
    assert np.array_equal(result, KEEP(array, DRAW).image)


def test_torchvision_sends_a_batch_to_the_batched_path():
    with pytest.raises(TurbgenError, match="batched"):
        TorchvisionTurbulence(KEEP)(torch.zeros(2, 3, 16, 16))


@pytest.mark.parametrize("turbulence", [FOLLOW, KEEP])
@pytest.mark.parametrize("image", [IMAGE, IMAGE[..., 0], IMAGE.astype(np.float32) / 255])
def test_albumentations_gives_the_transforms_own_pixels_and_labels(turbulence, image):
    expected = turbulence(image, DRAW)
    pipeline = albumentations.Compose(
        [AlbumentationsTurbulence(turbulence)],
        bbox_params=albumentations.BboxParams("coco", label_fields=["labels"]),
        keypoint_params=albumentations.KeypointParams("xy"),
        additional_targets={"twin": "image"},
    )
    pipeline = pickle.loads(pickle.dumps(pipeline))
    with DRAW.active():
        result = pipeline(
            bboxes=XYWH, labels=[2], keypoints=POINT, mask=MASK, image=image, twin=image.copy()
        )

    assert np.array_equal(result["image"], expected.image)
    assert np.array_equal(result["twin"], expected.image)
    assert np.array_equal(result["mask"], expected.mask(MASK))
    assert np.array(result["bboxes"]) == pytest.approx(xywh(expected.boxes(XYXY)), abs=1e-4)
    assert np.array(result["keypoints"]) == pytest.approx(expected.points(POINT), abs=1e-4)


def test_albumentations_seed_repeats_the_turbulence():
    def pixels(seed):
        pipeline = albumentations.Compose([AlbumentationsTurbulence(KEEP)], seed=seed)
        return pipeline(image=IMAGE)["image"].tobytes()

    assert pixels(1) == pixels(1) != pixels(2)


@pytest.mark.parametrize("data_format", ["json", "yaml"])
def test_an_albumentations_pipeline_is_saved_and_loaded(data_format, tmp_path):
    turbulence = Turbulence(Geometric(), p=0.9, strength=(25, 150), seed=3)
    pipeline = albumentations.Compose([AlbumentationsTurbulence(turbulence)])
    albumentations.save(pipeline, tmp_path / "pipeline", data_format)
    with DRAW.active():
        image = albumentations.load(tmp_path / "pipeline", data_format)(image=IMAGE)["image"]

    assert np.array_equal(image, turbulence(IMAGE, DRAW).image)
    assert not np.array_equal(image, IMAGE)
