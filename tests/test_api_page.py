"""docs/api.md lists every public name, and no other."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SECTIONS = re.findall(
    r"^## `([\w.]+)`\n(.*?)(?=^## )", (ROOT / "docs/api.md").read_text("utf-8"), re.M | re.S
)
LISTED = {
    module: re.findall(r"`(\w+)`", "".join(re.findall(r"^\|(.*?)\|", text, re.M)))
    for module, text in SECTIONS
}


@pytest.mark.parametrize("name", sorted(LISTED.keys() - {"speedgaps_env.jax"}))  # In heavy/jax.
def test_a_module_exports_what_the_page_lists_and_explains_it(name):
    module = importlib.import_module(name)
    assert sorted(module.__all__) == sorted(LISTED[name])
    for value in (getattr(module, public) for public in module.__all__):
        assert not callable(value) or inspect.getdoc(value)


def test_every_module_that_exports_names_is_on_the_page():
    exporting = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        for root, package in [(ROOT, "speedgaps_env"), (ROOT / "agents", "speedgaps_agents")]
        for path in (root / package).rglob("*.py")
        if "\n__all__ = " in path.read_text("utf-8")
    }
    public = {name for name in exporting if "._" not in name}
    assert public == LISTED.keys()
