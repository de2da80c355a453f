"""Errors from the sets advise the options of `make-test`. Other commands have other ones."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from turbgen.errors import TurbgenError

_PLACE = re.compile(r"--out, or --name|--name or --out|(?<=another )--out")
_COMMANDS_TO_SPLIT = re.compile(r":\n  turbgen make-train .*\n  turbgen make-test .*")


@contextmanager
def advising(folder_flag: str) -> Iterator[None]:
    """``folder_flag`` is the command's option for the folder that holds its sets."""
    try:
        yield
    except TurbgenError as error:
        text = _COMMANDS_TO_SPLIT.sub(": add --test-share 0.2.", str(error))
        raise TurbgenError(_PLACE.sub(folder_flag, text)) from error
