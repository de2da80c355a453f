"""Check turbgen on a GPU: the CUDA tests, a few steps of each detector, and the batched timings.

    python scripts/gpu_check.py

It needs the detector environment, and no network. The exit status is 1 if a part fails or if
there is no usable GPU.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import torch

from turbgen import Geometric, TurbgenError
from turbgen.augment import Turbulence
from turbgen.demo.source import write_demo_source
from turbgen.demo.street import Street
from turbgen.detectors.machine import cores, training_gpus
from turbgen.sets.plan import plan_test, plan_train
from turbgen.sets.render import render_sets
from turbgen.sources.source import Source

ROOT = Path(__file__).resolve().parents[1]
MODELS = {"yolov8": "x", "rtmdet": "x", "dino": "r50"}
LINES_SHOWN = 60


def run(*arguments: object) -> list[str]:
    """Run Python on a share of the cores, and return the lines of its output."""
    threads = {"OMP_NUM_THREADS": str(max(cores() // (len(MODELS) + 1), 1))}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | threads,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    lines = done.stdout.splitlines()
    if done.returncode:
        raise TurbgenError("\n".join(lines[-LINES_SHOWN:]))
    return lines


def cuda_tests() -> str:
    files = [f for f in (ROOT / "tests/frameworks").glob("test_*.py") if b"cuda" in f.read_bytes()]
    options = "--quiet", "--tb=short", "--show-capture=no", "--disable-warnings"
    return run("-m", "pytest", "-m", "cuda", *options, *sorted(files))[-1]


def render_demo(folder: Path) -> None:
    counts = {"train_videos": 11, "test_videos": 1, "frames_per_video": 2}  # 20 frames train
    source = Source(write_demo_source(folder / "source", **counts))
    render_sets(plan_train(source, folder, []) + plan_test(source, folder, [None]), jobs=1)
    recipe = Turbulence(Geometric(), strength=(25, 150)).recipe()
    (folder / "turbulence.json").write_text(json.dumps(recipe))


def train_and_predict(name: str, folder: Path, *options: str) -> str:
    out, detector = folder / name, ("-m", "turbgen.detectors", name)
    run(
        *(*detector, "train", "--model", MODELS[name], "--weights", "random", "--out", out),
        *("--train", folder / "train-clean", "--val", folder / "val-clean", *options),
        *("--turbulence", folder / "turbulence.json", "--epochs", 1),
    )
    run(
        *(*detector, "predict", "--checkpoint", out / "checkpoint.pt"),
        *("--set", folder / "test-clean", "--out", out / "found.json"),
    )
    summary, found = (
        json.loads((out / file).read_bytes()) for file in ("train.json", "found.json")
    )
    if summary["gpus"] != training_gpus():
        raise TurbgenError(f"It did not train on every GPU: {summary}.")
    return f"{summary['steps']} steps on {summary['gpus']} GPU(s), then {len(found)} detections"


def print_timings() -> None:
    sys.path.append(str(ROOT / "scripts" / "speed"))
    from time_training import batched_rows

    print("\n| Measurement | turbgen | Baseline | Figure | Target |\n|---|---|---|---|---|")
    for row in batched_rows(Street("timing").frame(0).image, "cuda", 64):
        print(row, flush=True)


def main() -> None:
    try:
        if not training_gpus():
            raise TurbgenError(f"PyTorch {torch.__version__} finds no CUDA device.")
    except TurbgenError as error:
        sys.exit(f"There is no usable GPU, so nothing was checked. {error}")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {cores()} cores", flush=True)
    start, failed = time.monotonic(), []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(MODELS) + 1) as pool:
        parts = {pool.submit(cuda_tests): "CUDA tests"}
        render_demo(Path(scratch))
        for name, model in MODELS.items():
            parts[pool.submit(train_and_predict, name, Path(scratch))] = f"{name} {model}"
        for part in as_completed(parts):
            outcome = f"FAILED\n{part.exception()}" if part.exception() else part.result()
            print(f"{parts[part]}, after {time.monotonic() - start:.0f} s: {outcome}", flush=True)
            failed += [parts[part]] if part.exception() else []
    print_timings()  # last, with the GPU to itself
    print(f"\nThe check took {time.monotonic() - start:.0f} s.")
    sys.exit(f"Failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
