"""A whole adapter: finds warm blobs, and learns how warm they must be. See docs/adapters.md."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np


def read_set(folder: Path) -> Iterator[tuple[int, np.ndarray, list[list[float]]]]:
    coco = json.loads((folder / "annotations.json").read_bytes())
    for image in coco["images"]:
        pixels = cv2.imread(str(folder / "images" / image["file_name"]), cv2.IMREAD_GRAYSCALE)
        boxes = [box["bbox"] for box in coco["annotations"] if box["image_id"] == image["id"]]
        yield image["id"], pixels, boxes


def train(args: argparse.Namespace) -> None:
    frames = [frame for folder in args.train for frame in read_set(folder)]
    steps = args.steps or args.epochs * len(frames)
    turbulence = None
    if args.turbulence:
        from turbgen.augment import Draw, Turbulence

        turbulence = Turbulence.from_recipe(
            json.loads(args.turbulence.read_bytes()), seed=args.seed
        )
    levels = []
    for step, index in enumerate(
        np.random.default_rng(args.seed).integers(len(frames), size=steps)
    ):
        _, pixels, boxes = frames[index]
        if turbulence:
            pixels = turbulence(pixels, Draw(sample=step, progress=step / steps)).image
        for x, y, width, height in np.ceil(boxes).astype(int):
            levels.append((pixels[y : y + height, x : x + width].mean() + np.median(pixels)) / 2)
    threshold = np.median(levels)
    if args.average_with_start:
        start = json.loads(Path(args.weights).read_bytes())["threshold"]
        threshold += args.average_with_start * (start - threshold)
    (args.out / "checkpoint.pt").write_text(json.dumps({"threshold": threshold}))
    (args.out / "train.json").write_text(json.dumps({"steps": steps}))  # Last: it means "finished".


def predict(args: argparse.Namespace) -> None:
    threshold = json.loads(args.checkpoint.read_bytes())["threshold"]
    for folder, out in zip(args.set, args.out, strict=True):
        categories = json.loads((folder / "annotations.json").read_bytes())["categories"]
        ids = {category["name"]: category["id"] for category in categories}
        results = []
        for image_id, pixels, _ in read_set(folder):
            blobs = cv2.connectedComponentsWithStats((pixels > threshold).astype(np.uint8))[2]
            results += [
                {
                    "image_id": image_id,
                    "category_id": ids["person" if height > width else "car"],
                    "bbox": [x, y, width, height],
                    "score": pixels[y : y + height, x : x + width].mean() / 255,
                }
                for x, y, width, height, area in blobs[1:].tolist()
                if area >= 12
            ]
        out.write_text(json.dumps(results))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("train")
    command.set_defaults(run=train)
    command.add_argument("--train", type=Path, action="append")
    for name in ("--val", "--out", "--turbulence"):
        command.add_argument(name, type=Path)
    for name in ("--epochs", "--steps", "--seed"):
        command.add_argument(name, type=int)
    command.add_argument("--weights", help="random, or a starting model's checkpoint")
    command.add_argument("--average-with-start", type=float)
    command = commands.add_parser("predict")
    command.set_defaults(run=predict)
    command.add_argument("--checkpoint", type=Path)
    for name in ("--set", "--out"):
        command.add_argument(name, type=Path, action="append")
    args = parser.parse_args()
    args.run(args)
