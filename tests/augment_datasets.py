"""Datasets for the loader tests, in a module that spawned workers can import."""

import os
import random

import numpy as np
import torch

TEXTURE = np.random.default_rng(0).integers(0, 256, (32, 32), dtype=np.uint8)


class Mosaics:
    """Each item is four renderings of one frame, so any repeated turbulence shows."""

    def __init__(self, turbulence):
        self.turbulence = turbulence

    def __len__(self):
        return 6

    def __getitem__(self, index):
        tiles = [self.turbulence(TEXTURE) for _ in range(4)]
        return {
            "tiles": np.stack([tile.image for tile in tiles]),
            "strength": tiles[0].strength,
            "other_draws": np.array([random.random(), np.random.rand(), torch.rand(())]),  # noqa: NPY002
            "pid": os.getpid(),
        }


class Repeats:
    """One frame, again and again, through ``transform``."""

    def __init__(self, transform):
        self.transform = transform

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return self.transform(TEXTURE)
