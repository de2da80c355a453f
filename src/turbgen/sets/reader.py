"""The one reader of a finished set."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from turbgen.errors import TurbgenError
from turbgen.files import sha256_of
from turbgen.sets.layout import ANNOTATIONS, IMAGES
from turbgen.sets.manifest import Manifest, read_manifest
from turbgen.sets.verify import require_whole


@dataclass(frozen=True)
class FinishedSet:
    """``coco`` is annotations.json, with a box that is listed twice kept once.

    Its images are in the order of the manifest's frames.
    """

    folder: Path
    manifest: Manifest
    coco: dict[str, Any]

    @property
    def categories(self) -> dict[int, str]:
        """Class names, in order of id."""
        return dict(sorted((entry["id"], entry["name"]) for entry in self.coco["categories"]))

    def frames(self) -> list[tuple[dict[str, Any], list[dict[str, Any]]]]:
        """Each image's entry, with its annotations."""
        by_image = defaultdict(list)
        for annotation in self.coco["annotations"]:
            by_image[annotation["image_id"]].append(annotation)
        return [(image, by_image[image["id"]]) for image in self.coco["images"]]

    def path_of(self, image: dict[str, Any]) -> Path:
        return self.folder / IMAGES / image["file_name"]


def read_set(folder: Path, *, check_frames: bool = False) -> FinishedSet:
    """Refuses a set whose annotations, or with ``check_frames`` any file, has changed."""
    folder = Path(folder)
    manifest = require_whole(folder) if check_frames else read_manifest(folder)
    data = (folder / ANNOTATIONS).read_bytes()
    if sha256_of(data) != manifest.files[ANNOTATIONS]:
        raise TurbgenError(
            f"{folder / ANNOTATIONS} is not the file that the set's manifest lists. To repair the "
            "set, run the command that made it with --overwrite. To change labels, change the "
            "source."
        )
    coco = json.loads(data)
    # The manifest's names are known to stay inside the folder.
    if [image["file_name"] for image in coco["images"]] != [f.name for f in manifest.frames]:
        raise TurbgenError(f"{folder}'s annotations and manifest list other frames. Copy it again.")
    coco["annotations"] = _without_repeats(coco["annotations"])
    return FinishedSet(folder, manifest, coco)


def _without_repeats(annotations: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An object that is listed twice can be found only once, which would halve any score."""
    first: dict[tuple[Any, ...], dict[str, Any]] = {}
    for a in annotations:
        key = a["image_id"], a["category_id"], a["iscrowd"], a.get("track_id"), *a["bbox"]
        first.setdefault(key, a)
    return list(first.values())
