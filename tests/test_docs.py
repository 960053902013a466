"""Every Python block of the manual runs, as it is printed."""

import sys

import pytest

from tests.pages import JAX_PAGE, ROOT, TUTORIAL, blocks, run

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
PAGES.remove(JAX_PAGE)  # It runs in tests/heavy/jax.
PAGES.remove(TUTORIAL)  # It trains for minutes, in tests/heavy.


def test_blocks_are_found_at_any_indentation_and_keep_their_line_numbers():
    page = "```python\na = 1\n```\n```sh\nls\n```\n- item\n  ```python\n  b = 2\n  ```\n"
    assert blocks(page) == ["\na = 1\n", "\n" * 8 + "b = 2\n"]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page.read_text("utf-8"))],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_a_pages_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    run(page)
