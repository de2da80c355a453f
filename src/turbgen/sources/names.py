"""What file names say: where an image is, its order, its video, and its name in a set."""

import hashlib
import posixpath
import re
from collections import Counter
from pathlib import Path

from turbgen.errors import TurbgenError
from turbgen.files import folded, stays_inside

_NUMBER = re.compile(r"(\d{1,18})", re.ASCII)
_FLIR_FRAME = re.compile(r"video-([^/]+?)-frame-(\d{6})-")


def name_inside(folder: Path, given: str) -> str:
    """``given`` as a path within ``folder``. One from elsewhere is found by how it ends."""
    name = posixpath.normpath(given.replace("\\", "/"))
    if stays_inside(name):
        return name
    parts = name.split("/")
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    fits = [ending for ending in endings if stays_inside(ending) and (folder / ending).is_file()]
    if len(fits) != 1:
        found = f"both {fits[0]} and {fits[1]} there fit" if fits else "no file there fits"
        raise TurbgenError(
            f"file_name {given!r} leaves the images folder {folder}, and {found} its end. "
            "Check --images, or make the name relative to that folder."
        )
    return fits[0]


def natural_order(name: str) -> list[str | int]:
    """A sort key by which frame_2 comes before frame_10."""
    return [int(part) if index % 2 else part for index, part in enumerate(_NUMBER.split(name))]


def original_of(name: str) -> str:
    """Roboflow's augmented copies of an image differ only after ".rf."."""
    return name.partition(".rf.")[0]


def flir_video(name: str) -> str | None:
    """The video in an ADAS v2 file name, which survives export through other tools."""
    match = _FLIR_FRAME.search(name)
    return match[1] if match else None


def number_in_name(name: str) -> int:
    if match := _FLIR_FRAME.search(name):
        return int(match[2])
    stem = posixpath.splitext(posixpath.basename(original_of(name)))[0]
    return int(["0", *_NUMBER.findall(stem)][-1])


def video_key(video_id: str | None, name: str) -> str | None:
    """Equal for frames of one video, in any two files. None if that cannot be told.

    Each file numbers its videos from 1, so a number counts only with a name such as seq3/01.jpg.
    """
    if video_id is None or not video_id.isdigit():
        return video_id
    sequence = "".join(_NUMBER.split(posixpath.splitext(original_of(name))[0])[:-2])
    return f"{video_id} ({sequence})" if _NUMBER.search(sequence) else None


def output_names(file_names: list[str]) -> list[str]:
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
