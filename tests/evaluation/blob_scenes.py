"""A tiny source of warm rectangles, and a benchmark that the example adapter can run on it."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
from click.testing import CliRunner

from turbgen.cli import main
from turbgen.sets.plan import plan_test, plan_train
from turbgen.sets.render import render_sets
from turbgen.sources.source import Source

REPOSITORY = Path(__file__).parents[2]
BLOB_ADAPTER = REPOSITORY / "scripts/examples/blob_adapter.py"
PROFILE = """boxes = "keep"
arms = ["clean"]
tests = ["clean", "geometric"]

[on_the_fly.mine]
simulator = { name = "geometric" }
p = 0.5

[detectors.blob]
adapter = "adapters/blob.py"
weights = "random"
steps = 4
"""


def turbgen(*arguments):
    return CliRunner().invoke(main, [str(word) for word in arguments], catch_exceptions=False)


def with_defaults(options, usual):
    """``options``, and those of ``usual`` that they lack."""
    return [
        *(w for flag, value in usual.items() if flag not in options for w in (flag, value)),
        *options,
    ]


def write_source(root, videos=10):
    """FLIR's layout, with a person and a car in each 64×48 frame, and one frame a video."""
    rng = np.random.default_rng(0)
    for split in ("train", "val"):
        folder = root / f"images_thermal_{split}"
        (folder / "data").mkdir(parents=True)
        images, annotations = [], []
        for index in range(videos):
            pixels = rng.integers(30, 50, (48, 64), np.uint8)
            x, y = rng.integers(2, 16, 2).tolist()
            for category, (left, width, height) in {1: (x, 4, 12), 3: (x + 24, 14, 7)}.items():
                pixels[y : y + height, left : left + width] = rng.integers(130, 250)
                box = {"image_id": index, "category_id": category, "bbox": [left, y, width, height]}
                annotations.append({"id": len(annotations) + 1, **box})
            name = f"data/{split}-{index}.png"
            cv2.imwrite(str(folder / name), pixels)
            about = {"width": 64, "height": 48, "extra_info": {"video_id": f"{split}{index}"}}
            images.append({"id": index, "file_name": name, **about})
        categories = [{"id": 3, "name": "car"}, {"id": 1, "name": "person"}]
        coco = {"images": images, "annotations": annotations, "categories": categories}
        (folder / "coco.json").write_text(json.dumps(coco))
    return root


def edit_labels(root, split, edit):
    path = root / f"images_thermal_{split}/coco.json"
    coco = json.loads(path.read_text())
    edit(coco)
    path.write_text(json.dumps(coco))


def render_clean(root, out, classes=("person", "car")):
    source = Source(root, classes=classes)
    render_sets(plan_train(source, out, []) + plan_test(source, out, [None]), jobs=1)
    return out


class Lab:
    """A folder with a source, a profile, an adapter and their runs."""

    def __init__(self, folder):
        self.folder = folder
        self.source, self.runs = folder / "source", folder / "runs"
        self.profile, self.adapter = folder / "tiny.toml", folder / "adapters/blob.py"

    @classmethod
    def new(cls, folder, videos=10):
        lab = cls(folder)
        write_source(lab.source, videos)
        lab.adapter.parent.mkdir()
        shutil.copy(BLOB_ADAPTER, lab.adapter)
        lab.profile.write_text(PROFILE)
        return lab

    def copy(self, folder):
        return Lab(shutil.copytree(self.folder, folder / "copy"))

    def benchmark(self, *options):
        usual = {
            "--profile": self.profile,
            "--source": self.source,
            "--out": self.runs,
            "--jobs": 1,
        }
        return turbgen("benchmark", *with_defaults(options, usual))

    def steps_taken(self, *options):
        """Run the benchmark, and list what it trained and predicted."""
        done = self.benchmark(*options)
        assert done.exit_code == 0, done.output
        lines = [line.partition("; the log")[0] for line in done.stderr.splitlines()]
        return [line for line in lines if line.endswith(": training") or ": predicting" in line]

    def results(self):
        return json.loads((self.runs / "results.json").read_text())["results"]


def replace_in(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")
