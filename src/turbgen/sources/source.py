"""A dataset on disk, and the frames that each kind of set takes from it."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from turbgen.errors import TurbgenError, some_of
from turbgen.sources.dataset import LATEST_READING, SECOND_READING, THIRD_READING, Dataset
from turbgen.sources.dataset_rules import read_dataset, video_of
from turbgen.sources.formats import find_dataset
from turbgen.sources.formats.coco import CocoFile
from turbgen.sources.listing import Location, Splits
from turbgen.sources.names import video_key
from turbgen.sources.pooled import pooled
from turbgen.sources.unused_files import account_for_files


@dataclass(frozen=True)
class Source:
    """A dataset in a known layout at ``root``, or any COCO file with its folder of images.

    ``classes`` are by default person and car in FLIR's layouts, and all of them elsewhere.
    ``radiometric`` reads FLIR's 16-bit TIFFs in place of its JPEGs.
    """

    root: Path = Path("FLIR_ADAS_v2")
    annotations: Path | None = None
    images: Path | None = None
    classes: Sequence[str] | None = None
    radiometric: bool = False
    reading: int = LATEST_READING

    def splits(self) -> Splits:
        if self.annotations is None:
            if self.images is not None:
                raise TurbgenError("--images needs --annotations, the COCO file that lists them.")
            return find_dataset(Path(self.root), self.reading)
        annotations = Path(self.annotations)
        images = Path(self.images or annotations.parent)
        if not annotations.is_file():
            raise TurbgenError(f"There is no file {annotations}. Check --annotations.")
        if not images.is_dir():
            raise TurbgenError(f"There is no folder {images}. Check --images.")
        return Splits.unsplit(CocoFile(annotations=annotations, images=images))

    def locate(self, split: Literal["train", "test"]) -> Location:
        """A source with no test split is tested on its val split, as FLIR was in the study."""
        splits = self.splits()
        named = [splits.train] if split == "train" else [splits.test, splits.val]
        if found := [at for at in named if at and at in splits.present]:
            return found[0]
        missing = f"{named[-1].annotations} is missing" if named[-1] else f"{self.root} has none"
        raise TurbgenError(
            f"The {split} sets need a {split} split, and {missing}. Complete the dataset, or split "
            f"what is there three ways with --test-share, as in:\n{self.commands_to_split()}"
        )

    def read(self, split: Literal["train", "test"]) -> Dataset:
        """The whole of the source's training split, or of the split that is tested on."""
        return self._read(self.locate(split))

    def read_own_validation(self) -> Dataset | None:
        """The source's validation split, if it has one besides the split that is tested on."""
        splits = self.splits()
        has_both = splits.val in splits.present and splits.test in splits.present
        return self._read(splits.val) if splits.val and has_both else None

    def read_all(self) -> Dataset:
        """The frames of every split together."""
        return self._read(pooled(self.splits().present), is_pooled=True)

    def frame_rate(self) -> float | None:
        """The highest of its videos', if it is video that states them."""
        return max((fps for at in self.splits().present for fps in at.frame_rates()), default=None)

    def refuse_shared_videos(self) -> None:
        """Frames of one video are near copies, so a source that spreads one over splits leaks."""
        if len(present := self.splits().present) < 2:
            return
        seen: dict[str, Location] = {}
        for at in present:
            videos = set()
            with suppress(TurbgenError):  # It is reported if its frames are wanted.
                names = ((image, image.file_name) for image in at.read(labels=False).images)
                videos = {key for i, name in names if (key := video_key(video_of(i, name), name))}
            if shared := sorted(videos & seen.keys()):
                raise TurbgenError(
                    f"{seen[shared[0]].annotations} and {at.annotations} both hold frames of video "
                    f"{some_of(shared, 3)}, so scores would be inflated. Split the source by video "
                    f"again with --test-share, as in:\n{self.commands_to_split()}"
                )
            seen |= dict.fromkeys(videos, at)

    def commands_to_split(self, out: Path = Path("datasets")) -> str:
        """Two lines for a message, which make disjoint sets in a new folder beside ``out``."""
        given = {"--annotations": self.annotations, "--images": self.images}
        given = given if self.annotations else {"--source": self.root}
        given["--out"] = Path(f"{out.resolve() if out.name in ('', '..') else out}-split")
        options = shlex.join(str(word) for pair in given.items() if pair[1] for word in pair)
        return "\n".join(
            f"  turbgen {command} {options} --test-share 0.2"
            for command in ("make-train", "make-test")
        )

    def _read(self, at: Location, *, is_pooled: bool = False) -> Dataset:
        listing = at.read()
        dataset = read_dataset(
            at, self.classes, radiometric=self.radiometric, reading=self.reading, listing=listing
        )
        if self.reading < THIRD_READING or at.images.is_file():
            return dataset
        splits = self.splits()
        notes = account_for_files(
            splits, at, listing, is_pooled=is_pooled, radiometric=self.radiometric
        )
        dataset.notes.extend(notes)
        with suppress(TurbgenError):
            if replace(self, reading=SECOND_READING).splits() == splits:
                return dataset
        # Earlier rules find other splits or classes here, or none.
        return replace(dataset, reading=max(dataset.reading, THIRD_READING))
