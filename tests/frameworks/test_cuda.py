"""The detectors on a GPU. Run by `make gpu-check`."""

import json
import os
import subprocess
import sys

import pytest
import torch
from doc_examples import ROOT
from frameworks import adapter_kit as kit

from turbgen.detectors import checkpoints
from turbgen.detectors.machine import usable_gpus


@pytest.mark.cuda
@pytest.mark.parametrize("adapter", kit.SMALL)
def test_fine_tuning_resumes_on_a_gpu_and_detects_alike_on_the_cpu(
    adapter, sets, tmp_path, monkeypatch
):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    start = kit.coco_checkpoint(adapter, kit.SMALL[adapter], tmp_path / "coco.pt")
    flags = "--keep-classes", "--average-with-start=0.5", "--freeze-backbone"
    out = tmp_path / "run"
    options = {"weights": tmp_path / "coco.pt", "steps": None, "epochs": 2}
    with kit.stopped_after_its_first_save(monkeypatch):
        kit.run(adapter, *kit.train_arguments(adapter, sets, out, **options), *flags)
    assert checkpoints.load(out / "resume.pt")["step"] > 0
    end = kit.train(adapter, sets, out, *flags, **options)
    moved = [name for name in end if not torch.equal(end[name], start[name])]
    best_scores = []
    for device in ("cuda", "cpu"):
        monkeypatch.setattr("turbgen.detectors.contract.device", lambda device=device: device)
        found = kit.predict(adapter, out / "checkpoint.pt", sets / "test-clean", tmp_path / "p")
        best_scores.append(max(detection["score"] for detection in found))

    assert json.loads((out / "train.json").read_bytes())["gpus"] == usable_gpus() > 0
    assert {value.device.type for value in end.values()} == {"cpu"}
    assert len(moved) > 10
    assert not [name for name in moved if kit.is_backbone(adapter, name)]
    assert best_scores[0] == pytest.approx(best_scores[1], abs=0.01)


def test_the_check_says_when_there_is_no_gpu():
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": "-1"}
    command = [sys.executable, ROOT / "scripts/gpu_check.py"]
    done = subprocess.run(command, env=hidden, capture_output=True, text=True)

    assert done.returncode == 1
    assert done.stderr.startswith("There is no usable GPU, so nothing was checked.")
