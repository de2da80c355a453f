"""A dataset on disk, and the frames that each kind of set takes from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from turbgen.errors import TurbgenError
from turbgen.sources.coco import STUDY_CLASSES, read_coco
from turbgen.sources.dataset import Dataset
from turbgen.sources.layouts import Location, find_split, own_validation
from turbgen.sources.splits import SplitBy, split_frames


@dataclass(frozen=True)
class Source:
    """A dataset in a known layout under ``root``, or any COCO file with its folder of images.

    ``radiometric`` reads FLIR's 16-bit TIFFs in place of its JPEGs.
    """

    root: Path = Path("FLIR_ADAS_v2")
    annotations: Path | None = None
    images: Path | None = None
    classes: Sequence[str] = STUDY_CLASSES
    radiometric: bool = False

    def locate(self, split: Literal["train", "test"]) -> Location:
        if self.annotations is None:
            if self.images is not None:
                raise TurbgenError("--images needs --annotations, the COCO file that lists them.")
            return find_split(Path(self.root), split)
        annotations = Path(self.annotations)
        images = Path(self.images or annotations.parent)
        if not annotations.is_file():
            raise TurbgenError(f"There is no file {annotations}. Check --annotations.")
        if not images.is_dir():
            raise TurbgenError(f"There is no folder {images}. Check --images.")
        return Location(annotations=annotations, images=images)

    def read(self, split: Literal["train", "test"]) -> Dataset:
        """The whole of the source's training split, or of the split that is tested on."""
        return self._read(self.locate(split))

    def read_own_validation(self) -> Dataset | None:
        """The source's validation split, if it has one besides the split that is tested on."""
        location = None if self.annotations else own_validation(self.locate("train"))
        return self._read(location) if location else None

    def read_train_and_val(self, by: SplitBy, seed: int) -> tuple[Dataset, Dataset, bool]:
        """The training frames, the validation frames, and whether the source itself split them."""
        whole = self.read("train")
        if val := self.read_own_validation():
            val.notes.append(
                f"{val.annotations} is the source's own validation split. It is used as it is, "
                "whatever --split-by and --split-seed say."
            )
            return whole, val, True
        if by == "video" and any(frame.video_id is None for frame in whole.frames):
            whole.notes.append(
                f"{whole.annotations} does not name each frame's video, so runs of consecutive "
                "file names are held out for validation in place of videos."
            )
        train_frames, val_frames = split_frames(whole.frames, by, seed)
        return replace(whole, frames=train_frames), replace(whole, frames=val_frames), False

    def _read(self, at: Location) -> Dataset:
        return read_coco(
            at.annotations, at.images, self.classes, radiometric=self.radiometric, flir=at.flir
        )
