"""Refuses a run that would leak held-out frames, touch a set, or mix with another run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from turbgen.detectors.coco_set import CocoSet
from turbgen.detectors.job import TrainingJob
from turbgen.errors import TurbgenError
from turbgen.files import locked, sha256_of_file, write_atomically
from turbgen.sets.overlap import refuse_shared_frames


def refuse_unfit_sets(train: list[CocoSet], val: CocoSet, tests: list[Path]) -> None:
    refuse_shared_frames([coco_set.folder for coco_set in train], [val.folder, *tests])
    for coco_set in [*train, val]:
        if coco_set.manifest.recipe.split == "test":
            raise TurbgenError(
                f"{coco_set.folder} is a test set, which may neither train a detector nor choose "
                "its checkpoint. Use the train and val-clean sets of `turbgen make-train`."
            )
        if set(coco_set.classes) != set(val.classes):
            raise TurbgenError(
                f"{coco_set.folder} has the classes {', '.join(coco_set.classes)}, but "
                f"{val.folder} has {', '.join(val.classes)}. Render both with the same --classes."
            )
    refuse_shared_frames([val.folder], tests)
    if not any(frame.names for frame in val.frames):
        raise TurbgenError(
            f"{val.folder} has no boxes to choose a checkpoint by. Try another --split-seed."
        )


def refuse_inside_sets(path: Path, sets: list[CocoSet]) -> None:
    for coco_set in sets:
        if path.resolve().is_relative_to(coco_set.folder.resolve()):
            raise TurbgenError(
                f"{path} lies inside the set {coco_set.folder}, which would no longer verify. "
                "Choose another --out."
            )


@contextmanager
def claim(job: TrainingJob) -> Iterator[None]:
    """Hold ``job.out``, which must be empty or hold this same job."""
    refuse_inside_sets(job.out, [*job.train, job.val])
    if job.weights_file and job.weights_file.resolve().is_relative_to(job.out.resolve()):
        raise TurbgenError(f"{job.weights_file} lies in the run's folder. Choose another --out.")
    record, identity = job.out / "job.json", _identity(job)
    job.out.mkdir(parents=True, exist_ok=True)
    if not record.exists() and any(not p.name.startswith(".") for p in job.out.iterdir()):
        raise TurbgenError(f"{job.out} holds files that no adapter wrote. Choose another --out.")
    with locked(job.out):
        # A run that failed before it saved anything may be tried again with other options.
        if not (job.resume_file.exists() or job.checkpoint_file.exists()):
            write_atomically(record, json.dumps(identity, indent=1).encode())
        earlier = json.loads(record.read_bytes())
        if differing := [key for key in identity if earlier.get(key) != identity[key]]:
            raise TurbgenError(
                f"{job.out} holds a run that differs in {', '.join(differing)} (see its job.json). "
                "Choose another --out, or delete that folder."
            )
        for leftover in job.out.glob(".*.partial"):
            leftover.unlink()
        yield


def _identity(job: TrainingJob) -> dict[str, Any]:
    """What decides the result. Sets and weights count by content, so they may move."""
    return {
        "adapter": job.adapter,
        "model": job.model,
        "weights": sha256_of_file(job.weights_file) if job.weights_file else job.weights,
        "train": [coco_set.manifest.digest for coco_set in job.train],
        "val": job.val.manifest.digest,
        "config": sha256_of_file(job.config) if job.config else None,
        "classes": job.classes,
        "choose": job.choose,
        "average_with_start": job.average_with_start,
        "epochs": job.epochs,
        "steps": job.steps,
        "seed": job.seed,
        "imgsz": job.imgsz,
        "batch": job.batch,
        "gpus": max(job.gpus, 1),
        "crop": job.crop,
        "learning_rate": job.learning_rate,
        "augment": job.augment,
        "freeze_backbone": job.freezes_backbone,
        "turbulence": turbulence.recipe() if (turbulence := job.turbulence()) else None,
    }
