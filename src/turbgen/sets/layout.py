"""The files of a set."""

import os
from collections.abc import Iterator
from pathlib import Path

from turbgen.files import is_clutter

IMAGES = "images"
ANNOTATIONS = "annotations.json"
MANIFEST = "manifest.json"
CARD = "README.md"


def list_files(folder: Path | str, prefix: str = "") -> Iterator[str]:
    """The files under ``folder``, less clutter, as relative paths with forward slashes."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_clutter(entry.name):
                continue
            # images/ may be a link to a larger disk.
            if entry.is_dir(follow_symlinks=not prefix and entry.name == IMAGES):
                yield from list_files(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name
