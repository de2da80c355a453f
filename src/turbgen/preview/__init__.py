"""A labelled picture of one frame through several simulators, each above an enlarged detail."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, tee
from typing import Any

import cv2
import numpy as np

from turbgen.errors import TurbgenError
from turbgen.labels.shrink import shrink_points
from turbgen.simulators import Frame, Stage, StrengthRange
from turbgen.sources.tones import Tones, clip_sample, clip_window, tones_of

_TITLES = {"geometric": "Geometric", "zernike": "Zernike", "p2s": "P2S"}
_PAPER, _INK = 255, 30
_GAP_PX, _CAPTION_PX = 6, 48
_MOST_COLUMNS = 5


def preview_picture(
    image: np.ndarray, simulators: Sequence[Stage], *, seed: int = 0, **layout: Any
) -> np.ndarray:
    """The clean frame and its renderings, side by side. ``layout`` is as in `_Layout`.

    Every simulator gets the same seed, so a ladder of strengths shows one distortion growing.
    """
    tones = tones_of(image)
    frames = [simulator(tones.image, np.random.default_rng(seed)) for simulator in simulators]
    return _Layout(tones, simulators, frames, **layout).picture(tones, frames)


def preview_animation(
    images: Iterable[np.ndarray], simulators: Sequence[Stage], *, seed: int = 0, **layout: Any
) -> Iterator[np.ndarray]:
    """Such a picture for each frame of a clip."""
    later = iter(images)
    start = list(islice(later, 1))
    if any(image.itemsize > 1 for image in start):  # A deep clip's greys depend on all of it.
        start += later
    window = clip_window(start[place] for place in clip_sample(len(start))) if start else None
    steady = partial(tones_of, window=window)
    clean, *copies = tee(map(steady, chain(start, later)), len(simulators) + 1)
    films = [
        simulator.film((tones.image for tones in copy), np.random.default_rng(seed))
        for simulator, copy in zip(simulators, copies, strict=True)
    ]
    panels = None
    for tones, *frames in zip(clean, *films, strict=True):
        panels = panels or _Layout(tones, simulators, frames, **layout)
        if tones.image.shape != panels.shape:
            raise TurbgenError("The frames differ in size or channels, so they are not one clip.")
        yield panels.picture(tones, frames)


class _Layout:
    """Captions and details, chosen for the first frame, of panels ``panel_px`` wide.

    The detail is ``zoom`` times the source's scale, around ``centre`` (column, row) or else where
    the frame has most edges.
    """

    def __init__(
        self,
        tones: Tones,
        simulators: Sequence[Stage],
        frames: Sequence[Frame],
        *,
        panel_px: int = 640,
        zoom: int = 4,
        centre: tuple[int, int] | None = None,
    ) -> None:
        self.shape, self._sizes = tones.image.shape, (panel_px, zoom)
        clean = _displayed(tones, Frame(tones.image))
        rows, columns = detail = _detail(clean, panel_px // zoom, centre)
        middle = np.array([columns.start + columns.stop, rows.start + rows.stop]) // 2
        self._details, self._captions = [detail], [("Clean", f"detail enlarged {zoom} times")]
        for simulator, frame in zip(simulators, frames, strict=True):
            column, row = shrink_points(middle, frame.scale, self.shape).astype(int).tolist()
            self._details.append(_detail(clean, panel_px // zoom, (column, row)))
            self._captions.append(_caption(simulator, frame.strength or 0.0))

    def picture(self, tones: Tones, frames: Sequence[Frame]) -> np.ndarray:
        parts = zip([Frame(tones.image), *frames], self._details, self._captions, strict=True)
        panels = [
            _panel(_displayed(tones, frame), detail, *self._sizes, *caption)
            for frame, detail, caption in parts
        ]
        rows = -(-len(panels) // _MOST_COLUMNS)
        columns = -(-len(panels) // rows)
        panels += [np.full_like(panels[0], _PAPER)] * (rows * columns - len(panels))
        starts = range(0, len(panels), columns)
        return np.vstack([np.hstack(panels[start : start + columns]) for start in starts])


def _displayed(tones: Tones, frame: Frame) -> np.ndarray:
    greys = tones.shrunken(frame.scale).written(frame.image)
    return greys if greys.ndim == 2 else np.ascontiguousarray(greys[..., :3])


def _caption(simulator: Stage, strength: float) -> tuple[str, str]:
    drawn = simulator if strength == simulator.strength else simulator.with_strength(strength)
    severity = drawn.severity()
    return _title(drawn), f"tilt {severity.tilt_px:.2f} px, blur {severity.blur_px:.2f} px"


def _title(simulator: Stage) -> str:
    main = simulator.main
    kind = "Literal" if main.recipe().get("literal") else _TITLES.get(main.name, main.name)
    named = main.simulator if isinstance(main, StrengthRange) else main
    title = f"{kind}, {named.strength_name} = {float(f'{main.strength:.3g}'):g}"
    return " + ".join(title if stage is main else stage.name for stage in simulator.stages)


def _detail(
    clean: np.ndarray, width_px: int, centre: tuple[int, int] | None
) -> tuple[slice, slice]:
    frame_height, frame_width = clean.shape[:2]
    width, height = min(width_px, frame_width), min(width_px * 3 // 4, frame_height)
    if centre is None:
        grey = np.atleast_3d(clean).mean(axis=2, dtype=np.float32)
        edges = np.square(cv2.Sobel(grey, -1, 1, 0)) + np.square(cv2.Sobel(grey, -1, 0, 1))
        for _ in range(2):  # Twice, so that the middle of the detail counts most.
            edges = cv2.blur(edges, (width // 2 + 1, height // 2 + 1))
        row, column = divmod(int(edges.argmax()), frame_width)
    else:
        column, row = centre
        if not (0 <= column < frame_width and 0 <= row < frame_height):
            raise TurbgenError(
                f"The detail's centre, column {column} and row {row}, is outside the "
                f"{frame_width}x{frame_height} frame."
            )
    left = min(max(column - width // 2, 0), frame_width - width)
    top = min(max(row - height // 2, 0), frame_height - height)
    return slice(top, top + height), slice(left, left + width)


def _panel(
    frame: np.ndarray, detail: tuple[slice, slice], width_px: int, zoom: int, title: str, note: str
) -> np.ndarray:
    scale = min(width_px / frame.shape[1], 1.5 * width_px / frame.shape[0])
    size = [max(round(side * scale), 1) for side in frame.shape[1::-1]]
    whole = cv2.resize(
        frame, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_NEAREST
    )
    rows, columns = detail
    corners = [round(scale * edge) for edge in (columns.start, rows.start, columns.stop, rows.stop)]
    cv2.rectangle(whole, corners[:2], corners[2:], (_PAPER,) * 3)
    enlarged = frame[detail].repeat(zoom, axis=0).repeat(zoom, axis=1)

    height = _CAPTION_PX + len(whole) + len(enlarged) + 2 * _GAP_PX
    panel = np.full((height, width_px + _GAP_PX, *frame.shape[2:]), _PAPER, np.uint8)
    left = _GAP_PX // 2
    for top, part in [(_CAPTION_PX, whole), (_CAPTION_PX + len(whole) + _GAP_PX, enlarged)]:
        panel[top : top + len(part), left : left + part.shape[1]] = part
    # ASCII only: OpenCV 4 has no other letters.
    for text, row, font_scale in [(title, 20, 0.62), (note, 40, 0.5)]:
        font = cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(panel, text, (left + 2, row), font, font_scale, (_INK,) * 3, 1, cv2.LINE_AA)
    return panel
