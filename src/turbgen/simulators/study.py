"""The study's own simulators."""

from turbgen.simulators.geometric import Geometric
from turbgen.simulators.p2s import P2S
from turbgen.simulators.stage import Stage
from turbgen.simulators.zernike import Zernike

TEST_SIMULATORS: dict[str, Stage] = {"geometric": Geometric(), "zernike": Zernike(), "p2s": P2S()}
