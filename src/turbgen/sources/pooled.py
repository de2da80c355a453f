"""A dataset's splits as one list of frames, to be split anew."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from turbgen.errors import TurbgenError
from turbgen.labels.label import class_key
from turbgen.sources.classes import refuse_shifted_ids
from turbgen.sources.dataset_rules import video_of
from turbgen.sources.listing import Id, Listing, Location, id_key
from turbgen.sources.names import name_inside, video_key


@dataclass(frozen=True, kw_only=True)
class _Pooled(Location):
    parts: tuple[Location, ...]

    def read(self, *, labels: bool = True) -> Listing:
        first, *others = listings = [part.read(labels=labels) for part in self.parts]
        ids = {class_key(category.name): id_key(category.id) for category in first.categories}
        for index, (part, listing) in enumerate(zip(self.parts, listings, strict=True)):
            _check_class_ids(part, listing)
            folder = Path(os.path.relpath(part.images, self.images))
            for image in listing.images:
                name = name_inside(part.images, image.file_name)
                image.id, image.file_name = (
                    f"{index}/{id_key(image.id)}",
                    (folder / name).as_posix(),
                )
                if (video := video_of(image, name)) is not None:
                    image.video_id = video_key(video, name) or f"{index}/{video}"
            new_ids: dict[Id, Id] = {}
            for category in listing.categories:
                old = id_key(category.id)
                new_ids[old] = category.id = ids.setdefault(
                    class_key(category.name), f"{index}/{old}"
                )
            for annotation in listing.annotations:
                annotation.image_id = f"{index}/{id_key(annotation.image_id)}"
                old = id_key(annotation.category_id)
                annotation.category_id = new_ids.get(old, f"{index}/{old}")
        for listing in others:
            # A frame that two splits list is taken once, with the labels of the earlier.
            names = {image.file_name for image in first.images}
            again = {image.id for image in listing.images if image.file_name in names}
            first.notes += listing.notes
            first.label_files += listing.label_files
            first.reading = max(first.reading, listing.reading)
            first.images += [image for image in listing.images if image.id not in again]
            first.categories += listing.categories
            first.annotations += [a for a in listing.annotations if a.image_id not in again]
        return first


def _check_class_ids(part: Location, listing: Listing) -> None:
    """While they are still the part's own numbers."""
    uses = Counter(id_key(annotation.category_id) for annotation in listing.annotations)
    try:
        refuse_shifted_ids({id_key(category.id) for category in listing.categories}, uses)
    except TurbgenError as error:
        raise TurbgenError(f"{part.annotations}: {error}") from error


def pooled(parts: list[Location]) -> Location:
    """Frames are named from the folder that holds all the parts, and numbered anew."""
    if len(parts) == 1:
        return parts[0]
    root = Path(os.path.commonpath([part.images.absolute() for part in parts]))
    return _Pooled(annotations=root, images=root, flir=parts[0].flir, parts=tuple(parts))
