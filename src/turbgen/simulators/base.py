"""What every simulator takes, gives and says about itself."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from turbgen.errors import TurbgenError

# glibc hands freed frame-sized arrays back to the kernel, and faulting them in again costs more
# than rendering. Freeing one large block raises the size up to which it keeps them.
np.empty(31 << 20, np.uint8)


@dataclass(frozen=True)
class Frame:
    """One rendered image.

    Attributes
    ----------
    image
        Shape and dtype of the input.
    shift_px
        (2, H, W): how far content moved, down then right.
    strength
        The γ or D/r0 that this frame got.
    by_source
        Whether ``shift_px`` is indexed by the pixel that content left, as in the optical
        simulators, or by the one where it arrived, as in the geometric one.
    """

    image: NDArray
    shift_px: NDArray[np.float32]
    strength: float
    by_source: bool = False


@dataclass(frozen=True)
class Severity:
    """Rendered motion as RMS per axis, and blur as the σ of a Gaussian that is as soft."""

    tilt_px: float
    blur_px: float


class Simulator(Protocol):
    """A frozen, picklable recipe that renders frames."""

    @property
    def name(self) -> str: ...

    @property
    def revision(self) -> int:
        """Raised whenever the same recipe and seed would give other pixels."""

    @property
    def strength(self) -> float:
        """γ for the geometric simulator, D/r0 for the optical ones."""

    def __call__(self, image: NDArray, rng: np.random.Generator) -> Frame: ...

    def with_strength(self, strength: float) -> "Simulator": ...

    def recipe(self) -> dict[str, Any]:
        """Every parameter, as JSON values."""

    def severity(self) -> Severity: ...

    def notes(self) -> list[str]:
        """What a user should know before trusting the frames."""


def frame_shape(image: NDArray) -> tuple[int, int]:
    """Height and width of an image that the simulators can take."""
    if not isinstance(image, np.ndarray):
        raise TurbgenError(f"An image must be a NumPy array, not {type(image).__name__}.")
    if image.ndim not in (2, 3) or image.size == 0:
        raise TurbgenError(f"An image must be shaped (H, W) or (H, W, C), not {image.shape}.")
    if image.dtype.kind != "f" and image.dtype.name not in ("uint8", "uint16"):
        raise TurbgenError(f"An image must be uint8, uint16 or float, not {image.dtype}.")
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise TurbgenError("The image holds NaN or infinity, which blur would spread. Fill them.")
    return image.shape[0], image.shape[1]


def working_type(image: NDArray) -> type[np.floating]:
    """Single precision, unless the image itself has more."""
    return np.float64 if image.dtype.itemsize > 4 else np.float32


def render_planes(image: NDArray, render: Callable[[list[NDArray]], Iterable[NDArray]]) -> NDArray:
    """Pass the channels through ``render``, and round once, back to the image's dtype."""
    out = np.empty(image.shape, image.dtype)
    planes, out_planes = (list(np.atleast_3d(each).transpose(2, 0, 1)) for each in (image, out))
    # Thermal frames often come as three equal channels.
    is_grey = all(np.array_equal(plane, planes[0]) for plane in planes[1:])
    for plane, out_plane in zip(
        render(planes[:1] if is_grey else planes), out_planes, strict=False
    ):
        if image.dtype.kind == "u":
            plane.clip(0, np.iinfo(image.dtype).max, out=plane)
            np.rint(plane, out=out_plane, casting="unsafe")
        else:
            out_plane[:] = plane
    for out_plane in out_planes[1:] if is_grey else ():
        out_plane[:] = out_planes[0]
    return out
