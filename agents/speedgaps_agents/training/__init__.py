"""Training. The names here are for users' own training scripts, and need the `train` extra."""

import importlib
from typing import TYPE_CHECKING, Any

from speedgaps_env.errors import require

if TYPE_CHECKING:
    from speedgaps_agents.training.adapter import SB3VecEnv
    from speedgaps_agents.training.policy import RelationalPolicy
    from speedgaps_agents.training.reference import ReferenceNetwork

__all__ = ["ReferenceNetwork", "RelationalPolicy", "SB3VecEnv"]

_SOURCES = {
    "ReferenceNetwork": ("reference", "torch"),
    "RelationalPolicy": ("policy", "sb3_contrib"),
    "SB3VecEnv": ("adapter", "stable_baselines3"),
}
"""For each name, its module and the library that it is built on."""


def __getattr__(name: str) -> Any:
    """Torch takes seconds to import, so each name is imported when it is first used."""
    if name not in _SOURCES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, library = _SOURCES[name]
    require(library, "train")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
