"""Reading a local video file, frame by frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from turbgen.errors import TurbgenError

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"}
    | {".wmv", ".asf", ".flv", ".ogv", ".mxf", ".y4m", ".gif"}
)
_MAX_FRAME_PIXELS = 2**26
# FFmpeg goes by content, and would follow a playlist called clip.mp4 to other files and hosts.
_LOCAL_ONLY = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,asf,flv,ogg,mxf,yuv4mpegpipe,gif",
}
_SLACK_S = 0.25
"""How far short of its stated length a whole file may end: sound is padded, for one."""

TimedFrame = tuple[Fraction | None, np.ndarray]
"""The time in seconds at which a frame is shown, unless that goes by its number, and its pixels."""


@dataclass(frozen=True)
class Video:
    """A video file. ``fps`` is the mean rate, or None if the file gives none."""

    path: Path
    count: int
    fps: Fraction | None

    @classmethod
    def open(cls, path: Path) -> "Video":
        """Counts the frames without decoding them, and refuses a file that is cut short."""
        with opened(path) as (container, stream):
            count, end_s, is_cut = 0, 0.0, False
            for packet in container.demux():
                if (start := packet.dts if packet.pts is None else packet.pts) is not None:
                    end_s = max(end_s, float((start + (packet.duration or 0)) * packet.time_base))
                if packet.stream.index == stream.index and packet.size:
                    count += not packet.is_discard
                    is_cut = packet.is_corrupt
            fps = stream.average_rate or stream.guessed_rate
            stated_s = (container.duration or 0) / 1e6
            if fps and container.format.name == "avi":  # FFmpeg shortens a cut one's duration.
                stated_s = float(stream.frames * stream.time_base)
            if not count or is_cut or end_s < stated_s - _SLACK_S - (1 / fps if fps else 0):
                raise TurbgenError(
                    f"{path} is cut short: it ends after {end_s:.1f} of {stated_s:.1f} s. "
                    "Copy or download it again."
                )
            return cls(path, count, fps)

    def frames(self) -> Iterator[np.ndarray]:
        """Upright, in uint8 or uint16: (H, W) if stored as grey, or else (H, W, 3) in BGR order."""
        return (image for _, image in self.timed_frames())

    def timed_frames(self) -> Iterator[TimedFrame]:
        with opened(self.path) as (container, stream):
            reformatter = pyav().video.reformatter.VideoReformatter()
            size, count = None, 0
            has_times = container.format.name != "avi"  # Its times are in the order of decoding.
            for frame in container.decode(stream):
                if (frame.width, frame.height) != (size := size or (frame.width, frame.height)):
                    raise TurbgenError(f"{self.path} changes its frame size. Split it there.")
                time_s = (
                    frame.pts * frame.time_base if has_times and frame.pts is not None else None
                )
                if (count := count + 1) > self.count:
                    break
                yield time_s, _upright(_pixels(frame, reformatter), frame)
        if count != self.count:
            raise TurbgenError(
                f"{self.path} is damaged: it does not decode to its {self.count:,} frames. "
                "Copy it again, or encode what is left as a new video."
            )


def pyav() -> Any:
    try:
        import av
    except ImportError as error:
        raise TurbgenError("Video files need PyAV: pip install 'turbgen[video]'.") from error
    return av


def exact_scaling() -> Any:
    """Without these flags, conversions depend on the processor, and greys take on a tint."""
    how = pyav().video.reformatter.Interpolation
    return how.BILINEAR | how.ACCURATE_RND | how.BITEXACT | how.FULL_CHR_H_INT


@contextmanager
def opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """PyAV's container, and its first stream of moving pictures."""
    av = pyav()
    failure = av.FFmpegError  # A reader may be closed as Python exits, when the module is empty.
    if not path.is_file():
        raise TurbgenError(f"{path} is not a file.")
    try:
        with av.open(
            f"file:{path.absolute()}", container_options=_LOCAL_ONLY, metadata_errors="replace"
        ) as container:
            cover = av.stream.Disposition.attached_pic
            stream = next((s for s in container.streams.video if not s.disposition & cover), None)
            if stream is None or stream.codec_context is None:
                raise TurbgenError(f"{path} holds no video that can be read.")
            if stream.width * stream.height > _MAX_FRAME_PIXELS:
                raise TurbgenError(f"{path} is above the limit of {_MAX_FRAME_PIXELS:,} pixels.")
            yield container, stream
    except failure as error:
        raise TurbgenError(
            f"{path} is truncated, damaged or not a video ({error.strerror})."
        ) from error


def _pixels(frame: Any, reformatter: Any) -> np.ndarray:
    form = frame.format
    is_deep = form.components[0].bits > 8
    is_grey = form.name.startswith(("gray", "ya", "mono"))
    wanted = (("bgr24", "bgr48le"), ("gray", "gray16le"))[is_grey][is_deep]
    if form.name != wanted:
        frame = reformatter.reformat(frame, format=wanted, interpolation=exact_scaling(), threads=1)
    return np.array(frame.to_ndarray())


def _upright(image: np.ndarray, frame: Any) -> np.ndarray:
    """Phones store what the sensor saw, with a matrix that turns or mirrors it for display."""
    if (stored := frame.side_data.get("DISPLAYMATRIX")) is None:
        return image
    (a, b), (c, d) = np.frombuffer(stored, np.int32).reshape(3, 3)[:2, :2].tolist()
    if abs(b) > abs(a):
        image, a, d = image.swapaxes(0, 1), c, b
    return np.ascontiguousarray(image[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])
