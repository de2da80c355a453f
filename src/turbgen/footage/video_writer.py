"""Writing a video file, which appears whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from turbgen.errors import TurbgenError
from turbgen.files import atomic_file
from turbgen.footage.video import TimedFrame, exact_scaling, opened, pyav

CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
LOSSLESS = ".mkv"

# H.264's usual settings take sensor noise for waste, and keep a twentieth of it.
_H264 = {"preset": "ultrafast", "qp": "4"}
_TICKS_PER_FRAME = 100
_FULL_RANGE, _BT601 = 2, 5
# By channels and bytes a sample: how NumPy holds a frame, and how FFV1 does.
_LAYOUTS = {
    (1, 1): ("gray", "gray"),
    (1, 2): ("gray16le", "gray16le"),
    (3, 1): ("bgr24", "bgr0"),
    (3, 2): ("bgr48le", "gbrp16le"),
}


def write_video(
    path: Path,
    frames: Iterable[TimedFrame],
    fps: Fraction,
    *,
    sound_from: Path | None = None,
    comment: str = "",
) -> list[str]:
    """Encode grey or BGR frames: FFV1 in .mkv, or else H.264, which takes 8 bits. Returns notes."""
    av, kind = pyav(), CONTAINERS[path.suffix.lower()]
    fps = fps.limit_denominator(1001)
    first = next(frames := iter(frames))
    start_s, like = first[0] or Fraction(0), first[1]
    with _unnamed_until_whole(path) as file, ExitStack() as stack:
        source = stack.enter_context(opened(sound_from))[0] if sound_from else None
        try:
            with _container(file, kind) as container:
                if comment:
                    container.metadata["comment"] = comment
                stream = _add_stream(container, like, fps, path.suffix.lower() == LOSSLESS)
                sound = _Sound(source, container, start_s)
                reformatter, tick = av.video.reformatter.VideoReformatter(), -1
                for number, (time_s, image) in enumerate(chain([first], frames)):
                    if (image.shape, image.dtype) != (like.shape, like.dtype):
                        raise TurbgenError(
                            f"Frame {number + 1} differs from the first in size, channels or "
                            "depth, which a video cannot hold. Write to a folder instead."
                        )
                    place = _place(number, None if time_s is None else (time_s - start_s) * fps)
                    tick = max(round(place * _TICKS_PER_FRAME), tick + 1)
                    frame = _frame(image, stream, reformatter)
                    frame.pts, frame.time_base = tick, 1 / (fps * _TICKS_PER_FRAME)
                    _mux(container, stream.encode(frame))
                    sound.copy_until(place / fps)
                _mux(container, stream.encode())
                sound.copy_until(None)
        except av.FFmpegError as error:
            raise TurbgenError(f"{path} cannot be encoded ({error.strerror}).") from error
    return sound.notes


def _place(number: int, stated: Fraction | None) -> Fraction:
    """A frame's time, in frames. Files round theirs, so only a rate that varies is passed on."""
    return Fraction(number) if stated is None or 4 * abs(stated - number) < 1 else stated


@contextmanager
def _unnamed_until_whole(path: Path) -> Iterator[IO[bytes]]:
    """The system frees a file that has no name, however the process ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=path.parent) as file:
        yield file
        file.seek(0)
        with atomic_file(path) as named:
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


def _add_stream(container: Any, like: np.ndarray, fps: Fraction, is_lossless: bool) -> Any:
    stream = container.add_stream(*(("ffv1", fps) if is_lossless else ("libx264", fps, _H264)))
    codec = stream.codec_context
    codec.height, codec.width = like.shape[:2]
    codec.time_base, codec.color_range = 1 / (fps * _TICKS_PER_FRAME), _FULL_RANGE
    codec.thread_count = 1  # The bytes would depend on the number.
    if is_lossless:
        codec.pix_fmt = _layouts(like)[1]
    else:
        # Players want colour at half size, which needs even sides.
        codec.pix_fmt = "yuv444p" if codec.width % 2 or codec.height % 2 else "yuv420p"
        codec.colorspace = _BT601
    return stream


def _layouts(image: np.ndarray) -> tuple[str, str]:
    return _LAYOUTS[np.atleast_3d(image).shape[2], image.itemsize]


def _frame(image: np.ndarray, stream: Any, reformatter: Any) -> Any:
    frame = pyav().VideoFrame.from_ndarray(np.ascontiguousarray(image), _layouts(image)[0])
    frame.color_range = _FULL_RANGE
    return reformatter.reformat(
        frame,
        format=stream.pix_fmt,
        dst_colorspace="ITU601" if stream.pix_fmt.startswith("yuv") else None,
        dst_color_range="JPEG",
        interpolation=exact_scaling(),
        threads=1,
    )


def _mux(container: Any, packets: list[Any]) -> None:
    for packet in packets:
        packet.duration = _TICKS_PER_FRAME  # Or the last frame would have none.
        container.mux(packet)


class _Sound:
    """Copies a file's sound unchanged, in step with the frames."""

    def __init__(self, source: Any, container: Any, start_s: Fraction) -> None:
        self._container, self._start_s = container, start_s
        self._copies: dict[int, Any] = {}
        self.notes: list[str] = []
        for stream in source.streams.audio if source else ():
            if stream.codec_context and stream.codec.canonical_name in container.supported_codecs:
                self._copies[stream.index] = container.add_stream_from_template(stream)
            else:
                self.notes.append(f"A sound track was left out. Try {LOSSLESS}, which holds most.")
        packets = source.demux() if self._copies else ()
        self._packets = (p for p in packets if p.stream.index in self._copies and p.dts is not None)

    def copy_until(self, time_s: Fraction | None) -> None:
        for packet in self._packets:
            start = round(self._start_s / packet.time_base)
            packet.dts = packet.pts = packet.dts - start
            is_ahead = time_s is not None and packet.dts * packet.time_base > time_s
            packet.stream = self._copies[packet.stream.index]
            self._container.mux(packet)
            if is_ahead:
                return
