"""The one error family: bad input, with a message that names the cause and the remedy."""

from collections.abc import Sequence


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
