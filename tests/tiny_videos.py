"""Small videos, and what FFmpeg's own decoding loop makes of them."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

TS_PACKET_BYTES = 188


def moving(count, shape=(32, 48)):
    """A texture that an encoder can predict, so that it uses every kind of frame."""
    texture = np.random.default_rng(0).integers(80, 180, shape, np.uint8)
    return np.array([np.roll(texture, step, axis=1) for step in range(count)])


def write_clip(
    path,
    images,
    codec="libx264",
    stored="yuv420p",
    *,
    given="gray",
    fps=25,
    ticks=None,
    last_ticks=1,
    kind=None,
    options=None,
    muxing=None,
    sound=None,
    **tags,
):
    """``ticks`` are the frames' times, in frames. ``sound`` is a codec, ``tags`` the video's."""
    ticks = [int(tick) for tick in (range(len(images)) if ticks is None else ticks)]
    with av.open(str(path), "w", kind, container_options=muxing) as container:
        stream = container.add_stream(codec, fps, options)
        (stream.height, stream.width), stream.pix_fmt = images[0].shape[:2], stored
        for name, value in ({"thread_count": 1} | tags).items():
            setattr(stream.codec_context, name, value)
        audio = sound and container.add_stream(sound, 48000, layout="mono")
        packets = []
        for tick, image in zip(ticks, images, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), given)
            frame.pts, frame.time_base = tick, 1 / Fraction(fps)
            packets += stream.encode(frame)
        for packet in packets + stream.encode():
            packet.duration = last_ticks if packet.pts == ticks[-1] else 1
            container.mux(packet)
        if audio:
            samples = np.sin(np.arange(int(48000 * (ticks[-1] + 1) / fps), dtype="f4") / 9)
            tone = av.AudioFrame.from_ndarray(samples[None] / 2, "fltp", "mono")
            tone.sample_rate, tone.pts = 48000, 0
            container.mux([*audio.encode(tone), *audio.encode()])
    return Path(path)


def write_interlaced(path, count=4):
    """The first field of each frame, the lower, is 50, and the second is 200."""
    images = np.full((count, 32, 48), 50, np.uint8)
    images[:, ::2] = 200
    return write_clip(path, images, options={"x264-params": "bff=1", "qp": "1"})


def played(path):
    """The frames that decode."""
    frames = []
    with av.open(str(path)) as container:
        for packet in container.demux(video=0):
            try:
                frames += packet.decode()
            except av.FFmpegError:
                continue
    return frames


def times_s(path):
    frames = played(path)
    return [frame.time - frames[0].time for frame in frames]


def length_s(path):
    with av.open(str(path)) as container:
        return container.duration / 1e6


def sound_times_s(path):
    with av.open(str(path)) as container:
        packets = container.demux(container.streams.audio) if container.streams.audio else []
        return [float(packet.pts * packet.time_base) for packet in packets if packet.size]
