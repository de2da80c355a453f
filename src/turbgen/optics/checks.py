"""Range checks for parameters."""

from numbers import Real

from turbgen.errors import TurbgenError

# Floats first: an abstract class is slow to check, and the transform checks each frame.
_NUMBER = (float, Real)


def checked(name: str, value: object, low: float, high: float) -> float:
    """``value`` as a float, so that 100 and 100.0 make one recipe; refused outside the range."""
    if isinstance(value, bool) or not isinstance(value, _NUMBER) or not low <= float(value) <= high:
        raise TurbgenError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value) + 0.0


def check_flags(parameters: object, *names: str) -> None:
    for name in names:
        if not isinstance(value := getattr(parameters, name), bool):
            raise TurbgenError(f"{name} must be true or false, not {value!r}.")


def check_fields(parameters: object, **ranges: tuple[float, float]) -> None:
    """Apply :func:`checked` to fields of a frozen dataclass."""
    for name, (low, high) in ranges.items():
        object.__setattr__(parameters, name, checked(name, getattr(parameters, name), low, high))
