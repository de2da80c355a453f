"""Reads the annotations of a set that is finished, and that nobody has edited since."""

import json
from pathlib import Path
from typing import Any

from turbgen.errors import TurbgenError
from turbgen.sets.files import ANNOTATIONS, sha256_of
from turbgen.sets.manifest import read_manifest


def read_annotations(folder: Path) -> dict[str, Any]:
    expected = read_manifest(folder).files[ANNOTATIONS]
    data = (folder / ANNOTATIONS).read_bytes()
    if sha256_of(data) != expected:
        raise TurbgenError(
            f"{folder / ANNOTATIONS} is not the file that the set's manifest lists. To repair the "
            "set, run the command that made it again. To change labels, change the source."
        )
    return json.loads(data)
