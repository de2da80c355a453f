"""Simulators as training-time transforms.

The bindings, ``turbgen.augment.torchvision``, ``.albumentations`` and ``.mmdet``, import their
frameworks. This package itself imports none.
"""

from turbgen.augment.curriculum import Curriculum
from turbgen.augment.dataset import SeededDataset
from turbgen.augment.draw import Draw
from turbgen.augment.recipes import AVERAGE_WITH_START, blur_control, recommended
from turbgen.augment.turbulence import Distorted, Turbulence

__all__ = [
    "AVERAGE_WITH_START",
    "Curriculum",
    "Distorted",
    "Draw",
    "SeededDataset",
    "Turbulence",
    "blur_control",
    "recommended",
]
