"""Holds out a tenth of the training frames for validation."""

import hashlib
from collections import defaultdict
from typing import Literal

from turbgen.errors import TurbgenError
from turbgen.sources.dataset import SourceFrame

SplitBy = Literal["video", "frame"]

_RUNS_WITHOUT_VIDEOS = 100


def split_frames(
    frames: list[SourceFrame], by: SplitBy = "video", seed: int = 0
) -> tuple[list[SourceFrame], list[SourceFrame]]:
    """The training frames and the validation frames, each in the order given.

    Groups are taken in an order that a hash of ``seed`` and their name decides, until they hold a
    tenth of the frames. A group that would bring them above 12% is passed over.
    """
    groups = _videos(frames) if by == "video" else {f.file_name: [f] for f in frames}
    if len(groups) < 2:
        raise TurbgenError(
            "The training split has only one frame, so none can be held out for validation."
            if len(frames) < 2
            else "The training split is a single video, so no video can be held out for "
            "validation. Use --split-by frame."
        )
    order = sorted(groups, key=lambda name: hashlib.sha256(f"{seed}/{name}".encode()).digest())
    held_out: list[SourceFrame] = []
    for name in order:
        if len(held_out) >= (len(frames) + 5) // 10:
            break
        if by == "frame" or 100 * (len(held_out) + len(groups[name])) <= 12 * len(frames):
            held_out += groups[name]
    names = {frame.file_name for frame in held_out or min((groups[n] for n in order), key=len)}
    return (
        [frame for frame in frames if frame.file_name not in names],
        [frame for frame in frames if frame.file_name in names],
    )


def _videos(frames: list[SourceFrame]) -> dict[str, list[SourceFrame]]:
    """Frames by video. Where none is named, a run of consecutive file names stands in for one."""
    videos = defaultdict(list)
    originals = defaultdict(list)
    for frame in frames:
        if frame.video_id is not None:
            videos[f"video/{frame.video_id}"].append(frame)
        else:  # Roboflow's augmented copies of an image differ only after ".rf.".
            originals[frame.file_name.partition(".rf.")[0]].append(frame)
    run_length = -(-len(originals) // _RUNS_WITHOUT_VIDEOS)
    for index, original in enumerate(sorted(originals)):
        videos[f"run/{index // run_length}"] += originals[original]
    return videos
