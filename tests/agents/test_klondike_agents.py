import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speedgaps_agents.heuristics.klondike import KlondikeGreedy
from speedgaps_agents.search.klondike.players import KlondikeSearch
from speedgaps_env._core.state import FIRST_VALIDATION_DEAL
from speedgaps_env.klondike import encoding, rules
from speedgaps_env.klondike.env import Klondike, KlondikeVectorEnv
from speedgaps_env.klondike.notation import cards_of
from speedgaps_env.klondike.piles import OUT_OF_REACH, draws_to_reach

quick_search = partial(KlondikeSearch, outcomes=25)
both_agents = pytest.mark.parametrize(
    "make_agent", [KlondikeGreedy, quick_search], ids=["greedy", "search"]
)
games = st.builds(
    Klondike,
    draw=st.sampled_from([1, 3]),
    passes=st.sampled_from([None, 1, 2, 8]),
    patience=st.sampled_from([100, 30, 5]),
    foundation_return=st.booleans(),
    thoughtful=st.booleans(),
)
deals = st.integers(FIRST_VALIDATION_DEAL, FIRST_VALIDATION_DEAL + 10**6)
quickly = settings(max_examples=15, deadline=None, derandomize=True)


def choose(agent, states):
    return agent(agent.game.observe(states), agent.game.masks(states))


def history(agent, deal):
    """The states in which the agent had to choose in one game."""
    states, met = agent.game.new_states(1), []
    states[0].deal = deal
    rules.deal(states[0])
    while not agent.game.engine.is_over(states[0]):
        met.append(states.copy())
        (action,) = choose(agent, states)
        assert agent.game.masks(states)[0, action]
        encoding.play(states[0], action)
    return np.concatenate(met).view(states.dtype)


def wins(agent, count):
    """How many of the first validation deals the agent wins."""
    env = KlondikeVectorEnv(count, observation="cards", on_illegal="raise", **agent.game.rules)
    observations, info = env.reset(options={"deal": FIRST_VALIDATION_DEAL + np.arange(count)})
    playing, won = np.ones(count, bool), 0
    while playing.any():
        masks = env.action_masks()
        actions = masks.argmax(axis=1)
        actions[playing] = agent(observations[playing], masks[playing])
        observations, _, ended, _, info = env.step(actions)
        won += info["is_success"][playing].sum()
        playing &= ~ended
    return won


def opening(agent, position, steps):
    game = agent.game
    states, played = game.new_states(1), []
    game.read_position(states[0], position)
    for _ in range(steps):
        (action,) = choose(agent, states)
        played.append(game.format_action(states[0], action))
        encoding.play(states[0], action)
    return played


def test_greedy_looks_through_the_stock_before_it_moves_a_card():
    states = history(KlondikeGreedy(Klondike()), FIRST_VALIDATION_DEAL)
    assert states["height"][:25, rules.STOCK].tolist() == [*range(24, -1, -1)]


def test_greedy_draws_past_a_playable_card_to_one_that_frees_a_run():
    position = """
        T1: 7C 7D 7H 7S | 8S
        T2: 8C 8D 8H 9C | TS
        T3: 9D 9S TC | KD
        T4: TD TH JC | KH
        T5: JD JS QC | KS
        T6: QD QS | KC
        T7: JH 5C | 6C
        stock: QH 9H
        stock_seen: yes
        foundations: 4C 6D 6H 6S
    """
    assert opening(KlondikeGreedy(Klondike()), position, 4) == ["draw", "draw", "9H>T2", "8S>T2"]


def test_greedy_takes_a_card_back_from_its_foundation_as_the_parent_of_a_run():
    position = """
        T1: 4C 6C 6S 6H 7H | 5C
        T2: 7D 8C 8D 8H 8S | 7C
        T3: 9C 9D 9H 9S | 7S
        T4: TC TD TH | TS
        T5: JD JH JS | JC
        T6: QC QD QH | KS
        T7: QS KD KH | KC
        foundations: 3C 6D 5H 5S
    """
    assert opening(KlondikeGreedy(Klondike()), position, 2) == ["6D>T2", "5C>T2"]


@both_agents
@quickly
@given(games, deals)
def test_no_card_move_leads_back_to_a_position_while_progress_is_to_come(make_agent, game, deal):
    states = history(make_agent(game), deal)
    states = states[: np.flatnonzero(states["idle"] == 0)[-1] + 1]
    after_card_moves = states[1:][states["last_origin"][1:] != rules.STOCK]
    positions = np.delete(game.observe(after_card_moves), encoding.IDLE, axis=1)
    assert len(np.unique(positions, axis=0)) == len(positions)


@both_agents
@pytest.mark.parametrize("patience", [1, 4, 30])
def test_patience_never_runs_out_while_a_move_would_make_progress(make_agent, patience):
    agent = make_agent(Klondike(patience=patience))
    for deal in range(FIRST_VALIDATION_DEAL, FIRST_VALIDATION_DEAL + 4):
        last = history(agent, deal)[-1:]
        progress = []
        for action in np.flatnonzero(agent.game.masks(last)):
            after = last.copy()
            encoding.play(after[0], action)
            progress += [action] * int(after[0].idle == 0)
        assert not progress or choose(agent, last)[0] in progress


@both_agents
@quickly
@given(games, deals, deals)
def test_permuting_the_unseen_cards_changes_no_choice(make_agent, game, deal, other_deal):
    states = history(KlondikeGreedy(game), deal)[::7]
    permuted = states.copy()
    for state in permuted:
        state.deal = other_deal
        game.engine.redraw_unseen(state)
    agent = make_agent(game)
    assert choose(agent, permuted).tolist() == choose(agent, states).tolist()


@both_agents
@pytest.mark.parametrize("game", [Klondike(), Klondike(draw=3), Klondike(passes=1)], ids=str)
def test_neither_batching_nor_pickling_changes_a_choice(make_agent, game):
    agent = make_agent(game)
    states = history(agent, FIRST_VALIDATION_DEAL + 1)
    one_by_one = [choose(agent, states[i : i + 1])[0] for i in range(len(states))]
    copy = pickle.loads(pickle.dumps(agent))
    assert choose(copy, states[::-1].copy())[::-1].tolist() == one_by_one


@both_agents
def test_a_finished_game_gets_the_draw(make_agent):
    agent = make_agent(Klondike())
    states = history(agent, FIRST_VALIDATION_DEAL)
    states["idle"] = agent.game.patience
    assert (choose(agent, states) == encoding.DRAW).all()


@pytest.mark.parametrize("draw", [1, 3])
def test_the_draws_to_reach_a_card_are_those_that_the_rules_take(draw):
    states = history(KlondikeGreedy(Klondike(draw=draw)), FIRST_VALIDATION_DEAL)
    for i in range(0, len(states), 5):
        turned, first_on_top = states[i : i + 1].copy()[0], {}
        for draws in range(2 * rules.STOCK_SIZE):
            first_on_top.setdefault(rules.top(turned, rules.WASTE), draws)
            rules.turn(turned)
        for card in cards_of(states[i], rules.STOCK) + cards_of(states[i], rules.WASTE):
            assert draws_to_reach(states[i], card) == first_on_top.get(card, OUT_OF_REACH)


@pytest.mark.parametrize(
    ("game", "count", "floor"),
    [(Klondike(), 300, 0.65), (Klondike(draw=3), 300, 0.24), (Klondike(passes=1), 2000, 0.045)],
    ids=str,
)
def test_greedy_wins_its_share(game, count, floor):
    assert wins(KlondikeGreedy(game), count) >= floor * count
