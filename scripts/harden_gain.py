"""What a hardening gained over a control that trained as long on clean frames.

    python scripts/harden_gain.py RUNS CONTROL.pt

RUNS is the folder of a finished `turbgen harden` of a YOLO model. See docs/results.md.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from turbgen.benchmark.harden.plan import ARM
from turbgen.benchmark.report.document import with_interval
from turbgen.benchmark.results import UNTRAINED, read_results
from turbgen.evaluation.bootstrap import estimate, resampled_ap, resampling_from_images
from turbgen.evaluation.labels import read_labels
from turbgen.evaluation.scoring import match_file


def main(runs: Path, control: Path) -> None:
    found = read_results(runs)
    sets = {test: runs / scored.folder for test, scored in found.tests.items()}
    files = {(each.arm, each.test): runs / each.predictions for each in found.results}
    resampling = resampling_from_images(read_labels(sets["clean"]).images)
    with tempfile.TemporaryDirectory() as scratch:
        predict = [sys.executable, "-m", "turbgen.detectors", "yolov8", "predict"]
        for test, folder in sets.items():
            files["control", test] = Path(scratch, f"{test}.json")
            predict += ["--set", str(folder), "--out", str(files["control", test])]
        subprocess.run([*predict, "--checkpoint", str(control)], check=True)
        ap = {
            key: resampled_ap(match_file(sets[key[1]], f), resampling) for key, f in files.items()
        }

    def show(label: str, values: np.ndarray, form: str = ".1f") -> None:
        print(f"  {label}: {with_interval(estimate([values]), form)}")

    for test, scored in found.tests.items():
        print(scored.label)
        for arm in (UNTRAINED, "control", ARM):
            show(arm, ap[arm, test])
        show("hardened less control", gain := ap[ARM, test] - ap["control", test], "+.1f")
        show("hardened less the model as it came", ap[ARM, test] - ap[UNTRAINED, test], "+.1f")
        if test != "clean":
            show("share won back, %", gain / (ap["control", "clean"] - ap["control", test]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
