"""Users' text, made safe to write into Markdown."""

import re

# What opens emphasis, code, HTML, a link, a cell, an entity or mathematics. Brackets stay, as
# intervals need them: without "](" they make no link.
_SYNTAX = re.compile(r"[\\`*<>|&~$#]|(?<!\w)_|_(?!\w)|(?<=\])[(:]|:(?=//)|(?<=www)\.")


def markdown_text(text: str) -> str:
    """``text`` on one line, with nothing that Markdown or HTML would act on."""
    return _SYNTAX.sub(r"\\\g<0>", " ".join(text.split()))
