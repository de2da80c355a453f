"""The training transform against its baselines, and on inputs of other kinds."""

from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from time_simulators import direct_p2s, scipy_geometric
from timing import Row, cpu_seconds, ms, read_frames

from turbgen import P2S, Geometric, Zernike
from turbgen.augment import Draw, Turbulence
from turbgen.augment.recipes import recommended
from turbgen.optics.cameras import CAMERAS
from turbgen.simulators import Stage

SIMULATORS = {
    "Geometric": Geometric(),
    "P2S, Table 3": P2S(),
    "P2S, long-range MWIR": P2S(CAMERAS["long-range-mwir"]),
    "Zernike, long-range MWIR": Zernike(CAMERAS["long-range-mwir"]),
}
TIMES_FASTER = {"Geometric": 25, "P2S, Table 3": 120, "P2S, long-range MWIR": 70}
# A call is this many frames, so that its time is a mean over strengths and sizes.
BATCH = 12
WARM_UP = 1000

Frames = Callable[[int], np.ndarray]


def ranged(simulator: Stage) -> Turbulence:
    """The range of the benchmark's on-the-fly arms, after a few seconds of training."""
    transform = Turbulence(
        simulator, strength=(0.25 * simulator.strength, 1.5 * simulator.strength)
    )
    for sample in range(WARM_UP):
        transform(np.zeros((16, 16), np.uint8), Draw(sample=sample, epoch=1))
    return transform


def batches(
    transform: Callable[[np.ndarray, Draw], object], frame: Frames
) -> Callable[[int], None]:
    def run(_: int) -> None:
        for _ in range(BATCH):
            transform(frame(sample := next(samples)), Draw(sample=sample))

    samples = count()
    return run


def of_varying_size(frame: Frames) -> Frames:
    """Each side is within a fifth of the frame's, and the area is the same."""
    area, rng = frame(0).size, np.random.default_rng(0)
    widths = rng.integers(0.8 * frame(0).shape[1], 1.2 * frame(0).shape[1], 10 * BATCH).tolist()
    images = [cv2.resize(frame(n), (width, round(area / width))) for n, width in enumerate(widths)]
    return lambda sample: images[sample % len(images)]


def rows(files: list[Path], _: Path) -> Iterator[Row]:
    frame, rng = read_frames(files), np.random.default_rng(0)
    colour = np.dstack([frame(channel) for channel in range(3)])
    deep, crop = frame(0).astype(np.uint16) * 64, frame(0)[200:328, 200:328].copy()
    full_hd = cv2.resize(colour, (1920, 1080))
    scipy = batches(lambda image, _: scipy_geometric(image, rng), frame)
    direct = direct_p2s(frame(0))

    for name, simulator in SIMULATORS.items():
        transform, is_optical = ranged(simulator), name != "Geometric"
        ours = batches(transform, frame)
        ours_s, theirs_s = cpu_seconds(ours, direct if is_optical else scipy, rounds=5)
        ours_s, theirs_s = ours_s / BATCH, theirs_s / (1 if is_optical else BATCH)
        baseline = f"{'direct P2S' if is_optical else 'SciPy'} {ms(theirs_s)}"
        label, least = f"Transform, {name}", TIMES_FASTER.get(name)
        yield Row(label, ms(ours_s), baseline, theirs_s / ours_s, "× faster", least)

        fixed = Turbulence(simulator)
        cases = {
            "a strength range": (batches(transform, frame), 1.2),
            "varying sizes": (batches(fixed, of_varying_size(frame)), 1.2),
            "colour": (batches(fixed, lambda _: colour), 2 if is_optical else None),
            "16 bits": (batches(fixed, lambda _: deep), None),
            "a 128 px crop, with a range": (batches(transform, lambda _: crop), 0.1),
        }
        calls = (call for call, _ in cases.values())
        fixed_s, *times = cpu_seconds(batches(fixed, frame), *calls, rounds=5)
        baseline = f"fixed and grey {ms(fixed_s / BATCH)}"
        for (case, (_, most)), seconds in zip(cases.items(), times, strict=True):
            yield Row(
                f"{label}, {case}", ms(seconds / BATCH), baseline, seconds / fixed_s, "×", most=most
            )
        (large_s,) = cpu_seconds(lambda _, fixed=fixed: fixed(full_hd), rounds=3)
        yield Row(f"{label}, 1080p colour", ms(large_s), baseline, large_s * BATCH / fixed_s, "×")

    mixed_s, plain_s = cpu_seconds(
        batches(recommended(), frame), batches(ranged(Geometric()), frame), rounds=9
    )
    baseline = f"geometric {ms(plain_s / BATCH)}"
    yield Row("Transform, recommended", ms(mixed_s / BATCH), baseline, mixed_s / plain_s, "×")
