import re

import pytest
from doc_examples import ROOT, python_example

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


@pytest.mark.parametrize(
    ("page", "heading"),
    [
        ("README.md", "From Python"),
        ("docs/cameras.md", "From Python"),
        ("docs/video.md", "A clip from Python"),
    ],
)
def test_python_examples_render_a_frame(page, heading):
    names = {}
    exec(python_example(page, heading), names)
    assert names["frame"].image.shape == names["image"].shape
