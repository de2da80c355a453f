"""Users' text, made safe to write into Markdown or LaTeX."""

import re

# What opens emphasis, code, HTML, a link, a cell, an entity or mathematics. Brackets stay, as
# intervals need them: without "](" they make no link.
_SYNTAX = re.compile(r"[\\`*<>|&~$#]|(?<!\w)_|_(?!\w)|(?<=\])[(:]|:(?=//)|(?<=www)\.")
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    # After the end of a row, these would be read as its options.
    | {sign: "{" + sign + "}" for sign in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\`{}"}
    | {"−": "$-$", "–": "--", "“": "``", "”": "''"}
    | {"γ": r"$\gamma$", "σ": r"$\sigma$", "λ": r"$\lambda$"}
)


def markdown_text(text: str) -> str:
    """``text`` on one line, with nothing that Markdown or HTML would act on."""
    return _SYNTAX.sub(r"\\\g<0>", " ".join(text.split()))


def latex_text(text: str) -> str:
    """``text`` on one line, with nothing that LaTeX would act on."""
    # Two hyphens would join into a dash.
    return "-{}-".join(part.translate(_LATEX) for part in " ".join(text.split()).split("--"))
