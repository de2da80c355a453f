"""What stops a run before it changes anything: a bad source, a loss, or a leak between splits."""

import os
from collections.abc import Sequence
from pathlib import Path

from turbgen.errors import TurbgenError, counted, some_of
from turbgen.files import folded
from turbgen.sets.folder import sets_in
from turbgen.sets.overlap import SetOrigins, overlap
from turbgen.sets.plan import SetPlan
from turbgen.sets.render.frames import Task
from turbgen.sets.render.survey import Survey
from turbgen.sources.images import check_size, read_image
from turbgen.sources.video_frames import is_video_frame


def refuse_clashing_folders(plans: Sequence[SetPlan]) -> None:
    paths = [folded(str(plan.folder.resolve())) for plan in plans]
    for plan, path in zip(plans, paths, strict=True):
        if paths.count(path) > 1:
            raise TurbgenError(
                f"Two of these sets would both be {plan.folder}. Make them one at a time, each "
                "with a --name of its own."
            )


def refuse_bad_sources(surveys: list[Survey], tasks: list[Task]) -> None:
    """Leave a finished set finished if its source has gone bad, and start none without one."""
    faults = []
    for path, frame, targets in tasks:
        try:
            check_size(frame.width, frame.height)
        except TurbgenError as error:
            faults.append(f"{path}: {error}")
            continue
        if any(surveys[index].contents.manifest for index in targets):
            try:
                reading = surveys[targets[0]].plan.dataset.reading
                read_image(path, (frame.width, frame.height), reading)
            except TurbgenError as error:
                faults.append(str(error))
    if faults:
        raise bad_sources(faults, "Nothing was changed.")
    is_new = not any(found.done for found in surveys)
    if is_new and not any(os.path.exists(t.path) or is_video_frame(t.path) for t in tasks):  # noqa: PTH110
        faults = [f"{task.path}: missing" for task in tasks]
        raise bad_sources(faults, "None was found, so check --source or --images too.")


def bad_sources(faults: list[str], outcome: str) -> TurbgenError:
    count = counted(len(faults), "source image")
    listed = some_of(sorted(faults), 20, "\n  ")
    return TurbgenError(
        f"{count} cannot be used:\n  {listed}\nRestore each file, or take it out of the "
        f"annotations, and run the command again. {outcome}"
    )


def refuse_losses(surveys: list[Survey]) -> None:
    if losses := [f"{found.plan.folder}: {loss}." for found in surveys for loss in found.losses]:
        raise TurbgenError(
            "This run would discard finished work, so nothing was changed.\n  "
            + some_of(losses, 12, "\n  ")
            + "\nAdd --overwrite to go ahead, or put the new sets in another folder. make-train "
            "and make-test also take a --name for them."
        )


def refuse_overlap(out: Path, surveys: list[Survey]) -> None:
    """Among all the sets that ``out`` would hold, no frame or video may be in two splits."""
    here = [found for found in surveys if found.plan.folder.parent == out]
    planned = [SetOrigins(found.plan.folder, found.plan.recipe, found.origins) for found in here]
    others = sets_in(out, but=[each.folder for each in planned])
    compared = set()
    for found, new in zip(here, planned, strict=True):
        # The sets of a split mostly have the same frames, and a released set is what it is.
        if (key := (new.recipe.split, id(found.plan.dataset))) in compared or not found.plan.source:
            continue
        compared.add(key)
        for other in (*planned, *others):
            if other.recipe.split != new.recipe.split and (shared := overlap(new, other)):
                raise TurbgenError(
                    f"{shared} Nothing was changed. Sets that are split differently belong in "
                    "different folders. --test-share splits this source three ways, as in:\n"
                    + found.plan.source.commands_to_split(out)
                )
