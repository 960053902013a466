"""DAgger: learning a teacher's action values on the states that the learner itself reaches."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from speedgaps_agents.evaluation.regret import NOISE
from speedgaps_agents.loading import load_player
from speedgaps_agents.loading.games import offer_for
from speedgaps_agents.networks.architecture import Boards
from speedgaps_agents.networks.backend import RULED_OUT
from speedgaps_agents.oracle import Oracle
from speedgaps_agents.training.config import DistillSettings, RunConfig
from speedgaps_agents.training.learner import Actor, Learner
from speedgaps_env import ActionSampler
from speedgaps_env._jit import Floats32
from speedgaps_env.errors import InputError
from speedgaps_env.game import Game

MAX_GRADIENT_NORM = 1.0

Teacher = Callable[[NDArray[np.int8], NDArray[np.bool_]], NDArray[np.float64]]
"""From `"cards"` observations and masks to the value of each action."""


def make_teacher(name: str, game: Game) -> Teacher:
    """The values of the oracle or of a game's teacher; for an agent, 1 for its choice."""
    if name == "oracle":
        oracle = Oracle.for_game(game)
        return lambda observations, _: oracle.action_values(observations)
    if name in offer_for(game).teachers:
        return partial(offer_for(game).teachers[name], game)
    player = load_player(name, name, game)
    player.require_arrays("teaching")
    if player.observation != "cards":
        raise InputError(f"a teacher has to read the 'cards' observation, and {name} does not")
    if player.has_memory:
        raise InputError(
            f"a teacher is asked about single boards of the learner's games, and {name} follows "
            "whole games of its own. Give an agent with no memory and no reset"
        )
    one_hot = np.eye(game.num_actions)
    return lambda observations, masks: one_hot[player.agent(observations, masks)]


class Distill(Learner):
    """A choice's cost is the value that it loses, and a board's stake is its highest cost."""

    def __init__(self, config: RunConfig, device: str) -> None:
        super().__init__(config, device)
        self._settings = cast(DistillSettings, config.settings)
        self._teacher = make_teacher(self._settings.teacher, config.task.game)

    def _learn(self, learning_rate: float, generator: torch.Generator) -> dict[str, float]:
        actor = self._actor()
        sampler = ActionSampler(int(torch.randint(2**62, (), generator=generator)))
        lessons = [self._play_turn(actor, sampler) for _ in range(self._settings.rollout)]
        boards = Boards.joined([boards for boards, _ in lessons])
        costs = torch.from_numpy(np.concatenate([costs for _, costs in lessons]))
        if not len(boards):
            return {}

        stakes = costs.max(dim=1).values
        draws = self._settings.epochs * len(boards)
        drawn = torch.multinomial(stakes, draws, replacement=True, generator=generator)
        regrets = []
        for rows in drawn.tensor_split(max(draws // self._settings.batch_size, 1)):
            shares = costs[rows] / stakes[rows, None]
            loss, regret = self._loss(boards[rows.numpy()], shares.to(self.device))
            self._descend(loss, learning_rate, MAX_GRADIENT_NORM)
            regrets.append(regret)
        return {"train/share_of_stake_lost": float(np.mean(regrets))}

    def _play_turn(self, actor: Actor, sampler: ActionSampler) -> tuple[Boards, Floats32]:
        """Move on every board. Returns those with something at stake, and each action's cost."""
        boards = self._boards()
        asked = np.flatnonzero(boards.has_choice)
        costs = self._costs(asked, boards.choices[asked])
        matters = costs.max(axis=1) > NOISE  # False where the oracle does not know.
        at_stake = asked[matters]

        # Where nothing is at stake, a random move is as good as the network's and much quicker.
        actions = sampler(boards.choices)
        if len(at_stake):
            logits, _ = actor(boards[at_stake])
            actions[at_stake] = logits.argmax(dim=1).numpy()
        self._step(actions)
        return boards[at_stake], costs[matters]

    def _costs(self, boards: NDArray[np.int64], choices: NDArray[np.bool_]) -> Floats32:
        game = self.envs.game
        states = self.envs.states[boards]
        values = self._teacher(game.observe_unchecked(states), game.masks_unchecked(states))
        if self.architecture.observation == "features":
            _, _, moves = game.features.observe_unchecked(states)
            values = np.take_along_axis(values, moves, axis=1)
        best = values.max(axis=1, keepdims=True, where=choices, initial=0)
        return np.where(choices, best - values, 0).astype(np.float32)

    def _loss(self, boards: Boards, shares: Tensor) -> tuple[Tensor, float]:
        """`shares` of the stake are 0 for a best move and 1 for a worst. Also gives the regret."""
        logits, _, guesses = self.network(boards)
        log_policy = logits.log_softmax(dim=1)
        regret = (log_policy.exp() * shares).sum(dim=1).mean()
        # Regret has no gradient where the network is sure and wrong; this term does.
        surprise = -(log_policy - 20 * shares).logsumexp(dim=1).mean()
        # Guessing what every choice costs teaches far more than picking the best one does.
        error = binary_cross_entropy_with_logits(guesses, shares[logits != RULED_OUT])
        return regret + 0.2 * surprise + error, regret.item()
