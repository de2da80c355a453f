"""Joins a user's models to their dataset: the classes that both have, and the sets' place."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from shutil import which

from turbgen.benchmark.conditions import Condition, has_video
from turbgen.benchmark.fingerprint import digest_of
from turbgen.benchmark.frames import BenchmarkSets
from turbgen.benchmark.given_model import GivenModel
from turbgen.benchmark.inputs import JobInputs
from turbgen.benchmark.job_run import Say
from turbgen.benchmark.plan import BenchmarkJob, Plan
from turbgen.benchmark.profile import Profile
from turbgen.benchmark.results import Ladder
from turbgen.errors import TurbgenError, counted, some_of
from turbgen.labels.label import class_key, decode_labels
from turbgen.sets.plan import Settings, plan_test
from turbgen.sources.dataset import Dataset
from turbgen.sources.source import Source


@dataclass(frozen=True, kw_only=True)
class OwnData:
    """A source, and where and how the work on it is done."""

    source: Source
    settings: Settings
    runs: Path
    python: str
    workers: int | None
    overwrite: bool
    say: Say
    is_depth_given: bool = False

    def for_models(
        self, models: list[GivenModel], to_train: bool = False
    ) -> tuple["OwnData", list[str]]:
        """With only the classes that every model knows, and notes on what is scored."""
        if which(self.python) is None:
            raise TurbgenError(f"There is no interpreter {self.python}. Check --python.")
        boxes = self._held_out_boxes()
        kept, notes = list(boxes), self._notes_on_split()
        for model in models:
            known = model.classes(self.runs, self.python, to_train=to_train, anew=self.overwrite)
            if known is None:
                continue
            keys = set(map(class_key, known))
            lacking = [name for name in kept if name not in keys and boxes[name]]
            if not any(boxes[name] for name in kept if name in keys):
                raise TurbgenError(
                    f"{model.label} knows none of the classes to be scored: "
                    f"{some_of(lacking, 20)}. It knows {some_of(known, 20)}. Classes are matched "
                    "by name, so rename them in the dataset."
                )
            kept = [name for name in kept if name in keys]
            if lacking:
                left_out = [f"{name} ({boxes[name]:,} labelled)" for name in lacking]
                notes.append(
                    f"Classes that {model.label} does not know are left out: {some_of(left_out)}."
                )
        return replace(self, source=replace(self.source, classes=kept)), notes

    def inputs(
        self,
        name: str,
        jobs: list[BenchmarkJob],
        tests: dict[str, Condition],
        ladder: Ladder | None = None,
    ) -> JobInputs:
        """Other classes or settings get sets in another folder, and so never clash with these."""
        profile = Profile(
            name=name,
            detectors={job.name: job.detector for job in jobs},
            boxes=self.settings.boxes,
            limit=self.settings.limit,
        )
        settings = replace(self.settings, is_video=has_video(tests.values()))
        key = digest_of([self.source.classes, self.source.radiometric, asdict(settings)])
        sets = BenchmarkSets(
            plan=Plan(profile=profile, tests=tests, jobs=jobs, ladder=ladder),
            source=self.source,
            settings=self.settings,
            folder=self.runs / "sets" / key[:8],
            demo_folder=self.runs / "source",
            workers=self.workers,
            overwrite=self.overwrite,
            limits_training=False,
        )
        return JobInputs(sets=sets, runs=self.runs, python=self.python, say=self.say)

    def held_out(self) -> Dataset:
        (plan,) = plan_test(self.source, self.runs / "sets", [None], self.settings)
        return plan.dataset

    def _held_out_boxes(self) -> dict[str, int]:
        """By class, in the source's order."""
        dataset = self.held_out()
        labels = (label for frame in dataset.frames for label in decode_labels(frame.labels))
        counts = Counter(label.category_id for label in labels if not label.iscrowd)
        if not counts:
            frames = counted(len(dataset.frames), "held-out frame")
            raise TurbgenError(
                f"There is nothing to score: {dataset.annotations} has no box in its "
                f"{frames}. Check --source, --classes and --limit."
            )
        return {name: counts[number] for number, name in enumerate(dataset.classes, 1)}

    def _notes_on_split(self) -> list[str]:
        if not (self.settings.test_share or self.source.splits().is_unsplit):
            return []
        return [
            "The frames that are scored are not a val or test split of the source's own. If the "
            "given model was trained on them, its scores are too good."
        ]
