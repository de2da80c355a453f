"""Renders a set again from its manifest and another copy of the source."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from turbgen import __version__
from turbgen.errors import TurbgenError, some_of
from turbgen.sets.clips import clip_windows
from turbgen.sets.manifest import Manifest, read_manifest
from turbgen.sets.plan import SetPlan, check_set_name, usual_name
from turbgen.sets.recipe import CLIP_TONE_RULE, TONE_RULE, canonical_json
from turbgen.sources.dataset import FIRST_READING, LATEST_READING, Dataset
from turbgen.sources.source import Source

if TYPE_CHECKING:
    from turbgen.simulators import Stage

_LISTED = 20


@dataclass(frozen=True)
class Reproduction:
    """Render ``plan`` with ``render_sets``, then pass the new manifest to ``differences``."""

    wanted: Manifest
    plan: SetPlan

    def differences(self, made: Manifest) -> list[str]:
        """Why ``made`` has another digest. Empty if it has the same."""
        wanted = self.wanted
        if made.digest == wanted.digest:
            return []
        sources: list[str] = []
        labels: list[str] = []
        pixels: list[str] = []
        for theirs, ours in zip(wanted.frames, made.frames, strict=True):
            if theirs.labels_sha256 != ours.labels_sha256:
                labels.append(theirs.source)
            if theirs.pixels_sha256 != ours.pixels_sha256:
                same_source = theirs.source_sha256 == ours.source_sha256
                (pixels if same_source else sources).append(theirs.source)
        reasons = _reasons(sources, labels)
        if wanted.digest != wanted.compute_digest() or not wanted.is_intact():
            reasons.append("The manifest was edited or damaged after it was written.")
        elif pixels:
            reasons.append(
                _listing("The same source frame gives other pixels", pixels)
                + f"\nThe set was made with {_versions(wanted)}; this is {_versions(made)}."
            )
        if not labels and wanted.annotations_sha256 != made.annotations_sha256:
            reasons.append(
                "The source's categories differ."
                if wanted.source.header_sha256 != made.source.header_sha256
                else "The annotations differ, though the source's labels are the same."
            )
        return reasons


def plan_reproduction(
    manifest_path: Path,
    source: Source,
    out: Path,
    name: str | None = None,
    p2s_model: bytes | None = None,
) -> Reproduction:
    """The manifest decides the classes and the frames; ``source`` may hold more."""
    wanted = read_manifest(manifest_path)
    recipe = wanted.recipe
    simulator = _simulator(wanted, manifest_path, p2s_model)
    name = usual_name(recipe.split, simulator) if name is None else name
    check_set_name(name)
    folder = Path(out, name)
    if folder.resolve() in (manifest_path.resolve(), *manifest_path.resolve().parents):
        raise TurbgenError(
            f"{folder} holds the manifest to be checked. Choose another --out or --name."
        )
    reading = recipe.reading or FIRST_READING
    source = replace(
        source, classes=recipe.classes, radiometric=recipe.radiometric, reading=reading
    )
    dataset = _frames_of(wanted, source)
    windows = clip_windows(dataset, recipe.depth) if recipe.tone_rule == CLIP_TONE_RULE else {}
    plan = SetPlan(
        folder=folder, recipe=recipe, dataset=dataset, simulator=simulator, windows=windows
    )
    return Reproduction(wanted, plan)


def _simulator(wanted: Manifest, path: Path, p2s_model: bytes | None) -> "Stage | None":
    from turbgen.simulators import simulator_from_recipe
    from turbgen.simulators.stage import LATEST_RENDERING
    from turbgen.simulators.stored import recipe_from_stored

    recipe = wanted.recipe
    release = wanted.libraries.get("turbgen", "of unknown version")
    remedy = f"Install the release that made the set, turbgen {release}."
    if recipe.tone_rule not in (TONE_RULE, CLIP_TONE_RULE):
        raise TurbgenError(f"{path} needs the unknown tone rule {recipe.tone_rule!r}. {remedy}")
    if (recipe.reading or FIRST_READING) > LATEST_READING:
        raise TurbgenError(f"{path} reads its source by later rules than these. {remedy}")
    if (recipe.rendering or 0) > LATEST_RENDERING:
        raise TurbgenError(f"{path} was rendered by later rules than these. {remedy}")
    if p2s_model and b'"name":"p2s"' not in canonical_json(recipe.simulator):
        raise TurbgenError(f"{path} has no P2S stage, so --p2s-model would have no effect.")
    if recipe.simulator is None:
        return None
    try:
        simulator = simulator_from_recipe(recipe_from_stored(recipe.simulator), p2s_model)
    except TurbgenError as error:
        raise TurbgenError(f"{path}, made by turbgen {release}: {error}") from error
    if simulator.revision != recipe.revision:
        raise TurbgenError(
            f"{path} needs revision {recipe.revision} of the {simulator.name} simulator, and "
            f"turbgen {__version__} has revision {simulator.revision}. {remedy}"
        )
    return simulator


def _frames_of(wanted: Manifest, source: Source) -> Dataset:
    recipe = wanted.recipe
    dataset = source.read_all() if recipe.test_share else None
    if (recipe.split, recipe.split_by) == ("val", "source"):
        dataset = source.read_own_validation()
    dataset = dataset or source.read("test" if recipe.split == "test" else "train")
    by_name = {frame.file_name: frame for frame in dataset.frames}
    if absent := [record.source for record in wanted.frames if record.source not in by_name]:
        raise TurbgenError(
            _listing(f"The digest cannot match: {dataset.annotations} does not list", absent)
            + f"\nThe set was made from {wanted.source.title}. Check --source."
        )
    frames = [
        msgspec.structs.replace(by_name[record.source], name=record.name, id=record.id)
        for record in wanted.frames
    ]
    return replace(dataset, frames=frames)


def _reasons(sources: list[str], labels: list[str]) -> list[str]:
    found = {"The source image differs": sources, "The labels differ": labels}
    return [_listing(fault, names) for fault, names in found.items() if names]


def _listing(fault: str, names: list[str]) -> str:
    return f"{fault} ({len(names):,} of the frames):\n  " + some_of(names, _LISTED, "\n  ")


def _versions(manifest: Manifest) -> str:
    return ", ".join(f"{name} {version}" for name, version in manifest.libraries.items())
