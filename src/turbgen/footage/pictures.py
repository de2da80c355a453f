"""From a decoder's frames to the pixels that a player shows."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from turbgen.footage.ffmpeg import exact_scaling, pyav

UNSPECIFIED = 2
_LIMITED_RANGE = 1
_COUNTS = {f"gray{bits}{order}": bits for bits in (9, 10, 12, 14) for order in ("le", "be")}


@dataclass(frozen=True, kw_only=True)
class Look:
    """What a player needs to know besides the pixels. Colour tags are numbered as in FFmpeg."""

    pixel_aspect: Fraction = Fraction(1)
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED
    matrix: int | None = None
    """None unless it is stored as brightness and colour differences."""
    is_limited: bool = False
    """Whether black is stored as 16 of 255, and white as 235."""
    count_bits: int | None = None
    """Of greys that have between 8 and 16."""

    @classmethod
    def of(cls, frame: Any, stream: Any) -> "Look":
        aspect = stream.sample_aspect_ratio or Fraction(1)
        is_yuv = not (frame.format.is_rgb or frame.format.has_palette or _is_grey(frame))
        return cls(
            pixel_aspect=1 / aspect if _turn(frame)[0] else aspect,
            primaries=frame.color_primaries,
            transfer=frame.color_trc,
            matrix=frame.colorspace if is_yuv else None,
            is_limited=frame.color_range == _LIMITED_RANGE,
            count_bits=_COUNTS.get(frame.format.name),
        )


def form_of(frame: Any) -> tuple[int, int, str]:
    return frame.width, frame.height, frame.format.name


def uniform(frames: Iterable[Any]) -> Iterator[Any]:
    """A stream may change its size or depth, and a player's window stays as it was."""
    reformatter, form = pyav().video.reformatter.VideoReformatter(), None
    for frame in frames:
        if form_of(frame) != (form := form or form_of(frame)):
            frame = reformatter.reformat(frame, *form, interpolation=exact_scaling(), threads=1)
        yield frame


def deinterlaced(frames: Iterable[Any]) -> Iterator[Any]:
    """An interlaced frame holds two moments. It becomes a whole picture of the first."""
    graph = None
    for frame in frames:
        if graph is None and not frame.interlaced_frame:
            yield frame
            continue
        graph = graph or _deinterlacer(frame)
        graph.push(frame)
        yield from _ready(graph)
    if graph is not None:
        graph.push(None)
        yield from _ready(graph)


def pixels(
    frame: Any, reformatter: Any, *, alpha: bool = False, as_before: bool = False
) -> np.ndarray:
    """Upright: grey, BGR, or with ``alpha`` BGRA. ``as_before`` repeats 0.2.0's deep pixels."""
    wanted = _format_before(frame) if as_before else _format(frame, alpha)
    is_on_its_side, down, across = _turn(frame)
    if frame.format.name != wanted:
        frame = reformatter.reformat(frame, format=wanted, interpolation=exact_scaling(), threads=1)
    image = frame.to_ndarray()
    if wanted.startswith("gbr"):  # PyAV hands planes over as RGB.
        image = image[..., [2, 1, 0, 3][: image.shape[2]]]
    return np.array(
        (image.swapaxes(0, 1) if is_on_its_side else image)[::down, ::across], order="C"
    )


def converts_as_before(frame: Any) -> bool:
    return _format(frame, alpha=False) == _format_before(frame)


def is_transparent(frame: Any, reformatter: Any) -> bool:
    """Many formats have room for alpha, and leave it opaque."""
    form = frame.format
    if not (form.has_palette or any(component.is_alpha for component in form.components)):
        return False
    alpha = pixels(frame, reformatter, alpha=True)[..., 3]
    return bool(alpha.min() >> (8 * alpha.itemsize - 8) < 255)


def _format(frame: Any, alpha: bool) -> str:
    if frame.format.components[0].bits <= 8:
        return "bgra" if alpha else "gray" if _is_grey(frame) else "bgr24"
    if _is_grey(frame) and not alpha:
        return f"gray{_COUNTS.get(frame.format.name, 16)}le"
    # In planes: from 4:2:0 to packed samples of 16 bits, FFmpeg 8's exact scaling gets hues wrong.
    return "gbrap16le" if alpha else "gbrp16le"


def _format_before(frame: Any) -> str:
    is_deep = frame.format.components[0].bits > 8
    return (("bgr24", "bgr48le"), ("gray", "gray16le"))[_is_grey(frame)][is_deep]


def _is_grey(frame: Any) -> bool:
    return bool(frame.format.name.startswith(("gray", "ya", "mono")))


def _turn(frame: Any) -> tuple[bool, int, int]:
    """Phones store what the sensor saw, with a matrix that turns or mirrors it for display."""
    if (stored := frame.side_data.get("DISPLAYMATRIX")) is None:
        return False, 1, 1
    (a, b), (c, d) = np.frombuffer(stored, np.int32).reshape(3, 3)[:2, :2].tolist()
    if is_on_its_side := abs(b) > abs(a):
        a, d = c, b
    return is_on_its_side, -1 if d < 0 else 1, -1 if a < 0 else 1


def _deinterlacer(like: Any) -> Any:
    graph = pyav().filter.Graph()
    graph.threads = 1
    source = (
        f"video_size={like.width}x{like.height}:pix_fmt={like.format.name}:time_base=1/1"
        f":colorspace={like.colorspace}:range={like.color_range}"
    )
    graph.link_nodes(
        graph.add("buffer", source),
        graph.add("yadif", "mode=send_frame:deint=interlaced"),
        graph.add("buffersink"),
    ).configure()
    return graph


def _ready(graph: Any) -> Iterator[Any]:
    with suppress(BlockingIOError, EOFError):
        while True:
            yield graph.pull()
