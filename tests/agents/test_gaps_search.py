import pickle

import numpy as np
import pytest

from speedgaps_agents.evaluation import evaluate
from speedgaps_agents.oracle import Oracle
from speedgaps_agents.oracle.classes import examples
from speedgaps_agents.search import gaps as search
from speedgaps_agents.search.gaps import GapsSearch
from speedgaps_agents.task import Task
from speedgaps_env import InputError
from speedgaps_env._core.state import FIRST_VALIDATION_DEAL
from speedgaps_env.gaps.env import Gaps
from tests.agents.oracle.support import ORDER_MATTERS, positions

CLASSIC = Task("Gaps-v0")


def move_on(position, **rules):
    env = Task(rules=rules).make(observation="cards")
    observation, _ = env.reset(options={"position": position})
    return env.format_action(GapsSearch(env.game)(observation[None], env.action_masks()[None])[0])


def test_it_passes_up_a_card_in_sequence_for_a_win():
    assert move_on(ORDER_MATTERS) == "5C"


def test_it_gives_a_row_to_the_two_that_wins():
    position = """
        -- 3D 4D --
        -- 3C 4C --
        2H 3H 4H 2C
        2S 3S 4S 2D
    """
    assert move_on(position, ranks=4, aces="discarded") in ("2D>R1", "2C>R2")


def test_with_nodes_to_spare_it_misses_no_win():
    game = Gaps(shuffles=0)
    observations, masks = positions(game, 500)
    values = Oracle.for_game(game).action_values(observations)
    actions = GapsSearch(game)(observations, masks)
    assert (values[np.arange(500), actions] == values.max(axis=1)).all()


def test_it_wins_half_of_classic_gaps_on_a_fifth_of_its_nodes():
    deals = range(FIRST_VALIDATION_DEAL, FIRST_VALIDATION_DEAL + 50)
    games = evaluate(GapsSearch(CLASSIC.game, nodes=20_000), CLASSIC, deals=deals)[0].games
    assert games["won"].mean() >= 0.5
    assert not games["illegal_actions"].any()


@pytest.mark.parametrize("nodes", [1, 2, 17, 300])
@pytest.mark.parametrize("game", [Gaps(3, "discarded"), Gaps(), CLASSIC.game])
def test_any_budget_gives_a_legal_move(game, nodes):
    observations, masks = positions(game, 200, steps=2)
    assert masks[np.arange(200), GapsSearch(game, nodes=nodes)(observations, masks)].all()


def test_a_choice_depends_on_the_seed_and_the_observation_alone():
    observations, masks = positions(CLASSIC.game, 40)
    agent = GapsSearch(CLASSIC.game, seed=1, nodes=3000)
    actions = agent(observations, masks)
    copy = pickle.loads(pickle.dumps(agent))
    assert [copy(observations[[i]], masks[[i]])[0] for i in range(40)] == actions.tolist()
    assert (GapsSearch(CLASSIC.game, seed=2, nodes=3000)(observations, masks) != actions).any()


@pytest.mark.parametrize(
    "arguments", [{"nodes": 0}, {"nodes": 1.5}, {"seed": -1}, {"game": Task("Klondike-v0").game}]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InputError):
        GapsSearch(**{"game": Gaps()} | arguments)


def test_it_prefers_even_sequences_as_blue_moons_table_does():
    game = Task("BlueMoon-v0").game
    table = Oracle.for_game(game).table
    classes = np.flatnonzero(table.samples[0, :-1] >= 300)
    boards = examples(game)[classes]
    boards["shuffles"] = 1
    values = [search._leaf_value(board) for board in boards]
    chances = table.means[0, classes]
    assert np.corrcoef(values, chances)[0, 1] > 0.9 > np.corrcoef(boards["placed"], chances)[0, 1]
