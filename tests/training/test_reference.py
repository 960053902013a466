"""The reference network, as a user's own loop meets it."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import torch

from speedgaps_agents import Task, make_agent
from speedgaps_agents.loading.games import offer_for
from speedgaps_agents.training import ReferenceNetwork
from speedgaps_agents.training.module import Torch
from speedgaps_env import ENV_IDS, ActionSampler, InputError
from speedgaps_env.gaps import encoding as gaps
from speedgaps_env.klondike import encoding as klondike
from speedgaps_env.klondike import rules


def mid_game(task, observation="cards"):
    envs, sampler = task.make_vec(6, observation=observation), ActionSampler(0)
    _, info = envs.reset(seed=0)
    for _ in range(20):
        observations, *_, info = envs.step(sampler(info["action_mask"]))
    return torch.from_numpy(observations), envs


def dense(game):
    """A network whose residual layers are not idle, as they are at the start."""
    torch.manual_seed(0)
    network = ReferenceNetwork(game, width=8, layers=2)
    for matrix in network.parameters():
        torch.nn.init.normal_(matrix, std=0.3)
    return network


def nodes_of(game, observations):
    layout = offer_for(game).layout(game)
    tables = {name: torch.tensor(table).long() for name, table in layout.tables.items()}
    return layout.read(Torch(observations.device, torch.float32), tables, observations.long())


@pytest.mark.parametrize("env", ENV_IDS)
def test_both_encodings_give_the_same_outputs_and_every_weight_a_gradient(env):
    task = Task(env)
    network = dense(task.game)
    logits, values = network(mid_game(task)[0])
    assert (logits.shape, values.shape) == ((6, task.game.num_actions), (6,))
    torch.testing.assert_close(network(mid_game(task, "onehot")[0].float()), (logits, values))
    (logits.square().mean() + values.square().mean()).backward()
    assert all(matrix.grad.abs().sum() > 0 for matrix in network.parameters())


@pytest.mark.parametrize("observation", ["cards", "onehot"])
@pytest.mark.parametrize("env", ["Gaps-v0", "Klondike-v0"])
def test_it_runs_on_a_device_whose_numbers_cannot_be_read(env, observation):
    game = Task(env).game
    network = ReferenceNetwork(game).to("meta")
    logits, values = network(torch.empty(5, *game.observation_space(observation).shape).to("meta"))
    (logits.sum() + values.sum()).backward()
    assert logits.is_meta and logits.shape == (5, game.num_actions)
    assert all(matrix.grad.is_meta for matrix in network.parameters())


@pytest.mark.parametrize("observation", ["cards", "onehot"])
@pytest.mark.parametrize("env", ["SpeedGaps4-v0", "Klondike-v0"])
def test_it_can_be_mapped_over_observations_and_over_weights(env, observation):
    network = dense(Task(env).game)
    observations, _ = mid_game(Task(env), observation)
    logits, values = network(observations)

    mapped = torch.func.vmap(network)(observations[:, None])
    torch.testing.assert_close(mapped, (logits[:, None], values[:, None]), rtol=1e-3, atol=1e-3)

    def with_weights(weights):
        return torch.func.functional_call(network, weights, observations)

    ensemble, _ = torch.func.stack_module_state([ReferenceNetwork(network.game, 8, 2), network])
    second = torch.func.vmap(with_weights)(ensemble)[0][1]
    torch.testing.assert_close(second, logits, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("env", "observation"), [("SpeedGaps4-v0", "onehot"), ("Klondike-v0", "cards")]
)
def test_it_compiles_to_one_graph(env, observation):
    network = dense(Task(env).game)
    observations, _ = mid_game(Task(env), observation)
    compiled = torch.compile(network, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(observations), network(observations))


def test_it_can_be_pickled_cast_and_run_under_autocast():
    network, (observations, _) = dense(Task().game), mid_game(Task())
    wanted = network(observations)[0]
    torch.testing.assert_close(pickle.loads(pickle.dumps(network))(observations)[0], wanted)
    with torch.autocast("cpu"):
        assert (network(observations)[0] - wanted).norm() < 0.1 * wanted.norm()
    assert network.double()(observations)[0].dtype == torch.float64
    assert network(observations[:0])[0].shape == (0, 81)


@pytest.mark.parametrize("env", ["SpeedGaps-v0", "Gaps-v0"])
def test_in_gaps_an_action_joins_its_card_to_its_gap_and_a_card_adjoins_its_suit(env):
    game = Task(env).game
    observations, envs = mid_game(Task(env))
    nodes, nowhere = nodes_of(game, observations), 4 * game.width
    for i, state in enumerate(envs.states):
        for action in range(game.num_actions - 1):
            card, gap = gaps.card_and_gap(state, action)
            ends = nodes.sources[i, action], nodes.targets[i, action]
            assert ends == (state["place_of"][card], state["gap_places"][gap])
        board = state["board"][:nowhere].tolist()
        for place, card in enumerate(board):
            for near, other in zip(nodes.neighbours[2:4], (card - 1, card + 1), strict=True):
                same_suit = card and other and (card - 1) // game.ranks == (other - 1) // game.ranks
                in_play = same_suit and other in board
                assert near[i, place] == (board.index(other) if in_play else nowhere)


def test_in_klondike_a_pile_and_its_seen_cards_form_a_ring():
    observations, envs = mid_game(Task("Klondike-v0"))
    nodes = nodes_of(envs.game, observations)
    under, on = nodes.neighbours[:2]
    for i, state in enumerate(envs.states):
        tops = []
        for pile in range(rules.PILES):
            cards = state["piles"][pile, : state["height"][pile]]
            ring = [
                rules.CARDS + pile,
                *(card - 1 for card in cards.tolist() if state["seen"][card]),
            ]
            assert on[i, ring].tolist() == np.roll(ring, -1).tolist()
            assert under[i, ring].tolist() == np.roll(ring, 1).tolist()
            tops.append(ring[-1])
        assert nodes.sources[i].tolist() == [tops[pile] for pile in klondike.MOVES[:, 0]]


def test_a_run_folder_loads_into_it_and_plays_without_torch(train):
    train("--policy reference --steps 256 --learning-rate 0.1 --out run")
    observations, envs = mid_game(Task())
    network, masks = ReferenceNetwork(envs.game, width=8, layers=1), envs.action_masks()
    network.load_state_dict(safetensors.torch.load_file("run/weights.safetensors"))
    wanted = make_agent("run", envs.game).action_logits(observations.numpy(), masks)
    np.testing.assert_allclose(network(observations)[0].detach()[masks], wanted[masks], atol=1e-5)

    code = "import sys, speedgaps_agents as a; a.evaluate('run', games=2, regret=False)"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)


def test_what_it_cannot_take_is_named():
    with pytest.raises(InputError, match=r"unwrapped\.game"):
        ReferenceNetwork("SpeedGaps-v0")
    with pytest.raises(InputError, match="width must be"):
        ReferenceNetwork(Task().game, width=0)
    with pytest.raises(InputError, match=r"rows of 29 .* or 704 .* shape \(704,\)"):
        ReferenceNetwork(Task().game)(torch.zeros(704))
