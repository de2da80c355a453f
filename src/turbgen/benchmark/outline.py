"""What `benchmark --plan` prints: the sets and jobs, how long each is, and what is done."""

from turbgen.benchmark.arms import CLEAN_SET
from turbgen.benchmark.inputs import JobInputs
from turbgen.benchmark.length import planned_steps
from turbgen.benchmark.plan import BenchmarkJob, Plan

FLIR_TRAINING_FRAMES = 9670
"""Nine tenths of the 10,742 in the training split of FLIR ADAS v2."""


def outline(inputs: JobInputs) -> list[str]:
    """What is called done is so if the source is unchanged. Writes nothing."""
    sets, plan = inputs.sets, inputs.sets.plan
    if sets.source:
        planned = sets.planned()
        frames = len(planned[CLEAN_SET].dataset.frames) if plan.training_sets else 0
    else:
        drawn = plan.profile.demo.train_videos * plan.profile.demo.frames_per_video
        frames = min(round(0.9 * drawn), plan.profile.limit or drawn)
    inputs.read_from_disk()
    source = sets.source and (sets.source.annotations or sets.source.root)
    lines = [f"Source: {source or 'the demo scenes'}", f"Sets, in {sets.folder}:"]
    lines += [f"  {n}: {'rendered' if n in inputs.manifests else 'to render'}" for n in sets.names]
    lines.append(f"Jobs, each scored on {', '.join(plan.tests)}, from the {plan.on} frames:")
    for job in plan.jobs:
        lines += [f"  {job}: {_description(job, frames)}", f"      {_state(job, inputs)}"]
    lines += _total(plan, frames, "Total")
    if any(job.detector.epochs for job in plan.jobs):
        if sets.source is None and not plan.profile.limit:
            lines += _total(plan, FLIR_TRAINING_FRAMES, "With FLIR ADAS v2 as --source, about")
        lines.append("Epochs are counted for one GPU. Several share the steps between them.")
    if needy := [name for name, detector in plan.profile.detectors.items() if detector.needs_gpu]:
        lines.append(f"Needs a GPU: {', '.join(needy)}.")
    return lines


def _description(job: BenchmarkJob, frames: int) -> str:
    detector = job.detector
    if job.recipe is None:
        return f"{detector.weights}, as it is"
    steps = planned_steps(job, frames)
    length = (
        f"{frames * len(job.train_sets):,} frames each" if steps is None else f"{steps:,} steps"
    )
    if job.as_long_as:
        length = "the turbulent arm's steps" + (f" ({steps:,})" if steps else "")
    elif detector.epochs:
        length = f"{detector.epochs} epochs ({length})"
    origin = "the starting model" if job.begins_from else f"{detector.weights} weights"
    text = f"{length} from {origin}, on {', '.join(job.train_sets)}"
    if job.recipe.turbulence:
        text += ", degraded on the fly"
    return f"{text}, with {' '.join(job.train_options)}" if job.train_options else text


def _state(job: BenchmarkJob, inputs: JobInputs) -> str:
    to_start = "to train" if job.recipe else "to predict"
    if (run := inputs.run_of(job)) is None:
        return to_start
    if not run.trained():
        return f"{'to resume' if run.folder.exists() else to_start}: {run.folder}"
    return f"{'done' if inputs.is_done(job) else 'to predict'}: {run.folder}"


def _total(plan: Plan, frames: int, title: str) -> list[str]:
    steps = [planned_steps(job, frames) for job in plan.jobs]
    rest = ", and the epochs of your own adapters" if None in steps else ""
    total = sum(filter(None, steps))
    return [f"{title}: {total:,} training steps{rest}."] if total else []
