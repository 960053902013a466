"""Short ways to set up and play a game."""

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speedgaps_env import ENV_IDS, FEATURE_IDS, ActionSampler, ids

PLAIN_IDS = (*ids.GAPS, *ids.KLONDIKE)

every_id = pytest.mark.parametrize("env_id", PLAIN_IDS)
every_features_id = pytest.mark.parametrize("env_id", FEATURE_IDS)
all_ids = pytest.mark.parametrize("env_id", PLAIN_IDS + FEATURE_IDS)
both_games = pytest.mark.parametrize("env_id", ["SpeedGaps-v0", "Klondike-v0"])
both_games_both_ways = pytest.mark.parametrize(
    "env_id", ["SpeedGaps-v0", "Klondike-v0", "SpeedGapsFeatures-v0", "KlondikeFeatures-v0"]
)
plays_illegally = pytest.mark.filterwarnings("ignore:An illegal action was ignored")

gaps_rules = st.fixed_dictionaries(
    {
        "id": st.sampled_from([name for name in ENV_IDS if name in ids.GAPS]),
        "ranks": st.integers(3, 13),
        "aces": st.sampled_from(["column", "discarded"]),
        "shuffles": st.integers(0, 9),
        "redeal_gaps": st.sampled_from(["random", "after_sequence"]),
    }
)
klondike_rules = st.fixed_dictionaries(
    {
        "id": st.sampled_from([*ids.KLONDIKE]),
        "draw": st.sampled_from([1, 3]),
        "passes": st.sampled_from([None, 1, 2, 3, 127]),
        "patience": st.integers(1, 127),
        "foundation_return": st.booleans(),
        "thoughtful": st.booleans(),
    }
)
any_rules = gaps_rules | klondike_rules
any_features_rules = any_rules.map(lambda rules: rules | {"id": ids.features_id(rules["id"])})
deals = st.integers(0, 2**53 - 1)


def on_rules(env_ids, rules):
    """Run `test(rules, deal)` on every one of some ids, and on random rule arguments."""

    def decorate(test):
        def run():
            for env_id in env_ids:
                test({"id": env_id}, 5)
            settings(max_examples=len(env_ids) + 4)(given(rules, deals)(test))()

        return run

    return decorate


on_all_rules = on_rules(PLAIN_IDS, any_rules)
on_features_rules = on_rules(FEATURE_IDS, any_features_rules)
on_both_kinds = on_rules(PLAIN_IDS + FEATURE_IDS, any_rules | any_features_rules)


def encodings(env_id):
    return ("features",) if env_id in FEATURE_IDS else ("onehot", "cards")


def make(id, **arguments):
    return gymnasium.make(id, **arguments).unwrapped


def start(id, position, deal=0, **arguments):
    env = make(id, **arguments)
    env.reset(options={"position": position, "deal": deal})
    return env


def midgame(id, deal=5, steps=6, **arguments):
    env = make(id, **arguments)
    env.reset(seed=0, options={"deal": deal})
    play_randomly(env, steps)
    return env


def play(env, moves):
    """Play moves that must be legal. Returns the last step."""
    for move in moves.split():
        step = env.step(env.parse_action(move))
        assert not step[4]["illegal"]
    return step


def play_randomly(env, steps=100_000, seed=0):
    """Random legal steps, until the game ends or there are `steps` of them."""
    sampler, played = ActionSampler(seed), []
    while len(played) < steps and not (played and played[-1][2]):
        played.append(env.step(sampler(env.action_masks()[None])[0]))
    return played


def legal_moves(env):
    return {env.format_action(action) for action in np.flatnonzero(env.action_masks())}


def an_illegal_action(env):
    return int(env.action_masks().argmin())


def lines(position):
    return [line.strip() for line in position.strip().splitlines()]


def arrays_in(value):
    if isinstance(value, dict):
        value = [*value.values()]
    if isinstance(value, np.ndarray) and value.dtype != object:
        return [value]
    if isinstance(value, list | tuple | np.ndarray):
        return [array for item in value for array in arrays_in(item)]
    return []


def assert_same(ours, theirs):
    """Equal in value, type and dtype, all the way down."""
    assert type(ours) is type(theirs)
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [*ours.values()], [theirs[key] for key in ours]
    if isinstance(ours, np.ndarray) and ours.dtype != object:
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert (ours == theirs).all()
    elif isinstance(ours, list | tuple | np.ndarray):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other)
    else:
        assert ours == theirs


def features_of(env):
    """What the features id shows of a plain env: each filled slot by its move, and the board."""
    features = env.game.features
    observation, mask, moves = (x[0] for x in features.observe(np.array([env.state])))
    of_slots, of_board = np.split(observation, [-len(features.board_facts)])
    slots = {
        env.format_action(move): dict(zip(features.slot_facts, row, strict=True))
        for move, row in zip(moves[mask], of_slots.reshape(len(mask), -1)[mask], strict=True)
    }
    return slots, dict(zip(features.board_facts, of_board, strict=True))
