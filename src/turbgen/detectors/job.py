"""One training run: its sets, its schedule, and the files that it keeps in its folder."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from turbgen.detectors.coco_set import CocoSet, LabelledFrame
from turbgen.labels.label import class_key

if TYPE_CHECKING:
    from turbgen.augment import Turbulence

STEPS_BETWEEN_VALIDATIONS = 1000
MOST_ROUNDS = 500


def labels_by_name(classes: list[str]) -> dict[str, int]:
    """Class indices by name, in the form in which names are matched."""
    return {class_key(name): label for label, name in enumerate(classes)}


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """A run is cut into rounds, after each of which it can resume.

    With ``--epochs`` a round is an epoch. With ``--steps`` its length depends on the steps alone,
    so that arms of equal steps get the same learning rates and validations whatever their sets.
    """

    steps: int
    round_steps: int
    batch: int  # over all GPUs

    @property
    def rounds(self) -> int:
        return math.ceil(self.steps / self.round_steps)


@dataclass(frozen=True, kw_only=True)
class TrainingJob:
    adapter: str
    model: str | None  # None if the starting file brings an architecture of its own
    weights: str  # "detector" (a whole trained one), "imagenet" (its backbone) or "random"
    weights_file: Path | None
    classes: list[str]  # of the result, in its order
    train: list[CocoSet]
    val: CocoSet
    out: Path
    epochs: int | None
    steps: int | None
    seed: int
    imgsz: int | None
    batch: int  # per GPU
    gpus: int
    cores: int
    augment: bool
    turbulence_spec: dict[str, Any] | None
    is_own_model: bool = False  # a user's file, whose own augmentations are followed
    freezes_backbone: bool = False
    config: Path | None = None
    crop: int | None = None
    learning_rate: float | None = None
    choose: str = "best"
    average_with_start: float = 0.0

    @property
    def frames(self) -> list[LabelledFrame]:
        return [frame for coco_set in self.train for frame in coco_set.frames]

    @property
    def workers(self) -> int:
        """Data-loading processes per GPU. On a CPU they would only take cores from the model."""
        return min(8, max(self.cores // self.gpus, 1)) if self.gpus else 0

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    @property
    def resume_file(self) -> Path:
        return self.out / "resume.pt"

    @property
    def checkpoint_file(self) -> Path:
        return self.out / "checkpoint.pt"

    @property
    def best_file(self) -> Path:
        """The step and validation AP of the checkpoint."""
        return self.out / "best.json"

    def validates_after(self, step: int) -> bool:
        schedule = self.schedule()
        rounds = math.ceil(STEPS_BETWEEN_VALIDATIONS / schedule.round_steps)
        due = self.choose == "best" and step % (rounds * schedule.round_steps) == 0
        return due or step == schedule.steps

    def schedule(self) -> Schedule:
        batch = self.batch * max(self.gpus, 1)
        if self.epochs is not None:
            per_epoch = math.ceil(len(self.frames) / batch)
            return Schedule(steps=per_epoch * self.epochs, round_steps=per_epoch, batch=batch)
        assert self.steps is not None
        round_steps = max(min(math.ceil(self.steps / 10), 100), math.ceil(self.steps / MOST_ROUNDS))
        return Schedule(steps=self.steps, round_steps=round_steps, batch=batch)

    def turbulence(self) -> "Turbulence | None":
        if self.turbulence_spec is None:
            return None
        from turbgen.augment import Turbulence

        return Turbulence.from_recipe(self.turbulence_spec, seed=self.seed)
