"""Finishes a set whose frames are all written: annotations, card, and the manifest last."""

from importlib.metadata import version

import cv2
import msgspec

from turbgen import __version__
from turbgen.files import atomic_file, sha256_of, write_atomically
from turbgen.sets import folder
from turbgen.sets.annotations import credit_of, write_annotations
from turbgen.sets.card import dataset_card
from turbgen.sets.layout import ANNOTATIONS, CARD, IMAGES
from turbgen.sets.manifest import Manifest, RecordedSeverity
from turbgen.sets.render.survey import Survey


def assemble(found: Survey) -> Manifest:
    plan, frames = found.plan, found.plan.dataset.frames
    work = plan.folder / folder.WORK
    for name in found.contents.entries.keys() - found.done.keys():
        if f"{IMAGES}/{name}" in found.contents.files:
            (plan.folder / IMAGES / name).unlink(missing_ok=True)

    entries = [found.done[frame.name] for frame in frames]
    labels = [entry.moved_labels or f.labels for entry, f in zip(entries, frames, strict=True)]
    with atomic_file(plan.folder / ANNOTATIONS, work) as file:
        annotations = write_annotations(file, plan.dataset, plan.recipe, labels)

    tilt_px = blur_px = 0.0
    if plan.simulator is not None:
        severity = plan.simulator.severity()
        # Rounded, because the last digits of an integral differ between machines.
        tilt_px, blur_px = round(float(severity.tilt_px), 3), round(float(severity.blur_px), 3)
    manifest = Manifest(
        # In its canonical form, so that gamma=100 and gamma=100.0 give the same bytes.
        recipe=msgspec.convert(plan.recipe.as_dict(), type(plan.recipe)),
        source=credit_of(plan.dataset),
        severity=RecordedSeverity(tilt_px=tilt_px, blur_px=blur_px),
        box_counts=annotations.box_counts,
        libraries={"turbgen": __version__, "opencv": cv2.__version__}
        | {name: version(name) for name in ("numpy", "scipy", "numba", "zlib-ng")},
        annotations_sha256=annotations.canonical_sha256,
        frames=[entry.record for entry in entries],
        files={CARD: "", ANNOTATIONS: annotations.file_sha256}
        | {entry.record.path: entry.file_sha256 for entry in entries},
    )
    card = dataset_card(manifest, plan.simulator.notes() if plan.simulator else []).encode()
    write_atomically(plan.folder / CARD, card, work)
    manifest.files[CARD] = sha256_of(card)
    manifest = manifest.sealed()
    folder.finish(plan.folder, manifest)
    return manifest
