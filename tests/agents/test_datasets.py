import sys

import minari
import numpy as np
import pytest

from speedgaps_agents import Oracle, cli, evaluate, make_agent
from speedgaps_agents.datasets import record
from speedgaps_agents.evaluation.protocol import scale_of
from speedgaps_agents.task import Task
from speedgaps_env import InputError
from speedgaps_env._core.state import FIRST_TRAINING_DEAL, LAST_DEAL

SPEED_GAPS = Task()


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    return tmp_path


def record_random(dataset_id="random-v0", task=SPEED_GAPS, games=3, **options):
    return record(
        dataset_id, task, make_agent("random", task.game), games, name="random", **options
    )


def assert_replays(dataset):
    env = dataset.recover_environment()
    starts = dataset.storage.get_episode_metadata(dataset.episode_indices)
    for episode, start in zip(dataset, starts, strict=True):
        first, first_info = env.reset(options=start["options"])
        steps = map(env.step, episode.actions)
        observations, rewards, terminations, truncations, infos = zip(*steps, strict=True)
        np.testing.assert_array_equal(episode.observations, [first, *observations], strict=True)
        np.testing.assert_array_equal(episode.rewards, rewards)
        np.testing.assert_array_equal(episode.terminations, terminations)
        np.testing.assert_array_equal(episode.truncations, truncations)
        for key, value in first_info.items():
            np.testing.assert_array_equal(episode.infos[key], [value, *(i[key] for i in infos)])
        ends = episode.terminations | episode.truncations
        assert np.flatnonzero(ends).tolist() == [len(episode) - 1]


@pytest.mark.parametrize(
    ("task", "observation"),
    [
        (SPEED_GAPS, "onehot"),
        (Task("Gaps-v0", {"ranks": 4, "shuffles": 1}), "cards"),
        (Task("KlondikeOnePass-v0", {"passes": None, "patience": 20}), "onehot"),
    ],
)
def test_the_recovered_env_replays_every_episode_exactly(task, observation):
    dataset = record_random(task=task, observation=observation)
    assert dataset.recover_environment().unwrapped.game == task.game
    assert_replays(dataset)


def test_episodes_are_consecutive_training_deals_across_batches(monkeypatch):
    monkeypatch.setattr("speedgaps_agents.datasets._BATCH", 2)
    deals = [episode.infos["deal"][0] for episode in record_random(games=5)]
    assert deals == list(range(FIRST_TRAINING_DEAL, FIRST_TRAINING_DEAL + 5))


def test_the_command_stores_the_agents_moves_and_the_oracles_values(capsys):
    cli.main(["record", "speedgaps/greedy-v0", "--games", "2", "--action-values"])
    assert "Wrote 2 games" in capsys.readouterr().out
    assert list(minari.list_local_datasets()) == ["speedgaps/greedy-v0"]
    assert minari.namespace.list_local_namespaces() == ["speedgaps"]

    game = SPEED_GAPS.game
    for episode in minari.load_dataset("speedgaps/greedy-v0"):
        values = Oracle.for_game(game).action_values(episode.observations)
        np.testing.assert_array_equal(episode.infos["action_values"], values)
        masks = episode.infos["action_mask"].astype(bool)
        chosen = make_agent("greedy", game)(game.to_cards(episode.observations), masks)
        np.testing.assert_array_equal(episode.actions, chosen[:-1])


@pytest.mark.filterwarnings("ignore:An illegal action")
def test_an_agent_that_never_moves_is_recorded_up_to_the_step_limit():
    class Stubborn:
        observation = "cards"

        def __call__(self, observations, masks):
            return masks.argmin(axis=1)

    dataset = record("stubborn-v0", SPEED_GAPS, Stubborn(), 1, name="stubborn")
    assert dataset.total_steps == 1000
    assert_replays(dataset)


def test_an_interrupted_recording_leaves_nothing(root):
    class Interrupted:
        observation = "cards"

        def __call__(self, observations, masks):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        record("speedgaps/cut-v0", SPEED_GAPS, Interrupted(), 1, name="interrupted")
    assert not list(root.iterdir())


def test_the_seed_reaches_an_agent_with_chance_of_its_own():
    class Own:
        def reset(self, seeds):
            given.append(seeds.tolist())

        def __call__(self, observations, masks):
            return masks.argmax(axis=1)

    given = []
    for version, seed in enumerate([1, 1, 2]):
        record(f"own-v{version}", SPEED_GAPS, Own(), 1, name="own", seed=seed)
    assert given[0] == given[1] != given[2]


def test_a_dataset_is_never_overwritten():
    record_random(games=1)
    with pytest.raises(InputError, match="random-v0 exists"):
        record_random(games=2)
    assert minari.load_dataset("random-v0").total_episodes == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dataset_id": "unversioned"}, "NAME-vN"),
        ({"dataset_id": "../outside-v0"}, "NAME-vN"),
        ({"games": 0}, "games must be"),
        ({"first_deal": LAST_DEAL, "games": 2}, "first_deal must be"),
        ({"observation": "pixels"}, "observation must be"),
        ({"task": Task("Klondike-v0"), "action_values": True}, "has no oracle"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(root, arguments, message):
    with pytest.raises(InputError, match=message):
        record_random(**arguments)
    assert not list(root.iterdir())


def test_without_minari_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(SystemExit, match=r"\.\[minari\]"):
        cli.main(["record", "random-v0"])


def first_slot(observations, masks):
    assert observations.dtype == np.float32
    return np.zeros(len(masks), int)


first_slot.observation = "features"


@pytest.mark.parametrize("env", ["SpeedGaps-v0", "SpeedGapsFeatures-v0", "Klondike3Features-v0"])
@pytest.mark.parametrize("agent", [first_slot, "random"])
def test_features_ids_and_their_agents_record_the_games_that_evaluate_plays(env, agent):
    task = Task(env)
    dataset = record("a-v0", task, agent, 6, name="a", first_deal=2**31)
    assert dataset.recover_environment().spec.id == env
    assert_replays(dataset)
    games = evaluate(agent, env, games=6, suite="validation").agents[0].games
    assert [episode.infos["placed"][-1] for episode in dataset] == games["placed"].tolist()
    assert [episode.rewards.sum() for episode in dataset] == games["won"].tolist()


def test_a_move_that_no_slot_holds_is_refused():
    task = Task("KlondikeFeatures-v0")
    with pytest.raises(InputError, match=r"no slot .* Record it on Klondike-v0"):
        record("a-v0", task, make_agent("random", task.game), 20, name="a")


def test_minari_can_normalize_a_return():
    floor, ceiling = scale_of(SPEED_GAPS)
    scores = minari.get_normalized_score(record_random(), np.array([floor, ceiling]))
    assert scores.tolist() == [0, 1]
