"""Checks and cleans what any format lists, into a ``Dataset``."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from turbgen.errors import TurbgenError, some_of
from turbgen.files import folded
from turbgen.labels.label import class_key, encode_labels
from turbgen.sources import tiff
from turbgen.sources.classes import choose_classes
from turbgen.sources.dataset import (
    FIRST_READING,
    LATEST_READING,
    SECOND_READING,
    THIRD_READING,
    Dataset,
    SourceFrame,
)
from turbgen.sources.flir import FLIR_TERMS, STUDY_CLASSES, flir_pixel_file, flir_release
from turbgen.sources.images import image_size, reading_for
from turbgen.sources.labels import LabelRules
from turbgen.sources.listing import Annotation, Id, ListedImage, Listing, Location, id_key
from turbgen.sources.names import flir_video, name_inside, output_names

_UNDECODED = re.compile("[\udc80-\udcff]")


def read_dataset(
    at: Location,
    classes: Sequence[str] | None = None,
    *,
    radiometric: bool = False,
    reading: int = LATEST_READING,
    listing: Listing | None = None,
) -> Dataset:
    """The frames of ``at`` with the labels of ``classes``: names, ``["all"]``, or by default all
    but in FLIR's layouts, where they are the study's. ``listing`` is ``at``'s, if it was read."""
    listing = listing or at.read()
    try:
        if not listing.images:
            raise TurbgenError("it lists no images. Check that it is the right file.")
        if classes is None:
            classes = STUDY_CLASSES if at.flir else ["all"]
        for annotation in listing.annotations:
            annotation.category_id = id_key(annotation.category_id)
        uses = Counter(annotation.category_id for annotation in listing.annotations)
        chosen = choose_classes(listing.categories, classes, uses, reading)
        is_amodal = listing.is_amodal and reading >= THIRD_READING
        rules = LabelRules(chosen, masks=not at.flir, reading=reading, is_amodal=is_amodal)
        by_image, notes = _group_by_image(listing, rules)
        frames = _frames(listing.images, by_image, rules, at, radiometric)
    except TurbgenError as error:
        raise TurbgenError(f"{at.annotations}: {error}") from error
    reads_as_at_first = reading == FIRST_READING or (
        not rules.used_later_rule
        and all(class_key(each.name) == folded(each.name.strip()) for each in listing.categories)
        and all(frame.frame_id is None for frame in frames)
    )
    needed = max(FIRST_READING if reads_as_at_first else SECOND_READING, listing.reading)
    needed = max(needed, _reading_for_pixels(at, frames, reading))
    if is_amodal and any(frame.clipped for frame in frames):
        needed = max(needed, THIRD_READING)
    title, terms = _credit(listing, at.flir, frames)
    return Dataset(
        annotations=at.annotations,
        images=at.images,
        frames=frames,
        categories=chosen.categories,
        class_ids=chosen.new_ids,
        licenses=listing.licenses,
        title=title,
        terms=terms,
        reading=min(needed, reading),
        notes=[f"{at.annotations}: {note}" for note in (*listing.notes, *notes)],
    )


def _reading_for_pixels(at: Location, frames: list[SourceFrame], reading: int) -> int:
    needed = FIRST_READING
    for frame in frames if reading > FIRST_READING else ():
        # Only a TIFF needs more than the second, and its name tells without opening it.
        if needed == FIRST_READING or frame.pixel_file.lower().endswith(tiff.SUFFIXES):
            needed = max(needed, reading_for(f"{at.images}/{frame.pixel_file}"))
    return needed


def video_of(image: ListedImage, file_name: str) -> str | None:
    video = image.video_id
    if video is None and isinstance(image.extra_info, dict):
        video = image.extra_info.get("video_id")
    return flir_video(file_name) if video is None else str(video)


def _group_by_image(
    listing: Listing, rules: LabelRules
) -> tuple[dict[Id, list[Annotation]], list[str]]:
    known = Counter(id_key(image.id) for image in listing.images)
    if len(known) < len(listing.images):
        repeated = [key for key, count in known.items() if count > 1]
        raise TurbgenError(f"several images have id {some_of(repeated)}. Give each its own.")
    by_image = defaultdict(list)
    for annotation in listing.annotations:
        by_image[id_key(annotation.image_id)].append(annotation)
    wanted = [a for a in listing.annotations if a.category_id in rules.classes.new_ids]
    if not wanted:
        return by_image, [
            f"it has no {'boxes of the wanted classes' if listing.categories else 'labels'}."
        ]
    strays = Counter(key for a in wanted if (key := id_key(a.image_id)) not in known)
    ids = some_of(list(strays))
    if strays.total() == len(wanted):
        raise TurbgenError(
            f"no annotation's image_id ({ids}) is the id of an image. Make them match."
        )
    if all(a.bbox and 0 < max(a.bbox) <= 1 for a in wanted):
        raise TurbgenError("every bbox lies between 0 and 1. COCO's are in pixels: scale them.")
    note = f"ignored {strays.total()} annotations of images that it does not list (id {ids})."
    return by_image, [note] if strays else []


def _frames(
    listed: list[ListedImage],
    by_image: dict[Id, list[Annotation]],
    rules: LabelRules,
    at: Location,
    radiometric: bool,
) -> list[SourceFrame]:
    by_name: dict[str, ListedImage] = {}
    for image in listed:
        if not image.file_name:
            raise TurbgenError(f'image {image.id} has no "file_name". Give it one.')
        file_name = name_inside(at.images, image.file_name)
        if _UNDECODED.search(file_name):
            raise TurbgenError(f"the name {file_name!r} is not UTF-8. Rename the file.")
        if by_name.setdefault(file_name, image) is not image:
            raise TurbgenError(f"it lists {file_name} twice. Keep one entry for each file.")
    file_names = sorted(by_name)
    # pycocotools and most trainers need whole numbers as ids.
    numbered = all(isinstance(id_key(image.id), int) for image in listed)
    frames = []
    for index, (file_name, name) in enumerate(
        zip(file_names, output_names(file_names), strict=True), 1
    ):
        image = by_name[file_name]
        key = id_key(image.id)
        pixel_file = flir_pixel_file(file_name, radiometric)
        width, height = image.width or 0, image.height or 0
        if min(width, height) < 1:
            width, height = image_size(at.images / pixel_file, rules.reading)
        cleaned = rules.clean(by_image.pop(key, []), width, height)
        frames.append(
            SourceFrame(
                file_name=file_name,
                pixel_file=pixel_file,
                name=name,
                id=int(key) if numbered else index,
                width=width,
                height=height,
                video_id=video_of(image, file_name),
                frame_id=_frame_id(image) if rules.reading > FIRST_READING else None,
                license=image.license if isinstance(image.license, int) else None,
                extra_info=image.extra_info or None,
                labels=encode_labels(cleaned.labels),
                clipped=cleaned.clipped,
                dropped=cleaned.dropped,
                left_out=cleaned.left_out,
                repeated=cleaned.repeated,
            )
        )
    return frames


def _frame_id(image: ListedImage) -> int | None:
    number = id_key(image.frame_id) if isinstance(image.frame_id, Id) else None
    return number if isinstance(number, int) and 0 <= number < 2**53 else None


def _credit(listing: Listing, flir: str | None, frames: list[SourceFrame]) -> tuple[str, str]:
    """The source's title and terms."""
    title = listing.title
    # The demo scenes borrow FLIR's layout, and none of its terms.
    release = flir or next(filter(None, (flir_release(f.file_name) for f in frames)), None)
    if release and "turbgen demo" not in title:
        return flir or title or release, FLIR_TERMS
    named = [entry for entry in listing.licenses if isinstance(entry, dict) and entry.get("name")]
    stated = "; ".join(dict.fromkeys(re.sub(r"\s+", " ", str(entry["name"])) for entry in named))
    speaker = "The source's annotation file" if listing.categories else "The source"
    return title or listing.kind, (
        f"The source's annotation file states these terms: {stated}."
        if stated
        else f"{speaker} states no terms. Ask its owner before passing frames on."
    )
