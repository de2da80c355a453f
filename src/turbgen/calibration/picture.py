"""A clip beside its simulations: a frame, a detail, and one row and column as time passes."""

import cv2
import numpy as np
from numpy.typing import NDArray

from turbgen.calibration.fitting import Calibration
from turbgen.calibration.flow import slopes
from turbgen.calibration.tracks import SPACING_PX

_PANEL_PX, _ZOOM = 512, 4
_DETAIL_PX = _PANEL_PX // _ZOOM
_STRIP_FRAMES = 40


def comparison(result: Calibration) -> NDArray[np.uint8]:
    tracks = result.tracks
    clear = np.flatnonzero(tracks.valid.any(axis=(1, 2, 3)))
    clips = {"Real": result.clip.frames}
    clips |= {f"Simulated: {fit.recipe.stages[0].name}": fit.check.frames for fit in result.fits}
    used = tracks.points.repeat(SPACING_PX, axis=1).repeat(SPACING_PX, axis=2)
    edges = np.abs(slopes(tracks.scene)) * used
    busy = cv2.blur(edges.sum(axis=0), (_DETAIL_PX, _DETAIL_PX), borderType=cv2.BORDER_CONSTANT)
    centre = np.unravel_index(busy.argmax(), busy.shape)
    top, left = np.clip(np.array(centre) - _DETAIL_PX // 2, 0, np.array(busy.shape) - _DETAIL_PX)
    rows, columns = slice(top, top + _DETAIL_PX), slice(left, left + _DETAIL_PX)
    row = top + edges[1, rows, columns].sum(axis=1).argmax()
    column = left + edges[0, rows, columns].sum(axis=0).argmax()
    black, white = np.quantile(result.clip.frames[clear[0]], [0.0005, 0.9995])

    def panel(title: str, frames: list[NDArray]) -> NDArray:
        frame, last = frames[clear[len(clear) // 2]], frames[-_STRIP_FRAMES:]
        parts = {
            title: frame,
            f"Detail, enlarged {_ZOOM} times": frame[rows, columns],
            "One row of it; time runs down": np.array([each[row, columns] for each in last]),
            "One column; time runs down": np.array([each[rows, column] for each in last]),
        }
        greys = {k: (v - black) * (255 / (white - black or 1)) for k, v in parts.items()}
        return np.vstack([_captioned(*part) for part in greys.items()])

    return np.hstack([panel(*each) for each in clips.items()])


def _captioned(caption: str, greys: NDArray) -> NDArray:
    size = _PANEL_PX, round(len(greys) * _PANEL_PX / greys.shape[1])
    how = cv2.INTER_AREA if greys.shape[1] > _PANEL_PX else cv2.INTER_NEAREST
    part = cv2.resize(greys.clip(0, 255).astype(np.uint8), size, interpolation=how)
    part = np.pad(part, [(28, 4), (3, 3)], constant_values=255)
    cv2.putText(part, caption, (4, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (30,), 1, cv2.LINE_AA)
    return part
