import pickle
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest

from speedgaps_agents import Solution, Solver
from speedgaps_agents.solver.depth_first import new_workspace, search
from speedgaps_env import InputError
from speedgaps_env._core.state import FIRST_VALIDATION_DEAL
from speedgaps_env.wrappers import TextGame
from tests.agents.solver.unpruned import RULES, compare
from tests.env.support import make, play, play_randomly, start
from tests.env.test_cases import position_of

every_variant = pytest.mark.parametrize(
    "rules", RULES, ids=lambda rules: "-".join(map(str, rules.values()))
)
NO_COLUMNS = "".join(f"T{n}:\n" for n in range(1, 8))

# JH can only leave for a black queen, and both are on their foundations.
NEEDS_A_RETURN = """
    T1: TH | JH
    T2: KD
    T3: KC
    T4: KS
    T5: QH | KH
    T6: JD | QD
    T7:
    foundations: QC TD 9H QS
"""


def solve(env, budget=100_000):
    return Solver.for_env(env, budget).solve(env.get_state())


def wins(env, actions):
    steps = [env.step(action) for action in actions]
    return steps[-1][4]["is_success"] and not any(step[4]["illegal"] for step in steps)


def dealt(deal, id="Klondike-v0", **rules):
    env = make(id, **rules)
    env.reset(options={"deal": deal})
    return env


@every_variant
def test_endgames_get_the_verdict_of_an_unpruned_search(rules):
    counts = compare(rules, endgames=20, limit=1000)
    assert counts["lost on the env"] + counts["lost by counting"] >= 10


@every_variant
def test_a_line_wins_from_a_deal_and_from_the_middle_of_a_game(rules):
    env, won = make("Klondike-v0", **rules), 0
    solver = Solver.for_env(env, 3000)
    for number in range(40):
        env.reset(seed=number, options={"deal": FIRST_VALIDATION_DEAL + number})
        play_randomly(env, number % 4 * 3)
        if (solution := solver.solve(env.get_state())).winnable:
            assert wins(env, solution.actions)
            won += 1
    assert won > 0 or (rules["draw"], rules["passes"]) == (3, 1)


@pytest.mark.parametrize("draw", [1, 3])
def test_lonelybot_has_the_same_verdicts(cases, draw):
    env = make("Klondike-v0", draw=draw, observation="cards")
    solver = Solver.for_env(env)
    for game in cases("lonelybot-klondike"):
        if game["draw"] == draw and game["winnable"] is not None:
            env.reset(options={"position": position_of(game)})
            solution = solver.solve(env.get_state())
            assert solution.winnable is game["winnable"], game["deal"]
            assert not solution.winnable or wins(env, solution.actions)


def test_a_card_comes_back_from_its_foundation_only_where_the_rules_allow():
    env = start("Klondike-v0", NEEDS_A_RETURN)
    assert wins(env, solve(env).actions)
    assert solve(start("Klondike-v0", NEEDS_A_RETURN, foundation_return=False)).winnable is False


def test_a_card_may_go_up_and_come_straight_back_onto_the_card_that_it_turned():
    position = """
        T1: 6H TS 8S 9D 9H | 8C
        T2: TC | 7H
        T3:\nT4:\nT5:\nT6:\nT7:
        stock: 8H 9C 9S TD TH JC JD JH JS QC QD QH QS KC KD KH KS
        foundations: 7C 8D 5H 7S
    """
    for foundation_return in True, False:
        env = start("Klondike-v0", position, foundation_return=foundation_return)
        assert solve(env).winnable is foundation_return


@pytest.mark.parametrize(
    ("rules", "position"),
    [
        pytest.param(
            {"draw": 3, "passes": 1},
            """T1: JD / T2: KC | TD / T3: TC 6C 9C 7C KD | 8C / T4: QS | JC / T5: TH
            T6: JS KH | TS / T7: JH / stock: KS / waste: QH QC QD / foundations: 5C 9D 9H 9S""",
            id="a card whose children are up is not safe if they may come back",
        ),
        pytest.param(
            {},
            """T1: 9C | TS 9H 8S / T2: 6S 7S 8D JS JC | TH / T3: TC / T4: / T5: / T6: / T7:
            stock: 8H 9D 9S TD JD JH QC QD QH QS KC KD KH KS / foundations: 8C 7D 7H 5S""",
            id="one talon card goes up and another down to free the same card",
        ),
        pytest.param(
            {"draw": 3, "passes": 3},
            """T1: TH 8D TD | 9H / T2: JD | QD / T3: TC 8C KH JH | KC / T4: 9S | QH
            T5: JS KD | 9C / T6: 8S 7D 7C 8H JC KS | 9D / T7:
            stock: TS QS / waste: 7S QC 6C 6D / foundations: 5C 5D 7H 6S""",
            id="a position is searched again with more draws to spare",
        ),
        pytest.param(
            {"draw": 3, "passes": 2},
            """T1: QD TC 5S 9D 8C 7D | JD / T2: KH 8S 5C | TS / T3: 9C | 6S / T4: 9S
            T5: QH 6C 3S KS 7H | JC / T6: TH / T7: QS KC 6D | 7S
            stock: KD 8D TD 7C 8H 4S JH QC JS 9H / foundations: 4C 5D 6H 2S""",
            id="at draw three a spare pass does not reach every card",
        ),
    ],
)
def test_a_rare_win_that_bolder_pruning_would_miss_is_found(rules, position):
    env = start("Klondike-v0", position.replace("/", "\n"), **rules)
    assert wins(env, solve(env).actions)


@pytest.mark.parametrize(("passes", "winnable"), [(1, False), (2, True)])
def test_the_passes_left_count(passes, winnable):
    position = NO_COLUMNS + f"waste: JS QS KS\nfoundations: KC KD KH TS\npasses: {passes}"
    env = start("Klondike-v0", position, passes=2, foundation_return=False)
    assert solve(env).winnable is winnable


def test_a_budget_that_runs_out_gives_no_verdict():
    env, verdicts = make("Klondike3-v0"), set()
    for deal in range(FIRST_VALIDATION_DEAL, FIRST_VALIDATION_DEAL + 20):
        env.reset(options={"deal": deal})
        full = solve(env)
        for budget in 1, 30, 200, 1000:
            cut = solve(env, budget)
            assert cut == (full if full.states <= budget else Solution(None, [], budget))
            verdicts.add(cut.winnable)
    assert verdicts == {True, False, None}


@pytest.mark.parametrize("patience", [1, 10, 25])
def test_patience_changes_no_verdict_and_a_line_keeps_within_it(patience):
    for deal in range(FIRST_VALIDATION_DEAL, FIRST_VALIDATION_DEAL + 4):
        env = dealt(deal, patience=patience)
        solution = solve(env, 5000)
        assert solution.winnable is solve(dealt(deal), 5000).winnable
        assert not solution.actions or wins(env, solution.actions)


def test_with_little_patience_left_the_line_starts_with_progress():
    hurried = 0
    for deal in range(FIRST_VALIDATION_DEAL, FIRST_VALIDATION_DEAL + 20):
        relaxed = solve(env := dealt(deal))
        env.reset(options={"position": env.position() + "idle: 96"})
        solution = solve(env)
        assert solution.winnable is relaxed.winnable
        assert not solution.actions or wins(env, solution.actions)
        hurried += solution.actions not in ([], relaxed.actions)
    assert hurried > 0


def test_a_win_that_patience_rules_out_has_no_line():
    position = NO_COLUMNS + "stock: QS JS\nfoundations: KC KD KH TS\nidle: 98"
    solution = solve(start("Klondike-v0", position.replace("T1:", "T1: KS")))
    assert (solution.winnable, solution.actions) == (True, [])


def test_a_won_game_needs_no_action():
    env = start("Klondike-v0", NO_COLUMNS + "waste: KS\nfoundations: KC KD KH QS")
    assert [*map(env.format_action, solve(env).actions)] == ["KS>F"]
    play(env, "KS>F")
    assert solve(env) == Solution(True, [], 0)


def test_an_answer_depends_on_no_earlier_call_thread_or_process():
    snapshots = [dealt(deal, "Klondike3-v0").get_state() for deal in range(12)]
    solver = Solver.for_env(make("Klondike3-v0"), 20_000)
    fresh = [pickle.loads(pickle.dumps(solver)).solve(snapshot) for snapshot in snapshots]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(solver.solve, snapshots[::-1])) == fresh[::-1]


def test_a_workspace_forgets_old_searches_when_its_generations_wrap():
    state, work = dealt(0).state, new_workspace(1000)
    first = search(state, work, 1000), work.tally[0]["states"]
    work.tally["generation"] = np.iinfo(work.table["generation"].dtype).max
    assert (search(state, work, 10**9), work.tally[0]["states"]) == first


@pytest.mark.parametrize(
    "make_env",
    [
        lambda: make("KlondikeFeatures-v0"),
        lambda: gymnasium.make_vec("Klondike3Features-v0", 2),
        lambda: TextGame(make("Klondike-v0")),
    ],
    ids=["features", "vector of features", "text"],
)
def test_an_env_that_would_not_take_the_actions_is_refused(make_env):
    with pytest.raises(InputError, match="plain id's 86 actions"):
        Solver.for_env(make_env())


def test_the_game_of_a_features_id_still_gets_verdicts():
    env = dealt(0, "KlondikeFeatures-v0")
    assert Solver(env.game, 10_000).solve(env.get_state()).winnable is True


def test_a_mistake_is_refused_with_its_cause():
    with pytest.raises(InputError, match=r"for Klondike, not for Gaps\(ranks=6"):
        Solver.for_env(make("SpeedGaps-v0"))
    with pytest.raises(InputError, match="budget must be a whole number from 1 to 100,000,000"):
        Solver.for_env(make("Klondike-v0"), budget=0)
    solver = Solver.for_env(make("Klondike-v0"), 10)
    with pytest.raises(InputError, match="another variant"):
        solver.solve(dealt(0, "Klondike3-v0").get_state())
    with pytest.raises(InputError, match="expected a snapshot"):
        solver.solve(NEEDS_A_RETURN)
