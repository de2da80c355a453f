import numpy as np
import pytest
from click.testing import CliRunner

from turbgen import P2S, TurbgenError
from turbgen.cli import main
from turbgen.simulators import simulator_from_recipe
from turbgen.simulators.p2s_model import model_from_bytes


def fit(out, steps):
    options = f"--d-over-r0 3 --components 40 --samples 3000 --steps {steps}".split()
    return CliRunner().invoke(main, ["fit-p2s", "--out", str(out), *options])


def test_a_short_fit_learns_psfs_and_renders(tmp_path):
    assert fit(tmp_path / "model.npz", 600).exit_code == 0
    data = (tmp_path / "model.npz").read_bytes()
    simulator, rng = P2S(model=data), np.random.default_rng(0)

    assert np.median(model_from_bytes(data).errors(2, rng)) < 0.1
    assert simulator(np.full((40, 50), 9, np.uint8), rng).image.tolist() == [[9] * 50] * 40
    assert simulator_from_recipe(simulator.recipe(), data) == simulator
    with pytest.raises(TurbgenError, match="--p2s-model"):
        simulator_from_recipe(simulator.recipe())
    with pytest.raises(TurbgenError, match="fitted up to D/r0 = 3"):
        simulator.with_strength(4)


def test_a_seed_gives_one_file_and_no_file_is_overwritten(tmp_path):
    first, second = tmp_path / "first.npz", tmp_path / "second.npz"
    assert fit(first, 20).exit_code == fit(second, 20).exit_code == 0
    assert "exists" in fit(first, 30).output
    assert first.read_bytes() == second.read_bytes()
