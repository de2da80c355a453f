"""Run a detector's adapter as a process, and fingerprint all that decides what it computes."""

import ast
import json
import os
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from turbgen.benchmark.profile import Detector, is_local
from turbgen.errors import TurbgenError
from turbgen.files import sha256_of, sha256_of_file

LOG_LINES_SHOWN = 15
CONFIG_SUFFIXES = {".yaml", ".yml", ".cfg", ".ini"}


@dataclass(frozen=True, kw_only=True)
class Adapter:
    """The contract of docs/adapters.md, from the caller's side."""

    detector: Detector
    python: str
    threads: int | None = None

    def fetch(self) -> Path | None:
        """Make sure that the weights are at hand, and return their file or folder, if any."""
        weights = self.detector.weights
        if weights == "random":
            return None
        if is_local(weights):
            return Path(weights)
        command = self._command("fetch", *self._model(), "--weights", weights)
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise TurbgenError(_tail(done.stderr) or f"The weights {weights!r} cannot be had.")
        last_line = done.stdout.strip().rpartition("\n")[2]
        if not last_line or not Path(last_line).exists():
            raise TurbgenError(
                f"`{self.detector.adapter} fetch` must end by printing the weights' file or "
                f"folder, but printed {last_line!r}."
            )
        return Path(last_line).absolute()

    def train(self, arguments: Sequence[object], log: IO[bytes]) -> None:
        options = *self._model(), "--weights", self.detector.weights, *self.detector.train_options
        self._run("train", [*options, *arguments], log)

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
        interpreter = [self.python] if self.detector.adapter.endswith(".py") else []
        return [*interpreter, self.detector.adapter, *map(str, words)]

    def _run(self, verb: str, arguments: Sequence[object], log: IO[bytes]) -> None:
        threads = {"OMP_NUM_THREADS": str(self.threads)} if self.threads else {}
        start = log.seek(0, os.SEEK_END)
        done = subprocess.run(
            self._command(verb, *arguments),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={**threads, **os.environ},
        )
        if done.returncode:
            log.seek(start)
            raise TurbgenError(
                f"`{self.detector.adapter} {verb}` failed with status {done.returncode}. Finished "
                f"steps are kept. The end of {log.name}:\n"
                + _tail(log.read().decode(errors="replace"))
            )


def _tail(text: str) -> str:
    return "\n".join(text.strip().splitlines()[-LOG_LINES_SHOWN:])


def code_digest(detector: Detector) -> str:
    """Digest of the adapter, the files beside it that it imports or names, and ``depends_on``.

    Comments and layout do not count, nor do other adapters: neither is worth training again for.
    """
    adapter = Path(detector.adapter)
    for path in (adapter, *map(Path, detector.depends_on)):
        if not path.exists():
            raise TurbgenError(f"{path} is missing. A profile's paths are relative to its file.")
    others = [content_digest(Path(name)) for name in detector.depends_on]
    if adapter.suffix != ".py":
        return digest_of([content_digest(adapter), others])
    sources: dict[Path, str] = {}
    waiting = [adapter]
    while waiting:
        path = waiting.pop()
        if path not in sources:
            try:
                tree = ast.parse(path.read_bytes(), path)
            except SyntaxError as error:
                raise TurbgenError(f"{path} is not valid Python: {error}.") from error
            sources[path] = ast.unparse(tree)
            waiting += _imported_files(tree, adapter.parent)
    named = [
        content_digest(path)
        for path in sorted(adapter.parent.iterdir())
        if path.suffix in CONFIG_SUFFIXES and any(path.name in code for code in sources.values())
    ]
    return digest_of([list(sources.values()), named, others])


def _imported_files(tree: ast.AST, folder: Path) -> Iterable[Path]:
    """Modules in ``folder`` that are imported. A package counts whole."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names = [node.module]
        else:
            continue
        for top in (name.partition(".")[0] for name in names):
            yield from folder.glob(f"{top}.py")
            yield from sorted(folder.glob(f"{top}/**/*.py"))


def content_digest(path: Path) -> str:
    """SHA-256 of a file, or a digest of every file in a folder."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        return digest_of({f.relative_to(path).as_posix(): content_digest(f) for f in files})
    return sha256_of_file(path)


def digest_of(value: Any) -> str:
    return sha256_of(json.dumps(value, sort_keys=True).encode())
