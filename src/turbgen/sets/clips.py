"""What a set needs to know of a source that it takes as video."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from statistics import median_low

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


def notes_on_steps(dataset: Dataset, fps: float) -> list[str]:
    """A number in a name may be a time, or a count of every tenth frame. Only the user knows."""
    clips = defaultdict(list)
    for frame in dataset.frames:
        if frame.frame_id is None and frame.video_id is None:
            clips[frame.clip].append(frame.number)
    steps = [[b - a for a, b in pairwise(sorted(numbers))] for numbers in clips.values()]
    if (step := max(map(median_low, filter(None, steps)), default=1)) == 1:
        return []
    return [
        f"The numbers in the frames' names are about {step:,} apart, so at {fps:g} frames a "
        f"second the air moves on by {step / fps:.3g} s between them. If the names are times, "
        'number the files 1, 2, 3, or give each image a "frame_id".'
    ]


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
                yield read_image(dataset.images / frames[place].pixel_file, None, dataset.reading)

    return {c: window for c, each in clips.items() if (window := clip_window(sample(each), depth))}
