"""Every relative link in the project's Markdown leads to a file, and to a heading in it."""

import re

import pytest

from tests.manual.pages import PAGES, name_of, prose
from tests.support.paths import ROOT

FOLDERS = ("benchmarks", "cli", "deploy", "examples", "scripts", "services", "shared", "tests")
OTHER_PAGES = [page for folder in FOLDERS for page in sorted(ROOT.glob(f"{folder}/**/*.md"))]


def anchors(page):
    """Return the ids that GitHub gives to the page's headings."""
    found = set()
    for heading in re.findall(r"^#+ (.+)", prose(page.read_text("utf-8")), re.MULTILINE):
        anchor = base = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{base}-{repeats}"
        found.add(anchor)
    return found


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page.read_text("utf-8")))
    return re.findall(r"\]\((?!https?://)([^)]*)\)", text)


def broken_links(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        return target.exists() and (not anchor or anchor in anchors(target))

    return [link for link in links(page) if not leads_somewhere(link)]


@pytest.mark.parametrize("page", sorted({*PAGES, *OTHER_PAGES, *ROOT.glob("*.md")}), ids=name_of)
def test_no_link_is_broken(page):
    assert broken_links(page) == []


def test_a_missing_file_and_a_missing_heading_are_reported(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n```\n# d\n```\n[1](#a-b-c) [2](page.md#d) [`3`](gone.md)")

    assert broken_links(page) == ["page.md#d", "gone.md"]


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"

    assert {index.parent / link for link in links(index)} == set(ROOT.glob("docs/*/*.md"))


def test_both_readmes_link_to_each_other_and_to_the_same_pages():
    english, chinese = links(ROOT / "README.md"), links(ROOT / "README.zh-CN.md")

    assert english[0] == "README.zh-CN.md"
    assert chinese == ["README.md", *english[1:]]
