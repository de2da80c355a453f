"""The command line that every adapter shares: fetch, train and predict. See docs/adapters.md."""

import json
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from turbgen.detectors import DEFAULT_BATCH
from turbgen.detectors.coco_set import read_set
from turbgen.detectors.job import TrainingJob
from turbgen.detectors.machine import cores, training_gpus
from turbgen.detectors.prediction import Predictor, predict_set
from turbgen.detectors.run_folder import claim, refuse_inside_sets, refuse_unfit_sets
from turbgen.detectors.starting_weights import Download
from turbgen.errors import TurbgenError
from turbgen.files import write_atomically

_PATH = click.Path(path_type=Path)
_COUNT = click.IntRange(min=1)


@dataclass(frozen=True)
class Variant:
    """A size of a detector: its published weights by kind, and its default batch per GPU."""

    weights: Mapping[str, Download] = field(default_factory=dict)
    batch: int = DEFAULT_BATCH


def fetch_command(variants: Mapping[str, Variant]) -> click.Command:
    @click.command()
    @click.option("--model", required=True, type=click.Choice(list(variants)))
    @click.option("--weights", required=True, help="coco, imagenet, random or a file.")
    def fetch(model: str, weights: str) -> None:
        """Download the starting weights if they are missing, and print their path."""
        _, file = _starting_weights(variants, model, weights, Download.fetch)
        if file is not None:
            click.echo(file)

    return fetch


def train_command(
    adapter: str, variants: Mapping[str, Variant], train_job: Callable[[TrainingJob], int]
) -> click.Command:
    """``train_job`` leaves the best model in ``job.checkpoint_file`` and returns its steps."""

    @click.command()
    @click.option("--model", required=True, type=click.Choice(list(variants)))
    @click.option("--weights", required=True, help="coco, imagenet, random or a file.")
    @click.option("--train", "train_sets", required=True, multiple=True, type=_PATH, help="A set.")
    @click.option("--val", required=True, type=_PATH, help="The set that picks the checkpoint.")
    @click.option("--test", "test_sets", multiple=True, type=_PATH, help="Checked for overlap.")
    @click.option("--out", required=True, type=_PATH, help="The run's folder.")
    @click.option("--epochs", type=_COUNT, help="Passes over the training sets.")
    @click.option("--steps", type=_COUNT, help="Optimiser steps, in place of --epochs.")
    @click.option("--seed", default=0, type=click.IntRange(0, 2**31 - 1), show_default=True)
    @click.option("--imgsz", type=click.IntRange(min=128), help="Long side that the model sees.")
    @click.option("--batch", type=_COUNT, help="Frames per step and GPU.")
    @click.option("--augment/--no-augment", default=True, help="The recipe's own augmentations.")
    @click.option("--turbulence", type=_PATH, help="A JSON recipe for on-the-fly turbulence.")
    def train(
        model: str,
        weights: str,
        train_sets: tuple[Path, ...],
        val: Path,
        test_sets: tuple[Path, ...],
        out: Path,
        batch: int | None,
        turbulence: Path | None,
        **options: Any,
    ) -> None:
        """Train to OUT/checkpoint.pt. Run again, it resumes."""
        if (options["epochs"] is None) == (options["steps"] is None):
            raise click.UsageError("Give either --epochs or --steps.")
        if options["imgsz"] and options["imgsz"] % 32:
            raise click.UsageError(f"--imgsz {options['imgsz']} is not a multiple of 32.")
        kind, file = _starting_weights(variants, model, weights, Download.require)
        training, validation = [read_set(folder) for folder in train_sets], read_set(val)
        refuse_unfit_sets(training, validation, list(test_sets))

        job = TrainingJob(
            adapter=adapter,
            model=model,
            weights=kind,
            weights_file=file,
            train=training,
            val=validation,
            out=out.absolute(),
            batch=batch or variants[model].batch,
            gpus=training_gpus(),
            cores=cores(),
            turbulence_spec=_read_spec(turbulence),
            **options,
        )
        job.turbulence()  # A bad recipe is refused before the folder is claimed.
        _train(job, train_job)

    return train


def predict_command(load: Callable[..., Predictor], *options: click.Option) -> click.Command:
    """``load`` gets the checkpoint, and the values of ``options`` by name."""

    @click.command(params=list(options))
    @click.option("--checkpoint", required=True)
    @click.option("--set", "sets", required=True, multiple=True, type=_PATH)
    @click.option("--out", "outs", required=True, multiple=True, type=_PATH, help="One per --set.")
    def predict(
        checkpoint: str, sets: tuple[Path, ...], outs: tuple[Path, ...], **given: Any
    ) -> None:
        """Write each set's detections as a COCO results file."""
        if len(sets) != len(outs):
            raise click.UsageError("Give one --out for each --set.")
        coco_sets = [read_set(folder) for folder in sets]
        for out in outs:
            refuse_inside_sets(out, coco_sets)
            out.parent.mkdir(parents=True, exist_ok=True)
        with redirect_stdout(sys.stderr):
            detector = load(checkpoint, **given)
            for coco_set, out in zip(coco_sets, outs, strict=True):
                _write_json(out, predict_set(detector, coco_set))

    return predict


def _train(job: TrainingJob, train_job: Callable[[TrainingJob], int]) -> None:
    from turbgen.detectors import checkpoints

    summary = job.out / "train.json"
    with claim(job), redirect_stdout(sys.stderr):
        if summary.exists() and job.checkpoint_file.exists():
            print(f"{job.out} is finished.")
            return
        steps = train_job(job)
        best = checkpoints.load(job.checkpoint_file)
        _write_json(
            summary,
            {
                "steps": steps,
                "batch": job.schedule().batch,
                "gpus": job.gpus,
                "best_step": best["step"],
                "val_AP": best["val_AP"],
            },
        )
        job.resume_file.unlink(missing_ok=True)


def _starting_weights(
    variants: Mapping[str, Variant], model: str, weights: str, locate: Callable[[Download], Path]
) -> tuple[str, Path | None]:
    offered = variants[model].weights
    if weights == "random":
        return "random", None
    if weights in offered:
        return weights, locate(offered[weights])
    if weights not in ("coco", "imagenet") and Path(weights).is_file():
        return "coco", Path(weights).absolute()
    raise TurbgenError(
        f"--weights {weights} is not available for --model {model}. "
        f"Give {', '.join([*offered, 'random'])} or an existing checkpoint file."
    )


def _write_json(path: Path, content: object) -> None:
    write_atomically(path, json.dumps(content).encode())


def _read_spec(path: Path | None) -> dict[str, Any] | None:
    try:
        return json.loads(path.read_bytes()) if path else None
    except ValueError as error:
        raise TurbgenError(f"{path} is not valid JSON ({error}). See docs/adapters.md.") from error
