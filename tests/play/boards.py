from speedgaps_agents.loading import load_player
from speedgaps_agents.play.session import Session
from speedgaps_agents.task import Task

GAPS, KLONDIKE = Task("SpeedGaps-v0"), Task("Klondike-v0")

TWO_LIVE_GAPS = """
    AC 2C 3C 4C -- 5D 6C
    AD 2D 3D 4D -- 5C 6D
    AH 2H 3H 4H 5H 6H --
    AS 2S 3S 4S 5S 6S --
    shuffles: 0
"""
BLOCKED = """
    AC 2C 3C 4C 6C -- 5C
    AD 2D 3D 4D 5D 6D --
    AH 2H 3H 4H 5H 6H --
    AS 2S 3S 4S 5S 6S --
    shuffles: 1
"""
KLONDIKE_ENDING = """
    T1: KC | JH
    T2: KH QC
    T3: KD QS
    T4: QH | KS
    T5:
    T6:
    T7:
    stock: QD
    foundations: JC JD TH JS
"""


def a_won_game():
    """The first deal that the greedy player wins with a shuffle, and the names of its moves."""
    session = Session(GAPS, player=load_player("greedy", "greedy", GAPS.game))
    for deal in range(100):
        session.start(deal)
        names = []
        while not session.over:
            action = session.agents_choice()
            names.append(session.env.format_action(action))
            session.play(action)
        if session.verdict.startswith("Won") and "shuffle" in names:
            return deal, names
    raise AssertionError("the greedy player won no game")
