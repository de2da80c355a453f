"""ultralytics' trainer, held to a job's steps, validation set and checkpoint files."""

import subprocess
from copy import deepcopy
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset
from ultralytics.engine.trainer import BaseTrainer
from ultralytics.utils import RANK
from ultralytics.utils.torch_utils import unwrap_model

from turbgen.augment.ultralytics import TurbulentTrainer
from turbgen.detectors import checkpoints
from turbgen.detectors.class_layers import spare_unlabelled_classes
from turbgen.detectors.job import TrainingJob
from turbgen.detectors.progress import StepLog
from turbgen.detectors.ultralytics import cpu_variant
from turbgen.detectors.ultralytics import model as yolo_model
from turbgen.detectors.ultralytics.crops import CropDataset
from turbgen.detectors.ultralytics.data import YoloSetDataset
from turbgen.errors import TurbgenError

OWN_SETTINGS = (
    *("hsv_h", "hsv_s", "hsv_v", "bgr", "augmentations", "flipud", "fliplr"),
    *("degrees", "translate", "scale", "shear", "perspective", "multi_scale"),
    *("mosaic", "mixup", "cutmix", "box", "cls", "dfl"),
)


def train_job(job: TrainingJob) -> int:
    if job.crop and (job.crop % 16 or not takes_crops(job)):
        raise TurbgenError(
            f"--crop must be a multiple of 16, and applies only to --model {cpu_variant.NAME} "
            "without --no-augment. Change it or leave it out."
        )
    if checkpoints.steps_taken(job) < job.schedule().steps:
        threads = torch.get_num_threads()
        trainer = trainer_class(job)(overrides=settings(job))
        torch.set_num_threads(threads)  # ultralytics overrides OMP_NUM_THREADS
        try:
            trainer.train()
        except subprocess.CalledProcessError as error:
            raise TurbgenError("A GPU's process failed. Its own message stands above.") from error
    return checkpoints.steps_taken(job)


def trainer_class(job: TrainingJob) -> type["JobTrainer"]:
    """On several GPUs, ultralytics hands its processes the class, so the job travels in it."""
    return type("JobTrainer", (JobTrainer,), {"job": job, "turbulence": job.turbulence()})


def takes_crops(job: TrainingJob) -> bool:
    return job.model == cpu_variant.NAME and job.augment


def own_settings(job: TrainingJob) -> dict[str, Any]:
    """How a user's model varied its frames and weighed its losses, as its file records."""
    if not (job.is_own_model and job.weights_file):
        return {}
    args = yolo_model.read_checkpoint(job.weights_file)[0].args
    own = {key: args[key] for key in OWN_SETTINGS if args.get(key) is not None}
    if own.get("multi_scale") is True:  # Earlier releases had a switch for this range.
        own["multi_scale"] = 0.5
    if args.get("rect"):  # ultralytics then leaves these out.
        own |= dict.fromkeys(("mosaic", "mixup", "cutmix"), 0.0)
    if args.get("epochs") and "close_mosaic" in args:
        share = min(args["close_mosaic"] / args["epochs"], 1)
        own["close_mosaic"] = round(job.schedule().rounds * share)
    return own


def settings(job: TrainingJob) -> dict[str, Any]:
    schedule = job.schedule()
    if job.model == cpu_variant.NAME:
        optimiser = cpu_variant.optimiser(job)
    elif job.weights == "detector":
        # ultralytics' rates are for batches of 64. Its gradient clipping hides the batch size.
        ratio = schedule.batch / 64
        optimiser = {"optimizer": "SGD", "lr0": 0.01 * ratio, "warmup_bias_lr": 0.1 * ratio}
    else:
        # A new head has only a short run to learn in.
        ratio = schedule.batch / job.batch
        optimiser = {"optimizer": "AdamW", "lr0": 0.002 * ratio, "warmup_bias_lr": 0.0}
        optimiser |= {"momentum": 0.9, "weight_decay": 0.02}
    if job.learning_rate:
        optimiser["warmup_bias_lr"] *= job.learning_rate / optimiser["lr0"]
        optimiser["lr0"] = job.learning_rate
    if not job.augment:
        import albumentations  # slow to import, and crops do without it

        rates = ("mosaic", "scale", "translate", "fliplr", "hsv_h", "hsv_s", "hsv_v")
        augmentation = {**dict.fromkeys(rates, 0.0), "augmentations": [albumentations.NoOp()]}
    elif takes_crops(job):
        augmentation = {}
    else:
        augmentation = {"mixup": 0.15, "close_mosaic": round(schedule.rounds * 10 / 500)}
        augmentation |= own_settings(job)
    return {
        "model": "yolov8.yaml",  # setup_model builds the real one
        "project": str(job.out),
        "name": "ultralytics",
        "exist_ok": True,
        "device": ",".join(map(str, range(job.gpus))) or "cpu",
        "workers": job.workers,
        "seed": job.seed,
        "imgsz": job.imgsz or yolo_model.DEFAULT_IMGSZ,
        "epochs": schedule.rounds,
        "warmup_epochs": max(schedule.rounds * 3 / 500, min(schedule.rounds / 10, 1)),
        "batch": schedule.batch,
        "nbs": schedule.batch,  # no accumulation
        "patience": 0,  # no early stop
        "amp": False,  # its check downloads a model
        "plots": False,
        "close_mosaic": 0,
        **optimiser,
        **augmentation,
    }


class JobTrainer(TurbulentTrainer):
    """One of ultralytics' epochs is one round of the job's schedule."""

    job: TrainingJob
    dataset_class = YoloSetDataset
    steps_taken = 0

    def get_dataset(self) -> dict[str, Any]:
        names = dict(enumerate(self.job.classes))
        return {"train": self.job.frames, "val": None, "names": names, "nc": len(names)}

    def setup_model(self) -> dict[str, Any] | None:
        job = self.job
        self.log = StepLog(job.schedule().steps)
        self.start = yolo_model.starting_model(job)
        self.model = deepcopy(self.start)
        self.data["channels"] = self.model.yaml.get("channels", 3)
        spare_unlabelled_classes([b[-1] for b in yolo_model.class_branches(self.model)], job)
        # The CPU variant's first layer only scales its input.
        self.args.freeze = int(job.model == cpu_variant.NAME)
        if job.freezes_backbone:
            self.args.freeze = len(yolo_model.backbone(self.model))
        self.model.model[: self.args.freeze].requires_grad_(False)
        self.model.to(memory_format=torch.channels_last)  # also faster on a CPU
        return checkpoints.load(job.resume_file) if job.resume_file.exists() else None

    def training_set(self, dataset_path: Any, batch_size: int) -> Dataset:
        job = self.job
        if not takes_crops(job):
            return super().training_set(dataset_path, batch_size)
        return CropDataset(
            job.frames,
            job.classes,
            imgsz=self.args.imgsz,
            crop_px=job.crop or cpu_variant.CROP_PX,
            turbulence=self.turbulence,
        )

    def count_steps(self, frames: int, batch: int) -> tuple[int, int]:
        schedule = self.job.schedule()
        if batch != schedule.batch:
            # ultralytics halves the batch when memory runs out, which would change the experiment.
            raise TurbgenError("The GPU ran out of memory. Lower --batch or --imgsz.")
        return schedule.round_steps, schedule.steps

    def get_dataloader(
        self, dataset_path: Any, batch_size: int = 16, rank: int = 0, mode: str = "train"
    ) -> DataLoader:
        """Only training has a loader: ``validate`` reads its set as ``predict`` will."""
        if mode != "train":
            return DataLoader([])
        return super().get_dataloader(dataset_path, batch_size, rank, mode)

    def _build_train_pipeline(self) -> None:
        BaseTrainer._build_train_pipeline(self)  # without the survey of validation labels

    def _model_train(self) -> None:
        super()._model_train()
        unwrap_model(self.model).model[: self.args.freeze].eval()

    def optimizer_step(self) -> None:
        super().optimizer_step()
        self.steps_taken += 1
        if RANK <= 0:
            self.log.write(self.steps_taken, self.tloss)

    def validate(self) -> tuple[dict[str, float], None]:
        job, imgsz = self.job, self.args.imgsz
        if RANK <= 0 and job.validates_after(self.steps_taken):
            model = checkpoints.candidate(job, self.ema.ema, self.start)
            predictor = yolo_model.YoloPredictor.of_model(model, imgsz, job.device)
            content = yolo_model.checkpoint_of(model, imgsz)
            checkpoints.keep_if_best(job, self.steps_taken, predictor, content)
        return {}, None

    def _handle_nan_recovery(self, epoch: int) -> bool:
        if not self.loss.isfinite():
            raise TurbgenError(f"Training diverged by step {self.steps_taken}. Try another --seed.")
        return False

    def save_model(self) -> bool:
        """Keep the exact state. ultralytics' own files hold half precision."""
        state = {
            "step": self.steps_taken,
            "model": unwrap_model(self.model).state_dict(),
            "ema": self.ema.ema.state_dict(),
            "optimizer": self.optimizer.state_dict(),
        }
        checkpoints.save(self.job.resume_file, state)
        return True

    def resume_training(self, ckpt: dict[str, Any] | None) -> None:
        if ckpt is not None:
            unwrap_model(self.model).load_state_dict(ckpt["model"])
            self.ema.ema.load_state_dict(ckpt["ema"])
            self.optimizer.load_state_dict(ckpt["optimizer"])
            self.steps_taken = self.ema.updates = ckpt["step"]
            self.start_epoch = ckpt["step"] // self.job.schedule().round_steps
            # The loss of a model with two heads shifts its weights after each epoch.
            model = unwrap_model(self.model)
            model.criterion = model.init_criterion()
            for _ in range(self.start_epoch if hasattr(model.criterion, "update") else 0):
                model.criterion.update()
