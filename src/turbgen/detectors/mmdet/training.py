"""The training loop of an mmdet model, on one GPU or several."""

import os
import pickle
import subprocess
import sys
import tempfile
from copy import deepcopy
from datetime import timedelta
from pathlib import Path
from typing import Any

import turbgen.detectors.mmdet.mmcv_fallback  # noqa: F401

# isort: split

import cv2
import torch
from mmdet.models.layers import ExpMomentumEMA
from mmengine.dataset import pseudo_collate
from mmengine.dist import get_dist_info
from mmengine.model import MMDistributedDataParallel, revert_sync_batchnorm
from mmengine.optim import build_optim_wrapper
from torch.utils.data import DataLoader

from turbgen.augment.sample_stream import RoundSampler
from turbgen.detectors import checkpoints
from turbgen.detectors.class_layers import spare_unlabelled_classes
from turbgen.detectors.job import TrainingJob
from turbgen.detectors.machine import device
from turbgen.detectors.mmdet import model as mmdet_model
from turbgen.detectors.mmdet.data import MMDetSetDataset
from turbgen.detectors.mmdet.recipe import DetectorRecipe
from turbgen.detectors.progress import StepLog
from turbgen.errors import TurbgenError
from turbgen.files import write_atomically


def train_job(job: TrainingJob, recipe: DetectorRecipe) -> int:
    config = recipe.inference_config(len(job.classes))
    write_atomically(job.out / "config.py", config.pretty_text.encode())
    if checkpoints.steps_taken(job) < job.schedule().steps:
        if job.gpus > 1:
            _launch(job, recipe)
        else:
            _Training(job, recipe).run()
    return checkpoints.steps_taken(job)


def optimiser(job: TrainingJob, recipe: DetectorRecipe) -> dict[str, Any]:
    wrapper = recipe.stock_config.optim_wrapper.to_dict()
    if job.weights == "detector":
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


class _Training:
    """One process of a run. All that happens in a step is a function of its number."""

    def __init__(self, job: TrainingJob, recipe: DetectorRecipe) -> None:
        self.job, self.recipe, self.schedule = job, recipe, job.schedule()
        self.rank, self.ranks = get_dist_info()
        self.device = device()
        torch.manual_seed(job.seed)
        self.start = mmdet_model.starting_model(job, recipe)
        model = deepcopy(self.start)
        self.model = (model if self.ranks > 1 else revert_sync_batchnorm(model)).to(self.device)
        self.model.backbone.requires_grad_(not job.freezes_backbone)
        spare_unlabelled_classes(mmdet_model.class_layers(self.model), job)
        self.optimiser = build_optim_wrapper(self.model, optimiser(job, recipe))
        self.ema = None
        if recipe.ema_momentum:
            self.ema = _ExactEMA(self.model, recipe.ema_momentum, update_buffers=True)

    def run(self) -> None:
        job, schedule, log = self.job, self.schedule, StepLog(self.schedule.steps)
        base_lrs = [group["lr"] for group in self.optimiser.optimizer.param_groups]
        step = self._resume()
        stepper = self.model
        if self.ranks > 1:
            # A batch without boxes leaves DINO's label embedding unused.
            stepper = MMDistributedDataParallel(
                self.model, broadcast_buffers=False, find_unused_parameters=True
            )
        self.model.train()
        # A batch of two is too small to renew a trained backbone's statistics.
        self.model.backbone.train(job.weights == "random")
        loader = self._loader()
        while step < schedule.steps:
            loader.sampler.set_epoch(step // schedule.round_steps)
            for batch in loader:
                factor = self.recipe.lr_factor(step, schedule.steps)
                for group, lr in zip(self.optimiser.optimizer.param_groups, base_lrs, strict=True):
                    group["lr"] = lr * factor
                # For DINO's denoising queries. A CPU generator keeps only a seed's low 32 bits.
                torch.manual_seed(hash((job.seed, step, self.rank)) % 2**32)
                loss = stepper.train_step(pickle.loads(batch), self.optimiser)["loss"]
                step += 1
                if not loss.isfinite():
                    raise TurbgenError(f"Training diverged at step {step}. Try another --seed.")
                # mmengine copies its whole history of gradient norms to append one.
                self.optimiser.message_hub.log_scalars.clear()
                if self.ema is not None:
                    self.ema.update_parameters(self.model)
                if self.rank == 0:
                    log.write(step, {"loss": loss})
            if self.rank == 0:
                self._save(step)

    def _loader(self) -> DataLoader:
        dataset, schedule = MMDetSetDataset(self.job, self.recipe), self.schedule
        sampler = RoundSampler(
            frames=len(dataset),
            batch=schedule.batch,
            steps=schedule.steps,
            round_steps=schedule.round_steps,
            seed=self.job.seed,
            rank=self.rank,
            ranks=self.ranks,
        )
        cv2.setNumThreads(0)  # Its threads do not survive a fork.
        return DataLoader(
            dataset,
            batch_size=self.job.batch,
            sampler=sampler,
            num_workers=self.job.workers,
            persistent_workers=self.job.workers > 0,
            collate_fn=_batch_as_bytes,
        )

    def _save(self, step: int) -> None:
        job = self.job
        if job.validates_after(step):
            trained = self.model if self.ema is None else self.ema.module
            model = checkpoints.candidate(job, trained, self.start)
            config = self.recipe.inference_config(len(job.classes))
            predictor = mmdet_model.MMDetPredictor(model, config, job.classes, self.device)
            content = mmdet_model.checkpoint_of(model, job.classes)
            checkpoints.keep_if_best(job, step, predictor, content)
        state = {name: part.state_dict() for name, part in self._resumable().items()}
        checkpoints.save(job.resume_file, {"step": step, **state})

    def _resume(self) -> int:
        if not self.job.resume_file.exists():
            return 0
        state = checkpoints.load(self.job.resume_file)
        for name, part in self._resumable().items():
            part.load_state_dict(state[name])
        return state["step"]

    def _resumable(self) -> dict[str, Any]:
        parts = {"model": self.model, "optimizer": self.optimiser.optimizer, "ema": self.ema}
        return {name: part for name, part in parts.items() if part is not None}


def _batch_as_bytes(samples: list[dict[str, Any]]) -> bytes:
    """Each tensor that a worker hands over would hold a file open, and a batch has hundreds."""
    return pickle.dumps(pseudo_collate(samples))


def _launch(job: TrainingJob, recipe: DetectorRecipe) -> None:
    """Start one process per GPU through torch's launcher, as mmdet's dist_train.sh does."""
    with tempfile.TemporaryDirectory() as folder:
        handover = Path(folder) / "job.pickle"
        handover.write_bytes(pickle.dumps((job, type(recipe))))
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
    job, recipe = pickle.loads(handover.read_bytes())
    _Training(job, recipe(job.model, job.imgsz, job.config)).run()
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    _train_rank(Path(sys.argv[1]))
