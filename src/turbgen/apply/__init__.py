"""Takes an image, a folder or a video through a simulator, with no labels."""

import errno
import os
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, nullcontext
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from joblib import cpu_count
from tqdm import tqdm

from turbgen.apply.frames import ClipWindows, Exposure, exposures, render
from turbgen.apply.outputs import claimed, encode_image, is_video, output_files
from turbgen.apply.threads import map_in_threads
from turbgen.errors import TurbgenError, counted, some_of
from turbgen.files import write_atomically
from turbgen.footage.reader import Footage, Images
from turbgen.footage.video import TimedFrame
from turbgen.footage.video_writer import write_video
from turbgen.sets.render.seeding import Streams
from turbgen.simulators import Stage


def apply_simulator(
    footage: Footage,
    out: Path,
    simulator: Stage,
    *,
    fps: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> list[str]:
    """Write ``footage`` as seen through ``simulator``, and return notes for the user.

    ``fps`` is the rate at which it was filmed: by default a video's own, or else the simulator's.
    With 0, or with none of these, each frame is a still.
    """
    files = output_files(footage, out, overwrite=overwrite)
    if fps is None:
        fps = float(footage.fps) if footage.fps else simulator.fps
    fps = fps or None
    streams = Streams(simulator.filmed_at(fps), seed, "apply", exact=False)
    video = None if isinstance(footage, Images) else footage
    is_film, notes = video is not None, list(video.contents.repairs) if video else []
    claim = partial(claimed, footage, out, files, overwrite=overwrite)
    rendered = partial(render, streams=streams, windows=ClipWindows(footage), is_video=is_film)
    frames = exposures(footage, filmed=fps is not None)

    def run(work: Callable[[Any], Any], items: Iterable[Any]) -> Any:
        return closing(_counted(work, items, footage, jobs or cpu_count(), progress))

    def timed_frame(exposure: Exposure) -> TimedFrame:
        return exposure.time_s, rendered(exposure, suffix=out.suffix.lower())

    def write_frame(task: tuple[Exposure, Path]) -> str | None:
        exposure, file = task
        try:
            data = encode_image(rendered(exposure, suffix=file.suffix.lower()), file.suffix.lower())
        except TurbgenError as error:
            return str(error) if exposure.name in str(error) else f"{exposure.name}: {error}"
        file.parent.mkdir(parents=True, exist_ok=True)
        with claim() if len(files) == 1 else nullcontext():
            if not overwrite and os.path.lexists(file):
                raise TurbgenError(f"Another run has written {file}. Choose another --out.")
            write_atomically(file, data)
        return None

    try:
        if is_video(out):
            rate = _rate_of_one_clip(footage, footage.fps or fps)
            with run(timed_frame, frames) as results:
                return notes + write_video(out, results, rate, source=video, claim=claim())
        with (
            claim() if len(files) > 1 else nullcontext(),
            run(write_frame, zip(frames, files, strict=False)) as results,
        ):
            faults = [fault for fault in results if fault]
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise TurbgenError(
            f"Cannot write {out}: {error.strerror}. Free some space, or choose another --out."
        ) from error
    if len(faults) == footage.count == 1:
        raise TurbgenError(faults[0])
    if faults:
        raise TurbgenError(
            f"{counted(len(faults), 'frame')} could not be used, and "
            f"{footage.count - len(faults):,} were written.\n" + some_of(faults, separator="\n")
        )
    return notes


def _counted(
    work: Callable[[Any], Any], items: Iterable[Any], footage: Footage, jobs: int, progress: bool
) -> Generator[Any, None, None]:
    # In a log file, a line every half minute is enough.
    interval_s = 0.1 if sys.stderr.isatty() else 30
    is_quiet = not progress or footage.count == 1
    with (
        tqdm(total=footage.count, unit="frame", disable=is_quiet, mininterval=interval_s) as bar,
        closing(map_in_threads(work, items, jobs)) as results,
    ):
        for result in results:
            yield result
            bar.update()


def _rate_of_one_clip(footage: Footage, fps: Fraction | float | None) -> Fraction:
    if fps is None:
        raise TurbgenError(f"{footage.path} has no frame rate, and a video needs one. Give --fps.")
    if isinstance(footage, Images) and len({file.parent for file in footage.files}) > 1:
        raise TurbgenError(
            f"{footage.path} has images in several folders, which are a clip each. "
            "Name one of them, or write to a folder."
        )
    return Fraction(fps)
