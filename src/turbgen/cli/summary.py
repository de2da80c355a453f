"""Renders planned sets for a command, with notes before and a summary after."""

import time
from collections.abc import Sequence

import click

from turbgen.errors import counted
from turbgen.sets.plan import SetPlan
from turbgen.sets.render import SetResult, render_sets
from turbgen.simulators.study import warnings_of


def render_and_summarise(
    plans: Sequence[SetPlan], jobs: int | None = None, scheduler: str | None = None
) -> list[SetResult]:
    start = time.perf_counter()
    notes = [f"Note: {note}" for plan in plans for note in plan.dataset.notes]
    for simulator in filter(None, (plan.simulator for plan in plans)):
        notes += [f"Note ({simulator.name}): {note}" for note in warnings_of(simulator)]
    for note in dict.fromkeys(notes):
        click.echo(note, err=True)
    results = render_sets(plans, jobs=jobs, scheduler=scheduler, progress=True)
    for result in results:
        click.echo(_describe(result))
    sources = ", ".join(dict.fromkeys(str(plan.dataset.annotations) for plan in plans))
    rendered = counted(sum(result.rendered for result in results), "frame")
    click.echo(f"Rendered {rendered} in {time.perf_counter() - start:.1f} s, from {sources}")
    return results


def _describe(result: SetResult) -> str:
    manifest, frames = result.manifest, len(result.manifest.frames)
    boxes = ", ".join(f"{count:,} {name}" for name, count in manifest.box_counts.items())
    parts = [counted(frames, "frame"), f"{boxes} boxes"]
    if result.clipped or result.dropped:
        parts[-1] += f" ({result.clipped:,} clipped, {result.dropped:,} dropped for having no area)"
    severity = manifest.severity
    parts.append(f"tilt {severity.tilt_px:.2f} px, blur {severity.blur_px:.2f} px")
    if result.was_whole:
        parts.append("already whole")
    elif result.rendered < frames:
        parts.append(f"kept {counted(frames - result.rendered, 'finished frame')}")
    return f"{result.folder}: {'; '.join(parts)}"
