"""What is known of the jobs' inputs, and so which folder each job has and how far it has come."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from turbgen.benchmark.adapter import Adapter
from turbgen.benchmark.arms import VAL_SET
from turbgen.benchmark.fingerprint import code_digest, content_digest
from turbgen.benchmark.frames import BenchmarkSets
from turbgen.benchmark.job_run import JobRun, Say
from turbgen.benchmark.plan import BenchmarkJob
from turbgen.benchmark.profile import is_local
from turbgen.errors import TurbgenError
from turbgen.files import write_atomically
from turbgen.sets.manifest import Manifest, read_manifest

# Where `fetch` last found a detector's weights, so that a plan can be shown without calling it.
WEIGHTS_NOTE = "weights.txt"


@dataclass(kw_only=True)
class JobInputs:
    """``manifests`` are by set, and ``weights_digests`` by detector."""

    sets: BenchmarkSets
    runs: Path
    python: str
    say: Say
    manifests: dict[str, Manifest] = field(default_factory=dict)
    weights_digests: dict[str, str | None] = field(default_factory=dict)

    def read_from_disk(self) -> None:
        """Take the sets and weights as an earlier run left them. Writes nothing."""
        for name in self.sets.names:
            with suppress(TurbgenError):
                self.manifests[name] = read_manifest(self.sets.path_of(name))
        for name, detector in self.sets.plan.profile.detectors.items():
            code_digest(detector)
            note = self.runs / name / WEIGHTS_NOTE
            asked, _, path = (note.read_text("utf-8") if note.exists() else "").partition("\n")
            if detector.weights == "random":
                self.weights_digests[name] = None
            elif is_local(detector.weights):
                self.weights_digests[name] = content_digest(Path(detector.weights))
            elif asked == f"{detector.model} {detector.weights}" and Path(path).exists():
                self.weights_digests[name] = content_digest(Path(path))

    def fetch_weights(self) -> None:
        """Name every missing file at once, and not one in each run."""
        faults = []
        for name, detector in self.sets.plan.profile.detectors.items():
            try:
                path = Adapter(detector=detector, python=self.python).fetch()
            except TurbgenError as error:
                faults.append(f"{name}: {error}")
                continue
            self.weights_digests[name] = content_digest(path) if path else None
            if path:
                note = f"{detector.model} {detector.weights}\n{path}"
                (self.runs / name).mkdir(parents=True, exist_ok=True)
                write_atomically(self.runs / name / WEIGHTS_NOTE, note.encode())
        if faults:
            raise TurbgenError("\n".join(["Nothing was rendered or trained.", *faults]))

    def run_of(self, job: BenchmarkJob, adapter: Adapter | None = None) -> JobRun | None:
        """None while its weights or sets are unknown, or a job that it needs is not trained."""
        sets = {*job.train_sets, VAL_SET} if job.train_sets else set()
        if job.name not in self.weights_digests or not sets <= self.manifests.keys():
            return None
        weights, weights_digest = job.detector.weights, self.weights_digests[job.name]
        steps = job.steps
        if earlier_job := job.begins_from or job.as_long_as:
            if not (earlier := self.run_of(earlier_job)) or not (summary := earlier.trained()):
                return None
            if job.begins_from:
                weights, weights_digest = (
                    str(earlier.checkpoint),
                    content_digest(earlier.checkpoint),
                )
            else:
                steps = summary.steps
        return JobRun(
            job=job,
            adapter=adapter or Adapter(detector=job.detector, python=self.python),
            adapter_digest=code_digest(job.detector),
            weights=weights,
            weights_digest=weights_digest,
            length=("--steps", steps) if steps else ("--epochs", job.detector.epochs),
            runs=self.runs,
            sets=self.sets,
            set_digests={name: manifest.digest for name, manifest in self.manifests.items()},
            say=self.say,
        )

    def is_trained(self, job: BenchmarkJob) -> bool:
        return bool((run := self.run_of(job)) and run.trained())

    def is_done(self, job: BenchmarkJob) -> bool:
        run = self.run_of(job)
        if not (run and run.trained() and self.manifests.keys() >= set(self.sets.names)):
            return False
        return all(path.is_file() for path in run.predictions().values())
