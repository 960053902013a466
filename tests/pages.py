"""The Python blocks of the manual. This needs no torch, so the JAX tests can use it too."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
JAX_PAGE = ROOT / "docs/ecosystem.md"
TUTORIAL = ROOT / "docs/tutorial.md"
BLOCK = re.compile(r"^ *```(?:python|py)\b.*\n((?:.*\n)*?) *```", re.MULTILINE)


def blocks(text):
    """Each is padded with blank lines, so that a traceback gives the line of the page."""
    return [
        "\n" * text.count("\n", 0, block.start(1)) + textwrap.dedent(block[1])
        for block in BLOCK.finditer(text)
    ]


def run(page, jax=False):
    """A page's blocks in order, in one namespace, which is returned.

    The blocks from a heading "JAX" on need another venv. `jax` runs those, in place of the others.
    """
    text = page.read_text("utf-8")
    before_jax = blocks(text.partition("\n## JAX\n")[0])
    found = blocks(text)[len(before_jax) :] if jax else before_jax
    namespace = {"__name__": "__main__"}
    assert found
    for block in found:
        exec(compile(block, page, "exec"), namespace)
    return namespace
