"""Frames that must stay on one side of a split: a video, a scene, or copies of one image."""

import bisect
import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache, cached_property
from itertools import accumulate, chain, compress, pairwise, product
from typing import TYPE_CHECKING, Literal

import numpy as np

from turbgen.files import sha256_of_each
from turbgen.sources.dataset import Dataset, SourceFrame
from turbgen.sources.formats.folders import split_named
from turbgen.sources.names import natural_order, original_of

if TYPE_CHECKING:
    from turbgen.sources.near_copies import NearCopies
    from turbgen.sources.scenes import Scenes

SplitBy = Literal["video", "frame"]
Groups = dict[str, list[SourceFrame]]

_WIDEST_GAP = 8
_SAMPLES = 8
"""So many frames of a named video are compared with the rest."""


class Grouping:
    def __init__(self, dataset: Dataset, by: SplitBy) -> None:
        self._folder, self._frames, self._by = f"{dataset.images}/", dataset.frames, by
        first_copy = {name: names[0] for names in self._copies for name in names}
        originals, unsplit = defaultdict(list), _names_before_splitting(dataset.frames)
        videos = defaultdict(list)
        for frame in dataset.frames if by == "video" else ():
            if frame.video_id is not None:
                videos[frame.video_id].append(frame)
            else:
                name = first_copy.get(frame.file_name, frame.file_name)
                originals[original_of(unsplit.get(name, name))].append(frame)
        self._names = sorted(originals, key=natural_order)
        self._unnamed = [originals[name] for name in self._names]
        """In order, the frames that name no video, each with its copies."""
        self._compared = [copies[0] for copies in self._unnamed]
        for frames in videos.values():
            frames.sort(key=lambda frame: natural_order(frame.file_name))
            places = np.unique(np.linspace(0, len(frames) - 1, _SAMPLES).round().astype(int))
            self._compared += [frames[place] for place in places]

    def groups(self, shares: Collection[float]) -> Groups:
        """By name, with enough small ones that each share of the frames can be held out."""
        groups: Groups = defaultdict(list)
        for frame in self._frames:
            if self._by == "frame":
                groups[original_of(frame.file_name)].append(frame)
            elif frame.video_id is not None:
                groups[f"video/{frame.video_id}"].append(frame)

        def with_runs(cuts: Iterable[int]) -> Groups:
            runs = {f"run/{a}": [*chain(*self._unnamed[a:b])] for a, b in pairwise(cuts)}
            return groups | runs

        by_name = with_runs(self._cuts(shares) if self._unnamed else [])
        # Names may mix clips that pixels tell apart, and one view may be all that videos show.
        starts = by_name, with_runs(range(len(self._unnamed) + 1))
        for count, start in product((len(self._compared), len(self._unnamed)), starts):
            whole = _joined(start, [*self._copies, *self._clips(count)])
            sizes = sorted(map(len, whole.values()))
            if len(sizes) > len(shares) and sum(sizes[:-1]) >= sum(shares) * sum(sizes) / 2:
                return whole
        # One long take is cut, and `too_close` leaves gaps.
        return _joined(by_name, self._copies)

    def too_close(self, sides: dict[str, str]) -> tuple[set[str], set[str]]:
        """Frames to leave unused beside a cut, and named videos whose view another side shares."""
        side_at = [sides[frame.file_name] for frame in self._compared]
        if not side_at:
            return set(), set()
        # Of two near copies, the one on the larger side goes.
        ranks = {side: rank for rank, (side, _) in enumerate(Counter(side_at).most_common())}
        near = self._near.beside_higher(np.array([ranks[side] for side in side_at]))
        close = {frame.file_name for copies in compress(self._unnamed, near) for frame in copies}
        videos = {str(f.video_id) for f in compress(self._compared, near) if f.video_id is not None}
        return close | self._beside_cuts(side_at[: len(self._unnamed)]), videos

    def _clips(self, count: int) -> list[list[str]]:
        """Among the first ``count`` of the frames that are compared."""
        clips = defaultdict(list)
        for place, frame in enumerate(self._compared[:count]):
            clips[self._near.clips[place]].append(frame.file_name)
        return list(clips.values())

    def _beside_cuts(self, side_at: list[str]) -> set[str]:
        most = min(_WIDEST_GAP, len(side_at) // 50)
        if not most or self._scenes.are_stills():
            return set()
        sizes, close = Counter(side_at), set()
        for cut in range(1, len(side_at)):
            if side_at[cut - 1] == side_at[cut]:
                continue
            # The gap comes out of the larger side.
            is_before = sizes[side_at[cut - 1]] > sizes[side_at[cut]]
            held, step = (cut, -1) if is_before else (cut - 1, 1)
            for index in range(held + step, held + step * (most + 1), step):
                is_same_side = 0 <= index < len(side_at) and side_at[index] == side_at[held + step]
                if not (is_same_side and self._scenes.are_alike(held, index)):
                    break
                close |= {frame.file_name for frame in self._unnamed[index]}
        return close

    @cached_property
    def _near(self) -> "NearCopies":
        from turbgen.sources.near_copies import NearCopies

        return NearCopies([self._folder + frame.pixel_file for frame in self._compared])

    @cached_property
    def _scenes(self) -> "Scenes":
        from turbgen.sources.scenes import Scenes

        return Scenes([self._folder + copies[0].pixel_file for copies in self._unnamed])

    def _cuts(self, shares: Collection[float]) -> list[int]:
        """Between folders, and then at the surest changes of scene until the shares fit."""
        count = len(self._unnamed)
        folders = [posixpath.dirname(name) for name in self._names]
        cuts = [0, *(at for at in range(1, count) if folders[at] != folders[at - 1]), count]

        def shares_fit() -> bool:
            lengths = [stop - start for start, stop in pairwise(cuts)]
            return len(lengths) > len(shares) and all(
                sum(n for n in lengths if n <= max(1.2 * share * count, 1))
                >= 0.8 * together * count
                for share, together in zip(sorted(shares), accumulate(sorted(shares)), strict=True)
            )

        if count < 2 or shares_fit():
            return cuts
        if self._scenes.are_stills():
            return list(range(count + 1))
        if len(cuts) - 1 > len(shares):  # Each folder may be a video, and they can fill the splits.
            return cuts
        for cut in self._scenes.cuts():
            if cut not in cuts:
                bisect.insort(cuts, cut)
            if shares_fit():
                break
        return cuts

    @cached_property
    def _copies(self) -> list[list[str]]:
        """Lists of frames whose files are the same. Only files of equal size are read."""
        by_size, by_content = defaultdict(list), defaultdict(list)
        for frame in self._frames:
            with suppress(OSError):
                by_size[os.stat(self._folder + frame.pixel_file).st_size].append(frame)  # noqa: PTH116
        alike = [f for size, frames in by_size.items() if size and len(frames) > 1 for f in frames]
        hashes = sha256_of_each([self._folder + frame.pixel_file for frame in alike])
        for frame, content in zip(alike, hashes, strict=True):
            by_content[content or frame.file_name].append(frame.file_name)
        return [names for names in by_content.values() if len(names) > 1]


def _joined(groups: Groups, together: list[list[str]]) -> Groups:
    """Each list of frames joins the groups that they are in, under the first of their names."""
    joined = {name: name for name in groups}

    def root(name: str) -> str:
        while joined[name] != name:
            name = joined[name]
        return name

    group_of = {frame.file_name: name for name, frames in groups.items() for frame in frames}
    for names in together:
        first, *others = sorted({root(group_of[name]) for name in names})
        joined.update(dict.fromkeys(others, first))
    merged: Groups = defaultdict(list)
    for name, frames in groups.items():
        merged[root(name)] += frames
    return merged


def _names_before_splitting(frames: list[SourceFrame]) -> dict[str, str]:
    """Without folders such as train/ and valid/, over which tools shuffle a video's frames.

    Empty if names would clash: each split then numbers its own frames.
    """

    @cache
    def unsplit(folder: str) -> str:
        return "".join(f"{part}/" for part in folder.split("/") if part and not split_named(part))

    names = {}
    for frame in frames:
        folder, _, base = frame.file_name.rpartition("/")
        names[frame.file_name] = unsplit(folder) + base
    return names if len(set(names.values())) == len(names) else {}
