"""Prints a checkpoint's detections in one image, by its own framework. turbgen is out of reach.

python native_predict.py CHECKPOINT IMAGE [CONFIG]
"""

import json
import runpy
import sys
from pathlib import Path

sys.modules["turbgen"] = None
checkpoint, image, *config = sys.argv[1:]
if config:
    # mmdet cannot be imported without compiled mmcv, for which this one file stands in.
    fallback = Path(__file__).parents[2] / "src/turbgen/detectors/mmdet/mmcv_fallback.py"
    runpy.run_path(str(fallback))
    from mmdet.apis import inference_detector, init_detector

    model = init_detector(config[0], checkpoint, device="cpu")
    found = inference_detector(model, image).pred_instances
    names = model.dataset_meta["classes"]
    boxes, scores, labels = found.bboxes, found.scores, found.labels
else:
    from ultralytics import YOLO

    (result,) = YOLO(checkpoint).predict(image, conf=0.001, device="cpu")
    names = result.names
    boxes, scores, labels = result.boxes.xyxy, result.boxes.conf, result.boxes.cls
rows = zip(labels.int().tolist(), scores.tolist(), boxes.tolist(), strict=True)
print(json.dumps([[names[label], score, box] for label, score, box in rows]))
