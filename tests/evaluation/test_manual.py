import json
import re

import pytest
from doc_examples import ROOT, python_example
from evaluation.blob_scenes import render_clean, write_source

from turbgen.benchmark.plan import plan_from_profile
from turbgen.benchmark.profile import read_profile


def test_the_scoring_example_finds_a_gain(tmp_path, monkeypatch):
    sets = render_clean(write_source(tmp_path / "source"), tmp_path / "datasets")
    boxes = json.loads((sets / "test-clean/annotations.json").read_text())["annotations"]
    perfect = [box | {"score": 1} for box in boxes]
    (tmp_path / "new.json").write_text(json.dumps(perfect))
    (tmp_path / "old.json").write_text(json.dumps(perfect[:10]))
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(python_example("docs/scoring.md", "`turbgen score`"), names)
    gain = names["gain"]
    assert gain.value == pytest.approx(50 / 101)
    assert 0.05 < gain.low < gain.value < gain.high < 0.95


def test_the_example_profile_plans_its_own_arm_and_test_set(tmp_path):
    page = (ROOT / "docs/benchmark.md").read_text("utf-8")
    (tmp_path / "mine.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    plan = plan_from_profile(read_profile(str(tmp_path / "mine.toml")))
    assert plan.tests["fine-grained"].simulator.stages[0].sigma_d_px == 3
    assert len(plan.jobs) == 1 + 4 * 3 and plan.jobs[-1].recipe.turbulence.strength == (100, 300)
