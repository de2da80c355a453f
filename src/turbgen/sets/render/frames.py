"""A worker's job: decode each source frame once, and write it into every set that wants it."""

import hashlib
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import cv2
import numpy as np

from turbgen.errors import TurbgenError
from turbgen.files import sha256_of, write_atomically
from turbgen.labels.follow import follow_labels
from turbgen.labels.label import decode_labels, encode_labels
from turbgen.labels.shrink import shrink_labels
from turbgen.sets.annotations import labels_sha256
from turbgen.sets.folder import WORK
from turbgen.sets.journal import Entry, note, open_journal
from turbgen.sets.layout import IMAGES
from turbgen.sets.manifest import FrameRecord
from turbgen.sets.recipe import Recipe
from turbgen.sets.render.png import encode_png
from turbgen.sets.render.seeding import Streams
from turbgen.simulators.pixels import rounded
from turbgen.simulators.stage import FIRST_RENDERING
from turbgen.sources.dataset import FIRST_READING, SourceFrame
from turbgen.sources.images import decode_image, read_image_bytes, refuse_stack
from turbgen.sources.tones import Tones, Window, tones_of

if TYPE_CHECKING:
    from turbgen.simulators import Stage


@dataclass(frozen=True)
class Target:
    """A set being written. ``folder`` is absolute, as workers may start anywhere."""

    folder: Path
    recipe: Recipe
    simulator: "Stage | None"
    windows: dict[str, Window]
    takes_first_page: bool
    """As a stored manifest did, of a file that holds several frames."""


class Task(NamedTuple):
    path: str
    frame: SourceFrame
    targets: list[int]


class BatchResult(NamedTuple):
    tasks: int
    entries: list[tuple[int, Entry]]
    """With the index of their target."""
    faults: list[str]
    """Source files that could not be used, and why."""


class _Decoded(NamedTuple):
    frame: SourceFrame
    tones: Callable[[int, Window | None], Tones]
    """By bit depth and the clip's window."""
    source_sha256: str
    labels_sha256: str


def pixels_sha256(image: np.ndarray) -> str:
    """Of a line with the shape and bit depth, then the samples: BGR, little-endian, by rows."""
    digest = hashlib.sha256(f"{'x'.join(map(str, image.shape))} {8 * image.itemsize}\n".encode())
    digest.update(np.ascontiguousarray(image, image.dtype.newbyteorder("<")).data)
    return digest.hexdigest()


def render_batch(targets: list[Target], tasks: list[Task]) -> BatchResult:
    result = BatchResult(len(tasks), [], [])
    with ExitStack() as stack:
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        writers = {
            index: _Writer(targets[index], stack)
            for index in {index for task in tasks for index in task.targets}
        }
        for path, frame, indices in tasks:
            try:
                decoded = _decode(path, frame, targets[indices[0]])
                for index in indices:
                    result.entries.append((index, writers[index].write(decoded)))
            except TurbgenError as error:
                result.faults.append(f"{path}: {error}")
            except MemoryError:
                result.faults.append(f"{path}: there is too little memory to render it")
    return result


def _decode(path: str, frame: SourceFrame, target: Target) -> _Decoded:
    reading = target.recipe.reading or FIRST_READING
    data = read_image_bytes(path, reading)
    if not target.takes_first_page:
        refuse_stack(data)
    image = decode_image(data, (frame.width, frame.height), reading)
    tones = cache(lambda depth, window: tones_of(image, depth, reading, window))
    return _Decoded(frame, tones, sha256_of(data), labels_sha256(frame))


class _Writer:
    def __init__(self, target: Target, stack: ExitStack) -> None:
        self.recipe = recipe = target.recipe
        simulator, self.moves_labels = target.simulator, recipe.moves_labels
        self.images, self.work = target.folder / IMAGES, target.folder / WORK
        if simulator is not None and simulator.revision != recipe.revision:
            raise TurbgenError(
                f"A worker has revision {simulator.revision} of {simulator.name}, and this run "
                f"needs {recipe.revision}. Install the same turbgen on every machine."
            )
        if not os.access(self.work, os.W_OK):
            raise TurbgenError(
                f"A worker cannot write to {target.folder}. Workers need the source and the "
                "output at the same paths as this machine, on a shared filesystem."
            )
        self.journal: BinaryIO = stack.enter_context(open_journal(self.work))
        self.simulator, self.windows = simulator, target.windows
        self._streams_at = cache(self._streams)

    def _streams(self, fps: float | None) -> Streams:
        assert self.simulator is not None
        simulator, recipe = self.simulator.filmed_at(fps) if fps else self.simulator, self.recipe
        rendering = recipe.rendering or FIRST_RENDERING
        return Streams(simulator, recipe.seed or 0, recipe.split, rendering=rendering)

    def write(self, decoded: _Decoded) -> Entry:
        frame = decoded.frame
        tones = decoded.tones(self.recipe.depth, self.windows.get(frame.clip))
        image, strength, moved = tones.image, None, None
        if self.simulator is not None:
            streams = self._streams_at(frame.fps if self.recipe.own_rates else None)
            result = streams.render(image, frame)
            image, strength = result.image, float(f"{result.strength:.6g}")
            # The first reading rounded deep frames before it mapped them to greys, too.
            if tones.window is None or not self.recipe.reading:
                image = rounded(image, tones.image.dtype)
            tones = tones.shrunken(result.scale)
            if self.moves_labels:
                labels = decode_labels(frame.labels)
                if result.scale != 1:
                    labels = shrink_labels(labels, result.scale, image.shape)
                for motion in result.motions if self.recipe.boxes == "follow" else ():
                    labels = follow_labels(labels, *motion)
                moved = encode_labels(labels)
        image = tones.written(image)
        png = encode_png(image)
        record = FrameRecord(
            name=frame.name,
            id=frame.id,
            source=frame.file_name,
            source_sha256=decoded.source_sha256,
            labels_sha256=decoded.labels_sha256,
            pixels_sha256=pixels_sha256(image),
            video_id=frame.video_id,
            strength=strength,
            window=tones.window,
            no_data=0 if tones.no_data is None else int(tones.no_data.sum()),
        )
        entry = Entry(record, sha256_of(png), moved)
        note(self.journal, entry)
        write_atomically(self.images / frame.name, png, self.work)
        return entry
