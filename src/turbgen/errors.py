"""The one error family: bad input, with a message that names the cause and the remedy."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class TurbgenError(ValueError):
    """A fault that the user can mend. The command line prints it without a traceback."""


def some_of(items: Sequence[object], most: int = 5, separator: str = ", ") -> str:
    """The first ``most`` of ``items`` for a message, and how many more there are."""
    shown = [str(item) for item in items[:most]]
    if len(items) > most:
        shown.append(f"and {len(items) - most:,} more")
    return separator.join(shown)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def explaining_broken_opencv() -> Iterator[None]:
    """ultralytics and mmdet make pip install OpenCV's desktop build over the headless one."""
    try:
        yield
    except ImportError as error:
        if error.name != "cv2" or isinstance(error, ModuleNotFoundError):
            raise
        raise TurbgenError(
            f"OpenCV's desktop build has replaced the headless one, and cannot load ({error}). "
            f"Run: {shlex.quote(sys.executable)} -m pip install --force-reinstall --no-deps "
            "opencv-python-headless"
        ) from error
