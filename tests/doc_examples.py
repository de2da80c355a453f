"""Reads the examples out of the manual, so that tests run what users copy."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def python_example(page, heading):
    """The first Python block under ``heading`` in ``page``, a path from the repository's root."""
    text = (ROOT / page).read_text(encoding="utf-8")
    pattern = rf"^#+ {re.escape(heading)}\n(?:(?!^#).)*?^```python\n(.*?)^```"
    found = re.search(pattern, text, re.MULTILINE | re.DOTALL)
    assert found, f"{page} has no Python example under {heading!r}"
    return found[1]
