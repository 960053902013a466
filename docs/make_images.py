"""Remake the pictures in docs/images: python docs/make_images.py [AGENT ...]

The agents are those of the results plot, which takes most of the time.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from speedgaps_agents.evaluation import evaluate
from speedgaps_agents.evaluation.report import save_figure, win_rates_figure
from speedgaps_agents.loading import make_agent
from speedgaps_agents.play.gif import write_gif
from speedgaps_agents.play.session import Session
from speedgaps_agents.task import Task
from speedgaps_env._drawing import raster
from speedgaps_env.klondike.rules import COLUMNS

IMAGES = Path(__file__).parent / "images"
AGENTS = ["random", "greedy", "search", "pretrained-ppo", "pretrained", "oracle"]


def first_game(env: str, agent: str, wanted: Callable[[Session], bool]) -> Session:
    """An agent's first game to reach a wanted position, stopped there."""
    task = Task(env)
    session = Session(task, 0, agent=make_agent(agent, task.game))
    while not wanted(session):
        if session.over:
            session.start(session.deal + 1)
        else:
            session.play(session.agents_choice())
    return session


def shows_every_mark(session: Session) -> bool:
    state = session.env.state
    return state.placed == 9 and state.shuffles == 2 and len(session.actions) == 3


def has_long_columns(session: Session) -> bool:
    state = session.env.state
    return state.placed >= 8 and max(state.height[:COLUMNS]) >= 11 and state.idle == 0


def is_a_short_win_with_a_shuffle(session: Session) -> bool:
    state = session.env.state
    return state.placed == state.to_place and state.shuffles == 2 and session.moves_made <= 25


def save_board(name: str, session: Session) -> None:
    image = Image.fromarray(raster.to_array(session.picture(), scale=1.5))
    image.save(IMAGES / name, optimize=True)


def main() -> None:
    save_board("gaps.png", first_game("SpeedGaps-v0", "greedy", shows_every_mark))
    save_board("klondike.png", first_game("Klondike-v0", "greedy", has_long_columns))
    game = first_game("SpeedGaps-v0", "oracle", is_a_short_win_with_a_shuffle)
    write_gif(game.pictures(), IMAGES / "playing.gif", speed=2, scale=0.7)
    evaluation = evaluate(sys.argv[1:] or AGENTS, progress=True)
    save_figure(win_rates_figure(evaluation), IMAGES / "results.png")


if __name__ == "__main__":
    main()
