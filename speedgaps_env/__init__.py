"""Solitaire games as Gymnasium environments. Importing this package registers their ids."""

from speedgaps_env import ids
from speedgaps_env.errors import IllegalActionError, InputError, PositionError
from speedgaps_env.game import Game
from speedgaps_env.ids import ENV_IDS, FEATURE_IDS, LADDER_IDS
from speedgaps_env.sampling import ActionSampler
from speedgaps_env.simulator import Simulator

__version__ = "0.3.0"
__all__ = [
    "ENV_IDS",
    "FEATURE_IDS",
    "LADDER_IDS",
    "ActionSampler",
    "Game",
    "IllegalActionError",
    "InputError",
    "PositionError",
    "Simulator",
]

ids.register()
