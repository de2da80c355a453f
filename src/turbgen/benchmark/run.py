"""Runs a plan: fetches weights, renders sets, then trains, predicts and scores each job."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from shutil import which

import msgspec
from filelock import FileLock
from joblib import cpu_count

from turbgen.benchmark.adapter import Adapter, code_digest, content_digest
from turbgen.benchmark.job_run import Say, Steps
from turbgen.benchmark.plan import VAL_SET, Job, Plan
from turbgen.benchmark.profile import is_local
from turbgen.benchmark.results import RESULTS, Result, Results, TestSet
from turbgen.demo.source import write_demo_source
from turbgen.errors import TurbgenError
from turbgen.files import write_atomically
from turbgen.sets.manifest import Manifest, read_manifest
from turbgen.sets.overlap import refuse_shared_frames
from turbgen.sets.plan import Settings, plan_test, plan_train
from turbgen.sets.render import render_sets
from turbgen.sources.coco import STUDY_CLASSES
from turbgen.sources.source import Source

# Where `fetch` last found a detector's weights, so that a plan can be shown without calling it.
WEIGHTS_NOTE = "weights.txt"


@dataclass(kw_only=True)
class Benchmark:
    """``runs`` and ``sets`` are absolute. With no ``source`` it draws the demo scenes."""

    plan: Plan
    source: Path | None
    runs: Path
    sets: Path
    python: str
    say: Say
    render_workers: int | None = None
    _weights_digests: dict[str, str | None] = field(default_factory=dict)
    _manifests: dict[str, Manifest] = field(default_factory=dict)
    _results: dict[int, list[Result]] = field(default_factory=dict)

    def run(self) -> None:
        """Take every step that is not done. All that can fail quickly comes first."""
        if which(self.python) is None:
            raise TurbgenError(f"There is no interpreter {self.python}. Check --python.")
        if self.source:
            Source(self.source).locate("test")
        self._fetch_weights()
        self._render_sets()
        self._write_results()
        jobs = list(enumerate(self.plan.jobs))
        self._run_jobs([(index, job) for index, job in jobs if not job.borrows_steps])
        self._run_jobs([(index, job) for index, job in jobs if job.borrows_steps])

    def describe(self) -> list[str]:
        """The plan, and how much of it is done if the source is unchanged. Writes nothing."""
        lines = [f"Source: {self.source or 'the demo scenes'}", f"Sets, in {self.sets}:"]
        for name in self.plan.set_names:
            with suppress(TurbgenError):
                self._manifests[name] = read_manifest(self.sets / name)
            lines.append(f"  {name}: {'rendered' if name in self._manifests else 'to render'}")
        for name, detector in self.plan.profile.detectors.items():
            code_digest(detector)
            if detector.weights == "random":
                self._weights_digests[name] = None
            elif path := self._weights_at_hand(name):
                self._weights_digests[name] = content_digest(path)
        lines.append(f"Jobs, each scored on {', '.join(self.plan.tests)}:")
        for job in self.plan.jobs:
            lines += [f"  {job}: {job.description}", f"      {self._state(job)}"]
        return lines

    def _weights_at_hand(self, name: str) -> Path | None:
        detector, note = self.plan.profile.detectors[name], self.runs / name / WEIGHTS_NOTE
        if is_local(detector.weights):
            return Path(detector.weights)
        asked, _, path = (note.read_text("utf-8") if note.exists() else "").partition("\n")
        is_current = asked == f"{detector.model} {detector.weights}" and Path(path).exists()
        return Path(path) if is_current else None

    def _state(self, job: Job) -> str:
        to_start = "to train" if job.detector.trains else "to predict"
        needed = {*job.train_sets, VAL_SET} if job.train_sets else set()
        is_known = job.name in self._weights_digests and needed <= self._manifests.keys()
        if not is_known or (steps := self._steps(job)) is None:
            return to_start
        if not steps.trained():
            return f"{'to resume' if steps.folder.exists() else to_start}: {steps.folder}"
        has_tests = all(f"test-{test}" in self._manifests for test in self.plan.tests)
        is_done = has_tests and all(path.is_file() for path in steps.predictions().values())
        return f"{'done' if is_done else 'to predict'}: {steps.folder}"

    def _fetch_weights(self) -> None:
        """Name every missing file at once, and not one in each run."""
        faults = []
        for name, detector in self.plan.profile.detectors.items():
            try:
                code_digest(detector)
                path = Adapter(detector=detector, python=self.python).fetch()
            except TurbgenError as error:
                faults.append(f"{name}: {str(error).removeprefix('Error: ')}")
                continue
            self._weights_digests[name] = content_digest(path) if path else None
            if path:
                note = f"{detector.model} {detector.weights}\n{path}"
                (self.runs / name).mkdir(parents=True, exist_ok=True)
                write_atomically(self.runs / name / WEIGHTS_NOTE, note.encode())
        if faults:
            raise TurbgenError("\n".join(["Nothing was rendered or trained.", *faults]))

    def _render_sets(self) -> None:
        profile = self.plan.profile
        self.sets.mkdir(parents=True, exist_ok=True)
        # Benchmarks that share their sets, one for each machine, wait for the first to render.
        with FileLock(self.sets / ".benchmark.lock"):
            root = self.source or write_demo_source(
                self.runs / "source", **msgspec.structs.asdict(profile.demo), progress=True
            )
            source, settings = Source(root, classes=profile.classes), Settings(limit=profile.limit)
            tests = plan_test(source, self.sets, list(self.plan.tests.values()), settings)
            plans = [
                replace(plan, folder=self.sets / f"test-{name}")
                for name, plan in zip(self.plan.tests, tests, strict=True)
            ]
            if self.plan.trains:
                plans += plan_train(source, self.sets, self.plan.train_simulators, settings)
            of_source = dict.fromkeys(note for plan in plans for note in plan.dataset.notes)
            for note in (*of_source, *self.plan.notes):
                self.say(f"Note: {note}")
            self.say(f"Rendering or checking {len(plans)} sets in {self.sets}")
            try:
                rendered = render_sets(plans, jobs=self.render_workers, progress=True)
            except TurbgenError as error:
                raise TurbgenError(str(error).replace("--name or", "--sets or")) from error
        self._manifests = {result.folder.name: result.manifest for result in rendered}
        folders = {
            split: [plan.folder for plan in plans if plan.recipe.split == split]
            for split in ("train", "val", "test")
        }
        refuse_shared_frames(folders["train"], folders["val"] + folders["test"])
        refuse_shared_frames(folders["val"], folders["test"])

    def _steps(self, job: Job) -> Steps | None:
        """None if the job borrows its steps from an arm that has not finished."""
        steps = job.detector.steps
        if job.borrows_steps:
            lender = self.plan.turbulent_arm_of(job)
            is_rendered = set(lender.train_sets) <= self._manifests.keys()
            lenders_steps = self._steps(lender) if is_rendered else None
            if not (summary := lenders_steps and lenders_steps.trained()):
                return None
            steps = summary.steps
        parallel = min(self.plan.profile.parallel, len(self.plan.jobs))
        threads = max(cpu_count() // parallel, 1) if parallel > 1 else None
        return Steps(
            job=job,
            adapter=Adapter(detector=job.detector, python=self.python, threads=threads),
            adapter_digest=code_digest(job.detector),
            weights_digest=self._weights_digests[job.name],
            steps=steps,
            runs=self.runs,
            sets=self.sets,
            set_digests={name: manifest.digest for name, manifest in self._manifests.items()},
            tests=list(self.plan.tests),
        )

    def _run_jobs(self, jobs: list[tuple[int, Job]]) -> None:
        """After a failure or Ctrl-C no further job starts."""
        stopped, recording = threading.Event(), threading.Lock()

        def run_job(index: int, job: Job) -> None:
            if stopped.is_set():
                return
            try:
                if (steps := self._steps(job)) is None:
                    raise TurbgenError(f"{job.detector.adapter} was edited. Run the command again.")
                results = steps.run(self.say)
            except BaseException:
                stopped.set()
                raise
            with recording:
                self._results[index] = results
                self._write_results()
                scores = ", ".join(f"{r.test} {100 * (r.scores['AP'] or 0):.1f}" for r in results)
                self.say(f"[{len(self._results)}/{len(self.plan.jobs)}] {job}: AP {scores}")

        if self.plan.profile.parallel == 1:
            for index, job in jobs:
                run_job(index, job)
            return
        with ThreadPoolExecutor(self.plan.profile.parallel) as pool:
            try:
                for future in [pool.submit(run_job, index, job) for index, job in jobs]:
                    future.result()
            finally:
                stopped.set()

    def _write_results(self) -> None:
        profile = self.plan.profile
        manifests = {name: self._manifests[f"test-{name}"] for name in self.plan.tests}
        credit = next(iter(manifests.values())).source
        caveats = [profile.caveat] if profile.caveat else []
        if self.source is None:
            caveats.append("The frames are synthetic demo scenes.")
        if {name.casefold() for name in profile.classes} != set(STUDY_CLASSES):
            caveats.append("The classes are not the study's.")
        if self.plan.trains and (train := self._manifests["train-clean"]).recipe.limit:
            caveats.append(f"Training sets are cut to {len(train.frames):,} frames.")
        is_inside = self.sets.is_relative_to(self.runs)
        sets = self.sets.relative_to(self.runs) if is_inside else self.sets
        record = Results(
            profile=profile.name,
            caveats=caveats,
            source=credit.title,
            terms=credit.terms,
            tests={
                name: TestSet(
                    folder=(sets / f"test-{name}").as_posix(),
                    digest=manifest.digest,
                    simulator=manifest.recipe.simulator,
                    tilt_px=manifest.severity.tilt_px,
                    blur_px=manifest.severity.blur_px,
                    notes=simulator.notes() if (simulator := self.plan.tests[name]) else [],
                )
                for name, manifest in manifests.items()
            },
            planned=len(self.plan.jobs) * len(manifests),
            results=[result for index in sorted(self._results) for result in self._results[index]],
        )
        self.runs.mkdir(parents=True, exist_ok=True)
        write_atomically(self.runs / RESULTS, msgspec.json.format(msgspec.json.encode(record)))
