"""Training on the features ids, and playing what was trained."""

import minari
import numpy as np
import pytest

from speedgaps_agents import Task, evaluate, make_agent
from speedgaps_agents.cli import main
from speedgaps_agents.training.module import Network
from speedgaps_env import FEATURE_IDS, InputError

ENV = "SpeedGapsFeatures-v0"


def games_of(agent, env, **options):
    return evaluate(agent, env, games=10, regret=False, **options).agents[0].games


@pytest.mark.parametrize("algo", ["ppo", "distill"])
def test_a_short_training_beats_greedy_by_the_oracle(tmp_path, algo):
    flags = f"--env {ENV} --algo {algo} --steps 100000 --validations 1 --validation-games 10"
    main(["train", *flags.split(), "--out", str(tmp_path)])
    greedy, trained = evaluate(["greedy", tmp_path], games=1000, suite="validation").agents
    assert trained.verdict.estimate_ci95[0] > greedy.verdict.estimate_ci95[1]


@pytest.mark.parametrize(
    "env", [env for env in FEATURE_IDS if env.startswith(("Gaps", "Klondike3"))]
)
def test_a_run_plays_the_same_games_under_either_id(train, env):
    train(f"--env {env} --steps 128 --out run")
    plain = env.replace("Features", "")
    assert games_of("run", env).tolist() == games_of("run", plain).tolist()
    assert games_of("run", env, sample=True).tolist() != games_of("run", env).tolist()


def test_a_function_beside_a_features_run_gets_the_plain_id(train):
    def first_legal(observations, masks):
        assert observations.shape[1] == 704
        return masks.argmax(axis=1)

    train(f"--env {ENV} --steps 128 --out run")
    assert evaluate(["run", "greedy"], games=2, regret=False).task.env == ENV
    assert evaluate(["run", first_legal], games=2, regret=False).task.env == "SpeedGaps-v0"


def test_a_plain_run_names_the_id_although_a_features_run_of_its_game_comes_first(train):
    train(f"--env {ENV} --ranks 4 --shuffles 1 --steps 128 --out slots")
    train("--env SpeedGaps4-v0 --steps 128 --out cards")
    assert evaluate(["slots", "cards"], games=2, regret=False).task == Task("SpeedGaps4-v0")


def test_play_and_record_play_it_as_evaluate_does(train, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    train(f"--env {ENV} --steps 128 --out run")
    games = games_of("run", ENV)
    main(f"record run-v0 --env {ENV} --agent run --games 10 --first-deal 0".split())
    episodes = list(minari.load_dataset("run-v0"))
    assert [len(episode) for episode in episodes] == games["steps"].tolist()
    assert [episode.infos["placed"][-1] for episode in episodes] == games["placed"].tolist()
    monkeypatch.setattr("time.sleep", lambda _: None)
    for game in games[:3]:
        main(f"play --env {ENV} --agent run --text --deal {game['deal']}".split())
        assert ("won" in capsys.readouterr().out.lower().splitlines()[-1]) == game["won"]


def test_numpy_and_torch_give_the_same_logits_and_none_to_an_empty_slot(train):
    train(f"--env {ENV} --steps 128 --layers 2 --learning-rate 0.3 --out run")
    envs = Task(ENV).make_vec(20)
    observations, _ = envs.reset(seed=0)
    masks = envs.action_masks()
    agent = make_agent("run", envs.game)
    network = Network(agent.architecture).eval()
    network.load_matrices(agent.weights.matrices)
    wanted = network(agent.architecture.from_states(envs.states)).logits.detach()
    logits = agent.action_logits(observations, masks)
    np.testing.assert_allclose(logits[masks], wanted[masks], atol=1e-5)
    assert logits[~masks].max() < -1e6
    with pytest.raises(InputError, match="from -1 to 1"):
        agent(observations * np.nan, masks)


def test_a_network_plays_and_goes_on_learning_at_every_size_with_as_many_slots(train):
    train(f"--env {ENV} --steps 128 --out small")
    train("--env BlueMoonFeatures-v0 --init-from small --steps 128 --learning-rate 0 --out large")
    assert games_of("large", ENV).tolist() == games_of("small", ENV).tolist()
    for other in "GapsFeatures-v0", "KlondikeFeatures-v0":
        with pytest.raises(InputError, match=f"cannot play .* made for {ENV}"):
            games_of("small", other)
    with pytest.raises(SystemExit, match="between a plain id and a features id"):
        train("--init-from small")
    with pytest.raises(SystemExit, match="takes the policy 'mlp', not 'relational'"):
        train(f"--env {ENV} --policy relational")
