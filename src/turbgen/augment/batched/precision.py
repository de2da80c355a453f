"""Full single precision inside a block, whatever the training loop has chosen."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.backends import cuda, mkldnn


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Neither half precision nor TF32, with their 10 bits, can place a pixel in a frame."""
    # Since 2.9 torch keeps the choice in two places, and refuses to read it if they disagree.
    backends: list[Any] = [getattr(each, "matmul", None) for each in (cuda, mkldnn)]
    chosen = [(each, each.fp32_precision) for each in backends if hasattr(each, "fp32_precision")]
    try:
        overall = torch.get_float32_matmul_precision()
    except RuntimeError:
        overall = "highest"
    torch.set_float32_matmul_precision("highest")
    try:
        with torch.autocast("cpu" if device.type == "meta" else device.type, enabled=False):
            yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for backend, precision in chosen:
            backend.fp32_precision = "none"  # If it was inherited, it stays so.
            if backend.fp32_precision != precision:
                backend.fp32_precision = precision
