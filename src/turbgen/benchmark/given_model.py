"""A user's model, from the words that name it: which adapter runs it, and what it can detect."""

import ast
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from turbgen.benchmark.adapter import Adapter
from turbgen.benchmark.fingerprint import content_digest, digest_of
from turbgen.benchmark.plan import BenchmarkJob
from turbgen.benchmark.profile import DetectorSettings, anchored_weights, is_local
from turbgen.detectors import SHIPPED
from turbgen.errors import TurbgenError
from turbgen.files import write_atomically

FORMS = (
    "an ultralytics .pt or .onnx, CONFIG.py,CHECKPOINT.pth for mmdet, a Hugging Face id or "
    "folder, or ADAPTER.py,WEIGHTS"
)
_WEIGHTS_SUFFIXES = (".pt", ".pth", ".onnx")
# A checkpoint starts with its pickle, whose names show the framework without being loaded.
_PICKLE_BYTES = 2**24
_TELLING_NAMES = {b"ultralytics.": "yolov8", b"dn_query_generator": "dino", b"bbox_head.": "rtmdet"}


@dataclass(frozen=True)
class GivenModel:
    """``name`` is its folder among the runs, and follows from its content alone."""

    name: str
    detector: DetectorSettings

    @property
    def label(self) -> str:
        return self.detector.label or self.name

    @property
    def job(self) -> BenchmarkJob:
        """Scores it as it comes."""
        return BenchmarkJob(name=self.name, detector=self.detector, title=self.label)

    def classes(self, runs: Path, python: str, *, to_train: bool, anew: bool) -> list[str] | None:
        """None for an adapter. Asking proves that the model loads, which is slow, so it is kept."""
        note = runs / self.name / ("trainable-classes.json" if to_train else "classes.json")
        if note.is_file() and not anew:
            return list(json.loads(note.read_bytes()))
        adapter = Adapter(detector=self.detector, python=python)
        adapter.fetch()
        if (classes := adapter.classes(to_train)) is not None:
            note.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(note, json.dumps(classes).encode())
        return classes


def given_model(text: str) -> GivenModel:
    """``text`` has one of the ``FORMS``."""
    program, weights = _program_and_weights(text)
    config: tuple[str, ...] = ()
    if program is None:
        adapter = _adapter_of(weights)
    elif program in SHIPPED:
        adapter = program
    elif _is_mmdet_config(Path(program)):
        if not Path(weights).is_file():
            raise TurbgenError(
                f"{program} is an mmdet config, and needs a checkpoint that exists: "
                f"--model {program},CHECKPOINT.pth"
            )
        adapter = "dino" if _framework_of(Path(weights)) == "dino" else "rtmdet"
        config = (str(Path(program).resolve()),)
    else:
        adapter = str(Path(program).resolve())
    detector = DetectorSettings(
        adapter=adapter,
        weights=anchored_weights(weights),
        label=text,
        predict_options=("--config", *config) if config else (),
        train_options=("--config", *config) if config else (),
        depends_on=tuple(map(str, _with_bases(Path(config[0]), {}))) if config else (),
    )
    named = [weights, *([program] if program else [])]
    key = digest_of([content_digest(Path(n)) if is_local(n) else n for n in named])
    stem = Path(program if program and weights == "random" else weights).stem
    return GivenModel(f"{re.sub(r'[^A-Za-z0-9_-]', '_', stem)[:40]}-{key[:8]}", detector)


def _program_and_weights(text: str) -> tuple[str | None, str]:
    """The adapter or config, if one is named. A file's own name may hold a comma."""
    words = [text] if Path(text).exists() else text.split(",", 1)
    words = [os.path.expanduser(word.strip()) for word in words]  # noqa: PTH111
    for word in words:
        if not word or (word.lower().endswith((".py", *_WEIGHTS_SUFFIXES)) and not is_local(word)):
            raise TurbgenError(f"There is no file {word!r}. --model takes {FORMS}.")
    if len(words) == 1:
        return (words[0], "random") if words[0].endswith(".py") else (None, words[0])
    program, weights = words[::-1] if words[1].endswith(".py") else words
    if program not in SHIPPED and (not is_local(program) or program.endswith(_WEIGHTS_SUFFIXES)):
        raise TurbgenError(
            f"{program} is no adapter or config. Give each model its own --model, which takes "
            f"{FORMS}."
        )
    return program, weights


def _adapter_of(weights: str) -> str:
    path = Path(weights)
    if path.is_file():
        if adapter := "yolov8" if path.suffix.lower() == ".onnx" else _framework_of(path):
            return adapter
        raise TurbgenError(f"{path} is no model that turbgen knows. --model takes {FORMS}.")
    is_id = re.fullmatch(r"[\w-][\w.-]*/[\w.-]+", weights) and not path.parent.exists()
    if is_id or (path / "config.json").is_file():
        return "huggingface"
    raise TurbgenError(f"There is no model {weights!r}. --model takes {FORMS}.")


def _framework_of(checkpoint: Path) -> str | None:
    with checkpoint.open("rb") as file:
        start = file.read(_PICKLE_BYTES)
    return next((adapter for name, adapter in _TELLING_NAMES.items() if name in start), None)


def _is_mmdet_config(program: Path) -> bool:
    """A config sets its model or its base, and has no command line. It is not run to find out."""
    if program.suffix != ".py":
        return False
    source = program.read_bytes()
    try:
        tree = ast.parse(source, program)
    except SyntaxError as error:
        raise TurbgenError(f"{program} is not valid Python: {error}.") from error
    assigned = {ast.unparse(t) for n in tree.body if isinstance(n, ast.Assign) for t in n.targets}
    has_model = bool(assigned & {"model", "_base_"}) or b"read_base()" in source
    return has_model and not re.search(rb"--checkpoint|__main__", source)


def _with_bases(config: Path, found: dict[Path, None]) -> dict[Path, None]:
    """A config and the files that it inherits from, by ``_base_`` or by a relative import."""
    if config in found or not config.is_file():  # mmdet reports one that is missing.
        return found
    found[config] = None
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(config.read_bytes())):
            names: list[object] = []
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "_base_":
                names = [c.value for c in ast.walk(node.value) if isinstance(c, ast.Constant)]
            elif isinstance(node, ast.ImportFrom) and node.level and node.module:
                names = ["../" * (node.level - 1) + node.module.replace(".", "/") + ".py"]
            for name in names:
                _with_bases((config.parent / str(name)).resolve(), found)
    return found
