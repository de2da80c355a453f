"""Crops of a few test frames, and the frames with detections. Each frame is embedded once."""

from html import escape
from pathlib import Path

import cv2
import numpy as np

from turbgen.benchmark.analysis import STUDY_MEAN, Analysis, Arm
from turbgen.benchmark.report.document import arm_label
from turbgen.benchmark.report.pages import data_url
from turbgen.benchmark.workers import for_each_file
from turbgen.evaluation.detections import Detections, read_detections
from turbgen.evaluation.labels import Labels, read_labels
from turbgen.sets.layout import IMAGES
from turbgen.sources.images import read_image
from turbgen.sources.tones import displayed

LONGEST_SIDE_PX = 960
CROP_PX = (90, 120)


def gallery_html(analysis: Analysis, count: int, workers: int | None = None) -> str:
    if count == 0:
        return ""
    rows = _rows(analysis, count)
    scales = {name: test.scale for name, test in analysis.record.tests.items()}
    pictures, crops = [], []
    for number, (tests, frame) in enumerate(rows):
        figures = []
        for column, test in enumerate(tests):
            image = analysis.labels[test].images[frame]
            folder = analysis.runs / analysis.record.tests[test].folder
            pixels = _greys(folder / IMAGES / image["file_name"])
            pictures.append(
                f'<image id="frame-{number}-{column}" width="{image["width"]:d}" '
                f'height="{image["height"]:d}" href="{data_url(_jpeg(pixels), "jpeg")}"/>'
            )
            window = _crop_window(analysis.labels[tests[0]], frame, scales[test] / scales[tests[0]])
            png = data_url(cv2.imencode(".png", pixels[window])[1].tobytes(), "png")
            figures.append(_figure(f'<img alt="" src="{png}">', analysis.label_of(test)))
        crops.append(_grid(figures))
    parts = [
        "<h2>What the turbulence looks like</h2>",
        '<p class="warning">The frames embedded in this page fall under the terms of their source. '
        f"{escape(analysis.record.terms)} Before you pass the page on, check them, or write it "
        "without frames: <code>turbgen report RUNS --frames 0</code>.</p>",
        f"<p>{CROP_PX[1]} × {CROP_PX[0]} pixels around the same spot in each test set, enlarged "
        "without smoothing. Frames and crops are chosen by their labels, not by the results.</p>",
        *crops,
        "<h2>Frames with detections</h2>",
        "<p>Dashed blue boxes are labels. Orange boxes are the most confident detections, as many "
        "as there are labels; point at one for its class and score. Frames are shown as JPEGs"
        + (".</p>" if analysis.record.ladder else ", for the first training seed.</p>"),
        f'<svg width="0" height="0"><defs>{"".join(pictures)}</defs></svg>',
        *(_detections_html(analysis, arm, rows, workers) for arm in analysis.arms),
    ]
    return "\n".join(parts)


def _rows(analysis: Analysis, count: int) -> list[tuple[list[str], int]]:
    """Each frame to show, with the test sets that hold it."""
    alike: dict[str, list[str]] = {}
    for test in analysis.tests:
        if test != STUDY_MEAN:
            alike.setdefault(analysis.record.tests[test].frames_digest, []).append(test)
    return [
        (tests, frame)
        for tests in alike.values()
        for frame in _chosen_frames(analysis.labels[tests[0]], count)
    ]


def _detections_html(
    analysis: Analysis, arm: Arm, rows: list[tuple[list[str], int]], workers: int | None
) -> str:
    figures: list[list[str]] = [[] for _ in rows]
    shown = dict.fromkeys(test for tests, _ in rows for test in tests)
    runs, sets = analysis.runs, analysis.record.tests
    pairs = [(runs / sets[t].folder, runs / arm.first_results[t].predictions) for t in shown]
    for test, found in zip(shown, for_each_file(_read_file, pairs, workers), strict=True):
        labels = analysis.labels[test]
        for number, (tests, frame) in enumerate(rows):
            if test in tests:
                svg = _boxes_svg(f"frame-{number}-{tests.index(test)}", labels, found, frame)
                figures[number].append(_figure(svg, analysis.label_of(test)))
    title = escape(arm.label if analysis.record.ladder else f"{arm.label}: {arm_label(arm.name)}")
    is_open = " open" * (arm is analysis.arms[0])
    return f"<details{is_open}><summary>{title}</summary>{''.join(map(_grid, figures))}</details>"


def _read_file(folder: Path, predictions: Path) -> Detections:
    return read_detections(predictions, read_labels(folder))


def _crop_window(labels: Labels, frame: int, scale: float) -> tuple[slice, slice]:
    """Around the box whose crop holds the most area of whole boxes, shrunk by ``scale``."""
    image = labels.images[frame]
    whole = np.array([image["width"], image["height"]])
    size = np.minimum(CROP_PX[::-1], whole)
    boxes = labels.box[labels.frame == frame]
    low, high = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    centres = np.vstack([(low + high) / 2, whole / 2])
    corners = np.clip(centres - size / 2, 0, whole - size).astype(int)[:, None]
    is_inside = ((low >= corners) & (high <= corners + size)).all(axis=2)
    corner, middle = (
        corners[np.argmax(is_inside @ boxes[:, 2:].prod(axis=1)), 0],
        (whole - size) / 2,
    )
    left, top = np.clip(middle + (corner - middle) * scale, 0, whole - size).astype(int)
    return slice(top, top + size[1]), slice(left, left + size[0])


def _chosen_frames(labels: Labels, count: int) -> list[int]:
    """The frame with the most boxes in each of ``count`` equal parts of the set."""
    boxes = np.bincount(labels.frame, minlength=len(labels.images))
    parts = np.array_split(np.arange(len(boxes)), min(count, len(boxes)))
    return [int(part[boxes[part].argmax()]) for part in parts]


def _greys(path: Path) -> np.ndarray:
    image = read_image(path)
    return displayed(image)


def _jpeg(image: np.ndarray) -> bytes:
    if (scale := LONGEST_SIDE_PX / max(image.shape[:2])) < 1:
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def _boxes_svg(picture: str, labels: Labels, found: Detections, frame: int) -> str:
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
        f'<svg viewBox="0 0 {image["width"]:d} {image["height"]:d}">'
        f'<use href="#{picture}"/>{"".join(boxes)}</svg>'
    )


def _figure(picture: str, caption: str) -> str:
    return f"<figure>{picture}<figcaption>{escape(caption)}</figcaption></figure>"


def _grid(figures: list[str]) -> str:
    return f'<div class="frames">{"".join(figures)}</div>'


def _box(kind: str, box: np.ndarray, title: str) -> str:
    x, y, width, height = box
    return (
        f'<rect class="{kind}" x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}">'
        f"<title>{escape(title)}</title></rect>"
    )
