"""Reads a COCO file, as tools really write it, into a ``Dataset``."""

import hashlib
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from turbgen.errors import TurbgenError, some_of
from turbgen.files import folded, stays_inside
from turbgen.labels.label import encode_labels
from turbgen.sources.dataset import Dataset, SourceFrame
from turbgen.sources.flir import FLIR_TERMS, flir_pixel_file, flir_video
from turbgen.sources.images import check_size, read_image
from turbgen.sources.json_files import decode_json, read_json_bytes
from turbgen.sources.labels import Annotation, Id, clean_labels, id_key

STUDY_CLASSES = ("person", "car")


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str | None = None
    filename: str | None = None  # HIT-UAV's spelling.
    width: int | None = None
    height: int | None = None
    video_id: Id | None = None
    license: Any = None
    extra_info: Any = None


class _Category(msgspec.Struct):
    id: Id
    name: str
    supercategory: Any = None
    keypoints: list[Any] | None = None
    skeleton: list[Any] | None = None


class _Coco(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[Annotation] | None = None
    annotation: list[Annotation] | None = None  # HIT-UAV's spelling.
    info: Any = None
    licenses: Any = None


def read_coco(
    annotations: Path,
    images: Path,
    classes: Sequence[str] = STUDY_CLASSES,
    *,
    radiometric: bool = False,
    flir: str | None = None,
) -> Dataset:
    """Read the frames of ``annotations``, keeping the labels of ``classes`` (or of ``["all"]``).

    ``flir`` is the release's title if the file lies in one of FLIR's layouts.
    """
    coco = decode_json(read_json_bytes(annotations), _Coco, annotations, "a COCO file")
    try:
        listed = coco.annotations or coco.annotation or []
        if coco.annotations is None and coco.annotation is None:
            raise TurbgenError('it has no "annotations" key. Name the file that holds the boxes.')
        if not coco.images:
            raise TurbgenError("it lists no images. Check that it is the right file.")
        categories, class_ids = _choose_classes(coco.categories, classes, listed)
        by_image, notes = _group_by_image(listed, coco.images, class_ids)
        frames = _read_frames(coco.images, by_image, class_ids, images, radiometric, bool(flir))
    except TurbgenError as error:
        raise TurbgenError(f"{annotations}: {error}") from error
    licenses = coco.licenses if isinstance(coco.licenses, list) else []
    title, terms = _credit(coco.info, licenses, flir, frames[0].file_name)
    return Dataset(
        annotations=annotations,
        images=images,
        frames=frames,
        categories=categories,
        licenses=licenses,
        title=title,
        terms=terms,
        notes=[f"{annotations}: {note}" for note in notes],
    )


def _choose_classes(
    present: list[_Category], classes: Sequence[str], listed: list[Annotation]
) -> tuple[list[dict[str, Any]], dict[Id, int]]:
    """The output's categories, and the new id of each of the source's: 0 if it is not wanted."""
    names: dict[Id, str] = {}
    for category in present:
        name = folded(category.name.strip())
        if names.setdefault(id_key(category.id), name) != name:
            raise TurbgenError(f"two categories have id {category.id}. Give each its own.")
    wanted = list(dict.fromkeys(folded(name.strip()) for name in classes))
    if wanted == ["all"] and "all" not in names.values():
        used = {id_key(annotation.category_id) for annotation in listed}
        # Roboflow lists the project itself as category 0.
        real = [c for c in present if c.supercategory != "none" or c.id != 0 or 0 in used]
        wanted = list(dict.fromkeys(names[id_key(category.id)] for category in real))
    if not wanted or (unknown := [name for name in wanted if name not in names.values()]):
        raise TurbgenError(
            f"it has no class {', '.join(map(repr, unknown)) if wanted else 'to keep'}. Choose "
            f"with --classes from: {some_of(sorted(set(names.values())), 100)}."
        )
    by_name = {names[id_key(category.id)]: category for category in present}
    new_ids = {name: new_id for new_id, name in enumerate(wanted, 1)}
    categories = []
    for name, new_id in new_ids.items():
        pose = {"keypoints": by_name[name].keypoints, "skeleton": by_name[name].skeleton}
        categories.append({"id": new_id, "name": name} | {k: v for k, v in pose.items() if v})
    return categories, {old_id: new_ids.get(name, 0) for old_id, name in names.items()}


def _group_by_image(
    listed: list[Annotation], images: list[_Image], class_ids: dict[Id, int]
) -> tuple[dict[Id, list[Annotation]], list[str]]:
    known = Counter(id_key(image.id) for image in images)
    if len(known) < len(images):
        repeated = [key for key, count in known.items() if count > 1]
        raise TurbgenError(f"several images have id {some_of(repeated)}. Give each its own.")
    by_image = defaultdict(list)
    for annotation in listed:
        annotation.category_id = id_key(annotation.category_id)
        if annotation.category_id not in class_ids:
            raise TurbgenError(
                f"an annotation of image {annotation.image_id} has category_id "
                f'{annotation.category_id!r}, which "categories" does not list. Add it there.'
            )
        if class_ids[annotation.category_id]:
            by_image[id_key(annotation.image_id)].append(annotation)
    strays = [key for key in by_image if key not in known]
    if not by_image:
        return by_image, ["it has no boxes of the wanted classes."]
    if len(strays) == len(by_image):
        raise TurbgenError(
            f"no annotation's image_id ({some_of(strays)}) is the id of an image. Make them match."
        )
    if all(0 < max(a.bbox) <= 1 for group in by_image.values() for a in group):
        raise TurbgenError("every bbox lies between 0 and 1. COCO's are in pixels: scale them.")
    count = sum(len(by_image[key]) for key in strays)
    note = f"ignored {count} annotations of images that it does not list (id {some_of(strays)})."
    return by_image, [note] if strays else []


def _read_frames(
    listed: list[_Image],
    by_image: dict[Id, list[Annotation]],
    class_ids: dict[Id, int],
    folder: Path,
    radiometric: bool,
    is_flir: bool,
) -> list[SourceFrame]:
    by_name: dict[str, _Image] = {}
    for image in listed:
        if by_name.setdefault(file_name := _file_name(image), image) is not image:
            raise TurbgenError(f"it lists {file_name} twice. Keep one entry for each file.")
    file_names = sorted(by_name)
    # pycocotools and most trainers need whole numbers as ids.
    numbered = all(isinstance(id_key(image.id), int) for image in listed)
    frames = []
    for index, (file_name, name) in enumerate(
        zip(file_names, _output_names(file_names), strict=True), 1
    ):
        image = by_name[file_name]
        key = id_key(image.id)
        pixel_file = flir_pixel_file(file_name, radiometric)
        width, height = _size(image, folder, pixel_file)
        labels, clipped, dropped = clean_labels(
            by_image.pop(key, []), class_ids, width, height, masks=not is_flir
        )
        frames.append(
            SourceFrame(
                file_name=file_name,
                pixel_file=pixel_file,
                name=name,
                id=int(key) if numbered else index,
                width=width,
                height=height,
                video_id=_video_id(image, file_name),
                license=image.license if isinstance(image.license, int) else None,
                extra_info=image.extra_info or None,
                labels=encode_labels(labels),
                clipped=clipped,
                dropped=dropped,
            )
        )
    return frames


def _file_name(image: _Image) -> str:
    given = image.file_name or image.filename
    if not given:
        raise TurbgenError(f'image {image.id} has no "file_name". Give it one.')
    file_name = posixpath.normpath(given.replace("\\", "/"))
    if not stays_inside(file_name):
        raise TurbgenError(
            f"file_name {given!r} leaves the images folder. Make it relative to that folder."
        )
    return file_name


def _output_names(file_names: list[str]) -> list[str]:
    """``<stem>.png``, with a hash of the source's name added where stems would collide."""
    stems = [posixpath.splitext(name.rpartition("/")[2])[0] for name in file_names]
    uses = Counter(map(folded, stems))
    if len(uses) == len(stems):
        return [f"{stem}.png" for stem in stems]
    names = []
    for stem, file_name in zip(stems, file_names, strict=True):
        name = stem
        if uses[folded(stem)] > 1:
            tag = hashlib.sha256(file_name.encode()).hexdigest()[:10]
            while folded(name) in uses:
                name += f"-{tag}"
            uses[folded(name)] = 1
        names.append(f"{name}.png")
    return names


def _size(image: _Image, folder: Path, pixel_file: str) -> tuple[int, int]:
    if not image.width or not image.height or min(image.width, image.height) < 0:
        height, width = read_image(folder / pixel_file).shape[:2]
        return width, height
    try:
        check_size(image.width, image.height)
    except TurbgenError as error:
        raise TurbgenError(f"{pixel_file}: {error}. Cut it into tiles.") from error
    return image.width, image.height


def _video_id(image: _Image, file_name: str) -> str | None:
    video = image.video_id
    if video is None and isinstance(image.extra_info, dict):
        video = image.extra_info.get("video_id")
    return flir_video(file_name) if video is None else str(video)


def _credit(info: Any, licenses: list[Any], flir: str | None, file_name: str) -> tuple[str, str]:
    """The source's title and terms."""
    description = info.get("description") if isinstance(info, dict) else None
    title = " ".join(str(description or "").split())
    # The demo scenes borrow FLIR's layout, and none of its terms.
    if not title.startswith("turbgen demo") and (flir or flir_video(file_name)):
        return flir or title or "FLIR ADAS v2", FLIR_TERMS
    named = [entry for entry in licenses if isinstance(entry, dict) and entry.get("name")]
    stated = "; ".join(dict.fromkeys(re.sub(r"\s+", " ", str(entry["name"])) for entry in named))
    return title or "a COCO dataset", (
        f"The source's annotation file states these terms: {stated}."
        if stated
        else "The source's annotation file states no terms. Ask its owner before passing frames on."
    )
