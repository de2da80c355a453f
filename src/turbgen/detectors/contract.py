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
from turbgen.detectors.job import TrainingJob, labels_by_name
from turbgen.detectors.machine import cores, device, training_gpus
from turbgen.detectors.prediction import Predictor, predict_set
from turbgen.detectors.progress import FrameLog
from turbgen.detectors.run_folder import claim, refuse_inside_sets, refuse_unfit_sets
from turbgen.detectors.starting_weights import Download
from turbgen.errors import TurbgenError, some_of
from turbgen.files import write_atomically
from turbgen.labels.label import class_key

_PATH = click.Path(path_type=Path)
_COUNT = click.IntRange(min=1)


@dataclass(frozen=True)
class Variant:
    """A size of a detector: its published weights by kind, and its default batch per GPU."""

    weights: Mapping[str, Download] = field(default_factory=dict)
    batch: int = DEFAULT_BATCH


@dataclass(frozen=True)
class TrainedModel:
    """What a checkpoint says of itself. Only those that `train` wrote name their variant."""

    classes: list[str]
    variant: str | None
    imgsz: int | None
    augment: bool = True


def fetch_command(variants: Mapping[str, Variant]) -> click.Command:
    @click.command()
    @click.option("--model", type=click.Choice(list(variants)))
    @click.option("--weights", required=True, help="coco, imagenet, random or a file.")
    def fetch(model: str | None, weights: str) -> None:
        """Download the starting weights if they are missing, and print their path."""
        _, file = _starting_weights(variants, model, weights, Download.fetch)
        if file is not None:
            click.echo(file)

    return fetch


def train_command(
    adapter: str,
    variants: Mapping[str, Variant],
    train_job: Callable[[TrainingJob], int],
    inspect: Callable[[Path], TrainedModel],
    *own_options: click.Option,
) -> click.Command:
    """``train_job`` leaves its model in ``job.checkpoint_file`` and returns its steps.

    ``inspect`` reads a trained model's file. ``own_options`` set the job's fields of their names.
    """

    @click.command(params=list(own_options))
    @click.option("--model", type=click.Choice(list(variants)), help="A file may bring its own.")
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
    @click.option(
        "--augment/--no-augment", default=None, help="Flips, mosaics and the like.  [as before]"
    )
    @click.option(
        "--freeze-backbone/--no-freeze-backbone",
        default=None,
        help="Keep the early layers as they are.  [only with coco weights, as in the study]",
    )
    @click.option("--turbulence", type=_PATH, help="A JSON recipe for on-the-fly turbulence.")
    @click.option("--keep-classes", is_flag=True, help="Keep all of the starting model's classes.")
    @click.option(
        "--average-with-start",
        default=0.0,
        metavar="SHARE",
        help="The starting model's share, from 0 to 1, in the final weights.",
    )
    @click.option(
        "--choose",
        default="best",
        type=click.Choice(["best", "last"]),
        help="The checkpoint to keep: the best on --val (default), or the last.",
    )
    def train(
        model: str | None,
        weights: str,
        train_sets: tuple[Path, ...],
        val: Path,
        test_sets: tuple[Path, ...],
        out: Path,
        imgsz: int | None,
        batch: int | None,
        turbulence: Path | None,
        keep_classes: bool,
        augment: bool | None,
        freeze_backbone: bool | None,
        **options: Any,
    ) -> None:
        """Train to OUT/checkpoint.pt. Run again, it resumes."""
        if (options["epochs"] is None) == (options["steps"] is None):
            raise click.UsageError("Give either --epochs or --steps.")
        if imgsz and imgsz % 32:
            raise click.UsageError(f"--imgsz {imgsz} is not a multiple of 32.")
        kind, file = _starting_weights(variants, model, weights, Download.require)
        training, validation = [read_set(folder) for folder in train_sets], read_set(val)
        refuse_unfit_sets(training, validation, list(test_sets))
        if freeze_backbone and kind == "random":
            raise TurbgenError("--freeze-backbone needs trained weights. Give other --weights.")
        # Read before ultralytics is imported, which sets OMP_NUM_THREADS to 1.
        machine: dict[str, Any] = {"cores": cores(), "gpus": training_gpus()}
        start = inspect(file) if file and kind == "detector" else None
        if start and weights != "coco":
            model = model or (start.variant if start.variant in variants else None)
            imgsz = imgsz or start.imgsz
            augment = start.augment if augment is None else augment
        job = TrainingJob(
            adapter=adapter,
            model=model,
            weights=kind,
            weights_file=file,
            is_own_model=bool(start) and weights != "coco",
            augment=augment is not False,
            freezes_backbone=weights == "coco" if freeze_backbone is None else freeze_backbone,
            classes=_final_classes(
                training[0].classes, start, keep_classes, options["average_with_start"]
            ),
            train=training,
            val=validation,
            out=out.absolute(),
            imgsz=imgsz,
            batch=batch or (variants[model].batch if model else DEFAULT_BATCH),
            turbulence_spec=_read_spec(turbulence),
            **machine,
            **options,
        )
        job.turbulence()  # A bad recipe is refused before the folder is claimed.
        _train(job, train_job)

    return train


def model_commands(
    load: Callable[..., Predictor],
    *options: click.Option,
    require_trainable: Callable[..., object] = lambda checkpoint, **given: None,
) -> list[click.Command]:
    """``load`` gets the checkpoint, the device, and the values of ``options`` by name.

    ``require_trainable`` gets the same but the device, and raises if `train` would refuse them.
    """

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
            if out.resolve() == Path(checkpoint).resolve():
                raise TurbgenError(f"{out} is the checkpoint itself. Choose another --out.")
            out.parent.mkdir(parents=True, exist_ok=True)
        with redirect_stdout(sys.stderr):
            detector = load(checkpoint, device(), **given)
            log = FrameLog(sum(len(coco_set.frames) for coco_set in coco_sets))
            for coco_set, out in zip(coco_sets, outs, strict=True):
                _write_json(out, predict_set(detector, coco_set, log.count_one))

    @click.command(params=list(options))
    @click.option("--checkpoint", required=True)
    @click.option("--to-train", is_flag=True, help="Refuse a model that `train` cannot take.")
    def classes(checkpoint: str, to_train: bool, **given: Any) -> None:
        """Print the model's class names as a JSON list."""
        with redirect_stdout(sys.stderr):
            detector = load(checkpoint, device(), **given)
            if to_train:
                require_trainable(checkpoint, **given)
        click.echo(json.dumps(detector.classes))

    return [predict, classes]


def _train(job: TrainingJob, train_job: Callable[[TrainingJob], int]) -> None:
    summary = job.out / "train.json"
    with claim(job), redirect_stdout(sys.stderr):
        if summary.exists() and job.checkpoint_file.exists():
            print(f"{job.out} is finished.")
            return
        run = {"steps": train_job(job), "batch": job.schedule().batch, "gpus": job.gpus}
        _write_json(summary, run | json.loads(job.best_file.read_bytes()))
        job.resume_file.unlink(missing_ok=True)


def _starting_weights(
    variants: Mapping[str, Variant],
    model: str | None,
    weights: str,
    locate: Callable[[Download], Path],
) -> tuple[str, Path | None]:
    if weights not in ("coco", "imagenet", "random") and Path(weights).is_file():
        return "detector", Path(weights).absolute()
    if model is None:
        raise TurbgenError(
            f"--weights {weights} is not a file. Give a checkpoint, or also a --model: "
            f"{', '.join(variants)}."
        )
    offered = variants[model].weights
    if weights == "random":
        return "random", None
    if weights in offered:
        return "detector" if weights == "coco" else weights, locate(offered[weights])
    raise TurbgenError(
        f"--weights {weights} is not available for --model {model}. "
        f"Give {', '.join([*offered, 'random'])} or an existing checkpoint file."
    )


def _final_classes(
    labelled: list[str], start: TrainedModel | None, keep: bool, share: float
) -> list[str]:
    if not 0 <= share <= 1:
        raise TurbgenError(f"--average-with-start is a share from 0 to 1, not {share}.")
    if start is None:
        if keep or share:
            option = "--keep-classes" if keep else "--average-with-start"
            raise TurbgenError(f"{option} needs a trained detector. Give one as --weights.")
        return labelled
    known = labels_by_name(start.classes)
    new = [name for name in labelled if class_key(name) not in known]
    if share and (new or not (keep or len(labelled) == len(start.classes))):
        remedy = "Render the sets with its classes" if new else "Add --keep-classes"
        raise TurbgenError(
            f"--average-with-start needs the same classes before and after. The starting model has "
            f"{some_of(start.classes)}; the sets have {some_of(labelled)}. {remedy}."
        )
    return start.classes + new if keep else labelled


def _write_json(path: Path, content: object) -> None:
    write_atomically(path, json.dumps(content).encode())


def _read_spec(path: Path | None) -> dict[str, Any] | None:
    try:
        return json.loads(path.read_bytes()) if path else None
    except ValueError as error:
        raise TurbgenError(f"{path} is not valid JSON ({error}). See docs/adapters.md.") from error
