"""Paired bootstrap intervals for AP, for a gain in AP, and for the share of AP kept.

Draw one ``Resampling`` for the test frames and pass every arm and test set through it: that
is what pairs them.

>>> resampling = resampling_from_images(read_labels(test_set).images)
>>> without = resampled_ap(match_file(test_set, predictions_without), resampling)
>>> with_ = resampled_ap(match_file(test_set, predictions_with), resampling)
>>> estimate([with_ - without])     # one entry for each training seed
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from turbgen.evaluation.matching import Matches
from turbgen.evaluation.scoring import average_precision

RESAMPLES = 1000
MIN_VIDEOS = 10
BLOCKS = 20


@dataclass(frozen=True, kw_only=True)
class Resampling:
    """Which unit each frame is in, and the copies of each unit in each resample.

    The first row of ``weights`` is all ones: the set itself.
    """

    unit_of_frame: NDArray[np.intp]
    weights: NDArray[np.float64]
    by_video: bool

    @property
    def units(self) -> int:
        return self.weights.shape[1]


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. All three are NaN where the value is undefined.

    ``seed_sd`` is its standard deviation between training seeds, or NaN with only one.
    """

    value: float
    low: float
    high: float
    seed_sd: float = np.nan


def resampling_from_images(
    images: Sequence[dict[str, Any]], resamples: int = RESAMPLES, seed: int = 0
) -> Resampling:
    """Resample whole videos or, with fewer than ten, blocks of consecutive frames.

    Blocks of one video resemble each other, so their intervals are optimistic.
    """
    videos = [image.get("video_id") for image in images]
    by_video = None not in videos and len(set(videos)) >= MIN_VIDEOS
    if by_video:
        unit_of_frame = np.unique(np.array(videos, str), return_inverse=True)[1]
    else:
        order = sorted(
            range(len(images)), key=lambda i: (str(videos[i]), _natural(images[i]["file_name"]))
        )
        unit_of_frame = np.argsort(order) * min(BLOCKS, len(images)) // len(images)
    units = int(unit_of_frame.max()) + 1
    draws = np.random.default_rng(seed).multinomial(units, np.full(units, 1 / units), resamples)
    weights = np.vstack([np.ones(units), draws])
    return Resampling(unit_of_frame=unit_of_frame, weights=weights, by_video=by_video)


def _natural(name: str) -> str:
    """A sort key under which frame 9 comes before frame 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def resampled_ap(matches: Matches, resampling: Resampling, size: int = 0) -> NDArray[np.float64]:
    """AP of the set itself, then of each resample; NaN for one that holds no box.

    ``size`` is 0 for all objects, and 1 to 3 for small, medium and large ones.
    """
    units, weights = resampling.unit_of_frame, resampling.weights
    return mean_over_classes(
        [average_precision(one, size, units, weights).mean(axis=1) for one in matches.values()]
    )


def mean_over_classes(per_class: Sequence[NDArray[np.float64]]) -> NDArray[np.float64]:
    """In each resample, of the classes that have a box in it."""
    return np.ma.masked_invalid(per_class).mean(axis=0).filled(np.nan)


def estimate(
    per_seed: Sequence[NDArray[np.float64]],
    seed: int = 0,
    within: tuple[float, float] = (-np.inf, np.inf),
) -> Estimate:
    """The mean over training seeds of a resampled quantity, with a percentile interval.

    With one seed the interval covers the choice of test frames only. With more, each resample
    also gets an error drawn from Student's t for the mean of the seeds: resampling two or three
    seeds, as a nested bootstrap would, understates their spread badly. The interval is cut to
    ``within``, the values that the quantity can take, which loses no coverage.
    """
    values = np.array(per_seed)
    mean = values.mean(axis=0)
    resamples = mean[1:][np.isfinite(mean[1:])]
    if not np.isfinite(mean[0]) or not len(resamples):
        return Estimate(np.nan, np.nan, np.nan)
    seeds, seed_sd = len(values), np.nan
    if seeds > 1:
        seed_sd = float(values[:, 0].std(ddof=1))
        # t has heavy tails, so each resample gets many draws.
        t = np.random.default_rng(seed).standard_t(seeds - 1, (100, len(resamples)))
        resamples = resamples + seed_sd / np.sqrt(seeds) * t
    low, high = np.percentile(resamples, [2.5, 97.5]).clip(*within)
    return Estimate(float(mean[0]), float(low), float(high), seed_sd)
