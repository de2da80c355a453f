"""Finds a dataset from its path alone. A new format is one module, and its line in ``FORMATS``."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from turbgen.errors import TurbgenError, some_of
from turbgen.sources.dataset import LATEST_READING
from turbgen.sources.formats import unlabelled
from turbgen.sources.listing import Splits

# Module: what to call it. Each has ``find(path, reading)``. The first to give splits wins.
FORMATS = {
    "coco": "COCO (as FLIR, Roboflow, CVAT, Label Studio, turbgen and COCO itself lay it out)",
    "yolo": "YOLO",
    "voc": "Pascal VOC",
    "mot": "MOTChallenge",
}


def find_dataset(source: Path, reading: int = LATEST_READING) -> Splits:
    """``source`` is a dataset's file or folder, the folder above it, or one split's folder."""
    if not source.exists():
        raise TurbgenError(
            f"There is no folder or file {source}. Give the dataset with --source or "
            "TURBGEN_SOURCE, or try synthetic scenes with `turbgen demo`."
        )
    if itself := _find(source, reading):
        return itself
    found = {}
    if source.is_dir():
        flir = _split_datasets([source / "FLIR_ADAS_v2"], reading)
        found = flir or _split_datasets(source.iterdir(), reading)
    if len(found) > 1:
        raise TurbgenError(
            f"{source} holds several datasets: {some_of(sorted(found))}. "
            "Give one of them as --source."
        )
    if found:
        return found.popitem()[1]
    if frames := unlabelled.find(source, reading):
        return replace(frames, folder=source)
    labels = unlabelled.possible_labels(source)
    doubt = f" It is not taken for unlabelled images, as {labels} may be labels." if labels else ""
    raise TurbgenError(
        f"{source} holds no dataset that turbgen knows. It reads {'; '.join(FORMATS.values())}; "
        f"a folder of images; and a video file.{doubt} For a COCO file in any other layout, use "
        "--annotations FILE --images DIR."
    )


def _find(path: Path, reading: int) -> Splits | None:
    for name in FORMATS:
        splits: Splits | None = import_module(f"{__name__}.{name}").find(path, reading)
        if splits and splits.present:
            return replace(splits, folder=path if path.is_dir() else None)
    return None


def _split_datasets(paths: Iterable[Path], reading: int) -> dict[Path, Splits]:
    """A lone list of frames that lies beside others is too easily the wrong one."""
    found = {}
    for path in paths:
        with suppress(PermissionError):  # Such as lost+found.
            if path.is_dir() and (splits := _find(path, reading)) and not splits.is_unsplit:
                found[path] = splits
    return found
