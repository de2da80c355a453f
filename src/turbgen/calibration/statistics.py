"""What is compared between a clip and a simulation: mean squares of the tracked motion.

Each point's mean position is taken out, since the true scene is unknown. So is each frame's mean
shift, which cannot be told from the camera's shake. What is left is the *local motion*.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from turbgen.calibration.tracks import SPACING_PX

SEPARATIONS_PX = (8, 16, 32, 64)
LAGS = (1, 2, 3, 4, 5)
PARTS = 6
_IN_SPACE = 1 + len(SEPARATIONS_PX)


@dataclass(frozen=True)
class Figures:
    """Mean squares per axis: of the motion, then its differences in space, then those in time."""

    squares_px2: NDArray

    @property
    def motion_px(self) -> float:
        return math.sqrt(self.squares_px2[0])

    @property
    def values(self) -> NDArray:
        """RMS motion, RMS differential motion at each separation, and correlation at each lag."""
        space, time = np.split(self.squares_px2, [_IN_SPACE])
        return np.concatenate([np.sqrt(space), 1 - time / (2 * space[0] + 1e-20)])

    @property
    def correlations(self) -> NDArray:
        return self.values[_IN_SPACE:]

    def rms_misfits(self, other: "Figures") -> NDArray:
        """How far each RMS of ``other`` is off, as a share. Chance sways these least."""
        return np.log(other.squares_px2 / self.squares_px2) / 2

    def lag_misfits(self, other: "Figures", weight: float) -> NDArray:
        """The same, with ``weight`` on how the change grows from lag to lag."""
        space, time = np.split(self.rms_misfits(other), [_IN_SPACE])
        return np.concatenate([space, time.mean() + weight * (time - time.mean())])

    def shape_misfit(self, other: "Figures") -> float:
        """How far the ripples' shape in space is off, whatever their strength."""
        return float(self.rms_misfits(other)[:_IN_SPACE].std())

    def misfits(self, other: "Figures") -> NDArray:
        """The same for ``values``. A correlation near 0 or 1 has a scale of its own."""
        space = self.rms_misfits(other)[:_IN_SPACE]
        scale = np.minimum(self.correlations, 2 * (1 - self.correlations)).clip(0.25)
        return np.concatenate([space, (other.correlations - self.correlations) / scale])


@dataclass(frozen=True)
class LocalMotion:
    """``shift_px`` is (frames, 2, rows, columns), and zero where it is not ``valid``."""

    shift_px: NDArray
    valid: NDArray

    @classmethod
    def of(cls, shift_px: NDArray, valid: NDArray) -> "LocalMotion":
        local = shift_px * valid
        # With gaps, taking out one mean brings a little of the other back.
        for axes in [(2, 3), (0,)] * 3:
            count = valid.sum(axes, keepdims=True, dtype=np.float32).clip(1)
            local = (local - local.sum(axes, keepdims=True) / count) * valid
        return cls(local, valid)

    def figures(self) -> Figures:
        sums, counts = self._by_frame().sum(axis=-1)
        return Figures(sums / counts.clip(1))

    def resampled(self) -> list[Figures]:
        """With each of ``PARTS`` stretches of the clip left out in turn, for :func:`spread`."""
        table = self._by_frame()
        rests = [table.sum(-1) - part.sum(-1) for part in np.array_split(table, PARTS, axis=-1)]
        return [Figures(sums / counts.clip(1)) for sums, counts in rests]

    def correlation_time_frames(self) -> float:
        """The lag at which the correlation falls to 1/e, taking it as exponential between lags."""
        variance, before = self.figures().squares_px2[0], 1.0
        for lag in range(1, len(self.valid)):
            sums, counts = self._differences(0, lag).sum(axis=(1, 2))
            now = max(1 - sums / max(counts, 1) / (2 * variance + 1e-20), 1e-3)
            if now < 1 / math.e:
                return lag - 1 + (1 + math.log(before)) / math.log(before / now)
            before = now
        return math.inf

    def along_over_across(self, separation_px: int = 32) -> float:
        """Mean squared differential motion along the line between two points, over that across."""
        down, right = (
            self._differences(axis, separation_px // SPACING_PX).sum(axis=1) for axis in (2, 3)
        )
        squares = np.array([down[0] / down[1].clip(1), right[0] / right[1].clip(1)]) + 1e-20
        return math.sqrt(squares[0, 0] * squares[1, 1] / (squares[0, 1] * squares[1, 0]))

    def vertical_over_horizontal(self) -> float:
        """Of the RMS motion."""
        squares = np.square(self.shift_px).sum((0, 2, 3)) / self.valid.sum((0, 2, 3)).clip(1)
        return math.sqrt(squares[0] / (squares[1] + 1e-20))

    def unevenness(self) -> float:
        """The most RMS motion in a third of the frame, over the least."""
        ratios = []
        for others in (0, 1, 3), (0, 1, 2):
            lines = np.array([np.square(self.shift_px).sum(others), self.valid.sum(others)])
            sums, counts = np.array([part.sum(1) for part in np.array_split(lines, 3, axis=1)]).T
            squares = (sums / counts.clip(1))[counts > 0.1 * counts.sum()] + 1e-20
            ratios.append(math.sqrt(squares.max() / squares.min()))
        return max(ratios)

    def heading_deg(self) -> float | None:
        """Where the ripples travel (0 is right, 90 is up), if they clearly do."""
        now, later = self.shift_px[:-1], self.shift_px[1:]
        leads = np.zeros((2, len(now)))
        for axis in (2, 3):
            for separation_px in SEPARATIONS_PX[:3]:
                near, far = ends(axis, separation_px // SPACING_PX)
                lead = now[near] * later[far] - now[far] * later[near]
                leads[axis - 2] += lead.sum(axis=(1, 2, 3))
        parts = np.array([part.mean(axis=1) for part in np.array_split(leads, 2 * PARTS, axis=1)])
        down, right = parts.mean(axis=0)
        error = np.linalg.norm(parts.std(axis=0, ddof=1)) / math.sqrt(len(parts))
        return (
            math.degrees(math.atan2(-down, right)) if math.hypot(down, right) > 3 * error else None
        )

    def _by_frame(self) -> NDArray:
        """Sums and counts: (2, figures, frames)."""
        rows = [np.array([np.square(self.shift_px), self.valid]).sum(axis=(3, 4))]
        for separation_px in SEPARATIONS_PX:
            step = separation_px // SPACING_PX
            rows.append(self._differences(2, step) + self._differences(3, step))
        rows += [np.pad(self._differences(0, lag), [(0, 0), (0, lag), (0, 0)]) for lag in LAGS]
        return np.stack(rows, axis=1).sum(axis=-1, dtype=float)

    def _differences(self, axis: int, step: int) -> NDArray:
        """Sums of squares, and counts: (2, frames, 2)."""
        near, far = ends(axis, step)
        both = self.valid[near] & self.valid[far]
        squares = np.square(self.shift_px[far] - self.shift_px[near]) * both
        return np.array([squares.sum(axis=(2, 3)), both.sum(axis=(2, 3))])


def ends(axis: int, step: int) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """Indices of the two ends of every pair that is ``step`` apart along ``axis``."""
    before = (slice(None),) * axis
    return (*before, slice(None, -step)), (*before, slice(step, None))


def spread(resampled: NDArray) -> NDArray:
    """The jackknife's standard error, from a value for each of :meth:`LocalMotion.resampled`."""
    return np.std(resampled, axis=0) * math.sqrt(PARTS - 1)
