import copy
import pickle
import random
import re

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import TimeLimit, TransformReward

from speedgaps_agents import Oracle
from speedgaps_agents.oracle import RegretReward, VectorRegretReward
from speedgaps_env import ENV_IDS, InputError
from speedgaps_env.cards import card_of, read_card
from speedgaps_env.wrappers import TextGame
from tests.env.klondike.test_hidden_cards import permute_unseen
from tests.env.support import both_games, every_id, legal_moves, midgame, on_all_rules
from tests.language.support import first_listed, listed

CHOICE = """
    AC 2C 3C 4C 5C -- --
    AD 2D 3D 4D 5D -- 6C
    AH 2H 3H 4H 5H 6H 6D
    AS 2S 3S 4S 5S 6S --
    shuffles: 0
"""
NO_CHOICE = """
    AC 2C 3C 4C -- 5C 6C
    AD 2D 3D 4D 5D 6D --
    AH 2H 3H 4H 5H 6H --
    AS 2S 3S 4S 5S 6S --
    shuffles: 0
"""


def start(env_id="SpeedGaps-v0", position=None, deal=3, **arguments):
    env = TextGame(gymnasium.make(env_id, **arguments))
    return env, *env.reset(options={"position": position, "deal": deal})


def turns(env, prompt, most=40):
    """The prompts of some random play."""
    chance, over = random.Random(0), False
    while not over and (most := most - 1):
        yield prompt
        prompt, _, over, _, _ = env.step(chance.choice(listed(prompt)))


@on_all_rules
def test_the_listed_moves_are_the_mask_and_each_plays_itself(rules, deal):
    env = TextGame(gymnasium.make(**rules))
    for turn, prompt in enumerate(turns(env, env.reset(options={"deal": deal})[0], 7)):
        assert prompt in env.observation_space
        assert sorted(listed(prompt)) == sorted(legal_moves(env.unwrapped))
        assert len(listed(prompt)) > 1 or turn == 0
        for move in listed(prompt) if turn % 5 == 0 else []:
            assert copy.deepcopy(env).step(f"<answer>{move}</answer>")[4]["move"] == move


@every_id
def test_a_game_in_text_is_the_plain_game_with_its_rewards(env_id):
    env, prompt, info = start(env_id, reward="progress")
    mask = info["action_mask"]
    plain, total, replies, over = gymnasium.make(env_id, reward="progress"), 0, 0, False
    while not over:
        prompt, reward, over, _, info = env.step(env.unwrapped.format_action(mask.argmax()))
        mask = info["action_mask"]
        total, replies = total + reward, replies + 1
    mask, choices, over = plain.reset(options={"deal": 3})[1]["action_mask"], 0, False
    while not over:
        choices += mask.sum() > 1
        _, reward, over, _, last = plain.step(mask.argmax())
        total, mask = total - reward, last["action_mask"]
    assert (env.unwrapped.position(), replies) == (plain.unwrapped.position(), choices)
    assert total == pytest.approx(0)
    assert prompt.endswith("The game is won." if info["is_success"] else "The game is lost.")


def observation_in(prompt):
    """Klondike's `"cards"` observation, from the prompt alone."""
    lines = dict(re.findall(r"^([A-Z][\w', ]*): (.*)$", prompt, re.MULTILINE))
    stock = next(text for name, text in lines.items() if name.startswith("Stock"))
    piles = [*(lines[f"T{n}"] for n in range(1, 8)), stock, lines["Waste, top card last"]]
    places, cards = np.zeros((2, 52), int), [re.findall(r"##|\b\w\w\b", pile) for pile in piles]
    cards[7].reverse()
    for code, pile in enumerate(cards, 1):
        for depth, card in enumerate(map(read_card, pile)):
            if card:
                places[:, card_of(*card) - 1] = code, depth
    for suit, top in filter(None, map(read_card, lines["Foundations' top cards"].split())):
        places[:, 13 * suit : 13 * suit + top] = [10] * top, range(top)
    face_down = [len(pile.rpartition("]")[0].split()) for pile in piles[:7]]
    counts = "Passes left, this one included", "Moves without progress"
    counts = [int(lines.get(name, 0)) for name in (*counts, "Most cards ever on the foundations")]
    return [*places.ravel(), *face_down, len(cards[7]), *counts]


@pytest.mark.parametrize("rules", [{"draw": 3}, {"passes": 3}, {"thoughtful": True}], ids=str)
def test_klondikes_prompt_holds_the_whole_observation(rules):
    env, prompt, _ = start("Klondike-v0", **rules)
    knew_the_stock = False
    for prompt in turns(env, prompt, 120):  # noqa: B020
        game = env.unwrapped.game
        assert observation_in(prompt) == game.observe(env.unwrapped.state[None])[0].tolist()
        knew_the_stock |= bool(re.search(r"next card first: \w\w ", prompt))
    assert knew_the_stock


def test_gaps_prompt_holds_the_whole_observation():
    assert (
        "Row 1: AC 2C 3C 4C 5C -- --\nRow 2: AD 2D 3D 4D 5D -- 6C\n"
        "Row 3: AH 2H 3H 4H 5H 6H 6D\nRow 4: AS 2S 3S 4S 5S 6S --\nShuffles left: 0\n"
    ) in start(position=CHOICE)[1]


@pytest.mark.parametrize("env_id", ENV_IDS[4:])
def test_games_that_differ_in_unseen_cards_give_the_same_prompts_and_reasons(env_id):
    played = next(env for deal in range(9) if len(legal_moves(env := midgame(env_id, deal, 4))) > 1)
    heard = []
    for deal, position in enumerate([played.position(), permute_unseen(played, 0)]):
        env = TextGame(gymnasium.make(env_id), retries=100)
        heard.append([env.reset(options={"position": position, "deal": deal})[0]])
        for move in (f"{rank}{suit}>T1" for rank in "A23456789TJQK" for suit in "CDHS"):
            if move not in listed(heard[-1][0]):
                heard[-1].append(env.step(move)[0])
    assert heard[0] == heard[1]


@pytest.mark.parametrize(
    ("env_id", "rules"),
    [
        ("SpeedGaps-v0", {"ranks": 7, "aces": "discarded", "redeal_gaps": "after_sequence"}),
        ("Klondike-v0", {"draw": 3, "passes": 1, "patience": 50, "foundation_return": False}),
        ("KlondikeOnePass-v0", {"passes": 2}),
    ],
)
def test_each_rule_argument_changes_the_rules_that_are_told(env_id, rules):
    def told(**arguments):
        return start(env_id, **arguments)[1].split("\n\n")[1]

    assert all(told(**{name: value}) != told() for name, value in rules.items())


@both_games
def test_the_legal_moves_can_be_left_out_and_repeating_the_prompt_is_no_move(env_id):
    env = TextGame(gymnasium.make(env_id), legal_moves=False)
    prompt, _ = env.reset(options={"deal": 3})
    assert "Legal moves" not in prompt
    assert env.step(prompt)[4]["unreadable"]


@pytest.mark.parametrize(
    ("env_id", "reply", "reason", "unreadable"),
    [
        ("SpeedGaps-v0", "", "it gives no answer", True),
        ("SpeedGaps-v0", "\ud800\0 <answer>♥</answer>", "its answer is no move", True),
        ("SpeedGaps-v0", "<answer>5C or 4S</answer>", "it names more than one move", True),
        ("SpeedGaps-v0", "<answer>draw</answer>", "'draw' is no move", True),
        ("SpeedGaps-v0", "<answer>2H</answer>", "no gap takes 2H", False),
        ("SpeedGaps-v0", "<answer>KH</answer>", "KH is not among the cards that move", False),
        ("SpeedGaps-v0", "<answer>5C>G2</answer>", "5C cannot go to the gap in row 1", False),
        ("SpeedGaps-v0", "Shuffle.", "a shuffle is allowed only when no card can move", False),
        ("Klondike-v0", "<answer>7H>T9</answer>", "'7H>T9' is no move", True),
        ("Klondike-v0", "<answer>KH>F</answer>", "KH ", False),
    ],
)
def test_a_bad_reply_changes_nothing_and_is_told_why(env_id, reply, reason, unreadable):
    env, _, first = start(env_id)
    before = env.unwrapped.get_state()
    prompt, *outcome, info = env.step(reply)
    assert (outcome, env.unwrapped.get_state()) == ([0, False, False], before)
    assert (info["illegal"], info["unreadable"], info["move"]) == (True, unreadable, "")
    assert info["reason"].startswith(reason)
    assert f"not played: {info['reason']}. Tries left before you lose: 2." in prompt
    assert info.keys() == first.keys()


@pytest.mark.parametrize("position", [CHOICE, NO_CHOICE])
def test_nonsense_loses_in_three_turns_and_earns_nothing(position):
    env, prompt, _ = start(position=position, reward="progress")
    steps = [env.step(reply) for reply in ("a", "b", "c", first_listed(prompt))]
    assert [step[1:3] for step in steps] == [(0, False), (0, False), (0, True), (0, True)]
    assert not any(step[4]["is_success"] for step in steps)


@pytest.mark.parametrize("position", [CHOICE, NO_CHOICE])
def test_a_win_on_the_last_try_and_the_last_step_pays(position):
    env, _, _ = start(position=position, reward="progress", max_episode_steps=2)
    _, reward, terminated, _, info = [env.step(reply) for reply in ("a", "b", "6C")][-1]
    assert (reward, terminated, info["is_success"]) == (pytest.approx(1 + 2 / 20), True, True)


def test_each_move_has_its_own_tries():
    env, prompt, _ = start()
    for _ in range(3):
        assert not any(env.step("pass")[2] for _ in range(2))
        prompt = env.step(first_listed(prompt))[0]
        assert "last reply" not in prompt


def test_the_step_limit_cuts_a_game_off():
    env, prompt, _ = start(max_episode_steps=1)
    prompt, *outcome, _ = env.step(first_listed(prompt))
    assert (outcome, prompt.splitlines()[-1]) == ([0, False, True], "The game is cut off.")


@pytest.mark.parametrize(
    ("position", "step_limit", "replies"),
    [
        (None, None, ["a", "b", "c"]),
        (None, 1, ["5C"]),
        (NO_CHOICE, None, ["a", "b", "c"]),
        (NO_CHOICE, 1, ["a", "b", "c"]),  # The moves within `reset` use the limit up.
    ],
)
def test_a_game_given_up_or_cut_off_costs_the_chance_that_was_left(position, step_limit, replies):
    plain = gymnasium.make("SpeedGaps-v0", max_episode_steps=step_limit)
    options = {"position": position, "deal": 3}
    chance = Oracle.for_env(plain).action_values(plain.reset(options=options)[0]).max()
    env = TextGame(RegretReward(plain))
    env.reset(options=options)
    rewards = [env.step(reply)[1] for reply in [*replies, "too late"]]
    assert chance > 0.9
    assert rewards == [*[0] * (len(replies) - 1), pytest.approx(-chance), 0]


def test_an_order_of_wrappers_that_would_hide_a_loss_from_the_regret_is_refused():
    plain = gymnasium.make("SpeedGaps-v0")
    for between in TimeLimit(RegretReward(plain), 5), TransformReward(RegretReward(plain), abs):
        with pytest.raises(InputError, match="directly around RegretReward"):
            TextGame(between)
    with pytest.raises(InputError, match=r"put that one outside.*TextGame"):
        RegretReward(TextGame(plain))
    with pytest.raises(InputError, match=r"put that one outside.*TextGame"):
        VectorRegretReward(gymnasium.make_vec("SpeedGaps-v0", 2, "sync", wrappers=[TextGame]))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_async_vector_env_gives_the_prompts_that_a_sync_one_gives():
    heard = []
    for mode in "sync", "async":
        envs = gymnasium.make_vec("SpeedGaps-v0", 2, mode, wrappers=[TextGame])
        prompts, _ = envs.reset(seed=0)
        later, _, _, _, info = envs.step((first_listed(prompts[0]), "好"))
        envs.close()
        assert info["illegal"].tolist() == [False, True]
        heard.append([prompts, later])
    assert heard[0] == heard[1]


@both_games
@pytest.mark.filterwarnings("ignore:.*is different from the unwrapped version")
def test_it_keeps_gymnasiums_contract(env_id):
    env = TextGame(gymnasium.make(env_id), legal_moves=False, retries=1)
    check_env(env, skip_render_check=True)
    remade = gymnasium.make(type(env.spec).from_json(env.spec.to_json()))
    assert remade.reset(seed=1)[0] == pickle.loads(pickle.dumps(env)).reset(seed=1)[0]
    assert "3♥ 好" in env.action_space


def test_what_it_cannot_take_is_refused():
    for env in gymnasium.make("SpeedGapsFeatures-v0"), gymnasium.make_vec("SpeedGaps-v0", 2):
        with pytest.raises(InputError, match="a single env of a plain id"):
            TextGame(env)
    with pytest.raises(InputError, match="retries must be a whole number from 0 to 100"):
        TextGame(gymnasium.make("SpeedGaps-v0"), retries=-1)
    with pytest.raises(ResetNeeded):
        TextGame(gymnasium.make("SpeedGaps-v0")).step("3H")
    with pytest.raises(InputError, match="a reply, as text, not 7"):
        start()[0].step(7)
