"""The detectors that turbgen can train and run. See docs/adapters.md.

Each is the module of its name, which gives its ``COMMANDS``, its ``VARIANTS`` and the pip ``EXTRA``
that holds its framework. A framework is imported only once a command needs it.
"""

from importlib import import_module
from types import ModuleType

from turbgen.errors import TurbgenError

SHIPPED = ("yolov8", "rtmdet", "dino", "huggingface")
DEFAULT_BATCH = 2
TRAINED_ON = "-turbgen-"
"""In a YOLO model's name, which its exports keep, before the start of its training set's digest."""


def shipped(name: str) -> ModuleType:
    if name not in SHIPPED:
        raise TurbgenError(f"There is no detector {name!r}. Choose from {', '.join(SHIPPED)}.")
    return import_module(f"{__name__}.{name}")


def default_batch(name: str, model: str | None) -> int:
    """Frames per step and GPU, when `train` is given no ``--batch``."""
    variant = shipped(name).VARIANTS.get(model)
    return variant.batch if variant else DEFAULT_BATCH
