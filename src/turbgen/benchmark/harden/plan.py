"""Hardening as a benchmark of two jobs: the model as it comes, and after fine-tuning."""

import warnings
from dataclasses import replace
from pathlib import Path

import msgspec

from turbgen.augment import AVERAGE_WITH_START, Turbulence, recommended
from turbgen.benchmark.arms import ArmRecipe
from turbgen.benchmark.conditions import Condition
from turbgen.benchmark.given_model import GivenModel
from turbgen.benchmark.grid import Grid, named_condition, position_label
from turbgen.benchmark.inputs import JobInputs
from turbgen.benchmark.own_data import OwnData
from turbgen.benchmark.profile import is_local
from turbgen.detectors import DEFAULT_BATCH, SHIPPED
from turbgen.errors import TurbgenError
from turbgen.sets.recipe import Boxes
from turbgen.simulators import Chain, Geometric, OneOf, Sensor, at_range
from turbgen.simulators.presets import CAMERA_TEST
from turbgen.simulators.range import Range

ARM = "recommended"
DEFAULT_SAMPLES = 12_000
"""Frames, or crops, that a run of the default length learns from."""
YOLO_BATCH = 8
DEFAULT_TEST_SHARE = 0.2


def require_trainable(model: GivenModel) -> None:
    detector = model.detector
    is_file = is_local(detector.weights) and Path(detector.weights).is_file()
    if (
        detector.adapter == "huggingface"
        or detector.weights.lower().endswith(".onnx")
        or not is_file
    ):
        raise TurbgenError(
            f"{model.label} cannot be trained further. Give an ultralytics .pt, an mmdet "
            "CONFIG.py,CHECKPOINT.pth, or ADAPTER.py,CHECKPOINT."
        )


def with_held_out_frames(data: OwnData) -> OwnData:
    """A source with no val or test split of its own is split here."""
    splits = data.source.splits()
    if data.settings.test_share or (len(splits.present) > 1 and splits.train in splits.present):
        return data
    return replace(data, settings=replace(data.settings, test_share=DEFAULT_TEST_SHARE))


def training_turbulence(grid: Grid | None, has_sensor: bool = True) -> Turbulence:
    """The recommended recipe around each point of the grid, all equally often."""
    cameras = [point.simulator for point in grid.points] if grid else []
    ranges = [first for camera in cameras if isinstance(first := camera.stages[0], Range)]
    if ranges and all(each.scale < 1 for each in ranges):
        # Or the model would never see targets at the size that it has learnt.
        cameras.append(at_range(cameras[0], ranges[0].source_range_m))
    with warnings.catch_warnings(action="ignore"):  # The grid's notes say the same.
        mixes = [recommended(camera).simulator for camera in cameras] or [recommended().simulator]
        if not has_sensor:
            mixes = [Chain([s for s in mix.stages if not isinstance(s, Sensor)]) for mix in mixes]
        return Turbulence(OneOf(mixes) if len(mixes) > 1 else mixes[0])


def harden_inputs(
    data: OwnData,
    model: GivenModel,
    grid: Grid | None,
    steps: int | None,
    batch: int | None,
    has_sensor: bool,
) -> JobInputs:
    """The first job trains."""
    adapter = model.detector.adapter
    options: tuple[str, ...] = ()
    if adapter in SHIPPED:
        batch = batch or (YOLO_BATCH if adapter == "yolov8" else DEFAULT_BATCH)
        # The given model has seen the validation frames, so they would favour the least change.
        options = "--keep-classes", "--choose", "last"
    recipe = ArmRecipe(
        turbulence=training_turbulence(grid, has_sensor),
        train_options=(*options, *(("--batch", str(batch)) if batch else ())),
        average_with_start=AVERAGE_WITH_START,
    )
    steps = steps or max(DEFAULT_SAMPLES // (batch or YOLO_BATCH), 1)
    tuned = msgspec.structs.replace(model.detector, steps=steps)
    title, seed = f"{model.label}, hardened", data.settings.seed
    job = replace(model.job, detector=tuned, arm=ARM, seed=seed, recipe=recipe, title=title)
    return data.inputs("harden", [job, model.job], _tests(grid, data.settings.boxes))


def _tests(grid: Grid | None, boxes: Boxes) -> dict[str, Condition]:
    if grid:
        shown = [(p.simulator, p.position, position_label(p.position)) for p in grid.points]
    else:
        shown = [
            (CAMERA_TEST, {}, f"MWIR camera, D/r0 = {CAMERA_TEST.strength:g}"),
            (Chain([Geometric(), Sensor()]), {}, f"Geometric, γ = {Geometric().gamma:g}"),
        ]
    return {"clean": Condition(label="Clean")} | dict(
        named_condition(simulator, position, boxes, label or "Your camera")
        for simulator, position, label in shown
    )
