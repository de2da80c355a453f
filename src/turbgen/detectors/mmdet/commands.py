"""The command line of an mmdet detector."""

from collections.abc import Mapping
from pathlib import Path

import click

from turbgen.detectors import contract
from turbgen.detectors.job import TrainingJob
from turbgen.detectors.mmdet.recipe import DetectorRecipe
from turbgen.detectors.prediction import Predictor

_CONFIG = click.Option(
    ["--config"],
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The mmdet config of your own checkpoint. It is run as Python.",
)


def commands(
    recipe: type[DetectorRecipe], variants: Mapping[str, contract.Variant]
) -> list[click.Command]:
    def train(job: TrainingJob) -> int:
        from turbgen.detectors.mmdet.training import train_job

        return train_job(job, recipe(job.model, job.imgsz, job.config))

    def inspect(file: Path) -> contract.TrainedModel:
        from turbgen.detectors.mmdet.model import read_checkpoint

        return read_checkpoint(file, recipe)[1]

    def load(checkpoint: str, device: str, config: Path | None) -> Predictor:
        from turbgen.detectors.mmdet.model import load_predictor

        return load_predictor(Path(checkpoint), recipe, config, device)

    def require_trainable(checkpoint: str, config: Path | None) -> object:
        return config and recipe(None, None, config).sides

    return [
        contract.fetch_command(variants),
        contract.train_command(recipe.adapter, variants, train, inspect, _CONFIG),
        *contract.model_commands(load, _CONFIG, require_trainable=require_trainable),
    ]
