import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from speedgaps_agents import evaluate, make_agent, runs
from speedgaps_agents._io.curves import write_curve
from speedgaps_agents.loading.networks import load_network, make_architecture, network_agent
from speedgaps_agents.networks import pretrained
from speedgaps_agents.networks.agent import NumPyNetwork
from speedgaps_agents.networks.backend import RULED_OUT
from speedgaps_agents.networks.weights import Weights
from speedgaps_agents.task import Task
from speedgaps_agents.training import module
from speedgaps_env import ENV_IDS, ActionSampler, InputError, ids

SHIPPED = sorted(Path(pretrained.__file__).parent.glob("*/*.safetensors"))


def in_mid_game(envs):
    """Play some random moves, and return the observations."""
    (_, info), sampler = envs.reset(seed=0), ActionSampler(0)
    for _ in range(25):
        observations, *_, info = envs.step(sampler(info["action_mask"]))
    return observations


def boards(task):
    envs = task.make_vec(24, observation="cards")
    observations = in_mid_game(envs)
    return observations, envs.action_masks()


def random_weights(task, policy="relational", width=8):
    generator = np.random.default_rng(0)
    matrices = {
        name: generator.normal(0, 2.4 / width, shape).astype(np.float32)
        for name, shape in make_architecture(task.game, policy, width, 2).shapes().items()
    }
    return Weights(policy, width, 2, task, matrices, [])


def in_torch(agent, observations, masks):
    """The agent's network as a torch module, and its output."""
    network = module.Network(agent.architecture).eval()
    network.load_matrices(agent.weights.matrices)
    return network, network(agent.architecture.from_observations(observations, masks))


@pytest.mark.parametrize("policy", ["relational", "reference", "mlp"])
@pytest.mark.parametrize(
    ("env", "width"), [("SpeedGaps-v0", 48), ("Gaps-v0", 8), ("Klondike3-v0", 16)]
)
def test_numpy_and_torch_give_the_same_logits_and_none_to_an_illegal_move(env, width, policy):
    task = Task(env)
    agent = network_agent(random_weights(task, policy, width), task.game)
    observations, masks = boards(task)
    logits = agent.action_logits(observations, masks)
    _, wanted = in_torch(agent, observations, masks)
    np.testing.assert_allclose(logits, wanted.logits.detach(), rtol=1e-4, atol=1e-4)
    assert (logits[~masks] == RULED_OUT).all()
    assert (logits.max(axis=1) > RULED_OUT).all()


@pytest.mark.parametrize(
    ("env", "policy"),
    [*((env, "relational") for env in ENV_IDS), *((env, "lookahead") for env in ids.GAPS)],
)
def test_a_live_board_gives_the_network_no_more_than_its_observation(env, policy):
    task = Task(env)
    agent = network_agent(random_weights(task, policy), task.game)
    envs = task.make_vec(24)
    seen = agent.action_logits(in_mid_game(envs), envs.action_masks())
    network = NumPyNetwork(agent.architecture, agent.weights.matrices)
    live, _ = network(agent.architecture.from_states(envs.states))
    np.testing.assert_array_equal(live, seen)


def test_our_gradient_of_a_gather_is_torchs(monkeypatch):
    def gradients():
        agent = network_agent(random_weights(Task()), Task().game)
        network, (logits, values, costs) = in_torch(agent, *boards(Task()))
        (logits.clamp(min=-10).sum() + values.sum() + costs.sum()).backward()
        return [matrix.grad for matrix in network.parameters()]

    ours = gradients()
    monkeypatch.setattr(module.Torch, "gather", lambda _, table, lookup: table[lookup.rows])
    monkeypatch.setattr(
        module.Torch,
        "total",
        lambda _, rows, lookup: torch.zeros(lookup.size, rows.shape[1]).index_add(
            0, torch.tensor(lookup.rows), rows
        ),
    )
    torch.testing.assert_close(ours, gradients(), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("env", ["BlueMoon-v0", "Klondike-v0"])
def test_a_choice_does_not_depend_on_the_rest_of_the_batch(env):
    task = Task(env)
    agent, (observations, masks) = make_agent("pretrained-ppo", task.game), boards(task)
    alone = [agent(observations[[i]], masks[[i]])[0] for i in range(len(masks))]
    assert agent(observations, masks).tolist() == alone


@pytest.mark.parametrize("name", pretrained.NAMES)
@pytest.mark.parametrize("env", ENV_IDS)
def test_a_shipped_agent_plays_legally_and_beats_random_play(name, env):
    games = {"Speed": 300, "Klond": 60}.get(env[:5], 40)
    evaluation = evaluate([name, "random"], env, games=games, suite="validation", regret=False)
    assert evaluation[name].illegal_actions == 0
    assert evaluation[name].games["placed"].mean() > evaluation["random"].games["placed"].mean()


def test_no_weights_are_shipped_twice():
    assert len({path.read_bytes() for path in SHIPPED}) == len(SHIPPED)


def test_the_shipped_agents_are_small_and_say_how_they_were_made():
    assert sum(path.stat().st_size for path in SHIPPED) < 5e6
    for path in SHIPPED:
        weights = Weights.load(path)
        commands = [stage["command"] for stage in weights.history]
        assert weights.task == Task(path.stem)
        assert commands and all(command.startswith("python train.py") for command in commands)
        assert path.parent.name == "pretrained" or not any("distill" in c for c in commands)


@pytest.mark.parametrize(
    ("policy", "other"),
    [
        ("relational", Task("Klondike-v0")),
        ("reference", Task("SpeedGaps7-v0")),
        ("mlp", Task("SpeedGaps7-v0")),
        ("mlp", Task(rules={"shuffles": 1})),
    ],
)
def test_a_network_says_that_it_cannot_play_a_game(tmp_path, policy, other):
    random_weights(Task(), policy).save(tmp_path / runs.WEIGHTS)
    with pytest.raises(InputError, match=r"cannot play .* made for SpeedGaps-v0"):
        make_agent(str(tmp_path), other.game)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("weights.safetensors", lambda old: old[:-10], "truncated"),
        ("weights.safetensors", lambda old: b"", "truncated"),
        ("weights.safetensors", lambda old: old[:-4] + b"\xff" * 4, "not finite"),
        ("weights.safetensors", lambda old: old[:-4] + bytes(4), "does not match its checksum"),
        (
            "weights.safetensors",
            lambda old: safetensors.numpy.save({"w": np.ones(3)}),
            "does not hold",
        ),
        ("weights.json", lambda old: old[:-10], "not JSON"),
        ("weights.json", lambda old: old.replace(b'"format": 3', b'"format": 4'), "newer"),
        ("weights.json", lambda old: old.replace(b'"width": 8', b'"width": 12'), "does not hold"),
        ("curve.csv", lambda old: b"a,b\n1,2\n", "expected the columns"),
    ],
)
def test_a_damaged_or_foreign_file_is_named(tmp_path, name, change, cause):
    random_weights(Task()).save(tmp_path / runs.WEIGHTS)
    write_curve(tmp_path, [])
    (tmp_path / name).write_bytes(change((tmp_path / name).read_bytes()))
    with pytest.raises(InputError, match=cause):
        evaluate(tmp_path, games=1)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=5,
)


@settings(max_examples=60)
@given(st.data())
def test_fuzzed_weights_load_or_get_a_clear_error(tmp_path_factory, data):
    folder = tmp_path_factory.getbasetemp() / "fuzzed"
    shutil.rmtree(folder, ignore_errors=True)
    random_weights(Task()).save(folder / runs.WEIGHTS)
    if data.draw(st.booleans()):
        content = json.loads((folder / "weights.json").read_text())
        content[data.draw(st.sampled_from(sorted(content)))] = data.draw(JSON)
        (folder / "weights.json").write_text(json.dumps(content))
    else:
        saved = bytearray((folder / runs.WEIGHTS).read_bytes())
        saved[data.draw(st.integers(0, 900))] = data.draw(st.integers(0, 255))
        (folder / runs.WEIGHTS).write_bytes(saved)
    try:
        loaded = load_network(str(folder), Task().game)
    except InputError as error:
        assert "weights." in str(error)
    else:
        assert loaded.width == 8
