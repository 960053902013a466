"""Every Python block of the manual runs, as it is printed, and every link leads somewhere."""

import re
import sys

import pytest

from tests.pages import PAGES, ROOT, TUTORIAL, blocks, run

# The tutorial trains for minutes, so it runs in tests/heavy.
QUICK_PAGES = [page for page in PAGES if page != TUTORIAL and blocks(page.read_text("utf-8"))]


def name(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """GitHub's: a heading in lower case, without punctuation, and with hyphens for spaces."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r'(?:\]\(<?|src=")(?!https?:)([^)"<>]+)', prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def test_a_link_to_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text('# A, b\n[1](<#a-b>) [2](page.md#c) [3](https://x.org) <img src="no.png">')
    assert broken_links(page) == ["page.md#c", "no.png"]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_a_pages_relative_links_resolve(page):
    assert broken_links(page) == []


def test_blocks_are_found_at_any_indentation_and_keep_their_line_numbers():
    page = "```python\na = 1\n```\n```sh\nls\n```\n- item\n  ```python\n  b = 2\n  ```\n"
    assert blocks(page) == ["\na = 1\n", "\n" * 8 + "b = 2\n"]


@pytest.mark.parametrize("page", QUICK_PAGES, ids=name)
def test_a_pages_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    run(page)
