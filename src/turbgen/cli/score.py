"""``turbgen score``."""

import json
from pathlib import Path

import click

from turbgen.evaluation import scoring
from turbgen.evaluation.detections import read_detections
from turbgen.evaluation.labels import read_labels
from turbgen.evaluation.matching import match


@click.command()
@click.argument(
    "folder", metavar="SET", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.argument("predictions", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with fractions from 0 to 1.")
def score(folder: Path, predictions: Path, as_json: bool) -> None:
    """Score a COCO results file against a set: AP in percent, overall and for each class."""
    labels = read_labels(folder)
    detections = read_detections(predictions, labels)
    scores = scoring.score(match(labels, detections))
    if as_json:
        click.echo(json.dumps(scores, indent=2))
        return
    rows = [("all", scores), *scores["per_class"].items()]
    width = max(len(name) for name, _ in rows)
    click.echo(" " * width + "".join(f"{metric:>7}" for metric in scoring.METRICS))
    for name, row in rows:
        cells = ("-" if row[key] is None else f"{100 * row[key]:.1f}" for key in scoring.METRICS)
        click.echo(name.ljust(width) + "".join(f"{cell:>7}" for cell in cells))
