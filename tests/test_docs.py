"""Every Python block of the manual runs."""

import sys

import pytest
from stable_baselines3 import PPO

from tests.pages import JAX_PAGE, ROOT, blocks, run

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
PAGES.remove(JAX_PAGE)  # It runs in tests/heavy/jax.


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
    learn = PPO.learn  # The heavy tests see the README's example through.
    monkeypatch.setattr(PPO, "learn", lambda model, steps: learn(model, min(steps, 1)))
    run(page)
