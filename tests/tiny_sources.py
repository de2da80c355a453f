"""Small synthetic datasets in the layouts that turbgen reads, and ways to run it on them."""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from click.testing import CliRunner

from turbgen.cli import main

TURBGEN = [sys.executable, "-m", "turbgen"]
WIDTH, HEIGHT = 48, 32
CATEGORIES = [{"id": 1, "name": "person"}, {"id": 2, "name": "bike"}, {"id": 3, "name": "car"}]


def pixels(seed, shape=(HEIGHT, WIDTH)):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def write_image(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def write_coco(path, file_names, *, seed=0, shape=(HEIGHT, WIDTH)):
    """Frames beside ``path`` with a person, a bike and a car each, but every fourth has none."""
    images, annotations = [], []
    for index, file_name in enumerate(file_names):
        write_image(path.parent / file_name, pixels([seed, index], shape))
        images.append({"id": index, "file_name": file_name, "width": shape[1], "height": shape[0]})
        for category in [] if index % 4 == 3 else CATEGORIES:
            x, y, w, h = bbox = [4 * category["id"] + index % 5, 6, 8 + category["id"], 12]
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": index,
                    "category_id": category["id"],
                    "bbox": bbox,
                    "area": w * h,
                    "iscrowd": False,
                    "segmentation": [[x, y, x + w, y, x, y + h, x + w, y + h]],
                }
            )
    coco = {"info": {}, "licenses": [], "categories": CATEGORIES, "images": images}
    path.write_text(json.dumps(coco | {"annotations": annotations}))
    return path


def write_flir(root, *, videos=10, frames=2, test_frames=6, suffix=".jpg", shape=(HEIGHT, WIDTH)):
    """FLIR ADAS v2's layout. The test frames come from two further videos."""
    splits = {
        "train": [(f"t{video:02d}", frame) for video in range(videos) for frame in range(frames)],
        "val": [(f"v{2 * frame // test_frames}", frame) for frame in range(test_frames)],
    }
    for seed, (split, members) in enumerate(splits.items()):
        names = [f"data/video-{video}-frame-{frame:06d}-x{suffix}" for video, frame in members]
        path = root / f"images_thermal_{split}" / "coco.json"
        coco = read_json(write_coco(path, names, seed=seed, shape=shape))
        for image, (video, _) in zip(coco["images"], members, strict=True):
            image["extra_info"] = {"video_id": video}
        path.write_text(json.dumps(coco))
    return root


def read_json(path):
    return json.loads(Path(path).read_bytes())


def edit_json(path, change):
    content = read_json(path)
    change(content)
    path.write_text(json.dumps(content))


def snapshot(folder):
    """Every file's bytes, and None for every folder, by relative path."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


def stamps(folder):
    """Changes for a file that is written again, even with the same bytes."""
    stats = {path.name: path.stat() for path in folder.iterdir()}
    return {name: (stat.st_ino, stat.st_mtime_ns) for name, stat in stats.items()}


def replacing(command, flag, value):
    if flag not in command:
        return [*command, flag, value]
    place = command.index(flag) + 1
    return [*command[:place], value, *command[place + 1 :]]


def invoke(*arguments):
    arguments = [str(argument) for argument in arguments]
    if arguments[0] in ("make-train", "make-test", "reproduce") and "--jobs" not in arguments:
        arguments += ["--jobs", "1"]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def succeed(*arguments):
    """Run turbgen in this process and return what it printed to stdout."""
    result = invoke(*arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def fail(*arguments):
    """Run turbgen in this process and return its one error message."""
    result = invoke(*arguments)
    assert result.exit_code != 0, result.output
    assert result.stderr.count("Error: ") == 1, result.output
    return result.stderr.partition("Error: ")[2]
