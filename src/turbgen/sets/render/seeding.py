"""A frame's random stream: from the seed, the simulator, the split and the frame's name alone."""

import hashlib
from typing import Any

import numpy as np

from turbgen.sets.recipe import canonical_json


def stream_key(seed: int, simulator: dict[str, Any], split: str) -> bytes:
    """The part of a frame's random stream that a whole set shares."""
    return canonical_json([seed, simulator, split])


def frame_rng(key: bytes, file_name: str) -> np.random.Generator:
    """The random stream of the frame that the source calls ``file_name``."""
    entropy = hashlib.sha256(key + file_name.encode()).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(entropy)))
