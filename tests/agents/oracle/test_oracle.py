import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest

from speedgaps_agents import make_agent
from speedgaps_agents.oracle import Oracle, OracleAgent, has_oracle
from speedgaps_agents.oracle.value_table import Z95
from speedgaps_agents.task import Task
from speedgaps_env import InputError
from speedgaps_env.gaps.env import Gaps
from tests.agents.oracle.support import BLOCKED, ORDER_MATTERS, WON, oracle_of, positions


@pytest.fixture(scope="module")
def oracle():
    return Oracle.for_game(Gaps())


def values_by_move(oracle, position):
    env = Task().make()
    values = oracle.action_values(env.reset(options={"position": position})[0])
    return {env.format_action(action): values[action] for action in np.flatnonzero(values > -1)}


def test_without_a_shuffle_a_move_wins_or_loses(oracle):
    assert values_by_move(oracle, ORDER_MATTERS + "shuffles: 0") == {"4C": 0, "5C": 1}


def test_each_shuffle_left_adds_to_the_chance_of_a_blocked_board(oracle):
    chances = [values_by_move(oracle, f"{BLOCKED}shuffles: {n}")["shuffle"] for n in range(4)]
    assert 0 == chances[0] < chances[1] < chances[2] < chances[3] < 1


def test_a_won_board_is_worth_one(oracle):
    assert values_by_move(oracle, WON + "shuffles: 0") == {"shuffle": 1}


def test_just_the_illegal_actions_have_minus_infinity(oracle):
    observations, masks = positions(oracle.game, 500, steps=15)
    values = oracle.action_values(observations)
    assert values.dtype == np.float64
    assert (values[~masks] == -np.inf).all()
    assert ((values[masks] >= 0) & (values[masks] <= 1)).all()


def test_both_encodings_and_any_batch_size_are_read(oracle):
    cards, onehot = (positions(oracle.game, 20, 9, name)[0] for name in ("cards", "onehot"))
    values = oracle.action_values(cards)
    assert (oracle.action_values(onehot.astype(np.float32)) == values).all()
    assert (oracle.action_values(cards[3].tolist()) == values[3]).all()
    assert oracle.action_values(cards[:0]).shape == (0, 81)


@pytest.mark.parametrize(
    "observations", [None, "3H", np.zeros(29), np.zeros((2, 2, 29)), [[1, 2], [3]], np.ones(30)]
)
def test_what_is_no_observation_is_refused(oracle, observations):
    with pytest.raises(InputError, match="observation"):
        oracle.action_values(observations)


def test_threads_may_share_an_oracle(oracle):
    observations, _ = positions(oracle.game, 2000)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(oracle_of(oracle.table).action_values, np.split(observations, 4)))
    assert (np.concatenate(parts) == oracle.action_values(observations)).all()


@pytest.mark.parametrize("mode", [None, "vector_entry_point", "sync"])
def test_the_oracle_of_an_env_is_that_of_its_rules(mode):
    if mode is None:
        env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("SpeedGaps7-v0"))
    else:
        envs = gymnasium.make_vec("SpeedGaps7-v0", 2, vectorization_mode=mode)
        env = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
    assert Oracle.for_env(env).game == Gaps(ranks=7)


@pytest.mark.parametrize("env_id", ["Gaps-v0", "Klondike-v0"])
def test_a_game_without_an_oracle_is_told_which_have_one(env_id):
    env = gymnasium.make(env_id)
    assert not has_oracle(env.unwrapped.game)
    with pytest.raises(InputError, match="SpeedGaps-v0, SpeedGaps7-v0, BlueMoon-v0"):
        Oracle.for_env(env)


@pytest.mark.parametrize(("shuffles", "known"), list(enumerate([0.303, 0.607, 0.823, 0.933])))
def test_the_optimum_of_speed_gaps_is_that_of_a_separate_program(shuffles, known):
    assert Oracle.for_game(Gaps(shuffles=shuffles)).optimum == pytest.approx(known, abs=0.0015)


def play(oracle, agent, games):
    """Each game's result and regret."""
    envs = Task(rules=oracle.game.rules).make_vec(games, observation="cards")
    observations, info = envs.reset(seed=0)
    playing, won, regret = np.ones(games, bool), np.zeros(games), np.zeros(games)
    while playing.any():
        masks = info["action_mask"].astype(bool)
        actions, values = masks.argmax(axis=1), oracle.action_values(observations[playing])
        actions[playing] = chosen = agent(observations[playing], masks[playing])
        regret[playing] += values.max(axis=1) - values[np.arange(len(values)), chosen]
        observations, rewards, terminated, _, info = envs.step(actions)
        won += rewards * playing
        playing &= ~terminated
    return won, regret


@pytest.mark.parametrize(("name", "shuffles"), [("oracle", 1), ("random", 3), ("greedy", 3)])
def test_an_agent_wins_the_optimum_less_its_regret(name, shuffles):
    oracle = Oracle.for_game(Gaps(shuffles=shuffles))
    won, regret = play(oracle, make_agent(name, oracle.game), 5000)
    assert regret.any() == (name != "oracle")
    error = (won + regret).std() / len(won) ** 0.5
    assert won.mean() == pytest.approx(oracle.optimum - regret.mean(), abs=1.5 * Z95 * error)


def test_the_agent_plays_legally_where_values_are_unknown(oracle):
    observations, masks = positions(oracle.game, 300)
    actions = OracleAgent(oracle_of(oracle.table, memory=64))(observations, masks)
    assert masks[np.arange(300), actions].all()


def test_an_agent_pickles_without_the_boards_that_it_has_seen(oracle):
    agent, (observations, masks) = OracleAgent(oracle), positions(oracle.game, 300)
    actions = agent(observations, masks)
    pickled = pickle.dumps(agent)
    assert len(pickled) < 20_000
    assert (pickle.loads(pickled)(observations, masks) == actions).all()


def test_the_oracle_needs_no_torch():
    code = "import sys, speedgaps_agents.oracle; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
