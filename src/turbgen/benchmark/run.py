"""Runs a plan: fetches weights, renders sets, then trains, predicts and scores each job."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from shutil import which

from joblib import cpu_count

from turbgen.benchmark.adapter import Adapter, usable_gpus
from turbgen.benchmark.arms import CLEAN_SET, VAL_SET
from turbgen.benchmark.inputs import JobInputs
from turbgen.benchmark.job_run import JobRun, TrainSummary
from turbgen.benchmark.length import Forecast, planned_steps
from turbgen.benchmark.plan import BenchmarkJob
from turbgen.benchmark.record import write_results
from turbgen.benchmark.results import START, Result, results_folder
from turbgen.errors import TurbgenError


class Benchmark:
    """Takes every step that is not done. All that can fail quickly comes first."""

    def __init__(self, inputs: JobInputs, allow_cpu: bool = False) -> None:
        self.inputs, self.allow_cpu = inputs, allow_cpu
        self.sets, self.plan, self.say = inputs.sets, inputs.sets.plan, inputs.say
        self.folder = results_folder(inputs.runs, self.plan.on)
        self._forecast = Forecast({}, self.plan.profile.parallel, self.say)
        self._results: dict[BenchmarkJob, list[Result]] = {}
        self._to_redo = set(self.plan.jobs if self.sets.overwrite else ())
        self._recording = threading.Lock()

    def run(self) -> Path:
        """Returns the folder that holds the results."""
        inputs, jobs = self.inputs, self.plan.jobs
        if which(inputs.python) is None:
            raise TurbgenError(f"There is no interpreter {inputs.python}. Check --python.")
        plans = self.sets.planned() if self.sets.source else None
        finished = self.sets.finished_sets()
        inputs.read_from_disk()
        gpus = self._count_gpus()
        inputs.fetch_weights()
        plans = self.sets.planned() if plans is None else plans
        of_source = dict.fromkeys(note for plan in plans.values() for note in plan.dataset.notes)
        for note in (*of_source, *self.plan.notes()):
            self.say(f"Note: {note}")
        frames = len(plans[CLEAN_SET].dataset.frames) if CLEAN_SET in plans else 0

        self.say(f"Rendering or checking {len(plans)} sets in {self.sets.folder}")
        starts = [job for job in jobs if job.arm == START]
        # Starting models need only these two, and train while the others are rendered.
        first = [plans.pop(name) for name in (CLEAN_SET, VAL_SET) if starts]
        inputs.manifests |= finished | self.sets.render(first)
        done = [job for job in jobs if job not in self._to_redo and inputs.is_trained(job)]
        self._forecast.steps_left = {
            job: 0 if job in done else planned_steps(job, frames, gpus) for job in jobs
        }
        with self._in_background(self._train, starts):
            inputs.manifests = inputs.manifests | self.sets.render(list(plans.values()))
            self.sets.refuse_leaks()
            write_results(inputs, [])
        if self.plan.profile.parallel > 1:  # Scoring a starting model must hold up no training.
            jobs = sorted(jobs, key=lambda job: job.arm == START)
        for is_matched in (False, True):
            turn = [job for job in jobs if bool(job.as_long_as) == is_matched]
            with self._in_background(self._finish, turn):
                pass
        return self.folder

    def _count_gpus(self) -> int:
        """At least 1. They are counted only for unfinished detectors that need one."""
        jobs = [job for job in self.plan.jobs if job.detector.needs_gpu]
        jobs = [job for job in jobs if job in self._to_redo or not self.inputs.is_done(job)]
        if self.allow_cpu or not jobs:
            return 1
        if gpus := usable_gpus(self.inputs.python):
            return gpus
        names = ", ".join(dict.fromkeys(job.name for job in jobs))
        raise TurbgenError(
            f"This profile needs a GPU for {names}, and PyTorch in {self.inputs.python} finds none "
            "that it can use. Nothing was rendered or trained. For a CPU, choose --profile "
            "two-cores, or add --allow-cpu; --plan shows the steps."
        )

    @contextmanager
    def _in_background(
        self, work: Callable[[JobRun], object], jobs: Sequence[BenchmarkJob]
    ) -> Iterator[None]:
        """Work on ``jobs`` during the block, and wait for them after it.

        Once one has failed no other starts. Ctrl-C, or a failure of the block, also ends the rest.
        """
        at_once = max(min(self.plan.profile.parallel, len(jobs)), 1)
        threads = max(cpu_count() // at_once, 1) if at_once > 1 else None
        failed, abort = threading.Event(), threading.Event()

        def run_job(job: BenchmarkJob) -> None:
            if failed.is_set() or abort.is_set():
                return
            python = self.inputs.python
            adapter = Adapter(detector=job.detector, python=python, threads=threads, abort=abort)
            try:
                if (run := self.inputs.run_of(job, adapter)) is None:
                    raise TurbgenError(f"{job.detector.adapter} was edited. Run the command again.")
                work(run)
            except BaseException:
                failed.set()
                raise

        with ThreadPoolExecutor(at_once) as pool:
            try:
                futures = [pool.submit(run_job, job) for job in jobs]
                yield
                wait(futures)
            finally:
                abort.set()
        for future in futures:
            future.result()

    def _train(self, run: JobRun) -> TrainSummary:
        if run.job in self._to_redo:
            self._to_redo.remove(run.job)
            run.discard()
        summary = run.train(partial(self._forecast.reached, run.job))
        self._forecast.finished(run.job)
        return summary

    def _finish(self, run: JobRun) -> None:
        results, jobs = run.results(self._train(run), self.folder), self.plan.jobs
        with self._recording:
            self._results[run.job] = results
            write_results(self.inputs, [r for job in jobs for r in self._results.get(job, ())])
            scores = ", ".join(f"{r.test} {100 * (r.scores['AP'] or 0):.1f}" for r in results)
            self.say(f"[{len(self._results)}/{len(jobs)}] {run.job}: AP {scores}")
