"""The GPUs and cores that this process may use."""

import os

from turbgen.errors import TurbgenError


def device() -> str:
    """Where the frameworks will compute. Refuses a GPU that they would choose and then fail on."""
    import torch

    if not torch.cuda.is_available():
        return "cpu"
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        raise TurbgenError(
            f"PyTorch cannot compute on this GPU ({str(error).splitlines()[0]}). Install a build "
            "of PyTorch that supports it, or set CUDA_VISIBLE_DEVICES=-1 to use the CPU."
        ) from error
    return "cuda"


def training_gpus() -> int:
    import torch

    # By itself, device_count() also counts GPUs whose driver is too old for this PyTorch.
    return torch.cuda.device_count() if device() == "cuda" else 0


def usable_gpus() -> int:
    try:
        return training_gpus()
    except TurbgenError:
        return 0


def cores() -> int:
    """Those that a scheduler allows, or fewer if OMP_NUM_THREADS shares them among jobs."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = os.environ.get("OMP_NUM_THREADS", "")
    return min(allowed or 1, int(threads)) if threads.isdecimal() else allowed or 1
