"""The simulators alone, against the usual ways to do the same."""

from collections.abc import Callable, Iterator
from pathlib import Path

import albumentations
import cv2
import numpy as np
import torch
from scipy import ndimage
from timing import Row, cpu_seconds, ms, read_frames
from torch import nn

from turbgen import P2S, Geometric, Zernike
from turbgen.optics.cameras import CAMERAS, TABLE_3
from turbgen.simulators import Chain, Sensor, Stage


def scipy_geometric(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    blurred = ndimage.gaussian_filter(image.astype(float), 0.5**0.5)
    shift_px = ndimage.gaussian_filter(rng.standard_normal((2, *image.shape)), (0, 7, 7)) * 25
    source_px = np.indices(image.shape) - shift_px
    return np.rint(ndimage.map_coordinates(blurred, source_px, order=1, mode="reflect")).astype(
        "u1"
    )


def direct_p2s(image: np.ndarray) -> Callable[[int], torch.Tensor]:
    """A network at every pixel and 100 dense convolutions. Drawing fields and warping are free."""
    layers = nn.Linear(33, 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU(), nn.Linear(100, 100)
    network, basis = nn.Sequential(*layers), nn.Conv2d(1, 100, 33, bias=False)
    coefficients, pixels = (
        torch.randn(*image.shape, 33),
        torch.tensor(np.pad(image, 16, "symmetric")).float()[None, None],
    )

    # Padded here: with the convolution's own padding, torch takes a far slower route.
    @torch.inference_mode()
    def render(_: int) -> torch.Tensor:
        return (network(coefficients).permute(2, 0, 1) * basis(pixels)[0]).sum(0)

    return render


def rows(files: list[Path], _: Path) -> Iterator[Row]:
    frame, rng = read_frames(files), np.random.default_rng(0)

    def timed(simulator: Stage, image: np.ndarray | None = None) -> Callable[[int], object]:
        return lambda turn: simulator(frame(turn) if image is None else image, rng)

    elastic = albumentations.Compose(
        [
            albumentations.GaussianBlur(blur_limit=(7, 7), sigma_limit=(0.707, 0.707), p=1),
            albumentations.ElasticTransform(alpha=25, sigma=7, p=1),
        ]
    )
    for name, baseline, least in (
        ("SciPy", lambda turn: scipy_geometric(frame(turn), rng), 10),
        ("albumentations", lambda turn: elastic(image=frame(turn)), 5),
    ):
        ours, theirs = cpu_seconds(timed(Geometric()), baseline, rounds=40)
        yield Row("Geometric", ms(ours), f"{name} {ms(theirs)}", theirs / ours, "× faster", least)

    (direct,) = cpu_seconds(direct_p2s(frame(0)), rounds=3)
    optical = P2S(TABLE_3), Zernike(TABLE_3)
    for simulator in optical:
        (ours,) = cpu_seconds(timed(simulator), rounds=30)
        name = f"{type(simulator).__name__}, Table 3"
        yield Row(name, ms(ours), f"direct P2S {ms(direct)}", direct / ours, "× faster", 20)
    for kind in (P2S, Zernike):
        for camera in (name for name in CAMERAS if name.startswith("long-range")):
            (ours,) = cpu_seconds(timed(kind(CAMERAS[camera], diffraction=True)), rounds=5)
            yield Row(f"{kind.__name__}, {camera}", ms(ours), "", ours, " s", most=0.3)

    blurred, noisy = cpu_seconds(
        timed(Geometric()), timed(Chain([Geometric(), Sensor()])), rounds=40
    )
    yield Row("Sensor", ms(noisy - blurred), f"geometric {ms(blurred)}", noisy / blurred - 1, "×")

    large = cv2.resize(frame(0), None, fx=10**0.5, fy=10**0.5)
    for each in (Geometric(), *optical):
        small = timed(each)
        ten_s, large_s = cpu_seconds(
            lambda _, small=small: [small(turn) for turn in range(10)], timed(each, large), rounds=7
        )
        small_s = ten_s / 10
        name = f"{type(each).__name__}, ten times the pixels"
        yield Row(name, ms(large_s), ms(small_s), large_s / small_s, "×", most=13)
