from types import SimpleNamespace

import numpy as np
import pytest

from turbgen.errors import TurbgenError
from turbgen.sources.splits import split_frames


def frames_of(lengths):
    return [
        SimpleNamespace(file_name=f"{video:03d}-{index:04d}.jpg", video_id=str(video))
        for video, length in enumerate(lengths)
        for index in range(length)
    ]


def names(frames):
    return {frame.file_name for frame in frames}


@pytest.mark.parametrize("seed", range(5))
def test_a_tenth_is_held_out_in_whole_videos(seed):
    frames = frames_of(np.random.default_rng(seed).integers(5, 200, 133))

    train, val = split_frames(frames, "video", seed)

    assert names(train) | names(val) == names(frames)
    assert {frame.video_id for frame in train}.isdisjoint(frame.video_id for frame in val)
    assert 0.099 <= len(val) / len(frames) <= 0.12


def test_by_frame_is_a_plain_tenth_across_videos():
    train, val = split_frames(frames_of([100] * 4), "frame")

    assert (len(train), len(val), len({frame.video_id for frame in val})) == (360, 40, 4)


@pytest.mark.parametrize("by", ["video", "frame"])
def test_the_seed_decides_the_split_and_order_does_not(by):
    frames = frames_of([10] * 40)
    val = names(split_frames(frames, by, 0)[1])

    assert names(split_frames(frames[::-1], by, 0)[1]) == val
    assert names(split_frames(frames, by, 1)[1]) != val


def test_of_few_long_videos_the_shortest_is_held_out():
    assert len(split_frames(frames_of([50, 30, 40]))[1]) == 30


def test_a_single_video_cannot_be_split_by_video():
    with pytest.raises(TurbgenError, match="--split-by frame"):
        split_frames(frames_of([20]))


def test_without_videos_neighbours_and_augmented_copies_stay_together():
    frames = [
        SimpleNamespace(file_name=f"{index:04d}_jpg.rf.{copy}.jpg", video_id=None)
        for index in range(1000)
        for copy in "abc"
    ]

    train, val = split_frames(frames)

    assert len(val) == 300
    assert {f.file_name[:3] for f in train}.isdisjoint(f.file_name[:3] for f in val)
