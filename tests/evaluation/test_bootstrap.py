import numpy as np
import pytest
from evaluation.coco_cases import matches_of, pycocotools_scores, random_problem
from scipy import stats

from turbgen.evaluation.bootstrap import estimate, resampled_ap, resampling_from_images
from turbgen.evaluation.labels import labels_from_coco


def copied_out(coco, results, copies_of_image):
    """The resample as a COCO problem of its own, in which drawn frames really repeat."""
    images, boxes, detections = [], [], []
    for image_id, copies in copies_of_image.items():
        for _ in range(int(copies)):
            own = {"image_id": len(images)}
            images.append({"id": len(images)})
            boxes += [box | own for box in coco["annotations"] if box["image_id"] == image_id]
            detections += [found | own for found in results if found["image_id"] == image_id]
    boxes = [box | {"id": number} for number, box in enumerate(boxes, 1)]
    return {**coco, "images": images, "annotations": boxes}, detections


@pytest.mark.parametrize("videos", [3, 12])
def test_resamples_equal_copying_frames_and_running_pycocotools(videos):
    coco, results = random_problem(videos, frames=24, videos=videos, ties=False)
    images = labels_from_coco(coco).images
    resampling = resampling_from_images(images, resamples=8)
    ids = [image["id"] for image in images]
    expected = [
        pycocotools_scores(*copied_out(coco, results, dict(zip(ids, copies, strict=True))))[0]
        for copies in resampling.weights[:, resampling.unit_of_frame]
    ]
    assert expected[0] == pytest.approx(pycocotools_scores(coco, results)[0])
    assert np.std(expected) > 0.01
    assert resampled_ap(matches_of(coco, results), resampling) == pytest.approx(expected, abs=1e-12)


def frames(videos, each):
    return [
        {"file_name": f"{video}-{number}.png", "video_id": video}
        for number in range(each)
        for video in range(videos)
    ]


def test_ten_videos_are_resampled_whole():
    images = frames(videos=10, each=3)
    resampling = resampling_from_images(images)
    assert resampling.by_video
    assert resampling.unit_of_frame.tolist() == [image["video_id"] for image in images]
    assert (resampling.weights.sum(axis=1) == 10).all()


def test_nine_videos_fall_back_to_blocks():
    assert not resampling_from_images(frames(videos=9, each=30)).by_video


def test_blocks_hold_consecutive_frames():
    images = [{"file_name": f"{number}.png"} for number in reversed(range(100))]
    resampling = resampling_from_images(images)
    assert not resampling.by_video
    assert resampling.unit_of_frame.tolist() == [n // 5 for n in reversed(range(100))]


def test_resamples_follow_the_seed():
    images = frames(videos=10, each=1)
    first, again, other = (resampling_from_images(images, seed=s).weights for s in (0, 0, 1))
    assert (first == again).all() and (first != other).any()


def test_pairing_finds_a_small_gain_that_separate_intervals_would_hide():
    coco, results = random_problem(0, frames=60, videos=20, ties=False)
    false_alarms = [
        {"image_id": image["id"], "category_id": 1, "bbox": [500, 500, 9, 9], "score": 0.3}
        for image in coco["images"]
    ]
    resampling = resampling_from_images(labels_from_coco(coco).images, resamples=200)
    better = resampled_ap(matches_of(coco, results), resampling)
    worse = resampled_ap(matches_of(coco, results + false_alarms), resampling)
    assert estimate([better]).low < estimate([worse]).high
    assert estimate([better - worse]).low > 0


@pytest.mark.parametrize("gains", [[1.0, 2.0], [1.0, 2.0, 4.0]])
def test_seed_spread_alone_gives_students_interval(gains):
    result = estimate([np.full(1001, gain) for gain in gains])
    half_width = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
    assert result.value == pytest.approx(np.mean(gains))
    assert (result.high - result.low) / 2 == pytest.approx(half_width, rel=0.05)


def test_intervals_cover_the_true_gain_when_frames_and_seeds_both_vary():
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(200):
        resampled = rng.normal() + np.append(0, rng.normal(size=200))
        result = estimate([resampled + seed_error for seed_error in rng.normal(0, 4, size=3)])
        covered += result.low < 0 < result.high
    assert 182 <= covered <= 199  # about 95% of 200, whose sampling error is 3


def test_a_set_without_boxes_has_no_estimate():
    coco, results = random_problem(0)
    coco["annotations"] = []
    resampling = resampling_from_images(labels_from_coco(coco).images, resamples=5)
    assert np.isnan(estimate([resampled_ap(matches_of(coco, results), resampling)]).value)
