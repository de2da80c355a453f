"""Compare turbgen with split-step wave propagation through phase screens, done by hcipy.

    python scripts/split_step.py [--preset long-range-visible] [--trials 1000] [--plot FILE]
    python scripts/split_step.py --long-paths [--trials 1000]

Point sources at several separations shine through the same screens. Their images give the
long-exposure PSF and the tilt correlation, which are held against frames that turbgen renders.
The exit status is 1 if the two differ by more than their sampling error allows.

--long-paths measures what turbgen's straight rays miss where the light scintillates. Waves and
rays cross the same screens, so that a few hundred trials show a difference of a few percent.
"""

import argparse
import math
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import hcipy
import numpy as np
from numpy.typing import NDArray

from turbgen import Optics, Zernike
from turbgen.optics.cameras import CAMERAS
from turbgen.optics.convolve import fft_size
from turbgen.validation.checks import Check, sampling_error
from turbgen.validation.output import table

LAYERS = 8
PUPIL_PX = 24
GRID_PX = 96
SEPARATIONS = np.array([0.25, 0.5, 1.0, 2.0])  # In pupil diameters on the object.
NU = np.array([1, 2, 3, 4, 6, 8, 12]) / PUPIL_PX
RADII = np.array([1.0, 2.0, 3.0, 4.0])  # In λ/D.
# Eight layers stand in for a continuous path, and turbgen leaves out diffraction on the way.
ALLOWANCE = 0.02
MWIR = CAMERAS["long-range-mwir"]
# Log-amplitude variances of 0.25, 1 and 3; then smaller apertures, beside the Fresnel length.
LONG_PATHS = [
    *(replace(MWIR, range_m=range_m) for range_m in (3000, 6400, 11600)),
    *(replace(MWIR, aperture_m=0.1, range_m=range_m) for range_m in (3000, 6400, 11600)),
    *(replace(MWIR, aperture_m=0.05, range_m=range_m) for range_m in (3000, 6400)),
    replace(MWIR, aperture_m=0.05, cn2=5e-15),
]

Samples = dict[str, NDArray]


class SplitStep:
    """A spherical wave from the object to the pupil.

    Coordinates widen with the cone of light, which turns the spherical wave into a plane one
    (Fresnel scaling): a plane z from the source is magnified by L/z.
    """

    def __init__(self, optics: Optics, pupil_px: int = PUPIL_PX, grid_px: int = GRID_PX) -> None:
        self.optics, self.pupil_px, self.grid_px = optics, pupil_px, grid_px
        diameter, length = optics.aperture_m, optics.range_m
        self.grid = hcipy.make_pupil_grid(grid_px, diameter * grid_px / pupil_px)
        self.pupil = hcipy.make_circular_aperture(diameter)(self.grid)
        radius = self.grid.as_("polar").r
        self.absorber = np.exp(-((radius / (0.47 * self.grid.delta[0] * grid_px)) ** 16))

        # Layers of equal weight in r0, each at its slab's median; z is from the source, over L.
        self.z = ((np.arange(LAYERS) + 0.5) / LAYERS) ** (3 / 8)
        steps = length * -np.diff(1 / np.append(self.z, 1))
        self.propagators = [hcipy.FresnelPropagator(self.grid, d, zero_padding=1) for d in steps]
        plane_r0 = hcipy.fried_parameter_from_Cn_squared(
            optics.peak_cn2 * length, optics.wavelength_m
        )
        spectrum = hcipy.power_spectral_density_von_karman(
            plane_r0 * (3 / 8 / LAYERS) ** (-3 / 5), np.inf
        )

        # An FFT screen lacks the slow waves that make most of the tilt. They go on a log grid.
        crossover = 3 * 2 * np.pi / (self.grid.delta[0] * grid_px)

        def slow_share(grid: hcipy.Grid) -> NDArray:
            return np.exp(-((grid.as_("polar").r / crossover) ** 4))

        self.fast = hcipy.SpectralNoiseFactoryFFT(
            lambda grid: spectrum(grid) * (1 - slow_share(grid)), self.grid
        )
        edges = crossover * np.append(np.geomspace(1e-8, 0.2, 28)[:-1], np.linspace(0.2, 1.7, 16))
        centres, widths = np.sqrt(edges[1:] * edges[:-1]), np.diff(np.log(edges))
        self.waves = np.concatenate([-centres, centres])
        widths = np.tile(widths * centres, 2) / (2 * np.pi)
        waves = hcipy.CartesianGrid(hcipy.SeparatedCoords([self.waves, self.waves]))
        power = np.asarray(spectrum(waves) * slow_share(waves)).reshape(len(self.waves), -1)
        self.slow_amplitude = np.sqrt(power * np.outer(widths, widths))

    def fields(self, rng: np.random.Generator, separations: NDArray) -> tuple[NDArray, NDArray]:
        """Pupil fields of sources on the axis and at each separation: by waves, and by rays."""
        x, y = self.grid.separated_coords
        sources = np.append(0, separations) * self.optics.aperture_m
        fronts = [hcipy.Wavefront(self.grid.ones(), self.optics.wavelength_m) for _ in sources]
        summed = np.zeros((len(sources), self.grid_px, self.grid_px))
        for z, propagator in zip(self.z, self.propagators, strict=True):
            fast = self.fast.make_random(rng)().shaped
            white = rng.standard_normal((2, *self.slow_amplitude.shape))
            slow = np.exp(1j * np.outer(y, self.waves)) @ (
                self.slow_amplitude * (white[0] + 1j * white[1])
            )
            for number, source in enumerate(sources):
                offset = source * (1 - z) / z
                turn = np.exp(2j * np.pi * np.fft.rfftfreq(self.grid_px, x[1] - x[0]) * offset)
                phase = np.fft.irfft(np.fft.rfft(fast) * turn)
                phase += (slow @ np.exp(1j * np.outer(self.waves, x + offset))).real
                summed[number] += phase
                fronts[number].electric_field *= self.absorber * np.exp(1j * phase.ravel())
                fronts[number] = propagator(fronts[number])
        middle = slice((self.grid_px - self.pupil_px) // 2, (self.grid_px + self.pupil_px) // 2)
        pupil = np.asarray(self.pupil.shaped)[middle, middle]
        waves = np.array([front.electric_field.shaped[middle, middle] for front in fronts])
        return pupil * waves, pupil * np.exp(1j * summed[:, middle, middle])


def wave_samples(optics: Optics, trials: int, rng: np.random.Generator) -> Samples:
    path = SplitStep(optics)
    axis = (np.arange(PUPIL_PX) + 0.5) / PUPIL_PX - 0.5
    inside = np.hypot(axis[:, None], axis) <= 0.5
    # Zernike tilt is the mean phase gradient weighted by 1 - ρ², which needs no unwrapping.
    between = (1 - 4 * (axis[:, None] ** 2 + (axis[1:] - 0.5 / PUPIL_PX) ** 2)).clip(0)
    between *= inside[:, 1:] & inside[:, :-1]
    otfs, tilts = [], []
    for _ in range(trials):
        fields = path.fields(rng, SEPARATIONS)[0]
        turned = np.stack([fields, fields.transpose(0, 2, 1)], axis=1)
        steps = np.angle(turned[..., 1:] * turned[..., :-1].conj())
        tilts.append((steps * between).sum(axis=(2, 3)) / between.sum() * PUPIL_PX / (2 * np.pi))
        psf = (np.abs(np.fft.fft2(fields, (2 * PUPIL_PX, 2 * PUPIL_PX))) ** 2).sum(axis=0)
        otfs.append(np.fft.ifft2(psf / psf.mean()).real)
    return psf_samples(np.array(otfs)) | tilt_samples(np.array(tilts))


def turbgen_samples(optics: Optics, trials: int, rng: np.random.Generator) -> Samples:
    simulator, size = Zernike(optics, diffraction=True), 128
    point = np.zeros((size, size))
    point[size // 2, size // 2] = 1
    nu = np.fft.fftfreq(2 * PUPIL_PX) * 2
    held = np.abs(nu) / optics.diffraction_px <= 0.5
    waves = np.exp(-2j * np.pi * np.outer(nu / optics.diffraction_px, np.arange(size) - size // 2))
    waves *= held[:, None]
    lags = SEPARATIONS / optics.apertures_per_px
    width = int(lags[-1]) + 2
    otfs, tilts = [], []
    for _ in range(trials):
        otfs.append((waves @ simulator(point, rng).image @ waves.T).real)
        tilt_rad = simulator.draw_fields((1, width), rng)[0][::-1, 0]
        at_sources = [np.interp(np.append(0, lags), np.arange(width), each) for each in tilt_rad]
        tilts.append(np.transpose(at_sources) * optics.strength ** (5 / 6) * 2 / np.pi)
    return psf_samples(np.array(otfs)) | tilt_samples(np.array(tilts))


def psf_samples(otfs: NDArray) -> Samples:
    """The long-exposure PSF, as its OTF and as the energy within each radius."""
    from scipy.special import j1

    nu = np.fft.fftfreq(2 * PUPIL_PX) * 2
    radial = np.hypot(nu[:, None], nu).clip(1e-9)[..., None]
    discs = RADII * j1(2 * np.pi * RADII * radial) / radial / PUPIL_PX**2
    steps = np.rint(NU * PUPIL_PX).astype(int)
    return {
        "Long-exposure OTF": (otfs[:, 0, steps] + otfs[:, steps, 0]) / 2,
        "Encircled energy": np.tensordot(otfs, discs, 2),
    }


def tilt_samples(tilts: NDArray) -> Samples:
    """From tilts in λ/D, shaped (trials, sources, along or across)."""
    variance = (tilts**2).mean(axis=(1, 2))[:, None]
    samples = {"Tilt variance, (λ/D)²": variance}
    for axis, direction in enumerate(("along", "across")):
        half_difference = (tilts[:, 1:, axis] - tilts[:, :1, axis]) ** 2 / 2
        ratio = half_difference.mean(axis=0) / variance.mean()
        spread = (half_difference - ratio * variance) / variance.mean()
        samples[f"Tilt correlation {direction}"] = 1 - ratio - spread
    return samples


def compare(optics: Optics, trials: int, seed: int = 0) -> list[Check]:
    """turbgen's figures as ``measured``, and wave propagation's as ``expected``."""
    rng = np.random.default_rng(seed)
    measures: tuple[Callable[..., Samples], ...] = (turbgen_samples, wave_samples)
    ours, waves = (measure(optics, trials, rng) for measure in measures)
    places = {"Long-exposure OTF": NU, "Encircled energy": RADII, "Tilt variance, (λ/D)²": [0.0]}
    return [
        Check(quantity, float(at), measured, expected, error + ALLOWANCE)
        for quantity in ours
        for at, measured, expected, error in zip(
            places.get(quantity, SEPARATIONS),
            ours[quantity].mean(axis=0),
            waves[quantity].mean(axis=0),
            np.hypot(sampling_error(ours[quantity]), sampling_error(waves[quantity])),
            strict=True,
        )
    ]


def errors_of_rays(optics: Optics, trials: int, rng: np.random.Generator) -> dict[str, str]:
    """One row of the long paths' table. Each ± is one standard error, by the bootstrap."""
    pupil_px = 2 * max(4, math.ceil(1.75 * optics.strength))
    # Wide enough for the light that the path scatters sideways.
    spread_m = optics.wavelength_m * optics.range_m / optics.fried_m
    width = 2 + 2 * max(spread_m, 3 * optics.fresnel_length_m) / optics.aperture_m
    path = SplitStep(optics, pupil_px, 2 * fft_size(math.ceil(width * pupil_px / 2)))
    fields = np.array([path.fields(rng, SEPARATIONS[-1:]) for _ in range(trials)])
    # (trials, waves or rays, sources, axes, steps across the pupil)
    turned = np.stack([fields, fields.swapaxes(-1, -2)], axis=3)
    steps = np.arange(pupil_px)
    otfs = np.stack(
        [(turned[..., s:] * turned[..., : pupil_px - s].conj()).sum((-1, -2)) for s in steps], -1
    )
    otfs /= otfs[0, 1, 0, 0, 0].real
    flux, centroid = otfs[..., :1].real, np.angle(otfs[..., 1:2])
    short = (otfs / flux * np.exp(-1j * centroid * steps)).real

    def figures(drawn: NDArray) -> list[float]:
        def mean(values: NDArray) -> NDArray:
            return values[drawn].mean(axis=(0, 2, 3))

        def excess(values: NDArray) -> float:
            waves, rays = mean(values**2)[:, 0]
            return 100 * (math.sqrt(rays / waves) - 1)

        def worst(waves: NDArray, rays: NDArray) -> float:
            return float(max(rays - waves, key=abs))

        return [
            excess(centroid),
            excess(np.diff(centroid, axis=2)),
            worst(*mean(short)),
            worst(*mean(otfs.real) / mean(flux)),
            100 * flux[drawn, 0].std() / flux[drawn, 0].mean(),
            100 * flux[drawn, 0].mean(),
        ]

    errors = np.std([figures(rng.integers(trials, size=trials)) for _ in range(200)], axis=0)
    formats = {
        "Motion, %": "+.0f",
        "Warp, %": "+.0f",
        "Short OTF": "+.3f",
        "Long OTF": "+.3f",
        "Flicker, %": ".0f",
        "Light kept, %": ".0f",
    }
    measured = zip(formats.items(), figures(np.arange(trials)), errors, strict=True)
    return {
        "D, mm": f"{optics.aperture_m * 1e3:g}",
        "Range, km": f"{optics.range_m / 1e3:g}",
        "D/r0": f"{optics.strength:.2g}",
        "Log-amplitude variance": f"{optics.log_amplitude_variance:.2g}",
        "D/√(λL)": f"{optics.aperture_m / optics.fresnel_length_m:.2g}",
    } | {name: f"{value:{form}} ± {error:{form[-3:]}}" for (name, form), value, error in measured}


def plot(checks: list[Check], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 3.6), layout="constrained")
    panels = {
        "Long-exposure OTF": "frequency, D/λ",
        "Encircled energy": "radius, λ/D",
        "Tilt correlation": "separation, pupil diameters",
    }
    for axes, (panel, x_label) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for quantity in dict.fromkeys(c.quantity for c in checks if c.quantity.startswith(panel)):
            at, measured, expected = zip(
                *((c.at, c.measured, c.expected) for c in checks if c.quantity == quantity),
                strict=True,
            )
            suffix = quantity.removeprefix(panel)
            (line,) = axes.plot(at, expected, label=f"hcipy{suffix}")
            axes.plot(at, measured, "o", color=line.get_color(), label=f"turbgen{suffix}")
        axes.set(title=panel, xlabel=x_label)
        axes.legend()
    figure.savefig(file, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    long_range = [name for name in CAMERAS if name.startswith("long-range")]
    parser.add_argument("--preset", choices=long_range, default="long-range-visible")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--long-paths", action="store_true")
    arguments = parser.parse_args()
    if arguments.long_paths:
        for number, optics in enumerate(LONG_PATHS):
            row = errors_of_rays(optics, arguments.trials, np.random.default_rng(number))
            if not number:
                print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
            print("|", " | ".join(row.values()), "|", flush=True)
        return
    checks = compare(CAMERAS[arguments.preset], arguments.trials)
    print(table(checks, reference="hcipy"))
    if arguments.plot:
        plot(checks, arguments.plot)
    sys.exit(not all(check.passed for check in checks))


if __name__ == "__main__":
    main()
