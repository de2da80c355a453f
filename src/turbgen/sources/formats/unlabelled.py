"""Frames with no labels: a folder of images, or a video file."""

from dataclasses import dataclass
from pathlib import Path

from turbgen.files import sha256_of_file
from turbgen.footage.video import VIDEO_SUFFIXES, Video
from turbgen.sources.formats.folders import files_under, frames_under, is_image, may_hold_labels
from turbgen.sources.listing import ListedImage, Listing, Location, Splits
from turbgen.sources.names import natural_order
from turbgen.sources.video_frames import frame_name


@dataclass(frozen=True, kw_only=True)
class ImageFolder(Location):
    def read(self, *, labels: bool = True) -> Listing:
        names = sorted(frames_under(self.images, self.reading), key=natural_order)
        images = [ListedImage(id=place, file_name=name) for place, name in enumerate(names, 1)]
        return Listing(images=images, categories=[], annotations=[], kind="a folder of images")


@dataclass(frozen=True, kw_only=True)
class VideoFile(Location):
    def read(self, *, labels: bool = True) -> Listing:
        video = Video.open(self.images)
        height, width = next(video.frames()).shape[:2]
        # Not by its name, which a copy need not keep.
        video_id = f"video-{sha256_of_file(video.path)[:12]}"
        about = {"fps": round(float(video.fps), 3)} if video.fps else None
        images = [
            ListedImage(n, frame_name(n), width, height, video_id, frame_id=n, extra_info=about)
            for n in range(1, video.count + 1)
        ]
        return Listing(images=images, categories=[], annotations=[], kind="a video file")

    def frame_rates(self) -> list[float]:
        fps = Video.open(self.images).fps
        return [round(float(fps), 3)] if fps else []


def find(path: Path, reading: int) -> Splits | None:
    if path.is_file():
        is_video = path.suffix.lower() in VIDEO_SUFFIXES
        return Splits.unsplit(VideoFile(annotations=path, images=path)) if is_video else None
    has_images = any(map(is_image, files_under(path)))
    if not has_images or possible_labels(path):
        return None
    return Splits.unsplit(ImageFolder(annotations=path, images=path, reading=reading))


def possible_labels(folder: Path) -> str | None:
    """A file that may label the images. Sets made without it would quietly have no boxes."""
    return next(filter(may_hold_labels, files_under(folder)), None)
