"""Remake the pictures in docs/images: python docs/make_images.py

`make results` draws the plots of results, and examples/critic.py its own.
"""

from collections.abc import Callable
from pathlib import Path

import gymnasium
from PIL import Image

from speedgaps_agents.loading import load_player
from speedgaps_agents.play.gif import write_gif
from speedgaps_agents.play.session import Session
from speedgaps_agents.task import Task
from speedgaps_env._drawing import deck, raster, table
from speedgaps_env._drawing.picture import Box, Label, Picture
from speedgaps_env.cards import card_of, read_card
from speedgaps_env.klondike.rules import COLUMNS

IMAGES = Path(__file__).parent / "images"
TERMS_POSITION = """
    T1: 8S | 9H
    T2: QD 9C | TS 9D 8C
    T3: JH
    T4: KD | TC
    T5:
    T6: 8H JC | KS QH
    T7: TD | KC
    stock: 8D JS QC TH
    waste: 9S JD QS KH
    foundations: 7C 7D 7H 7S
"""


def first_game(env: str, agent: str, wanted: Callable[[Session], bool]) -> Session:
    """An agent's first game to reach a wanted position, stopped there."""
    task = Task(env)
    session = Session(task, 0, player=load_player(agent, agent, task.game))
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


def klondike_terms() -> Picture:
    """A table with its parts named, and beside it one card with its relatives."""
    env = gymnasium.make("Klondike-v0").unwrapped
    env.reset(options={"position": TERMS_POSITION})
    drawn = env.game.render_picture(env.state)
    picture = Picture(940, 460, table.FELT, drawn.items)

    def write(text: str, x: float, y: float, align: str = "middle") -> None:
        picture.add(Label(Box(x, y, 0, 0), text, table.CHALK, 15, align))

    def code(name: str) -> int:
        return card_of(*read_card(name))

    write("stock", 60, 56)
    write("waste", 140, 56)
    write("the talon is both", 100, 180)
    write("foundations", 420, 56)
    write("seven columns", 420, 380)
    run = drawn.cards[code("TS")].through(drawn.cards[code("8C")])
    picture.add(table.ring(run, deck.GOLD))
    picture.add(table.arrow(run._replace(height=40), drawn.cards[code("JH")], deck.GOLD))
    write("A run. Moving it onto its parent", 24, 392, "start")
    write("reveals a face-down card.", 24, 412, "start")

    picture.add(table.panel(Box(600, 0, 340, 460), table.SHADE, corner=0))
    rows = {
        "parents": ("JH", "JD"),
        "a card, and its twin": ("TS", "TC"),
        "children": ("9H", "9D"),
    }
    for row, (caption, names) in enumerate(rows.items()):
        top = 50 + 130 * row
        for column, name in enumerate(names):
            picture.add(table.card(table.card_box(624 + table.PITCH * column, top), code(name)))
        write(caption, 790, top + deck.HEIGHT / 2, "start")
    picture.add(table.ring(table.card_box(624, 180), deck.GOLD))
    return picture


def save_picture(name: str, picture: Picture) -> None:
    image = Image.fromarray(raster.to_array(picture, scale=1.5))
    image.save(IMAGES / name, optimize=True)


def main() -> None:
    save_picture("gaps.png", first_game("SpeedGaps-v0", "greedy", shows_every_mark).picture())
    save_picture("klondike.png", first_game("Klondike-v0", "greedy", has_long_columns).picture())
    save_picture("klondike-terms.png", klondike_terms())
    game = first_game("SpeedGaps-v0", "oracle", is_a_short_win_with_a_shuffle)
    write_gif(game.pictures(), IMAGES / "playing.gif", speed=2, scale=0.7)


if __name__ == "__main__":
    main()
