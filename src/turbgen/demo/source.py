"""Writes procedural thermal street scenes as a dataset in FLIR ADAS v2's layout."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
from tqdm import tqdm

from turbgen.demo.canvas import HEIGHT_PX, WIDTH_PX
from turbgen.demo.street import Scene, Street
from turbgen.errors import TurbgenError
from turbgen.files import is_clutter, sha256_of_file

REVISION = 2
"""Raised whenever the scenes' pixels or labels change."""

TRAIN_VIDEOS, TEST_VIDEOS, FRAMES_PER_VIDEO = 20, 10, 4

_RECORD = "turbgen-demo.json"
_CATEGORY_IDS = {"person": 1, "bike": 2, "car": 3}
_TERMS = "Apache-2.0"


def demo_scene() -> Scene:
    """The frame that pictures show when the user names none."""
    return Street("val 0").frame(0)


def write_demo_source(
    folder: Path,
    *,
    train_videos: int = TRAIN_VIDEOS,
    test_videos: int = TEST_VIDEOS,
    frames_per_video: int = FRAMES_PER_VIDEO,
    progress: bool = False,
    overwrite: bool = False,
) -> Path:
    """Draw the scenes into ``folder``, which then serves as ``--source``, and return it.

    Does nothing if they are already there, and restores them if some are missing. A folder that
    holds anything else is refused. A frame is the same whatever the counts. Scenes that an earlier
    release drew are kept, and those of other counts refused, unless ``overwrite`` is set.
    """
    counts = {"train": train_videos, "val": test_videos}
    if min(train_videos, test_videos, frames_per_video) < 1:
        raise TurbgenError(
            "The demo needs at least one video in each split, of at least one frame."
        )
    folder = Path(folder)
    request = {"revision": REVISION, "videos": counts, "frames_per_video": frames_per_video}
    record, found = _read_record(folder), {}
    for name, sha256 in _hash_files(folder):
        if record["files"].get(name) != sha256:
            raise TurbgenError(
                f"{folder} holds {name}, which turbgen did not draw or which has been changed "
                "since. Move the folder away, or choose another with --out."
            )
        found[name] = sha256
    drawn = record["request"] or request
    if drawn | {"revision": REVISION} != request and not overwrite:
        # Sets may have been rendered from them.
        raise TurbgenError(
            f"{folder} holds other scenes: {drawn}, where this run asks for {request}. "
            "Choose another folder with --out, or add --overwrite to draw them anew."
        )
    if found and found == record["files"] and (drawn == request or not overwrite):
        return folder

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".turbgen-demo-", dir=folder.parent) as scratch:
        staged = Path(scratch, "new")
        total = (train_videos + test_videos) * frames_per_video
        with tqdm(
            total=total, desc="scenes", unit="frame", disable=None if progress else True
        ) as bar:
            for split, videos in counts.items():
                _write_split(staged, split, videos, frames_per_video, bar)
        record = {"request": request, "files": dict(_hash_files(staged))}
        (staged / _RECORD).write_text(json.dumps(record, indent=1), encoding="utf-8")
        target = folder.resolve()
        target.rename(Path(scratch, "old"))
        staged.rename(target)
    return folder


def is_outdated(folder: Path) -> bool:
    """Whether an earlier release drew the scenes in ``folder``."""
    return bool(_read_record(folder)["request"].get("revision") != REVISION)


def _hash_files(folder: Path) -> Iterator[tuple[str, str]]:
    for path in sorted(folder.rglob("*")):
        if any(map(is_clutter, path.relative_to(folder).parts)):
            continue
        if (path.is_symlink() or not path.is_dir()) and path != folder / _RECORD:
            yield path.relative_to(folder).as_posix(), sha256_of_file(path)


def _read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        return {"request": dict(record["request"]), "files": dict(record["files"])}
    except FileNotFoundError:
        return {"request": {}, "files": {}}
    except (ValueError, KeyError, TypeError) as error:
        raise TurbgenError(
            f"{folder / _RECORD} is damaged. Delete the folder, or choose another with --out."
        ) from error


def _write_split(root: Path, split: str, videos: int, frames_per_video: int, bar: tqdm) -> None:
    folder = root / f"images_thermal_{split}"
    (folder / "data").mkdir(parents=True)
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for video in range(videos):
        street, video_id = Street(f"{split} {video}"), f"{split}{video:03d}"
        tracks: dict[float, int] = {}
        for index in range(frames_per_video):
            scene = street.frame(index)
            # PNG where FLIR has JPEG, whose pixels would depend on the encoder.
            file_name = f"data/video-{video_id}-frame-{index:06d}-demo.png"
            (folder / file_name).write_bytes(cv2.imencode(".png", scene.image)[1].tobytes())
            for (label, box), identity in zip(scene.boxes, scene.identities, strict=True):
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": len(images),
                        "category_id": _CATEGORY_IDS[label],
                        "bbox": box,
                        "area": box[2] * box[3],
                        "iscrowd": False,
                        "track_id": tracks.setdefault(identity, len(tracks) + 1),
                    }
                )
            images.append(
                {
                    "id": len(images),
                    "file_name": file_name,
                    "width": WIDTH_PX,
                    "height": HEIGHT_PX,
                    "frame_id": index,
                    "license": 1,
                    "extra_info": {"video_id": video_id},
                }
            )
            bar.update()
    coco = {
        "info": {"description": "turbgen demo: procedural thermal street scenes and labels"},
        "licenses": [
            {"id": 1, "name": _TERMS, "url": "https://www.apache.org/licenses/LICENSE-2.0"}
        ],
        "categories": [{"id": id_, "name": name} for name, id_ in _CATEGORY_IDS.items()],
        "images": images,
        "annotations": annotations,
    }
    (folder / "coco.json").write_text(json.dumps(coco), encoding="utf-8")
