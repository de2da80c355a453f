"""Finds the splits of a dataset on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from turbgen.errors import TurbgenError, some_of

Split = Literal["train", "val", "test"]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Where a family of datasets keeps things. The first of ``test`` that exists is used."""

    annotations: str
    train: str
    test: tuple[str, ...]
    flir: str | None = None


@dataclass(frozen=True, kw_only=True)
class Location:
    annotations: Path
    images: Path
    flir: str | None = None


LAYOUTS = (
    Layout(
        annotations="coco.json",
        train="images_thermal_train",
        test=("images_thermal_val",),
        flir="FLIR ADAS v2",
    ),
    Layout(
        annotations="thermal_annotations.json", train="train", test=("val",), flir="FLIR ADAS v1.3"
    ),
    Layout(annotations="_annotations.coco.json", train="train", test=("test", "valid")),
)
_OTHER_FLIR_FOLDERS = ("video", "images_rgb_")


def find_split(source: Path, split: Literal["train", "test"]) -> Location:
    """Look in ``source``: a dataset's folder, the folder above it, or one split's folder."""
    if not source.is_dir():
        raise TurbgenError(
            f"There is no folder {source}. Give the dataset's folder with --source or "
            "TURBGEN_SOURCE, or try synthetic scenes with `turbgen demo`."
        )
    for layout in LAYOUTS:
        if (source / layout.annotations).is_file():
            return _from_split_folder(source, layout, split)
    found = _datasets([source]) or _datasets([source / "FLIR_ADAS_v2"])
    found = found or _datasets(sorted(source.iterdir()))
    if len(found) > 1:
        raise TurbgenError(
            f"{source} holds several datasets: {some_of([root for root, _ in found])}. "
            "Give one of them as --source."
        )
    if not found:
        raise TurbgenError(
            f"{source} holds no dataset that turbgen knows: it looked for "
            + ", ".join(f"{layout.train}/{layout.annotations}" for layout in LAYOUTS)
            + ". For any other COCO dataset, use --annotations FILE --images DIR."
        )
    return _in_dataset(*found[0], split)


def own_validation(train: Location) -> Location | None:
    """The dataset's validation split, if it has one that does not serve as the test set."""
    root = train.images.parent
    for layout in LAYOUTS:
        if (train.images.name, train.annotations.name) == (layout.train, layout.annotations):
            held_out = _present(root, layout, layout.test)
            return held_out[1] if len(held_out) > 1 else None
    return None


def _datasets(roots: list[Path]) -> list[tuple[Path, Layout]]:
    return [
        (root, layout)
        for root in roots
        for layout in LAYOUTS
        if _present(root, layout, (layout.train, *layout.test))
    ]


def _present(root: Path, layout: Layout, names: tuple[str, ...]) -> list[Location]:
    found = []
    for name in names:
        annotations = root / name / layout.annotations
        try:
            if annotations.is_file():
                found.append(
                    Location(annotations=annotations, images=root / name, flir=layout.flir)
                )
        except PermissionError:  # Such as lost+found beside the dataset.
            continue
    return found


def _in_dataset(root: Path, layout: Layout, split: str) -> Location:
    names = (layout.train,) if split == "train" else layout.test
    if found := _present(root, layout, names):
        return found[0]
    raise TurbgenError(
        f"{root / names[-1] / layout.annotations} is missing, and the {split} sets are made from "
        "it. Complete the dataset, or name another file with --annotations FILE --images DIR."
    )


def _from_split_folder(folder: Path, layout: Layout, split: str) -> Location:
    real = folder.resolve()
    # Never train on the test split, or test on the training split: look beside it.
    if real.name in (layout.test if split == "train" else (layout.train,)):
        return _in_dataset(real.parent, layout, split)
    is_flir = real.name in (layout.train, *layout.test) or real.name.startswith(_OTHER_FLIR_FOLDERS)
    return Location(
        annotations=folder / layout.annotations,
        images=real if folder.name in ("", "..") else folder,
        flir=layout.flir if is_flir else None,
    )
