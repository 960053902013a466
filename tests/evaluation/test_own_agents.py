"""Users' agents with memory, chance, wrappers or features play as they do in a plain loop."""

import copy
import functools

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import FrameStackObservation, StickyAction, TimeLimit
from numba.core.compiler_lock import global_compiler_lock

from speedgaps_agents import Oracle, Task, evaluate, make_agent
from speedgaps_agents.agent import board_seeds
from speedgaps_agents.loading.sampling import GumbelSampler
from speedgaps_agents.networks import pretrained
from speedgaps_env import FEATURE_IDS, InputError
from speedgaps_env.ids import plain_id
from speedgaps_env.wrappers import EveryActionLegal, MaskInObservation
from tests.evaluation.support import FIRST, by_hand, outcomes

GAMES = 12


def played(agent, env="SpeedGaps-v0", **options):
    return evaluate(agent, env, games=GAMES, suite="validation", **options).agents[0]


class Restless:
    """Has chance and memory: it draws a move, but not the one that it drew last time."""

    observation = "cards"

    def reset(self, seeds):
        assert seeds.dtype == np.int64
        self.generators = [np.random.RandomState(seed) for seed in seeds]
        self.last = [None] * len(seeds)

    def __call__(self, observations, masks):
        assert len(masks) == len(observations) == len(self.last)
        for board, mask in enumerate(masks):
            legal = [a for a in np.flatnonzero(mask) if a != self.last[board]] or [mask.argmax()]
            self.last[board] = self.generators[board].choice(legal)
        return self.last


@pytest.mark.parametrize("env", ["SpeedGaps-v0", "KlondikeOnePass-v0"])
@pytest.mark.parametrize("batch_size", [1, 5, GAMES])
def test_an_agent_with_reset_keeps_its_chance_and_memory_by_board(env, batch_size):
    def new_player(deal):
        agent = Restless()
        agent.reset(board_seeds(3, np.array([deal])))
        return lambda observation, info: agent([observation], [info["action_mask"]])[0]

    expected = by_hand(gymnasium.make(env, observation="cards"), new_player, GAMES)
    assert outcomes(played(Restless(), env, batch_size=batch_size, seed=3)) == expected


def test_its_chance_depends_on_the_seed_and_not_on_the_workers():
    here = outcomes(played(Restless(), regret=False))
    assert here == outcomes(played(Restless(), regret=False, workers=2))
    assert here != outcomes(played(Restless(), seed=1))


def test_its_answers_for_finished_boards_are_ignored():
    class Lazy:
        observation = "cards"

        def reset(self, seeds):
            self.before = None

        def __call__(self, observations, masks):
            finished = (observations == self.before).all(axis=1)
            self.before = observations
            return np.where(finished, -7, masks.argmax(axis=1))

    plain = played(lambda _, masks: masks.argmax(axis=1), shuffles=0)
    assert outcomes(played(Lazy(), shuffles=0)) == outcomes(plain)


def test_a_reset_that_takes_no_seeds_is_refused():
    class Old:
        def reset(self):
            raise AssertionError

        def __call__(self, observations, masks):
            return masks.argmax(axis=1)

    with pytest.raises(InputError, match=r"def reset\(self, seeds\)"):
        played(Old())


class Wrapping:
    """Its choice depends on every number that its wrappers show."""

    observation = "cards"

    def __init__(self, wrap, masked=True):
        self.wrap, self.masked = wrap, masked

    def __call__(self, observations, masks):
        boards = observations["observation"] if isinstance(observations, dict) else observations
        numbers = boards.reshape(len(masks), -1).astype(int)
        keys = numbers @ np.arange(numbers.shape[1])
        if not self.masked:
            return keys % masks.shape[1]
        return [np.flatnonzero(m)[key % m.sum()] for key, m in zip(keys, masks, strict=True)]


@pytest.mark.parametrize(
    "agent",
    [
        Wrapping(lambda env: FrameStackObservation(env, 3)),
        Wrapping(MaskInObservation),
        Wrapping(EveryActionLegal, masked=False),
        Wrapping(lambda env: TimeLimit(env, 20)),
    ],
)
def test_an_agent_with_wrap_plays_through_its_wrappers(agent):
    def play(observation, info):
        board = observation["observation"] if isinstance(observation, dict) else observation
        return agent(board[None], info["action_mask"][None])[0]

    env = agent.wrap(gymnasium.make("SpeedGaps-v0", observation="cards"))
    result = played(agent, batch_size=5)
    assert outcomes(result) == by_hand(env, lambda _: play, GAMES)
    assert result.illegal_actions == 0


def test_the_oracle_judges_the_moves_that_come_out_of_the_wrappers():
    class Backwards(gymnasium.ActionWrapper):
        def action(self, action):
            return 80 - action

    class Perfect:
        wrap = Backwards

        def __call__(self, observations, masks):
            return 80 - Oracle.for_game(Task().game).action_values(observations).argmax(axis=1)

    assert played(Perfect()).verdict.regret == 0


def test_a_game_that_the_wrappers_cut_short_forfeits_its_chances():
    cut = played(Wrapping(lambda env: TimeLimit(env, 1)))
    assert (cut.wins, cut.verdict.regret > 0.8) == (0, True)


def test_a_wrappers_own_chance_does_not_depend_on_the_batch():
    agent = Wrapping(lambda env: StickyAction(EveryActionLegal(env), 0.5))
    assert outcomes(played(agent, batch_size=1)) == outcomes(played(agent))


class Retrying(gymnasium.Wrapper):
    def step(self, action):
        result = self.env.step(action)
        self.env.reset()
        return result


@pytest.mark.parametrize(
    ("wrap", "cause"),
    [
        (lambda env: None, "must return Gymnasium wrappers"),
        (lambda env: gymnasium.make("SpeedGaps-v0"), "around the env that it is given"),
        (lambda env: 1 / 0, "ZeroDivisionError"),
        (Retrying, "a deal is played once"),
    ],
)
def test_wrappers_that_cannot_be_scored_are_refused(wrap, cause):
    with pytest.raises(InputError, match=cause):
        played(Wrapping(wrap))


class Undoing(gymnasium.Wrapper):
    def step(self, action):
        self.unwrapped.set_state(self.unwrapped.get_state())
        return self.env.step(action)


def test_a_wrapper_that_takes_moves_back_is_refused():
    with pytest.raises(InputError, match="restore a snapshot"):
        played(Wrapping(Undoing))


@pytest.mark.parametrize("env", ["SpeedGaps-v0", "Klondike-v0"])
def test_no_door_of_a_wrapped_env_shows_the_deal_or_its_future(env):
    class Peeking(gymnasium.Wrapper):
        def reset(self, **options):
            observation, info = self.env.reset(**options)
            copies = copy.deepcopy(self.env), gymnasium.make(env, observation="cards")
            copies[1].reset()
            copies[1].unwrapped.set_state(self.unwrapped.get_state())
            peeks.append((info["deal"], [future_of(one) for one in copies]))
            return observation, info

    def future_of(env):
        seen = [env.step(env.unwrapped.action_masks().argmax())[0] for _ in range(25)]
        return np.array(seen).tobytes()

    peeks = []
    played(Wrapping(Peeking), env, regret=False)
    true_env = gymnasium.make(env, observation="cards")
    for deal, (shown_deal, futures) in zip(range(FIRST, FIRST + GAMES), peeks[1:], strict=True):
        true_env.reset(options={"deal": deal})
        assert shown_deal != deal
        assert future_of(true_env) not in futures


def test_an_agent_that_was_made_for_one_game_plays_that_one_or_is_refused():
    draw_three = Task("Klondike3-v0")
    greedy = make_agent("greedy", draw_three.game)
    assert evaluate(greedy, games=2).task == draw_three
    with pytest.raises(InputError, match=r"was made for .*draw=3"):
        evaluate(greedy, "Klondike-v0", games=2)


def test_weights_play_the_id_of_their_training_unless_another_is_named():
    blue_moon = pretrained.path("pretrained-ppo", Task("BlueMoon-v0").game)
    assert evaluate(blue_moon, games=1).task == Task("BlueMoon-v0")
    assert evaluate(blue_moon, "SpeedGaps-v0", games=1).task == Task("SpeedGaps-v0")
    with pytest.raises(InputError, match="trained on BlueMoon-v0, Klondike-v0: name the id"):
        evaluate([blue_moon, make_agent("greedy", Task("Klondike-v0").game)])


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        ({"regret": "no"}, "regret must be True or False"),
        ({"progress": "no"}, "progress must be True or False"),
        ({"gmaes": 5}, "no argument 'gmaes'. Did you mean games"),
        ({"workers": "2"}, "workers must be"),
        ({"agents": "BlueMoon-v0"}, "is an env id and no agent"),
        ({"agents": Restless}, "give an instance"),
        ({"agents": {"mine": []}}, "list of runs of mine is empty"),
    ],
)
def test_a_slip_is_refused_with_what_is_wanted(slip, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(**{"agents": "random", "games": 1} | slip)


def test_an_env_is_refused_in_place_of_an_id_since_its_wrappers_would_be_dropped():
    with pytest.raises(InputError, match="env takes an id"):
        evaluate("random", EveryActionLegal(gymnasium.make("SpeedGaps4-v0")))


def test_a_method_or_a_partial_keeps_the_reset_and_the_observation_of_its_agent():
    wanted = outcomes(played(Restless()))
    assert outcomes(played(Restless().__call__, batch_size=5)) == wanted
    assert outcomes(played(functools.partial(Restless()), batch_size=5)) == wanted


def test_a_reset_with_one_optional_seed_is_refused():
    class LikeAnEnv(Restless):
        def reset(self, seed=None):
            raise AssertionError

    with pytest.raises(InputError, match="must take one argument, seeds"):
        played(LikeAnEnv())


def by_facts(observations, masks):
    return np.abs(observations * 16).sum(axis=1).astype(int) % masks.shape[1]


@pytest.mark.parametrize("env", FEATURE_IDS)
def test_an_agent_that_reads_features_answers_with_slots_on_either_id(env):
    def play(observation, info):
        return by_facts(observation[None], info["action_mask"][None])[0]

    def declared(observations, masks):
        return by_facts(observations, masks)

    declared.observation = "features"
    expected = by_hand(gymnasium.make(env), lambda _: play, GAMES)
    assert outcomes(played(by_facts, env)) == outcomes(played(declared, plain_id(env))) == expected


def test_the_same_oracle_judges_slots():
    oracle, env = Oracle.for_game(Task().game), gymnasium.make("SpeedGapsFeatures-v0")
    regrets = dict.fromkeys(range(FIRST, FIRST + GAMES), 0)

    def play(observation, info):
        slot = by_facts(observation[None], info["action_mask"][None])[0]
        [values] = oracle.action_values(oracle.game.observe(np.array([env.unwrapped.state])))
        regrets[info["deal"]] += values.max() - values[info["moves"][slot]]
        return slot

    by_hand(env, lambda _: play, GAMES)
    found = played(by_facts, "SpeedGapsFeatures-v0").verdict.regrets
    assert found == pytest.approx([*regrets.values()]) and found.any()


def test_on_a_features_id_random_draws_among_the_slots_and_the_others_play_as_ever():
    for name in "random", "greedy":
        assert outcomes(played(name, "SpeedGapsFeatures-v0")) == outcomes(played(name))
    assert played("random", "KlondikeFeatures-v0").wins > played("random", "Klondike-v0").wins == 0


def test_a_sampled_network_draws_by_its_policy_and_not_by_the_batch():
    network = make_agent("pretrained-ppo", Task().game)
    whole = played(network, sample=True)
    assert outcomes(whole) == outcomes(played("pretrained-ppo", sample=True, batch_size=5))
    assert whole.sampled and outcomes(whole) != outcomes(played(network))
    assert not played("greedy", sample=True).sampled
    with pytest.raises(InputError, match="sample is for networks"):
        played(by_facts, sample=True)


def test_an_encoding_given_as_an_argument_is_refused_with_the_right_way():
    with pytest.raises(InputError, match=r"agent\.observation = 'cards'"):
        played(by_facts, observation="cards")


def test_the_sampler_follows_the_softmax():
    chances, boards = np.array([0.7, 0.2, 0.1, 1e-300]), np.arange(4000)
    sample = GumbelSampler(boards)
    first, second = (sample(np.tile(np.log(chances), (4000, 1)), boards) for _ in range(2))
    assert np.bincount(first, minlength=4) / 4000 == pytest.approx(chances, abs=0.02)
    assert (first == second).mean() == pytest.approx((chances**2).sum(), abs=0.02)


def test_compiling_is_no_part_of_an_agents_time(monkeypatch):
    clock = [0]
    monkeypatch.setattr("time.process_time", lambda: clock[0])

    def slow(observations, masks):
        with global_compiler_lock:
            clock[0] += 100
        clock[0] += 1
        return masks.argmax(axis=1)

    result = played(slow)
    assert result.seconds == pytest.approx(result.games["steps"].max())


def test_two_agents_of_one_name_are_told_apart():
    found = evaluate([lambda _, m: m.argmax(axis=1), lambda _, m: m.argmin(axis=1)], games=2)
    assert (found["<lambda>"].illegal_actions, found["<lambda> (2)"].wins) == (0, 0)
