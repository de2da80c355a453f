"""Seeded COCO problems, awkward on purpose, and pycocotools' answers to them."""

import contextlib
import copy
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from turbgen.evaluation.detections import detections_from_results
from turbgen.evaluation.labels import labels_from_coco
from turbgen.evaluation.matching import match


def random_problem(seed, *, frames=8, videos=2, sides=(8, 16, 32, 48, 96, 120), ties=True):
    """Crowds, duplicate boxes, areas on the size limits, empty frames and tied scores."""
    rng = np.random.default_rng(seed)
    images = [
        {"id": 3 * i, "file_name": f"{i}.png", "video_id": f"v{i % videos}"} for i in range(frames)
    ]
    boxes, results = [], []

    def detect(image, category, box):
        confidence = round(rng.random(), 1 if ties else 15)
        results.append(
            {"image_id": image["id"], "category_id": category, "bbox": box, "score": confidence}
        )

    for image in images:
        for _ in range(rng.integers(6)):
            category = int(rng.choice([1, 2]))
            box = [*(4.0 * rng.integers(8, size=2)), *map(float, rng.choice(sides, 2))]
            for _ in range(1 + (rng.random() < 0.15)):
                boxes.append(
                    {
                        "id": len(boxes) + 1,
                        "image_id": image["id"],
                        "category_id": category,
                        "bbox": box,
                        "area": box[2] * box[3] * rng.choice([1, 1, 0.6]),
                        "iscrowd": int(rng.random() < 0.15),
                    }
                )
            for _ in range(rng.integers(4)):
                detect(image, category, (box + 2.0 * rng.integers(-1, 2, 4)).tolist())
        for _ in range(rng.integers(4)):
            detect(image, int(rng.choice([1, 2, 7])), rng.uniform(0, 110, 4).tolist())
    categories = [{"id": 2, "name": "car"}, {"id": 1, "name": "person"}, {"id": 7, "name": "dog"}]
    rng.shuffle(images)
    rng.shuffle(results)
    return {"images": images, "annotations": boxes, "categories": categories}, results


def matches_of(coco, results):
    labels = labels_from_coco(coco)
    return match(labels, detections_from_results(results, labels))


def pycocotools_scores(coco, results, category_ids=None):
    """AP, AP50, AP75, AP_S, AP_M and AP_L, with None for its -1."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {"info": {}, **copy.deepcopy(coco)}
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(copy.deepcopy(results)), "bbox")
        if category_ids:
            evaluation.params.catIds = category_ids
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return [None if value == -1 else value for value in evaluation.stats[:6]]
