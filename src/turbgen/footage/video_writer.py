"""Writing a video file, which appears whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from turbgen.errors import TurbgenError
from turbgen.files import atomic_file
from turbgen.footage.ffmpeg import exact_scaling, opened, pyav
from turbgen.footage.pictures import Look
from turbgen.footage.sound import CONTAINERS, Sound
from turbgen.footage.video import TimedFrame, Video

LOSSLESS = ".mkv"

# H.264's usual settings take sensor noise for waste, and keep a twentieth of it.
_H264 = {"preset": "ultrafast", "qp": "4"}
_TICKS_PER_FRAME = 100
_ROUNDING_S = 0.0011
"""Of the times in a file that counts in milliseconds."""
_LIMITED_RANGE, _FULL_RANGE, _BT601 = 1, 2, 5
# By channels and bytes a sample: how NumPy holds a frame, and how FFV1 does.
_LAYOUTS = {
    (1, 1): ("gray", "gray"),
    (1, 2): ("gray16le", "gray16le"),
    (3, 1): ("bgr24", "bgr0"),
    (3, 2): ("bgr48le", "gbrp16le"),
    (4, 1): ("bgra", "bgra"),
    (4, 2): ("bgra64le", "gbrap16le"),
}


def write_video(
    path: Path,
    frames: Iterable[TimedFrame],
    fps: Fraction,
    *,
    source: Video | None = None,
    comment: str = "",
    claim: AbstractContextManager[object] | None = None,
) -> list[str]:
    """Encode grey, BGR or BGRA frames: FFV1 in .mkv, or else H.264, which takes 8 bits.

    The file gets the sound, the look and the length of ``source``. It gets its name within
    ``claim``. Returns notes.
    """
    av, suffix = pyav(), path.suffix.lower()
    fps, notes = fps.limit_denominator(1001), list[str]()
    first = next(frames := iter(frames))
    look = _look(source, first[1], suffix)
    if look.pixel_aspect != 1 and suffix == LOSSLESS:  # PyAV cannot hand it to this muxer.
        notes.append(
            f"The pixels are {look.pixel_aspect.numerator}:{look.pixel_aspect.denominator}, and "
            f"{LOSSLESS} shows them square. A .mp4 or .mov file keeps their shape."
        )
    timeline = source.contents.timeline if source else None
    with _unnamed_until_whole(path, claim or nullcontext()) as file, ExitStack() as stack:
        heard = stack.enter_context(opened(source.path))[0] if source else None
        try:
            with _container(file, CONTAINERS[suffix]) as container:
                if comment:
                    container.metadata["comment"] = comment
                stream = _add_stream(container, first[1], fps, look, suffix == LOSSLESS)
                sound = Sound(heard, timeline.shifts_s if timeline else [], container, suffix)
                packets = _packets(stream, _alike(chain([first], frames), notes), fps, look)
                for packet, following in pairwise(chain(packets, [None])):
                    assert packet is not None
                    tick = packet.pts
                    end = _tick(timeline.end_s, fps) if timeline else tick + _TICKS_PER_FRAME
                    packet.duration = max((end if following is None else following.pts) - tick, 1)
                    container.mux(packet)
                    sound.copy_until(float(tick / fps / _TICKS_PER_FRAME))
                sound.copy_until(None)
        except av.FFmpegError as error:
            raise TurbgenError(f"{path} cannot be encoded ({error.strerror}).") from error
    return notes + sound.notes


def _look(source: Video | None, like: np.ndarray, suffix: str) -> Look:
    """The source's, as far as it is true of the new frames."""
    if source is None:
        return Look()
    look, is_grey = source.contents.look, like.ndim == 2
    if suffix == LOSSLESS:  # Colours are stored as RGB, over the whole range.
        return replace(look, is_limited=look.is_limited and is_grey)
    is_stretched = is_grey and next(source.frames()).itemsize > 1
    return replace(look, is_limited=look.is_limited and not is_stretched, count_bits=None)


def _alike(frames: Iterable[TimedFrame], notes: list[str]) -> Iterator[TimedFrame]:
    """The first frame decides on alpha, which image optimisers drop from opaque frames."""
    like, lost = None, "Transparency was left out, as the first frame has none."
    for number, (time_s, image) in enumerate(frames, 1):
        like = image if like is None else like
        if (image.shape[2:], like.shape[2:]) == ((3,), (4,)):
            image = np.insert(image, 3, np.iinfo(image.dtype).max, axis=2)
        elif (image.shape[2:], like.shape[2:]) == ((4,), (3,)):
            image = image[..., :3]
            notes += [lost] * (lost not in notes)
        if (image.shape, image.dtype) != (like.shape, like.dtype):
            raise TurbgenError(
                f"Frame {number} differs from the first in size, channels or depth, which a "
                "video cannot hold. Write to a folder instead."
            )
        yield time_s, image


def _packets(stream: Any, frames: Iterable[TimedFrame], fps: Fraction, look: Look) -> Iterator[Any]:
    """In the order of display, as neither encoder is set to reorder."""
    reformatter, tick = pyav().video.reformatter.VideoReformatter(), -1
    for number, (time_s, image) in enumerate(frames):
        tick = max(number * _TICKS_PER_FRAME if time_s is None else _tick(time_s, fps), tick + 1)
        frame = _frame(image, stream, look, reformatter)
        frame.pts, frame.time_base = tick, 1 / (fps * _TICKS_PER_FRAME)
        yield from stream.encode(frame)
    yield from stream.encode()


def _tick(time_s: float, fps: Fraction) -> int:
    """Files round their times, so only a rate that varies is passed on."""
    place = time_s * float(fps)
    is_whole = abs(place - round(place)) < _ROUNDING_S * fps
    return round(place) * _TICKS_PER_FRAME if is_whole else round(place * _TICKS_PER_FRAME)


@contextmanager
def _unnamed_until_whole(path: Path, claim: AbstractContextManager[object]) -> Iterator[IO[bytes]]:
    """The system frees a file that has no name, however the process ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=path.parent) as file:
        yield file
        file.seek(0)
        with claim, atomic_file(path) as named:
            shutil.copyfileobj(file, named)


@contextmanager
def _container(file: IO[bytes], kind: str) -> Iterator[Any]:
    # Without the flag, each file gets a random id.
    container = pyav().open(file, "w", kind, container_options={"fflags": "+bitexact"})
    try:
        yield container
    except BaseException:
        with suppress(Exception):
            container.close()
        raise
    container.close()


def _add_stream(
    container: Any, like: np.ndarray, fps: Fraction, look: Look, is_lossless: bool
) -> Any:
    stream = container.add_stream(*(("ffv1", fps) if is_lossless else ("libx264", fps, _H264)))
    codec = stream.codec_context
    codec.height, codec.width = like.shape[:2]
    codec.time_base = 1 / (fps * _TICKS_PER_FRAME)
    codec.color_range = _LIMITED_RANGE if look.is_limited else _FULL_RANGE
    codec.color_primaries, codec.color_trc = look.primaries, look.transfer
    codec.thread_count = 1  # The bytes would depend on the number.
    if is_lossless:
        codec.pix_fmt = _layouts(like, look)[1]
    else:
        # Players want colour at half size, which needs even sides.
        codec.pix_fmt = "yuv444p" if codec.width % 2 or codec.height % 2 else "yuv420p"
        codec.colorspace = look.matrix or _BT601
        if look.pixel_aspect != 1:
            codec.sample_aspect_ratio = look.pixel_aspect
    return stream


def _layouts(image: np.ndarray, look: Look) -> tuple[str, str]:
    if look.count_bits:
        return (f"gray{look.count_bits}le",) * 2
    return _LAYOUTS[np.atleast_3d(image).shape[2], image.itemsize]


def _frame(image: np.ndarray, stream: Any, look: Look, reformatter: Any) -> Any:
    if look.count_bits:
        image = image.clip(max=2**look.count_bits - 1)
    frame = pyav().VideoFrame.from_ndarray(np.ascontiguousarray(image), _layouts(image, look)[0])
    frame.color_range = _FULL_RANGE
    if stream.pix_fmt.startswith("yuv"):
        frame.colorspace = stream.colorspace
    frame = reformatter.reformat(
        frame,
        format=stream.pix_fmt,
        # Greys were read as they were stored, and colours over the whole range.
        dst_color_range="MPEG" if look.is_limited and image.ndim == 3 else "JPEG",
        interpolation=exact_scaling(),
        threads=1,
    )
    frame.color_range = stream.color_range
    return frame
