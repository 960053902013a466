import numpy as np
import pytest

from speedgaps_agents.oracle.classes import class_lengths, class_of, examples
from speedgaps_agents.oracle.depth_first import Search
from speedgaps_agents.oracle.value_table import of_blocked_boards
from speedgaps_agents.task import Task
from speedgaps_env.gaps.env import Gaps
from tests.agents.oracle.support import oracle_of, positions, random_table


@pytest.mark.parametrize(("ranks", "classes"), [(3, 15), (6, 126), (13, 1820)])
def test_each_multiset_of_lengths_is_one_class(ranks, classes):
    assert len(class_lengths(ranks)) == classes
    assert class_lengths(ranks)[-1].tolist() == [ranks] * 4
    for index in range(0, classes, 1 + classes // 200):
        assert class_of(examples(Gaps(ranks))[index]) == index


@pytest.mark.parametrize("gaps", ["random", "after_sequence"])
@pytest.mark.parametrize(("ranks", "count"), [(3, 2000), (4, 2000), (6, 2000), (9, 150), (13, 6)])
def test_pruning_changes_no_answer(ranks, count, gaps):
    game = Gaps(ranks, "column", 2, gaps)
    values = of_blocked_boards(random_table(game).means, won=1)
    values[:, -1] = 0.5  # A win that is not the best end cuts no search short.
    states = game.to_states(np.concatenate([positions(game, count, n)[0] for n in (4, 3 * ranks)]))
    pruned, plain = Search(ranks, values), Search(ranks, values, prune=False)
    assert (pruned.best_classes(states) == plain.best_classes(states)).all()
    assert pruned.visited < plain.visited


def test_every_verdict_of_solvitaire_is_matched(cases):
    oracles = {ranks: oracle_of(random_table(Gaps(ranks, shuffles=0))) for ranks in (6, 7, 13)}
    envs = {ranks: Task(rules=oracle.game.rules).make() for ranks, oracle in oracles.items()}
    verdicts = cases("solvitaire-one-deal")
    for case in verdicts:
        position = "\n".join(" ".join(row) for row in case["board"])
        observation, _ = envs[case["ranks"]].reset(options={"position": position})
        assert oracles[case["ranks"]].action_values(observation).max() == case["solvable"], position
    assert {case["solvable"] for case in verdicts} == {True, False}


def test_past_the_memory_limit_a_value_is_unknown_and_never_wrong():
    table = random_table(Gaps(7))
    observations, masks = positions(table.game, 300)
    values = oracle_of(table, memory=256).action_values(observations)
    unknown = np.isnan(values)
    assert 0.1 < unknown[masks].mean() < 0.9
    assert not unknown[~masks].any()
    assert (values == oracle_of(table).action_values(observations))[~unknown].all()


@pytest.mark.parametrize("memory", [256, 2**20])
def test_values_depend_neither_on_batching_nor_on_earlier_questions(memory):
    table = random_table(Gaps(7))
    observations = np.concatenate([positions(table.game, 60, steps)[0] for steps in range(5)])
    alone = np.array([oracle_of(table, memory=memory).action_values(one) for one in observations])
    oracle = oracle_of(table, memory=memory)
    by_game = np.arange(len(observations)).reshape(5, -1).T.ravel()
    for order in by_game[::-1], by_game, np.random.default_rng(0).permutation(by_game):
        np.testing.assert_array_equal(oracle.action_values(observations[order]), alone[order])


@pytest.mark.parametrize(("ranks", "memory"), [(4, 2**28), (7, 2**28), (7, 256), (9, 2**28)])
def test_along_games_an_actions_value_is_in_the_column_of_its_gap(ranks, memory):
    table = random_table(Gaps(ranks))
    observations = np.concatenate(
        [positions(table.game, 40, steps)[0] for steps in range(0, 30, 3)]
    )
    states = table.game.to_states(observations)
    by_action = oracle_of(table, memory=memory).action_values(observations)
    boards, actions = np.nonzero(table.game.masks(states))
    expected = np.full((len(states), 4), -np.inf)
    expected[boards, actions % 4] = by_action[boards, actions]
    assert states["blocked"].any()
    found = oracle_of(table, memory=memory).values_along_games(states)
    np.testing.assert_array_equal(found, expected)


def test_boards_are_remembered_between_calls():
    game = Gaps(9)
    search = Search(game.ranks, of_blocked_boards(random_table(game).means, won=1))
    states = game.to_states(positions(game, 3)[0])
    search.best_classes_by_gap(states)
    first = search.visited
    search.best_classes_by_gap(states)
    assert search.visited - first < first / 20
