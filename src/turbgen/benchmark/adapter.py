"""Runs a detector's adapter as a process."""

import json
import os
import re
import subprocess
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from tqdm import tqdm

from turbgen.benchmark.profile import DetectorSettings, is_local
from turbgen.detectors import SHIPPED
from turbgen.errors import TurbgenError

LOG_LINES_SHOWN = 15
POLL_S = 0.5
_BAR: dict[str, Any] = {"disable": None, "leave": False}  # Only on a terminal.
OnStep = Callable[[int, int], None]
"""Is told the step that training has reached, and its last."""


@dataclass(frozen=True, kw_only=True)
class Adapter:
    """The contract of docs/adapters.md, from the caller's side. Setting ``abort`` ends a run."""

    detector: DetectorSettings
    python: str
    threads: int | None = None
    abort: threading.Event = field(default_factory=threading.Event)

    def fetch(self) -> Path | None:
        """Make sure that the weights are at hand, and return their file or folder, if any."""
        weights = self.detector.weights
        if weights == "random":
            return None
        if is_local(weights):
            return Path(weights)
        command = self._command("fetch", *self._model(), "--weights", weights)
        last_line = _last_line(command, f"The weights {weights!r} cannot be had.")
        if not last_line or not Path(last_line).exists():
            raise TurbgenError(
                f"`{self.detector.adapter} fetch` must end by printing the weights' file or "
                f"folder, but printed {last_line!r}."
            )
        return Path(last_line).absolute()

    def classes(self, to_train: bool = False) -> list[str] | None:
        """The names that the model knows. The contract asks no such thing of a user's adapter."""
        if self.detector.adapter not in SHIPPED:
            return None
        options = "--checkpoint", self.detector.weights, *self.detector.predict_options
        options += ("--to-train",) * to_train
        failure = f"{self.detector.weights} cannot be loaded."
        return list(json.loads(_last_line(self._command("classes", *options), failure)))

    def train(self, arguments: Sequence[object], log: IO[bytes], on_step: OnStep) -> None:
        self._run("train", [*self._model(), *arguments], log, on_step)

    def predict(self, checkpoint: object, outputs: dict[Path, Path], log: IO[bytes]) -> None:
        """Predict on each set of ``outputs``, into the file that it maps to."""
        pairs = [
            word for folder, out in outputs.items() for word in ("--set", folder, "--out", out)
        ]
        options = "--checkpoint", checkpoint, *self.detector.predict_options
        self._run("predict", [*options, *pairs], log)

    def _model(self) -> tuple[str, ...]:
        return ("--model", self.detector.model) if self.detector.model else ()

    def _command(self, *words: object) -> list[str]:
        adapter, interpreter = self.detector.adapter, []
        if adapter in SHIPPED:
            interpreter = [self.python, "-m", "turbgen.detectors"]
        elif adapter.endswith(".py"):
            interpreter = [self.python]
        return [*interpreter, adapter, *map(str, words)]

    def _run(
        self, verb: str, arguments: Sequence[object], log: IO[bytes], on_step: OnStep | None = None
    ) -> None:
        threads = {"OMP_NUM_THREADS": str(self.threads)} if self.threads else {}
        start = log.seek(0, os.SEEK_END)
        with (
            Path(log.name).open("rb") as reader,
            subprocess.Popen(
                self._command(verb, *arguments),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**threads, **os.environ},
            ) as process,
            tqdm(desc=verb, unit="frame" if verb == "predict" else "step", **_BAR) as bar,
        ):
            reader.seek(start)
            while not _has_ended(process):
                if self.abort.is_set():
                    process.terminate()
                if steps := re.findall(rb"Step (\d+) of (\d+)\D", reader.read()):
                    step, bar.total = map(int, steps[-1])
                    bar.update(step - bar.n)
                    if on_step:
                        on_step(step, bar.total)
            if process.returncode:
                reader.seek(start)
                raise TurbgenError(
                    f"`{self.detector.adapter} {verb}` failed with status {process.returncode}. "
                    f"Finished steps are kept. The end of {log.name}:\n"
                    + _tail(reader.read().decode(errors="replace"))
                )


def usable_gpus(python: str) -> int:
    """Asked of the interpreter that would train."""
    command = [python, "-m", "turbgen.detectors", "gpus"]
    return int(_last_line(command, f"{python} cannot count the GPUs."))


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    try:
        process.wait(POLL_S)
    except subprocess.TimeoutExpired:
        return False
    return True


def _last_line(command: list[str], silent_failure: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise TurbgenError(_tail(done.stderr).removeprefix("Error: ") or silent_failure)
    return done.stdout.strip().rpartition("\n")[2]


def _tail(text: str) -> str:
    return "\n".join(text.strip().splitlines()[-LOG_LINES_SHOWN:])
