"""Random labelled frames, which the tests write in each format and expect back."""

import numpy as np
from tiny_sources import pixels, write_image

from turbgen.labels.label import decode_labels
from turbgen.sources.source import Source

NAMES = ["person", "no", "traffic light", "007"]
SEEDS = range(8)


def random_frames(seed, count=4, *, size=None):
    """By stem: (width, height, [(class index, x, y, w, h)]). The first has every class."""
    rng = np.random.default_rng(seed)
    frames = {}
    for index in range(count):
        width, height = size or rng.integers(16, 200, 2).tolist()
        boxes = []
        for name in range(len(NAMES)) if index == 0 else rng.integers(0, 4, rng.integers(4)):
            x, y = int(rng.integers(width - 1)), int(rng.integers(height - 1))
            w, h = int(rng.integers(2, width - x + 1)), int(rng.integers(2, height - y + 1))
            boxes.append((int(name), x, y, w, h))
        frames[f"s{seed}.f {index}"] = width, height, boxes
    return frames


def write_frames(folder, frames):
    for stem, (width, height, _) in frames.items():
        write_image(folder / f"{stem}.png", pixels(list(stem.encode()), (height, width)))


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def write_yolo(images, labels, frames):
    write_frames(images, frames)
    for stem, (width, height, boxes) in frames.items():
        rows = [
            f"{c} {(x + w / 2) / width:.6f} {(y + h / 2) / height:.6f} "
            f"{w / width:.6f} {h / height:.6f}\n"
            for c, x, y, w, h in boxes
        ]
        if rows:
            write_text(labels / f"{stem}.txt", "".join(rows))


def expected(frames, names=NAMES):
    return {stem: [(names[c], *box) for c, *box in boxes] for stem, (_, _, boxes) in frames.items()}


def boxes_of(dataset):
    return {
        frame.file_name.rpartition("/")[2].rpartition(".")[0]: [
            (dataset.classes[label.category_id - 1], *label.bbox)
            for label in decode_labels(frame.labels)
        ]
        for frame in dataset.frames
    }


def read_source(path, split="test"):
    """Also checks that the reading which a manifest would record gives the same again."""
    dataset = Source(path).read(split)
    again = Source(path, reading=dataset.reading).read(split)
    assert (again.frames, again.categories) == (dataset.frames, dataset.categories)
    return dataset


def read_boxes(path, split="test"):
    return boxes_of(read_source(path, split))


def first_labels(path):
    return decode_labels(read_source(path).frames[0].labels)
