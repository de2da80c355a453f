"""Any Hugging Face object detection model, for prediction only."""

import os
from functools import partial
from pathlib import Path

import click
import numpy as np

from turbgen.detectors import contract
from turbgen.detectors.prediction import LOWEST_SCORE, FoundBoxes
from turbgen.errors import TurbgenError


def model_folder(model: str, *, download: bool) -> Path:
    """``model`` if it is a folder, or else the Hub's cached copy of the model with that id."""
    from huggingface_hub import snapshot_download

    if Path(model).is_dir():
        return Path(model).absolute()
    wanted = {"repo_id": model, "allow_patterns": ["*.json", "*.safetensors"]}
    for local in (True, False) if download else (True,):
        try:
            folder = Path(snapshot_download(**wanted, local_files_only=local))
        except (OSError, ValueError):
            continue
        if any(folder.glob("*.safetensors")):
            return folder
    remedy = "Check its name and the network" if download else "Run this adapter's `fetch` first"
    raise TurbgenError(
        f"{model} is neither a folder nor a Hub model whose safetensors weights are at hand. "
        f"{remedy}, or give a folder with its config.json, preprocessor_config.json and "
        "model.safetensors."
    )


class HubDetector:
    def __init__(self, model: str, device: str, resize: bool) -> None:
        os.environ["HF_HUB_OFFLINE"] = "1"
        folder = model_folder(model, download=False)

        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        try:
            self.processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
            self.model, report = AutoModelForObjectDetection.from_pretrained(
                folder, trust_remote_code=False, output_loading_info=True, dtype="float32"
            )
        except ValueError as error:
            reason = str(error).splitlines()[0]
            raise TurbgenError(f"{model} is not an object detection model: {reason}") from error
        if report["missing_keys"]:
            # transformers would go on with random values in their place.
            raise TurbgenError(
                f"{model} lacks weights for {min(report['missing_keys'])}. Give a trained detector."
            )
        self.model.to(device).requires_grad_(False).eval()
        self.options = {} if resize else {"do_resize": False}
        names = self.model.config.id2label
        self.classes = [names.get(label, "") for label in range(max(names) + 1)]

    def __call__(self, file: Path) -> FoundBoxes:
        from transformers.image_utils import load_image

        image = load_image(str(file))
        prepare = partial(self.processor, images=image, return_tensors="pt", **self.options)
        inputs, size = prepare(), np.array([image.height, image.width], float)
        if getattr(self.processor, "pad_size", None):
            # Its boxes are fractions of the padded image, which has the frame at its top left.
            size *= np.divide(
                inputs.pixel_values.shape[2:], prepare(do_pad=False).pixel_values.shape[2:]
            )
        (found,) = self.processor.post_process_object_detection(
            self.model(**inputs.to(self.model.device)),
            threshold=LOWEST_SCORE,
            target_sizes=[size.tolist()],
        )
        return FoundBoxes(*(found[key].cpu().numpy() for key in ("boxes", "scores", "labels")))


@click.command()
@click.option("--weights", required=True, help="A model's id on the Hub, or its folder.")
def fetch(weights: str) -> None:
    """Download the model if it is missing, and print its folder."""
    click.echo(model_folder(weights, download=True))


_RESIZE = click.Option(
    ["--resize/--no-resize"],
    default=True,
    help="Resize frames as the model's processor asks, or keep their own pixels.",
)

EXTRA = "huggingface"
VARIANTS: dict[str, contract.Variant] = {}
COMMANDS = [fetch, *contract.model_commands(HubDetector, _RESIZE)]
