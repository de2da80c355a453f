"""mmengine's runner, held to a job's steps, validation set and checkpoint files."""

import os
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path
from typing import Any

import turbgen.detectors.mmdet.mmcv_fallback  # noqa: F401

# isort: split

import cloudpickle
import torch
from mmdet.models.layers import ExpMomentumEMA
from mmengine.dataset import pseudo_collate
from mmengine.dist import get_dist_info, is_main_process
from mmengine.hooks import Hook
from mmengine.model import MMDistributedDataParallel, is_model_wrapper
from mmengine.runner import Runner
from torch.utils.data import DataLoader

from turbgen.augment.sample_stream import RoundSampler
from turbgen.detectors import checkpoints
from turbgen.detectors.job import TrainingJob
from turbgen.detectors.mmdet import model as mmdet_model
from turbgen.detectors.mmdet.data import MMDetSetDataset
from turbgen.detectors.mmdet.recipe import DetectorRecipe
from turbgen.detectors.progress import StepLog
from turbgen.errors import TurbgenError


def train_job(job: TrainingJob, recipe: DetectorRecipe) -> int:
    if checkpoints.steps_taken(job) < job.schedule().steps:
        if job.gpus > 1:
            _launch(job, recipe)
        else:
            build_runner(job, recipe).train()
    return checkpoints.steps_taken(job)


def build_runner(job: TrainingJob, recipe: DetectorRecipe) -> Runner:
    schedule = job.schedule()
    rank, ranks = get_dist_info()
    dataset = MMDetSetDataset(job, recipe)
    loader = DataLoader(
        dataset,
        batch_size=job.batch,
        sampler=RoundSampler(
            frames=len(dataset),
            batch=schedule.batch,
            steps=schedule.steps,
            round_steps=schedule.round_steps,
            seed=job.seed,
            rank=rank,
            ranks=ranks,
        ),
        num_workers=job.workers,
        collate_fn=pseudo_collate,
    )
    torch.manual_seed(job.seed)
    model = mmdet_model.build_model(recipe, len(job.classes), job.freezes_backbone)
    if ranks > 1:
        model = model.cuda() if torch.cuda.is_available() else model
        # A batch without boxes leaves DINO's label embedding unused.
        model = MMDistributedDataParallel(
            model, broadcast_buffers=False, find_unused_parameters=True
        )
    return Runner(
        model=model,
        work_dir=str(job.out / "mmdet"),
        train_dataloader=loader,
        train_cfg={"by_epoch": True, "max_epochs": schedule.rounds},
        optim_wrapper=optimiser(job, recipe),
        default_hooks={"checkpoint": None, "logger": None},
        custom_hooks=[_JobHook(job, recipe)],
        launcher="pytorch" if ranks > 1 else "none",
        randomness={"seed": job.seed},
        default_scope="mmdet",
    )


def optimiser(job: TrainingJob, recipe: DetectorRecipe) -> dict[str, Any]:
    wrapper = recipe.config().optim_wrapper.to_dict()
    if job.weights == "coco":
        wrapper["optimizer"]["lr"] *= job.schedule().batch / recipe.reference_batch
    else:
        wrapper["optimizer"]["lr"] = recipe.new_head_lr * max(job.gpus, 1)
        wrapper["paramwise_cfg"].get("custom_keys", {}).pop("backbone", None)
    return wrapper


class _ExactEMA(ExpMomentumEMA):
    def avg_func(self, averaged: torch.Tensor, source: torch.Tensor, steps: torch.Tensor) -> None:
        """mmdet's average of a frozen weight with itself drifts by rounding. This one does not."""
        change = torch.zeros_like(averaged)
        super().avg_func(change, source - averaged, steps)
        averaged.add_(change)


class _JobHook(Hook):
    """Loads, schedules, averages, validates and saves. Each is a function of the step alone."""

    def __init__(self, job: TrainingJob, recipe: DetectorRecipe) -> None:
        self.job, self.recipe, self.schedule = job, recipe, job.schedule()
        self.log = StepLog(self.schedule.steps)

    def before_train(self, runner: Runner) -> None:
        job = self.job
        self.model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        self.optimizer = runner.optim_wrapper.optimizer
        self.base_lrs = [group["lr"] for group in self.optimizer.param_groups]
        if job.weights_file is not None:
            mmdet_model.load_pretrained_detector(self.model, job.weights_file, job.classes)
        else:
            self.recipe.adjust_random_weights(self.model)
        self.ema = None
        if self.recipe.ema_momentum:
            self.ema = _ExactEMA(self.model, self.recipe.ema_momentum, update_buffers=True)
        if job.resume_file.exists():
            state = checkpoints.load(job.resume_file)
            for name, part in self._resumable().items():
                part.load_state_dict(state[name])
            runner.train_loop._iter = state["step"]
            runner.train_loop._epoch = state["step"] // self.schedule.round_steps

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        factor = self.recipe.lr_factor(runner.iter, self.schedule.steps)
        for group, lr in zip(self.optimizer.param_groups, self.base_lrs, strict=True):
            group["lr"] = lr * factor
        # For DINO's denoising queries. A CPU generator keeps only a seed's low 32 bits.
        torch.manual_seed(hash((self.job.seed, runner.iter, runner.rank)) % 2**32)

    def after_train_iter(self, runner: Runner, outputs: dict[str, Any], **_: Any) -> None:
        if not outputs["loss"].isfinite():
            raise TurbgenError(f"Training diverged at step {runner.iter}. Try another --seed.")
        if self.ema is not None:
            self.ema.update_parameters(self.model)
        if is_main_process():
            self.log.write(runner.iter + 1, {"loss": outputs["loss"]})

    def after_train_epoch(self, runner: Runner) -> None:
        job, step = self.job, runner.iter
        if is_main_process():
            if self.schedule.validates_after(step):
                model = self.model if self.ema is None else self.ema.module
                detector = mmdet_model.MMDetDetector(model, self.recipe, job.classes)
                checkpoints.keep_if_best(job, step, detector, model)
            state = {name: part.state_dict() for name, part in self._resumable().items()}
            checkpoints.save(job.resume_file, {"step": step, **state})

    def _resumable(self) -> dict[str, Any]:
        parts = {"model": self.model, "optimizer": self.optimizer, "ema": self.ema}
        return {name: part for name, part in parts.items() if part is not None}


def _launch(job: TrainingJob, recipe: DetectorRecipe) -> None:
    """Start one process per GPU through torch's launcher, as mmdet's dist_train.sh does."""
    with tempfile.TemporaryDirectory() as folder:
        handover = Path(folder) / "job.pickle"
        handover.write_bytes(cloudpickle.dumps((job, recipe)))
        launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
        options = ["--local-addr=127.0.0.1", f"--nproc-per-node={job.gpus}"]
        command = [*launcher, *options, "-m", __name__, str(handover)]
        if subprocess.run(command, stdout=2).returncode:
            raise TurbgenError("A training process failed. Its own message stands above.")


def _train_rank(handover: Path) -> None:
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # The other ranks wait while the first one validates.
    backend = "nccl" if torch.cuda.is_available() else "gloo"
    torch.distributed.init_process_group(backend, timeout=timedelta(hours=3))
    build_runner(*cloudpickle.loads(handover.read_bytes())).train()
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    _train_rank(Path(sys.argv[1]))
