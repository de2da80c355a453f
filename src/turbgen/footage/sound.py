"""Copies a video's sound unchanged into another file, in step with the frames."""

import io
from contextlib import suppress
from typing import Any

from turbgen.footage.ffmpeg import pyav
from turbgen.footage.timeline import JUMP_S

CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
_SHORTEST_STEP_S = 0.001


class Sound:
    """``shifts_s`` are those of the source's timeline, and ``suffix`` is the new file's."""

    def __init__(self, source: Any, shifts_s: list[float], container: Any, suffix: str) -> None:
        self._container, self._shifts_s = container, shifts_s
        self._copies: dict[int, Any] = {}
        self._last: dict[int, tuple[float, float]] = {}
        """By stream, its last packet's new time, and the shift that gave it."""
        self.notes: list[str] = []
        for stream in source.streams.audio if source else ():
            if _holds(suffix, stream):
                self._copies[stream.index] = container.add_stream_from_template(stream)
            else:
                others = " or ".join(other for other in CONTAINERS if _holds(other, stream))
                advice = f" A {others} file can." if others else ""
                self.notes.append(f"A sound track was left out: {suffix} cannot hold it.{advice}")
        packets = source.demux() if self._copies else ()
        self._packets = (p for p in packets if p.stream.index in self._copies and p.dts is not None)

    def copy_until(self, until_s: float | None) -> None:
        for packet in self._packets:
            index, stated_s = packet.stream.index, float(packet.dts * packet.time_base)
            if (time_s := self._placed(index, stated_s)) is None:
                continue
            packet.dts = packet.pts = round(time_s / packet.time_base)
            packet.stream = self._copies[index]
            self._container.mux(packet)
            if until_s is not None and time_s > until_s:
                return

    def _placed(self, index: int, stated_s: float) -> float | None:
        """Where the clock jumps, it jumps as the video's did. None if two recordings overlap."""
        shift_s = self._shifts_s[0]
        if index in self._last:
            last_s, shift_s = self._last[index]
            if not 0 <= stated_s + shift_s - last_s <= JUMP_S:
                shift_s = min(self._shifts_s, key=lambda shift_s: abs(stated_s + shift_s - last_s))
                if stated_s + shift_s < last_s + _SHORTEST_STEP_S:
                    return None
        self._last[index] = stated_s + shift_s, shift_s
        return stated_s + shift_s


def _holds(suffix: str, stream: Any) -> bool:
    """By trial: a container's own list of codecs names some that it then refuses."""
    av = pyav()
    if stream.codec_context is None:
        return False
    trial = av.open(io.BytesIO(), "w", CONTAINERS[suffix])
    try:
        trial.add_stream_from_template(stream)
        trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    finally:
        with suppress(av.FFmpegError):
            trial.close()
    return True
