"""A set's README.md, a dataset card in the form that the Hugging Face Hub reads."""

import json
from collections.abc import Sequence

import yaml

from turbgen.markup import markdown_text
from turbgen.sets.manifest import Manifest

_SIZES = {10**3: "n<1K", 10**4: "1K<n<10K", 10**5: "10K<n<100K", 10**6: "100K<n<1M"}
_PURPOSES = {"train": "Training", "val": "Validation", "test": "Test"}
_LAYOUT = (
    "Frames are lossless PNGs in `images/`, and `annotations.json` labels them in COCO's format."
)
_LIMITS = "## Limits of the simulation\n\n"

HUB_SPLITS = {"train": "train", "val": "validation", "test": "test"}
HUB_TAGS = {
    "license": "other",
    "task_categories": ["object-detection"],
    "tags": ["atmospheric-turbulence", "coco", "turbgen"],
}


def dataset_card(manifest: Manifest, notes: Sequence[str] = ()) -> str:
    """The folder's name is left out, so that a set is the same under any name."""
    recipe, frames = manifest.recipe, len(manifest.frames)
    hub_split, purpose = HUB_SPLITS[recipe.split], _PURPOSES[recipe.split]
    turbulence = f"{recipe.stages} turbulence" if recipe.simulator else "no turbulence"
    title = f"{purpose} set with {turbulence}"
    size = next((label for most, label in _SIZES.items() if frames < most), "1M<n<10M")
    limits = "".join(f"- {markdown_text(note)}\n" for note in notes)
    limits = f"{_LIMITS}{limits}\n" if notes else ""
    # No line of JSON can start with a backtick, so no value can close the block.
    recipe_json = json.dumps(recipe.as_dict(), indent=2)
    return f"""\
---
pretty_name: {json.dumps(title)}
{yaml.safe_dump(HUB_TAGS, sort_keys=False)}\
size_categories:
- {size}
configs:
- config_name: default
  data_files:
  - split: {hub_split}
    path: images/*.png
---

# {title}

{facts_of(manifest, _LAYOUT)}
{limits}## Terms

{markdown_text(manifest.source.terms)}

## Check it, or render it again

```sh
turbgen verify THIS_FOLDER
turbgen reproduce THIS_FOLDER/manifest.json --source YOUR_COPY_OF_THE_SOURCE --out reproduced
```

## Recipe

```json
{recipe_json}
```
"""


def facts_of(manifest: Manifest, layout: str = "Frames are lossless PNGs.") -> str:
    recipe, frames = manifest.recipe, len(manifest.frames)
    boxes = "follow the content" if recipe.boxes == "follow" else "are where the source has them"
    if recipe.moves_labels and recipe.boxes == "keep":
        boxes = "shrink with range, and follow no other motion"
    counts = "\n".join(
        f"| Boxes of {markdown_text(name)} (category {category}) | {count:,} |"
        for category, (name, count) in enumerate(manifest.box_counts.items(), 1)
    )
    return f"""\
Rendered by turbgen from {markdown_text(manifest.source.title)}.
{layout}
Boxes {boxes}.

| | |
|---|---|
| Frames | {frames:,} |
{counts}
| Tilt, RMS per axis | {manifest.severity.tilt_px:g} px |
| Blur, as a Gaussian's sigma | {manifest.severity.blur_px:g} px |
| Digest | `{manifest.compute_digest()}` |
"""


def limits_in(card: str) -> str:
    """A card's list of the simulation's limits, which the manifest does not hold."""
    return card.partition(f"\n{_LIMITS}")[2].partition("## Terms\n")[0]
