"""The shipped policy networks. `NAME/ENV.json` holds the commands that made `NAME/ENV.safetensors`.

Klondike's `pretrained` is no policy network: it plays by the values of `search.klondike`.
"""

from pathlib import Path

from speedgaps_agents.task import Task
from speedgaps_env.cards import SUITS
from speedgaps_env.errors import InputError
from speedgaps_env.game import Game

NAMES = "pretrained-ppo", "pretrained"


def plays(name: str, game: Game) -> bool:
    return any(type(trained) is type(game) for trained in _shipped(name).values())


def path(name: str, game: Game) -> Path:
    """The weights that were trained on `game`, or else on the variant most like it."""
    trained = _shipped(name)
    if not plays(name, game):
        others = ", ".join(other for other in NAMES if plays(other, game)) or "none"
        raise InputError(f"{name} has no policy network for {game}; those that have one: {others}")
    fitting = [file for file in trained if type(trained[file]) is type(game)]
    return min(fitting, key=lambda file: _distance(trained[file], game))


def _shipped(name: str) -> dict[Path, Game]:
    files = sorted((Path(__file__).parent / name).glob("*.safetensors"))
    return {file: Task(file.stem).game for file in files}


def _distance(one: Game, other: Game) -> float:
    """The rule arguments that differ, and the ranks by which the decks do."""
    rules = sum(value != other.rules[rule] for rule, value in one.rules.items())
    cards, others = (int(game.new_states(1)["to_place"][0]) for game in (one, other))
    return rules + abs(cards - others) / len(SUITS)
