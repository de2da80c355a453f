"""The study's own simulators."""

from turbgen.simulators.geometric import Geometric
from turbgen.simulators.p2s import P2S
from turbgen.simulators.presets import RECOMMENDED
from turbgen.simulators.stage import Stage
from turbgen.simulators.zernike import Zernike

TEST_SIMULATORS: dict[str, Stage] = {"geometric": Geometric(), "zernike": Zernike(), "p2s": P2S()}


def warnings_of(simulator: Stage) -> list[str]:
    """The notes that a user can act on. Those of the study's own parameters go in a set's card."""
    shipped = (*TEST_SIMULATORS.values(), *RECOMMENDED.stages)
    chosen = [stage for stage in simulator.stages if stage not in shipped]
    return [note for stage in chosen for note in stage.notes()]
