"""A stage's random streams: from the seed, its recipe, the split and the frame's name alone."""

import hashlib

import numpy as np

from turbgen.sets.recipe import canonical_json
from turbgen.simulators.pixels import as_floats
from turbgen.simulators.stage import LATEST_RENDERING, Frame, Shot, Stage
from turbgen.simulators.stored import stored_recipe
from turbgen.sources.dataset import SourceFrame


class Streams:
    """Runs ``simulator`` so that a frame depends on no other frame, nor a stage on another."""

    def __init__(
        self,
        simulator: Stage,
        seed: int,
        split: str,
        *,
        exact: bool = True,
        rendering: int = LATEST_RENDERING,
    ) -> None:
        self._simulator, self._exact, self._rendering = simulator, exact, rendering
        keys = [canonical_json([seed, stored_recipe(stage), split]) for stage in simulator.stages]
        # A stage that comes twice must not draw the same twice.
        self._keys = [key + b"+" * keys[:index].count(key) for index, key in enumerate(keys)]

    def render(self, image: np.ndarray, frame: SourceFrame) -> Frame:
        """The result is in floats."""
        is_still = frame.video_id is None and not self._simulator.fps
        clip = None if is_still else frame.clip
        return self.render_named(image, frame.file_name, clip, frame.number)

    def render_named(self, image: np.ndarray, name: str, clip: str | None, number: int) -> Frame:
        keys = iter(self._keys)
        clip_name = f"\0still/{name}" if clip is None else f"\0clip/{clip}"

        def shot_for(_: Stage) -> Shot:
            key = next(keys)
            return Shot(
                source=image,
                rng=_rng(key, name),
                clip_rng=_rng(key, clip_name),
                number=number,
                exact=self._exact,
                rendering=self._rendering,
            )

        return self._simulator.run(as_floats(image), shot_for)


def _rng(key: bytes, name: str) -> np.random.Generator:
    entropy = hashlib.sha256(key + name.encode(errors="surrogateescape")).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(entropy)))
