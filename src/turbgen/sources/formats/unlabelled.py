"""Frames with no labels: a folder of images, or a video file."""

from dataclasses import dataclass
from pathlib import Path

from turbgen.files import sha256_of_file
from turbgen.footage.video import Video, is_video_file
from turbgen.sources.dataset import FIRST_READING, THIRD_READING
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
        contents = video.contents
        one_by_one = video.stated_fps, list(range(video.count))
        by_times = video.fps, list(contents.timeline.numbers)
        # Earlier readings numbered the frames one by one, at the mean rate.
        follows_times = self.reading >= THIRD_READING
        fps, numbers = by_times if follows_times else one_by_one
        about = {"fps": round(float(fps), 3)} if fps else None
        images = [
            ListedImage(n, frame_name(n), width, height, video_id, number + 1, extra_info=about)
            for n, number in enumerate(numbers, 1)
        ]
        is_as_before = by_times == one_by_one and contents.is_as_before
        return Listing(
            images=images,
            categories=[],
            annotations=[],
            kind="a video file",
            reading=FIRST_READING if is_as_before else THIRD_READING,
            notes=list(contents.repairs) if follows_times else [],
        )

    def frame_rates(self) -> list[float]:
        fps = Video.open(self.images).fps
        return [round(float(fps), 3)] if fps else []


def find(path: Path, reading: int) -> Splits | None:
    if path.is_file():
        video = VideoFile(annotations=path, images=path, reading=reading)
        return Splits.unsplit(video) if is_video_file(path) else None
    has_images = any(map(is_image, files_under(path)))
    if not has_images or possible_labels(path):
        return None
    return Splits.unsplit(ImageFolder(annotations=path, images=path, reading=reading))


def possible_labels(folder: Path) -> str | None:
    """A file that may label the images. Sets made without it would quietly have no boxes."""
    return next(filter(may_hold_labels, files_under(folder)), None)
