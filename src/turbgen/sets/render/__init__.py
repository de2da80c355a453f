"""Makes planned sets real: starts, resumes or repairs each, or leaves it alone if it is whole."""

import errno
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from turbgen.errors import TurbgenError
from turbgen.files import locked
from turbgen.sets import folder
from turbgen.sets.manifest import Manifest
from turbgen.sets.plan import SetPlan
from turbgen.sets.render import guards
from turbgen.sets.render.assemble import assemble
from turbgen.sets.render.frames import Target, Task
from turbgen.sets.render.survey import Hashes, Survey, survey
from turbgen.sets.render.workers import render_tasks


@dataclass(frozen=True, kw_only=True)
class SetResult:
    folder: Path
    manifest: Manifest
    rendered: int
    """Frames written by this run."""
    was_whole: bool
    clipped: int
    dropped: int
    left_out: int
    repeated: int


def render_sets(
    plans: Sequence[SetPlan],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    overwrite: bool = False,
) -> list[SetResult]:
    """Render ``plans`` on ``jobs`` local workers (default: all cores) or on a Dask ``scheduler``.

    This raises before it writes anything if two splits would overlap or, without ``overwrite``, if
    anything that is finished would be deleted or replaced.
    """
    if jobs is not None and jobs < 1:
        raise TurbgenError(f"The number of jobs is {jobs}. It must be 1 or more.")
    guards.refuse_clashing_folders(plans)
    with ExitStack() as stack:
        for path in sorted(plan.folder for plan in plans):
            stack.enter_context(locked(path))
        source_hashes: Hashes = {}
        surveys = [survey(plan, source_hashes, overwrite=overwrite) for plan in plans]
        del source_hashes
        kept = [len(found.done) for found in surveys]
        tasks = _tasks(surveys)
        guards.refuse_bad_sources(surveys, tasks)
        if not overwrite:
            guards.refuse_losses(surveys)
        try:
            _claim(surveys)
            manifests = _complete(surveys, tasks, jobs, scheduler, progress)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise TurbgenError(
                f"Cannot write to {plans[0].folder.parent}: {error.strerror}. Finished frames are "
                "kept: free some space and run the command again."
            ) from error
    return [
        SetResult(
            folder=found.plan.folder,
            manifest=manifest,
            rendered=len(manifest.frames) - count,
            was_whole=found.is_whole,
            clipped=sum(frame.clipped for frame in found.plan.dataset.frames),
            dropped=sum(frame.dropped for frame in found.plan.dataset.frames),
            left_out=sum(frame.left_out for frame in found.plan.dataset.frames),
            repeated=sum(frame.repeated for frame in found.plan.dataset.frames),
        )
        for found, manifest, count in zip(surveys, manifests, kept, strict=True)
    ]


def _tasks(surveys: list[Survey]) -> list[Task]:
    """One task for each source frame that any set lacks."""
    tasks: dict[int, Task] = {}
    for index, found in enumerate(surveys):
        source = f"{found.plan.dataset.images.absolute()}/"
        for frame in found.plan.dataset.frames:
            if frame.name not in found.done:
                if id(frame) not in tasks:
                    tasks[id(frame)] = Task(source + frame.pixel_file, frame, [])
                tasks[id(frame)].targets.append(index)
    return list(tasks.values())


def _claim(surveys: list[Survey]) -> None:
    """Under one lock with the check, so that two runs at once cannot both take a frame."""
    with ExitStack() as stack:
        for out in sorted({found.plan.folder.parent for found in surveys}):
            stack.enter_context(locked(out / ".splits", wait=True))
            guards.refuse_overlap(out, surveys)
        for found in surveys:
            if not found.is_whole:
                folder.reopen(found.plan.folder, found.plan.recipe, found.contents, found.origins)


def _complete(
    surveys: list[Survey],
    tasks: list[Task],
    jobs: int | None,
    scheduler: str | None,
    progress: bool,
) -> list[Manifest]:
    targets = [
        Target(p.folder.absolute(), p.recipe, p.simulator, p.windows, p.source is None)
        for p in (found.plan for found in surveys)
    ]
    faults = []
    if tasks:
        # In a log file, a line every half minute is enough.
        interval_s = 0.1 if sys.stderr.isatty() else 30
        with (
            tqdm(
                total=len(tasks), unit="frame", disable=not progress, mininterval=interval_s
            ) as bar,
            closing(render_tasks(targets, tasks, jobs, scheduler)) as results,
        ):
            for result in results:
                for index, entry in result.entries:
                    surveys[index].done[entry.record.name] = entry
                faults += result.faults
                bar.update(result.tasks)
    manifests = []
    for found in surveys:
        if found.is_whole and found.contents.manifest:
            folder.tidy(found.plan.folder)
            manifests.append(found.contents.manifest)
        elif len(found.done) == len(found.plan.dataset.frames):
            manifests.append(assemble(found))
    if faults:
        raise guards.bad_sources(faults, "Finished frames are kept.")
    return manifests
