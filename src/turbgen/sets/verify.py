"""Checks a set's files against its manifest."""

from dataclasses import dataclass
from pathlib import Path

from turbgen.errors import TurbgenError, some_of
from turbgen.files import sha256_of_file
from turbgen.sets.layout import MANIFEST, list_files
from turbgen.sets.manifest import Manifest, read_manifest


@dataclass(frozen=True, kw_only=True)
class Verification:
    manifest: Manifest
    missing: list[str]
    changed: list[str]
    unexpected: list[str]

    @property
    def ok(self) -> bool:
        return not (self.missing or self.changed or self.unexpected)

    def faults(self) -> list[str]:
        kinds = {"missing": self.missing, "changed": self.changed, "unexpected": self.unexpected}
        return [f"{kind}: {name}" for kind, names in kinds.items() for name in names]


def verify_set(folder: Path | str) -> Verification:
    """Hash every file. Raises ``TurbgenError`` if there is no manifest to check them against."""
    manifest = read_manifest(folder)
    return verify_files(Path(folder) if Path(folder).is_dir() else Path(folder).parent, manifest)


def verify_files(folder: Path, manifest: Manifest) -> Verification:
    present = set(list_files(folder)) - {MANIFEST}
    missing, changed = [], [] if manifest.is_intact() else [MANIFEST]
    prefix = f"{folder}/"
    for name, sha256 in manifest.files.items():
        try:
            if sha256_of_file(prefix + name) != sha256:
                changed.append(name)
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            missing.append(name)
    unexpected = sorted(present.difference(manifest.files))
    return Verification(manifest=manifest, missing=missing, changed=changed, unexpected=unexpected)


def require_whole(folder: Path) -> Manifest:
    """The manifest of a set whose every file is there and unchanged."""
    result = verify_set(folder)
    if result.missing or result.changed:
        raise TurbgenError(
            f"{folder} is not what its manifest says ({some_of(result.faults())}). To repair it, "
            "run the command that made it with --overwrite."
        )
    return result.manifest
