"""The command line of an mmdet detector."""

from collections.abc import Mapping
from pathlib import Path

import click

from turbgen.detectors import contract
from turbgen.detectors.job import TrainingJob
from turbgen.detectors.mmdet.recipe import DetectorRecipe
from turbgen.detectors.prediction import Predictor


def commands(
    recipe: type[DetectorRecipe], variants: Mapping[str, contract.Variant]
) -> list[click.Command]:
    def train(job: TrainingJob) -> int:
        from turbgen.detectors.mmdet.training import train_job

        return train_job(job, recipe(job.model, job.imgsz))

    def load(checkpoint: str) -> Predictor:
        from turbgen.detectors.mmdet.model import load_detector

        return load_detector(Path(checkpoint), recipe)

    return [
        contract.fetch_command(variants),
        contract.train_command(recipe.adapter, variants, train),
        contract.predict_command(load),
    ]
