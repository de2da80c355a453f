"""Detecting with a model that ultralytics exported to ONNX."""

import json
import shlex
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from turbgen.detectors.ultralytics.model import YoloPredictor, require_channels
from turbgen.errors import TurbgenError


def onnx_predictor(file: Path, device: str) -> YoloPredictor:
    metadata = _metadata(file)
    if metadata.get("task") != "detect" or not metadata.keys() >= {"names", "imgsz", "batch"}:
        raise TurbgenError(
            f"{file} is not ultralytics' export of a model for the task detect, which holds its "
            "class names. Export it with `yolo export format=onnx`, or write an adapter for it."
        )
    if metadata["batch"] != "1" and "'dynamic': True" not in metadata.get("args", ""):
        raise TurbgenError(
            f"{file} takes only batches of {metadata['batch']} frames. Export it with batch=1."
        )
    if "'nms': True" in metadata.get("args", ""):
        raise TurbgenError(
            f"{file} drops unsure detections, which AP needs. Export it without nms=True."
        )
    require_channels(file, int(metadata.get("channels", 3)))
    # ultralytics tells a format by words anywhere in the file's name.
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copyfile(file, Path(folder) / "model.onnx")
        imgsz = json.loads(metadata["imgsz"])
        return YoloPredictor(str(copy), metadata.get("head", ""), imgsz, device)


def _metadata(file: Path) -> dict[str, str]:
    if find_spec("onnxruntime") is None:
        python = shlex.quote(sys.executable)
        raise TurbgenError(
            f"{file} needs onnxruntime. Run: {python} -m pip install 'turbgen[onnx]'"
        )
    import onnxruntime

    try:
        session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise TurbgenError(f"{file} is missing, damaged or not ONNX. Export it again.") from error
    return dict(session.get_modelmeta().custom_metadata_map)
