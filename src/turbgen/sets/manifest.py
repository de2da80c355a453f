"""The manifest. docs/manifest.md is its specification."""

import hashlib
from pathlib import Path

import msgspec

from turbgen.errors import TurbgenError
from turbgen.files import sha256_of, stays_inside
from turbgen.sets.layout import ANNOTATIONS, CARD, IMAGES, MANIFEST
from turbgen.sets.recipe import Recipe, canonical_json
from turbgen.sources.json_files import decode_json, read_json_bytes

FORMAT = 3

_KIND = "a turbgen manifest"


class FrameRecord(msgspec.Struct, kw_only=True, frozen=True, omit_defaults=True, gc=False):
    name: str
    """The frame's file in ``images/``."""
    id: int
    source: str
    """The source's ``file_name``."""
    source_sha256: str
    labels_sha256: str
    pixels_sha256: str
    video_id: str | None = None
    strength: float | None = None
    window: tuple[float, float] | None = None
    """The source's values that became black and white, if it has more than 8 bits."""
    no_data: int = 0
    """Pixels for which the source has no measurement. They are black."""

    @property
    def path(self) -> str:
        return f"{IMAGES}/{self.name}"


class Credit(msgspec.Struct, kw_only=True, frozen=True):
    title: str
    terms: str
    header_sha256: str
    """Of the categories and licences that the set takes from the source."""


class RecordedSeverity(msgspec.Struct, kw_only=True, frozen=True):
    tilt_px: float
    blur_px: float


class Manifest(msgspec.Struct, kw_only=True, frozen=True):
    format: int = FORMAT
    digest: str = ""
    checksum: str = ""
    recipe: Recipe
    source: Credit
    severity: RecordedSeverity
    box_counts: dict[str, int]
    libraries: dict[str, str]
    annotations_sha256: str
    frames: list[FrameRecord]
    files: dict[str, str]

    def compute_digest(self) -> str:
        """Names what a detector sees: the recipe, the annotations and the decoded pixels."""
        digest = hashlib.sha256(canonical_json(self.recipe.as_dict()))
        digest.update(f"\n{self.annotations_sha256}\n".encode())
        digest.update("".join([f"{frame.pixels_sha256}\n" for frame in self.frames]).encode())
        return digest.hexdigest()

    def compute_checksum(self) -> str:
        """Covers every value of the manifest, which no other file can vouch for."""
        return sha256_of(msgspec.json.encode(msgspec.structs.replace(self, checksum="")))

    def sealed(self) -> "Manifest":
        manifest = msgspec.structs.replace(self, digest=self.compute_digest())
        return msgspec.structs.replace(manifest, checksum=manifest.compute_checksum())

    def is_intact(self) -> bool:
        return self.checksum == self.compute_checksum()

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"


class NewerFormatError(TurbgenError):
    """The manifest comes from a later release."""


class _Header(msgspec.Struct):
    format: int


def read_manifest(path: Path | str) -> Manifest:
    """Read a manifest, given the file or its set's folder. Hashes are not checked."""
    path = Path(path)
    if path.is_dir():
        if not (path / MANIFEST).is_file():
            raise TurbgenError(
                f"{path} has no {MANIFEST}, so it is unfinished or not a set. If a run was "
                "interrupted, run the same command again."
            )
        path /= MANIFEST
    elif not path.exists():
        raise TurbgenError(f"There is no set or manifest at {path}. Check the path.")
    return decode_manifest(read_json_bytes(path), path)


def decode_manifest(data: bytes, path: Path) -> Manifest:
    """``path`` is for messages."""
    version = decode_json(data, _Header, path, _KIND).format
    if version > FORMAT:
        raise NewerFormatError(
            f"{path} has manifest format {version}, and this turbgen reads up to format {FORMAT}. "
            "Upgrade turbgen."
        )
    manifest = decode_json(data, Manifest, path, _KIND)
    if version < 1 or not manifest.frames:
        raise TurbgenError(f"{path} is not {_KIND}: it has no known format, or no frames.")
    for frame in manifest.frames:
        if "/" in frame.name or "\\" in frame.name or "\0" in frame.name:
            raise _leaves(path, frame.name)
        if not stays_inside(frame.source):
            raise _leaves(path, frame.source)
    expected = {ANNOTATIONS, CARD, *[frame.path for frame in manifest.frames]}
    if manifest.files.keys() != expected or len(expected) != len(manifest.frames) + 2:
        odd = min(manifest.files.keys() ^ expected, default="a frame that is listed twice")
        if leaving := [name for name in manifest.files if not stays_inside(name)]:
            raise _leaves(path, leaving[0])
        raise TurbgenError(
            f"{path} is damaged: its files and its frames disagree about {odd!r}. Copy it again."
        )
    if odd_names := [frame.name for frame in manifest.frames if not frame.name.endswith(".png")]:
        raise TurbgenError(f"{path} is damaged: frame {odd_names[0]!r} is no PNG. Copy it again.")
    return manifest


def _leaves(path: Path, name: str) -> TurbgenError:
    return TurbgenError(
        f"{path} names {name!r}, which leaves its folder. turbgen writes no such manifest: "
        "ask for it again."
    )
