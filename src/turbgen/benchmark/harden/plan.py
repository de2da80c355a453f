"""Hardening as a benchmark of two jobs: the model as it comes, and after fine-tuning."""

import warnings
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from turbgen.augment import Turbulence, recommended
from turbgen.benchmark.arms import ArmRecipe
from turbgen.benchmark.conditions import Condition
from turbgen.benchmark.depth import has_counts
from turbgen.benchmark.given_model import GivenModel
from turbgen.benchmark.grid import Grid, GridPoint, named_condition, position_label
from turbgen.benchmark.inputs import JobInputs
from turbgen.benchmark.own_data import OwnData
from turbgen.benchmark.profile import is_local
from turbgen.detectors import DEFAULT_BATCH, SHIPPED
from turbgen.errors import TurbgenError
from turbgen.sets.recipe import Boxes
from turbgen.simulators import Chain, Geometric, OneOf, Sensor, Stage, at_range
from turbgen.simulators.presets import CAMERA_TEST
from turbgen.simulators.range import Range

ARM = "recommended"
DEFAULT_SAMPLES = 12_000
"""Frames, or crops, that a run of the default length learns from."""
YOLO_BATCH = 8
START_SHARE = 0.4
"""Of the given weights in the result. Chosen on validation frames: see docs/results.md."""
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


def default_grid(later_stages: list[Stage]) -> Grid:
    """For a user who names no camera. It trains around the first, whose mixture holds the other."""
    points = [GridPoint({}, Chain([air, *later_stages])) for air in (CAMERA_TEST.main, Geometric())]
    return Grid(points, ["No camera is given, so it trains for --preset long-range-mwir."])


def training_turbulence(cameras: list[Stage]) -> Turbulence:
    """The recommended recipe around each camera, all equally often."""
    ranges = [first for camera in cameras if isinstance(first := camera.stages[0], Range)]
    if ranges and all(each.scale < 1 for each in ranges):
        # Or the model would never see targets at the size that it has learnt.
        own_m, haze_m = ranges[0].source_range_m, ranges[0].source_haze_m
        cameras = [
            *cameras,
            at_range(cameras[0], own_m, source_haze_m=haze_m and min(haze_m, own_m)),
        ]
    with warnings.catch_warnings(action="ignore"):  # The grid's notes say the same.
        mixes = [recommended(camera).simulator for camera in cameras]
        return Turbulence(OneOf(mixes) if len(mixes) > 1 else mixes[0])


def harden_inputs(
    data: OwnData,
    model: GivenModel,
    grid: Grid,
    steps: int | None,
    batch: int | None,
) -> JobInputs:
    """The first job trains, on the chains that both are scored through."""
    _refuse_counts_as_greys(data, grid)
    # Points with no position are the default's, whose first holds the rest in its mixture.
    cameras = [point.simulator for point in grid.points if point.position]
    adapter = model.detector.adapter
    options: tuple[str, ...] = ()
    if adapter in SHIPPED:
        batch = batch or (YOLO_BATCH if adapter == "yolov8" else DEFAULT_BATCH)
        # The given model has seen the validation frames, so they would favour the least change.
        options = "--keep-classes", "--choose", "last"
    recipe = ArmRecipe(
        turbulence=training_turbulence(cameras or [grid.points[0].simulator]),
        train_options=(*options, *(("--batch", str(batch)) if batch else ())),
        average_with_start=START_SHARE,
    )
    steps = steps or max(DEFAULT_SAMPLES // (batch or YOLO_BATCH), 1)
    tuned = msgspec.structs.replace(model.detector, steps=steps)
    title, seed = f"{model.label}, hardened", data.settings.seed
    job = replace(model.job, detector=tuned, arm=ARM, seed=seed, recipe=recipe, title=title)
    return data.inputs("harden", [job, model.job], _tests(grid, data.settings.boxes))


def _refuse_counts_as_greys(data: OwnData, grid: Grid) -> None:
    """Training distorts the stretched frames, and scoring the source's own counts."""
    sensors = [stage for stage in grid.points[0].simulator.stages if isinstance(stage, Sensor)]
    levels = [
        (each.stated_grey(np.dtype("u1")), each.fixed_pattern_grey, each.column_grey)
        for each in sensors
    ]
    if any(map(any, levels)) and data.settings.depth == 8 and has_counts(data.held_out()):
        raise TurbgenError(
            "This model takes 8-bit frames, so the sensor's noise would be greys in training and "
            "counts in scoring. Give as --source the 8-bit frames that it was trained on, or a "
            "sensor that states no noise."
        )


def _tests(grid: Grid, boxes: Boxes) -> dict[str, Condition]:
    return {"clean": Condition(label="Clean")} | dict(
        named_condition(point.simulator, point.position, boxes, _label(point))
        for point in grid.points
    )


def _label(point: GridPoint) -> str:
    air = point.simulator.main
    if air == CAMERA_TEST.main and not point.position:
        return f"MWIR camera, D/r0 = {air.strength:g}"
    if isinstance(air, Geometric) and not point.position:
        return f"Geometric, γ = {air.gamma:g}"
    return position_label(point.position) or "Your camera"
