"""What a set needs to know of a source that it takes as video."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from turbgen.errors import TurbgenError
from turbgen.sources.dataset import FIRST_READING, Dataset, SourceFrame
from turbgen.sources.images import read_image
from turbgen.sources.tones import Window, clip_sample, clip_window


def refuse_unordered_clips(dataset: Dataset) -> None:
    at: dict[tuple[str, int], str] = {}
    for frame in dataset.frames:
        if (other := at.setdefault((frame.clip, frame.number), frame.file_name)) != frame.file_name:
            raise TurbgenError(
                f"--fps needs each frame's place in its video, but {other} and {frame.file_name} "
                f'would both be frame {frame.number}. Give images a "video_id" and a "frame_id", '
                "or each video a folder of numbered files."
            )


def other_rates(dataset: Dataset, fps: float) -> list[float]:
    """Those that the source states."""
    rates = {frame.fps for frame in dataset.frames}
    return sorted(rate for rate in rates if rate and abs(rate - fps) > 0.01 * fps)


def clip_windows(dataset: Dataset, depth: int) -> dict[str, Window]:
    """For each clip whose values are mapped to greys."""
    clips: dict[str, list[SourceFrame]] = defaultdict(list)
    for frame in dataset.frames if dataset.reading > FIRST_READING else ():
        clips[frame.clip].append(frame)

    def sample(frames: list[SourceFrame]) -> Iterator[np.ndarray]:
        for place in clip_sample(len(frames)):
            with suppress(TurbgenError):  # It is reported when it is rendered.
                yield read_image(dataset.images / frames[place].pixel_file)

    return {c: window for c, each in clips.items() if (window := clip_window(sample(each), depth))}
