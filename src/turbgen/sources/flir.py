"""What is particular to FLIR's thermal datasets: their classes, files and terms."""

import posixpath
import re

from turbgen.errors import TurbgenError
from turbgen.sources.names import flir_video

STUDY_CLASSES = ("person", "car")
FLIR_TERMS = (
    "Frames and labels are Teledyne FLIR's. Its terms are non-commercial and restrict passing "
    "them on, and that holds for frames rendered from them. Share manifest.json instead."
)

_RADIOMETRIC_FOLDERS = {"data": "analyticsData", "thermal_8_bit": "thermal_16_bit"}
_OLDER_FRAME = re.compile(r"(^|/)FLIR_(video_)?\d{5}[._]")


def flir_release(file_name: str) -> str | None:
    """The dataset that a frame's name gives away, in whatever format it has come."""
    if flir_video(file_name):
        return None if "-demo." in file_name else "FLIR ADAS v2"
    return "FLIR ADAS v1.3" if _OLDER_FRAME.search(file_name) else None


def flir_pixel_file(file_name: str, radiometric: bool) -> str:
    """The file with a frame's pixels: never the copy that has its boxes burnt in."""
    file_name = file_name.replace("Annotated_thermal_8_bit/", "thermal_8_bit/")
    if not radiometric:
        return file_name
    folder, base = posixpath.split(file_name)
    above, folder = posixpath.split(folder)
    if folder not in _RADIOMETRIC_FOLDERS:
        raise TurbgenError(
            f"--radiometric swaps FLIR's JPEGs for their TIFFs, but {file_name} is not in data/ or "
            "thermal_8_bit/. Leave it out: 16-bit files named by file_name are read as they are."
        )
    return posixpath.join(
        above, _RADIOMETRIC_FOLDERS[folder], posixpath.splitext(base)[0] + ".tiff"
    )
