"""Digests of all that decides what a detector computes."""

import ast
import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from turbgen import detectors
from turbgen.benchmark.profile import DetectorSettings
from turbgen.detectors import SHIPPED
from turbgen.errors import TurbgenError
from turbgen.files import sha256_of, sha256_of_file

CONFIG_SUFFIXES = {".yaml", ".yml", ".cfg", ".ini"}
SHIPPED_CODE = Path(detectors.__file__).parent
TRAINING_PACKAGES = ("detectors", "augment", "labels")
"""Of turbgen's. What its simulators do is named by their recipes and revisions."""


def code_digest(detector: DetectorSettings) -> str:
    """Of the adapter, the files that it imports or names, and ``depends_on``.

    Imports count if they lie beside it or in the ``TRAINING_PACKAGES``. Comments, docstrings and
    layout do not, nor do other adapters: none is worth training again for.
    """
    is_shipped = detector.adapter in SHIPPED
    adapter = SHIPPED_CODE / f"{detector.adapter}.py" if is_shipped else Path(detector.adapter)
    for path in (adapter, *map(Path, detector.depends_on)):
        if not path.exists():
            raise TurbgenError(
                f"{path} is missing. A profile's paths are relative to its file, and the shipped "
                f"adapters are {', '.join(SHIPPED)}."
            )
    others = [content_digest(Path(name)) for name in detector.depends_on]
    if adapter.suffix != ".py":
        return digest_of([content_digest(adapter), others])
    sources: dict[Path, str] = {}
    waiting = [adapter]
    while waiting:
        if (path := waiting.pop()) not in sources:
            sources[path], modules = _parsed(path.read_bytes(), path)
            beside = None if path.is_relative_to(SHIPPED_CODE.parent) else adapter.parent
            waiting += [file for module in modules for file in _files_of(module, beside)]
    named = [
        content_digest(path)
        for folder in dict.fromkeys(path.parent for path in sources)
        for path in sorted(folder.iterdir())
        if path.suffix in CONFIG_SUFFIXES and any(path.name in code for code in sources.values())
    ]
    return digest_of([list(sources.values()), named, others])


@lru_cache(maxsize=256)
def _parsed(source: bytes, path: Path) -> tuple[str, tuple[str, ...]]:
    """The code in a canonical form, and the modules that it may import."""
    try:
        tree = ast.parse(source, path)
    except SyntaxError as error:
        raise TurbgenError(f"{path} is not valid Python: {error}.") from error
    modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules += [f"{node.module}.{alias.name}" for alias in node.names]
    if any(module.startswith(f"{detectors.__name__}.__main__") for module in modules):
        # A script that runs a shipped detector gives its name as text.
        texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
        modules += [f"{detectors.__name__}.{name}" for name in SHIPPED if name in texts]
    return json.dumps(_canonical(tree), sort_keys=True), tuple(modules)


def _canonical(node: Any) -> Any:
    """Leaves out what differs between Pythons: empty fields, and empty parts of an f-string."""
    if isinstance(node, list):
        return [_canonical(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        return ["f", *(part for part in _canonical(node.values) if part != ascii(""))]
    if isinstance(node, ast.AST):
        fields = {key: _canonical(value) for key, value in ast.iter_fields(node)}
        return [type(node).__name__, {k: v for k, v in fields.items() if v not in (None, [])}]
    return node


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _files_of(module: str, beside: Path | None) -> Iterator[Path]:
    """A package in ``beside`` counts whole, and one of turbgen's only by what is imported."""
    parts = module.split(".")
    if parts[:2] in (["turbgen", package] for package in TRAINING_PACKAGES):
        for depth in range(2, len(parts) + 1):
            stem = SHIPPED_CODE.parent.joinpath(*parts[1:depth])
            yield from filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py"))
    elif beside:
        yield from beside.glob(f"{parts[0]}.py")
        yield from sorted(beside.glob(f"{parts[0]}/**/*.py"))


def content_digest(path: Path) -> str:
    """SHA-256 of a file, or a digest of every file in a folder."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        return digest_of({f.relative_to(path).as_posix(): content_digest(f) for f in files})
    return sha256_of_file(path)


def digest_of(value: Any) -> str:
    return sha256_of(json.dumps(value, sort_keys=True).encode())
