import pytest
from evaluation.coco_cases import matches_of, pycocotools_scores, random_problem

from turbgen.evaluation.scoring import METRICS, score


def six(scores):
    return [scores[metric] for metric in METRICS]


@pytest.mark.parametrize("seed", range(25))
def test_scores_equal_pycocotools(seed):
    coco, results = random_problem(seed)
    assert six(score(matches_of(coco, results))) == pytest.approx(
        pycocotools_scores(coco, results), abs=1e-12
    )


def test_each_class_equals_pycocotools_and_one_without_boxes_has_no_score():
    coco, results = random_problem(100, frames=20)
    per_class = score(matches_of(coco, results))["per_class"]
    for name, category_id in [("person", 1), ("car", 2)]:
        expected = pycocotools_scores(coco, results, [category_id])
        assert 0 < expected[0] < 1
        assert six(per_class[name]) == pytest.approx(expected, abs=1e-12)
    assert six(per_class["dog"]) == [None] * 6


def test_a_size_without_boxes_has_no_score():
    coco, results = random_problem(1, sides=(8, 16))
    scores = score(matches_of(coco, results))
    assert scores["AP_M"] is None and scores["AP_L"] is None
    assert six(scores) == pytest.approx(pycocotools_scores(coco, results), abs=1e-12)


def test_no_detections_score_zero():
    coco, _ = random_problem(2, frames=30)
    assert six(score(matches_of(coco, []))) == [0] * 6


def one_frame(*boxes):
    annotations = [
        {"id": i, "image_id": 0, "category_id": 1, "bbox": box, "area": 400, "iscrowd": crowd}
        for i, (box, crowd) in enumerate(boxes, 1)
    ]
    categories = [{"id": 1, "name": "person"}]
    return {"images": [{"id": 0}], "annotations": annotations, "categories": categories}


def detections(*scored_boxes):
    return [{"image_id": 0, "category_id": 1, "bbox": b, "score": s} for b, s in scored_boxes]


def test_detections_inside_a_crowd_cost_nothing():
    coco = one_frame(([0, 0, 20, 20], 0), ([100, 100, 90, 90], 1))
    results = detections(([110, 110, 9, 9], 0.9), ([150, 150, 9, 9], 0.8), ([0, 0, 20, 20], 0.1))
    assert score(matches_of(coco, results))["AP"] == pytest.approx(1)


@pytest.mark.parametrize(("false_detections", "expected"), [(99, 0.01), (100, 0)])
def test_only_the_best_hundred_of_a_frame_and_class_count(false_detections, expected):
    coco = one_frame(([0, 0, 20, 20], 0))
    results = detections(([0, 0, 20, 20], 0.1), *[([50, 50, 9, 9], 0.9)] * false_detections)
    assert pycocotools_scores(coco, results)[0] == pytest.approx(expected)
    assert score(matches_of(coco, results))["AP"] == pytest.approx(expected)


def test_a_detection_between_two_boxes_takes_the_one_that_pycocotools_takes():
    coco = one_frame(([0, 0, 20, 20], 0), ([8, 0, 20, 20], 0))
    results = detections(([4, 0, 20, 20], 0.9), ([0, 0, 20, 20], 0.8))
    assert six(score(matches_of(coco, results))) == pytest.approx(pycocotools_scores(coco, results))
