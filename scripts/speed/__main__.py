"""Time turbgen on one thread, each figure beside its baseline in the same run.

    python scripts/speed [--source FLIR_ADAS_v2] [--only PART,PART]

It needs the detector environment and Linux. Without a source it uses demo scenes, saved as JPEG.
The exit status is 1 if a target is missed.
"""

import argparse
import os
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

PARTS = (
    "simulators",
    "transform",
    "video",
    "commands",
    "memory",
    "training",
    "scaling",
    "reading",
    "split",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--source", type=Path)
    parser.add_argument("--only", default=",".join(PARTS), help=", ".join(PARTS))
    arguments = parser.parse_args()
    if unknown := set(arguments.only.split(",")) - set(PARTS):
        parser.error(f"--only takes {', '.join(PARTS)}, not {', '.join(unknown)}")

    # Read as the libraries load, so the imports come after.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NO_ALBUMENTATIONS_UPDATE="1")
    warnings.filterwarnings("ignore", "This path is outside|Experimental NRTK")
    import cv2
    import torch
    from timing import jpeg_frames

    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    print("| Measurement | turbgen | Baseline | Figure | Target |\n|---|---|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        frames = jpeg_frames(arguments.source, Path(scratch))
        for part in arguments.only.split(","):
            for row in import_module(f"time_{part}").rows(frames, Path(scratch)):
                print(row, flush=True)
                missed |= row.missed
    sys.exit(missed)


main()
