"""A few test frames with detections. Each frame is embedded once, and boxes are drawn over it."""

from html import escape
from pathlib import Path

import cv2
import numpy as np

from turbgen.benchmark.analysis import Analysis
from turbgen.benchmark.report.contents import arm_label, label_of_test
from turbgen.benchmark.report.pages import data_url
from turbgen.evaluation.detections import Detections, read_detections
from turbgen.evaluation.labels import Labels
from turbgen.sources.images import grey_window, read_image, to_greys

LONGEST_SIDE_PX = 960


def gallery_html(analysis: Analysis, count: int) -> str:
    if count == 0:
        return ""
    tests = analysis.record.tests
    frames = _chosen_frames(next(iter(analysis.labels.values())), count)
    pictures = []
    for number, (test, labels) in enumerate(analysis.labels.items()):
        for frame in frames:
            image = labels.images[frame]
            jpeg = _jpeg(analysis.runs / tests[test].folder / "images" / image["file_name"])
            pictures.append(
                f'<image id="frame-{number}-{frame}" width="{image["width"]:d}" '
                f'height="{image["height"]:d}" href="{data_url(jpeg, "jpeg")}"/>'
            )
    parts = [
        "<h2>Frames with detections</h2>",
        '<p class="warning">The frames embedded in this page fall under the terms of their source. '
        f"{escape(analysis.record.terms)} Before you pass the page on, check them, or write it "
        "without frames: <code>turbgen report RUNS --frames 0</code>.</p>",
        "<p>Dashed blue boxes are labels. Orange boxes are the most confident detections, as many "
        "as there are labels; point at one for its class and score. Frames are chosen by their "
        "labels, not by the results, and shown as JPEGs, for the first training seed.</p>",
        f'<svg width="0" height="0"><defs>{"".join(pictures)}</defs></svg>',
    ]
    for arm in analysis.arms:
        found = {
            test: read_detections(analysis.runs / result.predictions, analysis.labels[test])
            for test, result in next(iter(arm.results.values())).items()
        }
        is_open = " open" * (arm.detector == analysis.arms[0].detector)
        title = escape(f"{arm.label}, {arm_label(arm.name)}")
        parts.append(f"<details{is_open}><summary>{title}</summary>")
        for frame in frames:
            figures = (
                _figure(f"frame-{number}-{frame}", test, labels, found[test], frame)
                for number, (test, labels) in enumerate(analysis.labels.items())
            )
            parts.append(f'<div class="frames">{"".join(figures)}</div>')
        parts.append("</details>")
    return "\n".join(parts)


def _chosen_frames(labels: Labels, count: int) -> list[int]:
    """The frame with the most boxes in each of ``count`` equal parts of the set."""
    boxes = np.bincount(labels.frame, minlength=len(labels.images))
    parts = np.array_split(np.arange(len(boxes)), min(count, len(boxes)))
    return [int(part[boxes[part].argmax()]) for part in parts]


def _jpeg(path: Path) -> bytes:
    image = read_image(path)
    if image.dtype != np.uint8:
        image = to_greys(image, grey_window(image))
    if (scale := LONGEST_SIDE_PX / max(image.shape[:2])) < 1:
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def _figure(picture: str, test: str, labels: Labels, found: Detections, frame: int) -> str:
    names = list(labels.categories.values())
    wanted = np.flatnonzero(labels.frame == frame)
    here = np.flatnonzero(found.frame == frame)
    best = here[np.argsort(-found.score[here], kind="stable")[: len(wanted)]]
    boxes = [_box("label", labels.box[i], names[labels.category[i]]) for i in wanted] + [
        _box("found", found.box[i], f"{names[found.category[i]]} {found.score[i]:.2f}")
        for i in best
    ]
    image = labels.images[frame]
    return (
        f'<figure><svg viewBox="0 0 {image["width"]:d} {image["height"]:d}">'
        f'<use href="#{picture}"/>{"".join(boxes)}</svg>'
        f"<figcaption>{escape(label_of_test(test))}</figcaption></figure>"
    )


def _box(kind: str, box: np.ndarray, title: str) -> str:
    x, y, width, height = box
    return (
        f'<rect class="{kind}" x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}">'
        f"<title>{escape(title)}</title></rect>"
    )
