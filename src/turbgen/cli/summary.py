"""Renders planned sets for a command, with notes before and a summary after."""

import time
from collections.abc import Sequence

import click

from turbgen.errors import counted, some_of
from turbgen.sets.plan import SetPlan
from turbgen.sets.render import SetResult, render_sets


def render_and_summarise(
    plans: Sequence[SetPlan],
    jobs: int | None = None,
    scheduler: str | None = None,
    *,
    overwrite: bool = False,
) -> list[SetResult]:
    start = time.perf_counter()
    notes = [f"Note: {note}" for plan in plans for note in plan.dataset.notes]
    for simulator in filter(None, (plan.simulator for plan in plans)):
        notes += [f"Note ({simulator.name}): {note}" for note in simulator.notes()]
    for note in dict.fromkeys(notes):
        click.echo(note, err=True)
    results = render_sets(plans, jobs=jobs, scheduler=scheduler, progress=True, overwrite=overwrite)
    for result in results:
        click.echo(_describe(result))
    sources = ", ".join(dict.fromkeys(str(plan.dataset.annotations) for plan in plans))
    rendered = counted(sum(result.rendered for result in results), "frame")
    click.echo(f"Rendered {rendered} in {time.perf_counter() - start:.1f} s, from {sources}")
    return results


def _describe(result: SetResult) -> str:
    manifest, frames = result.manifest, len(result.manifest.frames)
    # Names come from a file, and must not drive the terminal.
    counts = [f"{count:,} {repr(name)[1:-1]}" for name, count in manifest.box_counts.items()]
    boxes = some_of(counts, 12)
    parts = [counted(frames, "frame"), f"{boxes or 'no'} boxes"]
    changed = {
        "clipped": result.clipped,
        "dropped for having no area": result.dropped,
        "of other classes left out": result.left_out,
        "exact repeats, which training and scoring count once": result.repeated,
    }
    if any(changed.values()):
        parts[-1] += f" ({', '.join(f'{n:,} {what}' for what, n in changed.items() if n)})"
    if no_data := sum(frame.no_data for frame in manifest.frames):
        parts.append(f"{counted(no_data, 'pixel')} with no data, left black")
    severity = manifest.severity
    parts.append(f"tilt {severity.tilt_px:.2f} px, blur {severity.blur_px:.2f} px")
    if result.was_whole:
        parts.append("already whole")
    elif result.rendered < frames:
        parts.append(f"kept {counted(frames - result.rendered, 'finished frame')}")
    return f"{result.folder}: {'; '.join(parts)}"
