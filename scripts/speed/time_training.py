"""Turbulence at training time: the transform, ultralytics, and batches in torch."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import kornia
import numpy as np
import torch
from timing import Row, cpu_seconds, ms, read_frames, repeated_source

from turbgen import P2S, Geometric
from turbgen.augment import Draw, Turbulence
from turbgen.augment.batched import BatchedTurbulence
from turbgen.sets.export.yolo import export_yolo
from turbgen.sets.plan import plan_train
from turbgen.sets.render import render_sets
from turbgen.sources.source import Source

TURBULENCE = Turbulence(Geometric(), strength=(25, 150))


def ultralytics_rows(files: list[Path], scratch: Path) -> Iterator[Row]:
    from turbgen.detectors.yolov8 import isolate_ultralytics

    isolate_ultralytics()
    from ultralytics.cfg import get_cfg
    from ultralytics.nn.tasks import DetectionModel

    from turbgen.augment.ultralytics import TurbulentDataset

    source = Source(repeated_source(files, scratch / "yolo-source", len(files)))
    train, val = (
        each.folder for each in render_sets(plan_train(source, scratch / "sets", []), jobs=1)
    )
    export = export_yolo(scratch / "yolo", train=[train], val=[val])
    settings = get_cfg()
    turbulent, plain = (
        TurbulentDataset(
            img_path=str(export.data_yaml.parent / train.name / "images"),
            imgsz=640,
            hyp=settings,
            data={"names": {0: "person", 1: "car"}, "nc": 2, "channels": 3},
            turbulence=turbulence,
        )
        for turbulence in (TURBULENCE, None)
    )
    with_s, without_s = cpu_seconds(
        lambda turn: turbulent[Draw(sample=turn % len(plain), epoch=turn)],
        lambda turn: plain[Draw(sample=turn % len(plain), epoch=turn)],
        rounds=30,
    )
    model = DetectionModel("yolov8n.yaml", nc=2, verbose=False).train()
    model.args = settings
    model.model[:10].requires_grad_(False)
    batch = plain.collate_fn([plain[Draw(sample=sample)] for sample in range(2)])
    batch["img"] = batch["img"] / 255
    (step_s,) = cpu_seconds(lambda _: model(batch)[0].sum().backward(), rounds=3)
    for name, total_s in (
        ("loading a mosaic sample", with_s),
        ("a YOLOv8n training sample", with_s + step_s / 2),
    ):
        share = 100 * (with_s - without_s) / total_s
        yield Row(f"Transform's share of {name}", ms(with_s - without_s), ms(total_s), share, "%")


def frames_per_second(render: Callable[[torch.Tensor], object], images: torch.Tensor) -> float:
    if not images.is_cuda:
        return len(images) / cpu_seconds(lambda _: render(images), rounds=3)[0]
    render(images)
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(20):
        render(images)
    torch.cuda.synchronize()
    return 20 * len(images) / (time.perf_counter() - start)


def batched_rows(image: np.ndarray, device: str, count: int) -> Iterator[Row]:
    images = (torch.tensor(image, device=device) / 255).repeat(count, 1, 1, 1)

    def elastic(batch: torch.Tensor) -> torch.Tensor:
        blurred = kornia.filters.gaussian_blur2d(batch, 7, (0.707, 0.707))
        noise = torch.randn((count, 2, *image.shape), device=device)
        return kornia.geometry.transform.elastic_transform2d(
            blurred, noise, (43, 43), (7.0, 7.0), (0.08, 0.1)
        )

    baseline = f"kornia elastic {frames_per_second(elastic, images):,.1f} frames/s"
    for simulator in (Geometric(), P2S()):
        with warnings.catch_warnings(action="ignore"):
            rate = frames_per_second(BatchedTurbulence(simulator), images)
        name = f"Batched {type(simulator).__name__}, {count} frames on {device}"
        yield Row(name, ms(1 / rate), baseline, rate, " frames/s")


def rows(files: list[Path], scratch: Path) -> Iterator[Row]:
    frame, rng, bare = read_frames(files), np.random.default_rng(0), Geometric()
    ours, theirs = cpu_seconds(
        lambda turn: TURBULENCE(frame(turn), Draw(sample=turn)),
        lambda turn: bare(frame(turn), rng),
        rounds=200,
    )
    yield Row("Geometric transform", ms(ours), f"bare {ms(theirs)}", ours / theirs, "×", most=1.2)
    yield from ultralytics_rows(files, scratch)
    yield from batched_rows(frame(0), "cpu", 2)
    if torch.cuda.is_available():
        yield from batched_rows(frame(0), "cuda", 64)
    else:
        print("No GPU: the CUDA path was not run.", file=sys.stderr)
