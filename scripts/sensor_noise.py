"""Compares the noise of rendered real frames with their source's: docs/sensor.md's figures.

    python scripts/sensor_noise.py PLOT.png "FLIR=frames/*.jpg" "HIT-UAV=val/*.jpg"

It shares no code with the sensor. Patches are larger, are chosen by the slope of the smoothed
source, and are measured by a Fourier transform.
"""

import glob
import sys

import cv2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from turbgen import Chain, Geometric, Sensor
from turbgen.simulators.presets import CAMERA_TEST

PATCH = 16
MOST_FRAMES = 80
FLAT_SHARE = 0.1
# Below this, in cycles a pixel, even a flat patch holds more scene than noise.
LOWEST_FREQUENCY = 0.1
RADIUS = np.hypot(*np.meshgrid(*[np.fft.fftfreq(PATCH)] * 2))
RINGS = np.rint(RADIUS * PATCH).astype(int)
FINEST = np.minimum(*np.abs(np.meshgrid(*[np.fft.fftfreq(PATCH)] * 2))) >= 7 / PATCH
STAGES = {
    "MWIR camera alone": CAMERA_TEST.stages[0],
    "MWIR camera + sensor": CAMERA_TEST,
    "Geometric + sensor": Chain([Geometric(), Sensor()]),
}


def patches(image: NDArray) -> NDArray:
    return sliding_window_view(image, (PATCH, PATCH))[::13, ::13].reshape(-1, PATCH, PATCH)


def flat_patches(source: NDArray) -> NDArray:
    slope = np.hypot(*np.gradient(cv2.GaussianBlur(source.astype(float), (0, 0), 2)))
    steepest = patches(cv2.dilate(slope, np.ones((9, 9)))).max(axis=(1, 2))
    steepest[patches(source).std(axis=(1, 2)) == 0] = np.inf
    return np.argsort(steepest)[: int(FLAT_SHARE * len(steepest))]


def power(image: NDArray, chosen: NDArray) -> NDArray:
    """The mean periodogram, scaled so that white noise gives its variance."""
    values = patches(image)[chosen].astype(float)
    window = np.outer(*[np.hanning(PATCH + 2)[1:-1]] * 2)
    spectra = np.fft.fft2((values - values.mean(axis=(1, 2), keepdims=True)) * window)
    return np.mean(np.abs(spectra) ** 2, axis=0) / np.sum(window**2)


def rms(spectra: NDArray, band: NDArray = RADIUS >= LOWEST_FREQUENCY) -> NDArray:
    return np.sqrt(spectra[:, band].mean(axis=1))


def measure(pattern: str) -> dict[str, NDArray]:
    """A periodogram for each frame, of the source and of each rendering."""
    paths = sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
    if not paths:
        sys.exit(f"No file matches {pattern}.")
    spectra: dict[str, list[NDArray]] = {name: [] for name in ("Source", *STAGES)}
    for seed, path in enumerate(paths[:: -(-len(paths) // MOST_FRAMES)]):
        source = cv2.imread(path, cv2.IMREAD_ANYDEPTH)
        chosen = flat_patches(source)
        spectra["Source"].append(power(source, chosen))
        for name, stage in STAGES.items():
            spectra[name].append(power(stage(source, np.random.default_rng(seed)).image, chosen))
    return {name: np.array(each) for name, each in spectra.items()}


def main(plot: str, *sources: str) -> None:
    figure = Figure(figsize=(3.6 * len(sources), 3.4), layout="constrained")
    rings = np.arange(2, PATCH // 2 + 3)
    for axes, source in zip(
        figure.subplots(1, len(sources), squeeze=False)[0], sources, strict=True
    ):
        title, pattern = source.split("=", 1)
        spectra = measure(pattern)
        own = rms(spectra["Source"])
        print(f"{title}: {len(own)} frames, median noise {np.median(own):.2f} grey levels")
        for name, each in spectra.items():
            for band, ratios in (
                {
                    "whole": rms(each) / own,
                    "finest diagonal": rms(each, FINEST) / rms(spectra["Source"], FINEST),
                }.items()
                if name != "Source"
                else ()
            ):
                print(
                    f"  {name}, {band}: {np.median(ratios):.2f} of the source's, from "
                    f"{ratios.min():.2f} to {ratios.max():.2f}; "
                    f"{np.sum(abs(ratios - 1) <= 0.15)} frames within 15%"
                )
            curve = [np.sqrt(each[:, ring == RINGS].mean()) for ring in rings]
            style = {"color": "black", "linewidth": 3} if name == "Source" else {}
            axes.semilogy(rings / PATCH, curve, label=name, **style)
        axes.set(title=title, xlabel="Cycles a pixel", ylabel="Noise, grey levels")
        axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.yaxis.set_major_formatter("{x:g}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(plot, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
