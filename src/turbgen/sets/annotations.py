"""A set's annotations.json: COCO, one entry to a line, written without holding it in memory."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from turbgen.files import sha256_of
from turbgen.labels.label import Label, decode_labels, encode_labels
from turbgen.sets.manifest import Credit
from turbgen.sets.recipe import Recipe
from turbgen.sources.dataset import Dataset, SourceFrame
from turbgen.sources.json_files import decode_json, read_json_bytes

_encode = msgspec.json.Encoder(order="deterministic").encode


@dataclass(frozen=True, kw_only=True)
class WrittenAnnotations:
    file_sha256: str
    canonical_sha256: str
    box_counts: dict[str, int]


class _Info(msgspec.Struct):
    recipe: Recipe


class _FileName(msgspec.Struct, gc=False):
    file_name: str


class _Owner(msgspec.Struct):
    info: _Info
    images: list[_FileName]


class _ImageId(msgspec.Struct, gc=False):
    image_id: int


class _ImageIds(msgspec.Struct):
    annotations: list[_ImageId]


class _Labels(msgspec.Struct):
    annotations: list[Label]


def credit_of(dataset: Dataset) -> Credit:
    header = _encode([dataset.categories, dataset.licenses])
    return Credit(title=dataset.title, terms=dataset.terms, header_sha256=sha256_of(header))


def labels_sha256(frame: SourceFrame) -> str:
    """Covers all that a set takes from the source's JSON for this frame, but its id."""
    about = frame.width, frame.height, frame.video_id, frame.license, frame.extra_info
    number = b"" if frame.frame_id is None else _encode(frame.frame_id)
    return sha256_of(_encode(about) + frame.labels + number)


def write_annotations(
    file: BinaryIO, dataset: Dataset, recipe: Recipe, labels: Sequence[bytes]
) -> WrittenAnnotations:
    """Write ``dataset`` with the encoded ``labels`` of each frame.

    The first line credits the source. The rest is canonical, and enters the set's digest.
    """
    info = {"description": f"Rendered by turbgen from {dataset.title}", "recipe": recipe.as_dict()}
    head = b'{"info":%b,"licenses":%b,\n' % (_ascii(info), _ascii(dataset.licenses))
    file.write(head)
    whole, canonical = hashlib.sha256(head), hashlib.sha256()
    counts: Counter[int] = Counter()
    for piece in _body(dataset, labels, counts):
        file.write(piece)
        whole.update(piece)
        canonical.update(piece)
    return WrittenAnnotations(
        file_sha256=whole.hexdigest(),
        canonical_sha256=canonical.hexdigest(),
        box_counts={category["name"]: counts[category["id"]] for category in dataset.categories},
    )


def read_owner(path: Path) -> tuple[Recipe, list[str]]:
    """The recipe and frames that a set's annotations name, for when its manifest is lost."""
    owner = decode_json(read_json_bytes(path), _Owner, path, "a set's annotations")
    return owner.info.recipe, [image.file_name for image in owner.images]


def read_labels(path: Path) -> dict[int, bytes]:
    """The encoded labels of each image id that has any."""
    data, kind = read_json_bytes(path), "a set's annotations"
    # Decoding twice is quicker than making each label anew without its image's id.
    owners = decode_json(data, _ImageIds, path, kind).annotations
    labels = decode_json(data, _Labels, path, kind).annotations
    by_image = defaultdict(list)
    for owner, label in zip(owners, labels, strict=True):
        by_image[owner.image_id].append(label)
    return {image_id: encode_labels(labels) for image_id, labels in by_image.items()}


def _body(dataset: Dataset, labels: Sequence[bytes], counts: Counter[int]) -> Iterator[bytes]:
    yield b'"categories":%b,\n"images":[' % _ascii(dataset.categories)
    for index, frame in enumerate(dataset.frames):
        yield (b",\n" if index else b"\n") + _ascii(_image(frame))
    yield b'\n],\n"annotations":['
    count = 0
    for frame, encoded in zip(dataset.frames, labels, strict=True):
        for label in decode_labels(encoded):
            counts[label.category_id] += not label.iscrowd
            ids = b'{"id":%d,"image_id":%d,' % (count + 1, frame.id)
            yield (b",\n" if count else b"\n") + ids + _ascii(label)[1:]
            count += 1
    yield b"\n]}\n"


def _image(frame: SourceFrame) -> dict[str, Any]:
    image = {
        "id": frame.id,
        "file_name": frame.name,
        "width": frame.width,
        "height": frame.height,
        "video_id": frame.video_id,
        "frame_id": frame.frame_id,
        "license": frame.license,
        "extra_info": frame.extra_info,
    }
    return {key: value for key, value in image.items() if value is not None}


def _ascii(value: Any) -> bytes:
    """JSON with escapes, as pycocotools opens files in the system's encoding."""
    data = _encode(value)
    return data if data.isascii() else json.dumps(json.loads(data), separators=(",", ":")).encode()
