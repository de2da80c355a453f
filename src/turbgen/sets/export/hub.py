"""Sets as a Hugging Face image folder, with their boxes in ``metadata.jsonl``."""

import json
from pathlib import Path
from typing import Any

import yaml

from turbgen.markup import markdown_text
from turbgen.sets.card import HUB_SPLITS, HUB_TAGS, facts_of, limits_in
from turbgen.sets.export.contents import Contents, Export, Folders, Member
from turbgen.sets.export.staging import write_export
from turbgen.sets.layout import CARD, MANIFEST

FILES_PER_FOLDER = 10_000
"""The most that the Hub accepts."""


def export_hub(
    out: Path, *, train: Folders = (), val: Folders = (), test: Folders = (), copy: bool = True
) -> Export:
    files = Contents.of("hub", train, val, test)
    for member in files.members:
        _add_set(files, member)
    files.texts[CARD] = _card(files)
    files.notes += dict.fromkeys(member.set.manifest.source.terms for member in files.members)
    return write_export(out, files, copy=copy)


def _add_set(files: Contents, member: Member) -> None:
    images, rows = [], []
    for place, (image, annotations) in enumerate(member.set.frames()):
        name = f"{place // FILES_PER_FOLDER:03d}/{image['file_name']}"
        files.images[f"{member.name}/{name}"] = member.set.path_of(image)
        images.append(image | {"file_name": name})
        objects = {
            "bbox": [[float(value) for value in each["bbox"]] for each in annotations],
            "category": [each["category_id"] - 1 for each in annotations],
            "iscrowd": [bool(each["iscrowd"]) for each in annotations],
        }
        rows.append(json.dumps({"file_name": name, "image_id": image["id"], "objects": objects}))
        files.boxes += len(annotations)
    files.texts[f"{member.name}/metadata.jsonl"] = "\n".join([*rows, ""])
    files.texts[f"{member.name}/coco.json"] = json.dumps(member.set.coco | {"images": images})
    files.texts[f"{member.name}/{MANIFEST}"] = (member.set.folder / MANIFEST).read_text("utf-8")


def _card(files: Contents) -> str:
    header = {
        "pretty_name": "Frames under simulated atmospheric turbulence",
        **HUB_TAGS,
        "configs": [_config(member) for member in files.members],
    }
    sections = "".join(
        f"## {markdown_text(member.name)}\n\n{facts_of(member.set.manifest)}\n"
        f"{limits_in((member.set.folder / CARD).read_text('utf-8'))}"
        f"{markdown_text(member.set.manifest.source.terms)}\n\n"
        for member in files.members
    )
    return (
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n# {header['pretty_name']}\n\n"
        "Each set is a configuration. In `objects`, a box is x, y, width and height in pixels, and "
        "`category` counts from 0. A set's `coco.json` has all labels, and `turbgen reproduce` "
        f"renders it again from its `manifest.json`.\n\n{sections}"
    )


def _config(member: Member) -> dict[str, Any]:
    patterns = ("*/*.png", "metadata.jsonl")
    splits = [
        {"split": HUB_SPLITS[role], "path": [f"{member.name}/{each}" for each in patterns]}
        for role in member.roles
    ]
    features = _features(list(member.set.categories.values()))
    return {"config_name": member.name, "data_files": splits, "features": features}


def _features(names: list[str]) -> list[dict[str, Any]]:
    classes = {"class_label": {"names": {str(index): name for index, name in enumerate(names)}}}
    objects = [
        {"name": "bbox", "sequence": {"sequence": "float64", "length": 4}},
        {"name": "category", "sequence": classes},
        {"name": "iscrowd", "sequence": "bool"},
    ]
    return [
        {"name": "image", "dtype": "image"},
        {"name": "image_id", "dtype": "int64"},
        {"name": "objects", "struct": objects},
    ]
