"""The Markdown files must not link to, or name, anything that does not exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted(
    page
    for pattern in ("*.md", "docs/**/*.md", "clients/*/*.md", "tests/**/*.md")
    for page in ROOT.glob(pattern)
)
PACKAGES = ("config", "email_tools", "inboxes", "activity", "integrations")
FOLDERS = (*PACKAGES, "tests", "benchmarks", "clients", "docs", ".ci")
# A path from the repository's root. The look-behind skips the middle of a URL or of a longer path.
SOURCE_PATH = re.compile(rf"(?<![\w/.-])(?:{'|'.join(map(re.escape, FOLDERS))})/[\w./-]*")


def without_code_blocks(text):
    return re.sub(r"^ *```.*?^ *```", "", text, flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """Return the anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.+)", without_code_blocks(page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)\)", without_code_blocks(page.read_text())):
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def missing_paths(text):
    paths = [path.rstrip(".") for path in SOURCE_PATH.findall(text)]
    return [path for path in paths if not (ROOT / path).exists()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_anchors_and_source_paths_exist(page):
    assert broken_links(page) == []
    assert missing_paths(page.read_text()) == []


def test_pages_that_the_code_names_exist():
    sources = [file for package in (*PACKAGES, "tests") for file in (ROOT / package).rglob("*.py")]
    named = {page for file in sources for page in re.findall(r"docs/[\w-]+\.md", file.read_text())}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_the_checks_find_what_is_broken(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `address` setting\n[a](#the-address-setting) [b](#gone) [c](gone.md) [d](page.md)")
    assert broken_links(page) == ["#gone", "gone.md"]
    assert missing_paths("See `inboxes/ingest.py` and inboxes/gone.py.") == ["inboxes/gone.py"]
