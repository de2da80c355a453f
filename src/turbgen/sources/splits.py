"""Divides one list of frames into train and val, and on request test."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from turbgen.errors import TurbgenError, counted, some_of
from turbgen.sources.dataset import Dataset, SourceFrame
from turbgen.sources.groups import Grouping, Groups, SplitBy
from turbgen.sources.names import video_key

VALIDATION_SHARE = 0.1

_FAIR = 2.0
"""A class's share of held-out boxes is fair within this factor of the share that was asked for."""
_MOST_MOVES, _MOST_GROUPS_TO_SWAP = 100, 150
# With more classes than this, the least fair of them draw up a short list of moves.
_MOST_CLASSES, _SHORT_LIST = 16, 200
_MOST_UNUSED = 0.5
_ALL = slice(None)


@dataclass(frozen=True, kw_only=True)
class SplitRule:
    by: SplitBy = "video"
    seed: int = 0
    test_share: float | None = None
    placed_frames: Mapping[str, str] = field(default_factory=dict)
    """By file name, the split that earlier sets gave a frame. It stays there."""
    placed_videos: Mapping[str, str] = field(default_factory=dict)

    def placed(self, frame: SourceFrame) -> str | None:
        video = video_key(frame.video_id, frame.file_name) if self.by == "video" else None
        return self.placed_frames.get(frame.file_name) or self.placed_videos.get(video or "")


class _Class(msgspec.Struct, gc=False):
    category_id: int
    iscrowd: int


_decode_classes = msgspec.json.Decoder(list[_Class]).decode


def split_dataset(dataset: Dataset, rule: SplitRule) -> dict[str, Dataset]:
    """The frames of each split, in the order given."""
    shares = {"val": VALIDATION_SHARE}
    if rule.test_share:
        shares = {"test": rule.test_share, "val": VALIDATION_SHARE * (1 - rule.test_share)}
    sides = {f.file_name: side for f in dataset.frames if (side := rule.placed(f))}
    notes = list(dataset.notes)
    if len(sides) < len(dataset.frames) or set(sides.values()) != {"train", *shares}:
        grouping = Grouping(dataset, rule.by)
        groups = grouping.groups(shares.values())
        _refuse_too_few(groups, len(shares) + 1, rule.by)
        # Sets cut short by --limit place only some frames, and must not sway the rest.
        chosen = _sides(groups, shares, rule, {}, len(dataset.categories))
        if sides.items() - chosen.items():
            chosen = _sides(groups, shares, rule, sides, len(dataset.categories)) | sides
        unused, alike = grouping.too_close(chosen)
        unused -= sides.keys()
        sides = {name: side for name, side in chosen.items() if name not in unused}
        if len(unused) > _MOST_UNUSED * len(dataset.frames):
            raise TurbgenError(
                f"{dataset.annotations} shows one view throughout: {len(unused):,} of its "
                f"{len(dataset.frames):,} frames are near copies of those that would be held out. "
                "Add other views, or put separate recordings in train, val and test folders. Or "
                "use --split-by frame, whose scores will be too good."
            )
        if alike:
            notes.append(
                "There are too few views to keep each on one side. Videos stay whole, but "
                f"held-out frames show the view of {some_of(sorted(alike))}, so their scores "
                "say little of other places."
            )
        if unused:
            notes.append(
                f"{dataset.annotations} names no videos, and the split cuts through a scene. It "
                f"leaves out {counted(len(unused), 'frame')} too like those on the other side."
            )
    frames = {
        split: [frame for frame in dataset.frames if sides.get(frame.file_name) == split]
        for split in ("train", *shares)
    }
    if empty := [split for split in frames if not frames[split]]:
        raise TurbgenError(
            f"No frame is left for {empty[0]}: the sets in this folder already use them all "
            "otherwise. Choose another folder."
        )
    for split, share in shares.items():
        notes += _unfair_classes(dataset, frames[split], split, share, rule.by)
    return {split: replace(dataset, frames=frames[split], notes=notes) for split in frames}


def _refuse_too_few(groups: Groups, splits: int, by: SplitBy) -> None:
    if len(groups) >= splits:
        return
    parts = "train, val and test" if splits == 3 else "train and val"
    if by == "video" and any(name.startswith("video/") for name in groups):
        raise TurbgenError(
            f"The frames come from only {counted(len(groups), 'video')} (those that share a frame "
            f"count as one): too few to keep {parts} apart. "
            "Add footage, or use --split-by frame, whose scores will be too good."
        )
    raise TurbgenError(
        f"There are too few different frames for {parts}: {len(groups)}. Add some more."
    )


def _sides(
    groups: Groups, shares: dict[str, float], rule: SplitRule, placed: dict[str, str], classes: int
) -> dict[str, str]:
    """Each frame's split. A group with frames that are ``placed`` joins them."""
    order = sorted(groups, key=lambda name: hashlib.sha256(f"{rule.seed}/{name}".encode()).digest())
    amounts = np.array([_amounts(groups[name], classes) for name in order])
    sides = np.full(len(order), "", object)
    for index, name in enumerate(order):
        if votes := Counter(placed[f.file_name] for f in groups[name] if f.file_name in placed):
            sides[index] = votes.most_common(1)[0][0]
    for number, (split, share) in enumerate(shares.items()):
        still_empty = {"train", *list(shares)[number + 1 :]} - set(sides)
        free = sides == ""
        most = free.sum() - len(still_empty)
        held = _first_groups(amounts[:, 0], sides == split, free, share, most)
        if rule.by == "video":
            held = _made_fair(amounts, held, free, share, most)
        sides[held] = split
    return {
        frame.file_name: side or "train"
        for name, side in zip(order, sides, strict=True)
        for frame in groups[name]
    }


def _amounts(frames: list[SourceFrame], classes: int) -> np.ndarray:
    """The number of frames, and then of each class's boxes."""
    ids = [c.category_id for f in frames for c in _decode_classes(f.labels) if not c.iscrowd]
    return np.bincount([0] * len(frames) + ids, minlength=classes + 1)


def _first_groups(
    sizes: np.ndarray, held: np.ndarray, free: np.ndarray, share: float, most: int
) -> np.ndarray:
    """Take groups until they reach ``share``, passing over any that would go a fifth beyond it."""
    held, count, total = held.copy(), int(sizes[held].sum()), int(sizes.sum())
    wanted = int(share * total + 0.5)
    # Among stills there is no need to go beyond it.
    limit = wanted if np.sum(free & (sizes == 1)) >= wanted else 1.2 * share * total + 1e-9
    for index in np.flatnonzero(free):
        if count >= wanted or most < 1:
            break
        if sizes[index] == 1 or count + sizes[index] <= limit:
            held[index], count, most = True, count + sizes[index], most - 1
    if not held.any() and most > 0:
        held[np.where(free, sizes, total + 1).argmin()] = True
    return held


def _made_fair(
    amounts: np.ndarray, held: np.ndarray, free: np.ndarray, share: float, most: int
) -> np.ndarray:
    """Add, remove or swap groups for as long as that gives the classes fairer shares."""
    # A class that lies in one group is on one side whatever is done.
    amounts = amounts[:, np.count_nonzero(amounts, axis=0) > 1]
    wanted = share * amounts.sum(axis=0)
    leeway = np.log([1.2] + [_FAIR] * (len(wanted) - 1))

    def misses(taken: np.ndarray, of: np.ndarray | slice = _ALL) -> np.ndarray:
        factor = np.abs(np.log((taken + 0.5) / (wanted[of] + 0.5)))
        # However few its boxes, a class with none here goes unjudged.
        return np.maximum(factor - leeway[of], 0) ** 2 + (taken == 0) / 4

    held, movable = held.copy(), np.flatnonzero(free)[: 10 * _MOST_GROUPS_TO_SWAP]
    if not movable.size or not misses(amounts[held].sum(axis=0))[1:].any():
        return held
    moves = [(index, index) for index in movable]
    few = movable[:_MOST_GROUPS_TO_SWAP]
    pairs = np.array(moves + [(a, b) for a in few for b in few if a < b])

    def costs_of(pairs: np.ndarray, of: np.ndarray | slice = _ALL) -> np.ndarray:
        sign, (first, second), some = np.where(held, -1, 1), pairs.T, amounts[:, of]
        one, other = sign[first], sign[second] * (first != second)
        after = taken[of] + one[:, None] * some[first] + other[:, None] * some[second]
        is_allowed = (after[:, 0] > 0) & ((held & free).sum() + one + other <= most)
        return np.where(is_allowed, misses(after, of).sum(axis=1), np.inf).round(9)

    for _ in range(_MOST_MOVES):
        taken, tried = amounts[held].sum(axis=0), pairs
        if len(wanted) > 1 + _MOST_CLASSES:
            worst = 1 + np.argsort(-misses(taken)[1:], kind="stable")[:_MOST_CLASSES]
            tried = pairs[costs_of(pairs, np.append(0, worst)).argsort(kind="stable")[:_SHORT_LIST]]
        costs = costs_of(tried)
        if costs[best := costs.argmin()] >= misses(taken).sum().round(9):
            break
        held[np.unique(tried[best])] ^= True
    return held


def _unfair_classes(
    dataset: Dataset, held: list[SourceFrame], split: str, share: float, by: SplitBy
) -> list[str]:
    whole, part = (_amounts(frames, len(dataset.classes))[1:] for frames in (dataset.frames, held))
    short = [
        f"{some:,} of {every:,} {name}"
        for name, some, every in zip(dataset.classes, part, whole, strict=True)
        if every and (some == 0 or (some + 0.5) * _FAIR < share * every + 0.5)
    ]
    cause = "No choice of whole videos was found to do better" if by == "video" else "By chance"
    return [f"{cause}: {split} has only {some_of(short, 8)} boxes."] if short else []
