"""Runs the examples of docs/augment.md in their frameworks, beside a small demo."""

import importlib
from pathlib import Path

import albumentations
import numpy as np
import pytest
import torch
from doc_examples import python_example
from mmengine import Config
from mmengine.model import BaseModel
from mmengine.runner import Runner

from turbgen import TurbgenError
from turbgen.augment import Draw
from turbgen.demo.source import write_demo_source
from turbgen.sets.plan import plan_test, plan_train
from turbgen.sets.render import render_sets
from turbgen.sources.images import read_image
from turbgen.sources.source import Source


@pytest.fixture(scope="module", autouse=True)
def beside_the_demo(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("manual"))
        counts = {"train_videos": 3, "test_videos": 1, "frames_per_video": 2}
        source, out = Source(write_demo_source(Path("demo/source"), **counts)), Path("demo")
        render_sets(plan_train(source, out, []) + plan_test(source, out, [None]), jobs=1)
        importlib.import_module("turbgen.detectors.mmdet.mmcv_fallback")
        yield


def example(heading):
    names = {}
    exec(python_example("docs/augment.md", heading), names)
    return names


def test_the_torchvision_example_distorts_what_it_loads():
    names = example("torchvision")
    image, target = names["images"][0][0].numpy(), names["targets"][0]
    file_name = names["coco"].coco.imgs[target["image_id"]]["file_name"]
    clean = read_image(f"demo/train-clean/images/{file_name}").astype(float)

    assert 1 < min(np.abs(each - clean).mean() for each in (image, image[:, ::-1])) < 6
    assert len(target["boxes"]) == len(target["labels"]) > 0


def test_the_albumentations_example_distorts_and_follows():
    names = example("albumentations")
    clean = albumentations.Resize(256, 320)(image=names["image"])["image"].astype(float)

    assert 0.3 < np.abs(names["sample"]["image"] - clean).mean() < 10
    assert 0 < np.abs(np.array(names["sample"]["bboxes"]) - [54, 142, 49, 15]).max() < 6


class Recorder(BaseModel):
    """Keeps the pixels that mmengine's runner hands to the model."""

    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(1)), []

    def forward(self, inputs, data_samples, mode):
        self.seen += inputs
        return {"loss": self.weight.square()}


def mmdet_config():
    Path("config.py").write_text(python_example("docs/augment.md", "mmdet"))
    return Config.fromfile("config.py")


def train_mmdet(config, peek=False, **loop):
    model = Recorder()
    runner = Runner(
        model,
        work_dir="work",
        train_dataloader=config.train_dataloader,
        train_cfg=loop or {"by_epoch": True, "max_epochs": 2},
        optim_wrapper={"optimizer": {"type": "SGD", "lr": 0.1}},
        custom_hooks=config.custom_hooks,
        default_hooks={"checkpoint": None},
        default_scope="mmdet",
        randomness={"seed": 0},
        log_level="ERROR",
    )
    if peek:  # Were it not for the hook, this read would count as an epoch.
        runner.train_dataloader.dataset[0]
    runner.train()
    return torch.stack(model.seen).float()


def test_the_mmdet_example_ramps_up_and_does_not_depend_on_workers():
    config = mmdet_config()
    two_workers = train_mmdet(config)
    config.train_dataloader.update(num_workers=0, persistent_workers=False)
    no_workers = train_mmdet(config, peek=True)
    config.train_dataloader.dataset.dataset.dataset.pipeline[2].recipe.p = 0
    change = (no_workers - train_mmdet(config)).abs().reshape(2, 4, -1).mean(axis=2)

    assert torch.equal(two_workers, no_workers)
    assert change.min() > 0.1
    assert change[1].mean() > 1.5 * change[0].mean()


def unmixed(config, *more_steps):
    frames = config.frames
    frames.pipeline += [*more_steps, {"type": "PackDetInputs"}]
    config.train_dataloader.dataset.dataset = frames
    return config


def test_mmdet_by_iterations_gets_fresh_turbulence_on_each_pass():
    config = unmixed(mmdet_config())
    config.frames.pipeline[2].recipe.curriculum = None
    config.train_dataloader.dataset.dataset = config.frames
    config.train_dataloader.sampler = {"type": "InfiniteSampler", "shuffle": False}
    seen = train_mmdet(config, by_epoch=False, max_iters=6)

    assert len({image.numpy().tobytes() for image in seen}) == 12


def test_mmdet_can_switch_the_pipeline_through_the_wrapper():
    config = unmixed(mmdet_config(), {"type": "CachedMosaic", "prob": 0})
    clean = [step for step in config.frames.pipeline if step["type"] != "Turbulence"]
    config.custom_hooks += [
        {"type": "PipelineSwitchHook", "switch_epoch": 1, "switch_pipeline": clean}
    ]
    sources = [read_image(path) for path in Path("demo/train-clean/images").iterdir()]
    is_clean = [any(np.array_equal(x[0], each) for each in sources) for x in train_mmdet(config)]

    assert is_clean == [False] * 4 + [True] * 4


def mmdet_steps(*steps):
    from mmdet.registry import TRANSFORMS

    mmdet_config()
    built = [TRANSFORMS.build(step) for step in steps]
    results = {
        "img_path": str(min(Path("demo/test-clean/images").iterdir())),
        "instances": [
            {
                "bbox": [100, 200, 140, 260],
                "bbox_label": 0,
                "ignore_flag": 0,
                "mask": [[100, 200, 140, 200, 140, 260, 100, 260]],
            }
        ],
    }
    with Draw(sample=1).active():
        for step in built:
            results = step(results)
    return results, built[-1]


LOAD = {"type": "LoadImageFromFile"}
FOLLOW = {"type": "Turbulence", "recipe": {"simulator": {"name": "geometric"}, "boxes": "follow"}}


@pytest.mark.parametrize(("bitmaps", "box_type"), [(True, "hbox"), (False, None)])
def test_mmdets_labels_follow(bitmaps, box_type):
    options = {"with_mask": True, "poly2mask": bitmaps}
    annotate = {"type": "LoadAnnotations", "box_type": box_type, **options}
    clean, _ = mmdet_steps(LOAD, annotate)
    moved, step = mmdet_steps(LOAD, annotate, FOLLOW)
    expected = step.turbulence(clean["img"], Draw(sample=1))
    boxes = moved["gt_bboxes"].numpy() if box_type else moved["gt_bboxes"]
    masks = clean["gt_masks"].masks[0], moved["gt_masks"].masks[0]

    assert np.array_equal(moved["img"], expected.image)
    assert boxes.dtype == np.float32
    assert boxes == pytest.approx(expected.boxes([[100, 200, 140, 260]]))
    if bitmaps:
        assert np.array_equal(masks[1], expected.mask(masks[0]))
    else:
        assert masks[1][0] == pytest.approx(expected.points(masks[0][0].reshape(-1, 2)).ravel())


@pytest.mark.parametrize(
    "before", [[], [{"type": "LoadAnnotations"}, {"type": "Resize", "scale": (320, 256)}]]
)
def test_mmdets_step_refuses_the_wrong_place_in_a_pipeline(before):
    with pytest.raises(TurbgenError, match="straight after"):
        mmdet_steps(LOAD, *before, FOLLOW)
