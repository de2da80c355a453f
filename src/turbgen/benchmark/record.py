"""Writes results.json, with what a reader must know of the sets that were scored."""

import msgspec

from turbgen.benchmark.arms import CLEAN_SET
from turbgen.benchmark.fingerprint import digest_of
from turbgen.benchmark.inputs import JobInputs
from turbgen.benchmark.results import (
    RESULTS,
    Result,
    Results,
    ScoredSet,
    path_in_results,
    results_folder,
)
from turbgen.files import write_atomically
from turbgen.sources.flir import STUDY_CLASSES


def write_results(inputs: JobInputs, results: list[Result]) -> None:
    plan = inputs.sets.plan
    credits = [inputs.manifests[plan.set_of(test)].source for test in plan.tests]
    record = Results(
        profile=plan.profile.name,
        on=plan.on,
        caveats=_caveats(inputs),
        source="; ".join(dict.fromkeys(credit.title for credit in credits)),
        terms=" ".join(dict.fromkeys(credit.terms for credit in credits)),
        tests={test: _scored_set(inputs, test) for test in plan.tests},
        planned=len(plan.jobs) * len(plan.tests),
        results=results,
        ladder=plan.ladder,
    )
    folder = results_folder(inputs.runs, plan.on)
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / RESULTS, msgspec.json.format(msgspec.json.encode(record)))


def _caveats(inputs: JobInputs) -> list[str]:
    """Why the scores cannot be compared with the study's."""
    plan = inputs.sets.plan
    recipes = [inputs.manifests[plan.set_of(test)].recipe for test in plan.tests]
    caveats = [plan.profile.caveat] if plan.profile.caveat else []
    if inputs.sets.source is None and inputs.sets.needs_source:
        caveats.append("The frames are synthetic demo scenes.")
    if any({name.casefold() for name in each.classes} != set(STUDY_CLASSES) for each in recipes):
        caveats.append("The classes are not the study's.")
    if plan.profile.boxes == "follow":
        caveats.append("Labels follow the content, where the study kept them in place.")
    if plan.training_sets and (train := inputs.manifests[CLEAN_SET]).recipe.limit:
        caveats.append(f"Training sets are cut to {len(train.frames):,} frames.")
    return caveats


def _scored_set(inputs: JobInputs, test: str) -> ScoredSet:
    plan, runs = inputs.sets.plan, inputs.runs
    name, condition = plan.set_of(test), plan.tests[test]
    manifest = inputs.manifests[name]
    return ScoredSet(
        label=condition.label,
        position=condition.position,
        folder=path_in_results(inputs.sets.path_of(name), runs, results_folder(runs, plan.on)),
        digest=manifest.digest,
        frames_digest=digest_of([(frame.id, frame.source_sha256) for frame in manifest.frames]),
        simulator=manifest.recipe.simulator,
        boxes=manifest.recipe.boxes,
        tilt_px=manifest.severity.tilt_px,
        blur_px=manifest.severity.blur_px,
        notes=condition.simulator.notes() if condition.simulator else [],
    )
