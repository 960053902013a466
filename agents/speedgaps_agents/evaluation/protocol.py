"""The benchmark's protocol: its scales, its tracks and their rules. docs/benchmark.md explains it.

All figures here are frozen. Any change makes a new version.
"""

from typing import Any, Literal, NamedTuple

from speedgaps_agents.task import Task
from speedgaps_env import ids
from speedgaps_env._core.state import FIRST_TEST_DEAL, FIRST_TRAINING_DEAL, FIRST_VALIDATION_DEAL
from speedgaps_env.errors import InputError
from speedgaps_env.recording import TrainingLog

VERSION = 2

Suite = Literal["test", "validation"]
FIRST_DEAL = {"test": FIRST_TEST_DEAL, "validation": FIRST_VALIDATION_DEAL}
CHOSEN = "chosen"
"""What stands in place of a suite where the user has listed the deals."""
GAMES = 10_000
FEWEST_GAMES = 2_000

Track = Literal["raw", "features", "open"]
TRACK_IDS = {"raw": ids.LADDER_IDS, "features": ids.FEATURE_IDS, "open": ids.ENV_IDS}
"""The ids whose mean is a track's overall score."""
STEPS = 1_000_000
MOST_STEPS = 1_100_000
"""A learner may finish the rollout that passes `STEPS`."""
RUNS = 5


class Scale(NamedTuple):
    """The chances of winning that score 0 and 1."""

    floor: float
    ceiling: float

    def normalize(self, chance: Any) -> Any:
        """The score of a chance of winning, or of each in an array."""
        return (chance - self.floor) / (self.ceiling - self.floor)


_SCALES = {
    "SpeedGaps3-v0": Scale(0.5289, 0.59134),
    "SpeedGaps4-v0": Scale(0.6730, 0.78225),
    "SpeedGaps5-v0": Scale(0.7377, 0.87736),
    "SpeedGaps-v0": Scale(0.7773, 0.9336),
    "SpeedGaps7-v0": Scale(0.6156, 0.9061),
    "BlueMoon-v0": Scale(0.0351, 0.8335),
    "Gaps-v0": Scale(0.0360, 1.0),
    "Klondike-v0": Scale(0.0, 0.90480),
    "KlondikeOnePass-v0": Scale(0.0, 0.27955),
    "Klondike3-v0": Scale(0.0, 0.81945),
}
_FLOORS_OF_SLOTS = {
    "Klondike-v0": 0.3632,
    "KlondikeOnePass-v0": 0.0012,
    "Klondike3-v0": 0.0529,
}
"""What a random slot wins. In the Gaps family every legal move has a slot, so the floor stays."""
_ID_OF_GAME = {Task(env).game: env for env in _SCALES}


def scale_of(task: Task) -> Scale | None:
    """The scale of the id whose rules a task has. Other rules have none."""
    env = _ID_OF_GAME.get(task.game)
    if env is None:
        return None
    if task.on_features and env in _FLOORS_OF_SLOTS:
        return _SCALES[env]._replace(floor=_FLOORS_OF_SLOTS[env])
    return _SCALES[env]


def check_track(track: Track, name: str, log: TrainingLog | None, uses_features: bool) -> None:
    """Refuse a track that the run's log or its agent contradicts."""
    if track == "open":
        return
    if log is None:
        raise InputError(
            f"the {track} track needs the log of the training of {name}. "
            "Train under RecordGames or VectorRecordGames, and give its folder as log"
        )
    fitting_track = "features" if log.env in ids.FEATURE_IDS else "raw"
    if track != fitting_track:
        raise InputError(
            f"{name} trained on {log.env}, which is no id of the {track} track. "
            f"Its track is {fitting_track} or open"
        )
    if uses_features != (track == "features"):
        does = "reads" if uses_features else "does not read"
        raise InputError(f"{name} {does} the features, so it is not on the {track} track")
    if log.lowest_deal < FIRST_TRAINING_DEAL:
        suite = "test" if log.lowest_deal < FIRST_VALIDATION_DEAL else "validation"
        raise InputError(
            f"{name} trained on deal {log.lowest_deal}, of the {suite} suite. The {track} track "
            f"allows only training deals, which begin at {FIRST_TRAINING_DEAL}"
        )
    if log.from_positions:
        raise InputError(
            f"{name} began games from positions or snapshots, which may be of any deal. "
            "Its track is open"
        )
