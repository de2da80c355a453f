"""Reading a local video file, frame by frame, as a player shows it."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from turbgen.errors import TurbgenError, counted
from turbgen.footage import pictures
from turbgen.footage.ffmpeg import decoded, is_live, opened, pyav
from turbgen.footage.timeline import Stamp, Timeline

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"}
    | {".wmv", ".asf", ".flv", ".ogv", ".mxf", ".y4m", ".gif", ".3gp", ".h264", ".h265", ".mjpeg"}
)
_STILLS_IN_MP4 = (".avif", ".heic", ".heif")
_SLACK_S = 0.25
"""How far short of its stated length a whole file may end: sound is padded, for one."""

TimedFrame = tuple[float | None, np.ndarray]
"""The time in seconds at which a frame is shown, unless that goes by its number, and its pixels."""


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What only decoding tells: a packet may hold a frame, half of one, or none."""

    timeline: Timeline
    look: pictures.Look
    has_alpha: bool
    repairs: list[str]
    """What a player does to show its frames, as notes for the user."""
    is_as_before: bool
    """Whether 0.2.0 read the same pixels."""


@dataclass(frozen=True)
class Video:
    """A video file. ``stated_fps`` is the mean rate that it gives, if any."""

    path: Path
    stated_fps: Fraction | None

    @classmethod
    def open(cls, path: Path) -> "Video":
        """Decodes nothing. Refuses a file that ends before the length that it states."""
        with opened(path) as (container, stream):
            fps = stream.average_rate or stream.guessed_rate
            if stated_s := _stated_length_s(container, stream):
                end_s, is_cut = _end(container, stream)
                if is_cut or end_s < stated_s - _SLACK_S - (1 / fps if fps else 0):
                    raise TurbgenError(
                        f"{path} is cut short: it ends after {end_s:.1f} of {stated_s:.1f} s. "
                        "Copy or download it again."
                    )
            return cls(path, fps)

    @cached_property
    def contents(self) -> Contents:
        """Decodes the whole file, once in a process."""
        status = self.path.stat()
        return _contents(self, status.st_ino, status.st_size, status.st_mtime_ns)

    @property
    def count(self) -> int:
        return len(self.contents.timeline.times_s)

    @property
    def fps(self) -> Fraction | None:
        return self.contents.timeline.fps

    def count_up_to(self, most: int) -> int:
        """Quick, however long the video."""
        with opened(self.path) as (container, stream):
            return sum(1 for _ in islice(self._decoded(container, stream), most))

    def frames(self, *, alpha: bool = False, as_before: bool = False) -> Iterator[np.ndarray]:
        """Upright, in uint8 or uint16: (H, W) if stored as grey, or else BGR or BGRA.

        ``as_before`` gives the pixels of 0.2.0, for its manifests.
        """
        with opened(self.path) as (container, stream):
            reformatter = pyav().video.reformatter.VideoReformatter()
            frames = self._decoded(container, stream, alpha)
            if not as_before:
                stream.thread_count = 1  # With more, a damaged frame is mended otherwise.
                frames = pictures.deinterlaced(pictures.uniform(frames))
            for frame in frames:
                yield pictures.pixels(frame, reformatter, alpha=alpha, as_before=as_before)

    def timed_frames(self) -> Iterator[TimedFrame]:
        """With alpha, if anything is transparent."""
        frames = self.frames(alpha=self.contents.has_alpha)
        for time_s in self.contents.timeline.times_s:
            if (image := next(frames, None)) is None:
                raise TurbgenError(f"{self.path} changed while it was read. Run the command again.")
            yield time_s, image

    def _decoded(self, container: Any, stream: Any, alpha: bool = False) -> Iterator[Any]:
        frames = (f for f in decoded(self.path, container, stream, alpha) if f is not None)
        if (first := next(frames, None)) is None:
            raise _no_frames(self.path)
        yield first
        yield from frames


def is_video_file(path: Path) -> bool:
    """By its name, or else by its content."""
    if (suffix := path.suffix.lower()) in (*VIDEO_SUFFIXES, *_STILLS_IN_MP4):
        return suffix in VIDEO_SUFFIXES
    try:
        with opened(path):
            return True
    except TurbgenError:
        return False


@lru_cache(maxsize=2)
def _contents(video: Video, *_version: int) -> Contents:
    stamps: list[Stamp] = []
    forms, look, damaged = set(), None, 0
    has_alpha = is_interlaced = converts_anew = False
    with opened(video.path) as (container, stream):
        stream.thread_count, tick_s = 1, stream.time_base
        reformatter = pyav().video.reformatter.VideoReformatter()
        for frame in decoded(video.path, container, stream, alpha=True):
            if frame is None:
                damaged += bool(stamps)  # A recording may start anywhere.
                continue
            ticks = frame.dts if frame.pts is None else frame.pts
            time_s = None if ticks is None else float(ticks * tick_s)
            stamps.append((time_s, float(max(frame.duration, 0) * tick_s)))
            forms.add(pictures.form_of(frame))
            look = look or pictures.Look.of(frame, stream)
            has_alpha = has_alpha or pictures.is_transparent(frame, reformatter)
            is_interlaced |= frame.interlaced_frame
            converts_anew = converts_anew or not pictures.converts_as_before(frame)
            damaged += frame.is_corrupt
        if look is None:
            raise _no_frames(video.path)
        if container.format.name == "avi":  # Its times are in the order of decoding.
            in_order = iter(sorted(time_s for time_s, _ in stamps if time_s is not None))
            stamps = [(next(in_order, None), duration_s) for _, duration_s in stamps]
        timeline = Timeline.of(stamps, video.stated_fps, is_live=is_live(container))
    repairs = {
        "The video is interlaced, and was deinterlaced.": is_interlaced,
        "The video changes its size or depth. All frames got those of the first.": len(forms) > 1,
        f"The video has {counted(damaged, 'damaged frame')}, mended or left out.": damaged,
    }
    notes = [note for note, applies in repairs.items() if applies]
    return Contents(
        timeline=timeline,
        look=look,
        has_alpha=has_alpha,
        repairs=notes,
        is_as_before=not (notes or converts_anew),
    )


def _no_frames(path: Path) -> TurbgenError:
    return TurbgenError(f"{path} is damaged or cut short: none of its frames can be decoded.")


def _stated_length_s(container: Any, stream: Any) -> float:
    """0 for a recording that may stop anywhere. An MP4 in fragments counts no frames."""
    name = container.format.name
    if is_live(container) or (name.startswith("mov") and not stream.frames):
        return 0
    if name == "avi":  # FFmpeg shortens a cut one's duration.
        return float(stream.frames * stream.time_base)
    return float(container.duration or 0) / 1e6


def _end(container: Any, stream: Any) -> tuple[float, bool]:
    """When the last packet of any stream ends, and whether the last of the video is cut."""
    end_s, is_cut, starts_s = 0.0, False, []
    for packet in container.demux():
        if (start := packet.dts if packet.pts is None else packet.pts) is not None:
            end_s = max(end_s, float((start + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index == stream.index and packet.size:
            is_cut = packet.is_corrupt
            starts_s.append(float((start or 0) * packet.time_base))
    if len(starts_s) > 1 and container.format.name in ("avi", "flv"):
        # These store no length for the last frame, so it stays as long as the one before.
        before_s, last_s = sorted(starts_s)[-2:]
        end_s = max(end_s, 2 * last_s - before_s)
    return end_s, is_cut
