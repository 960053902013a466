"""A Stable-Baselines3 model as an agent: with its statistics, its memory and its masks."""

import contextlib
import hashlib
import inspect
import pickle
from typing import Any

import numpy as np

from speedgaps_agents.agent import BatchAgent, Masks, Player
from speedgaps_agents.loading.sampling import GumbelSampler
from speedgaps_agents.loading.sb3_inputs import Inputs, normalizer_of
from speedgaps_agents.loading.sb3_models import USE_WRAP, Model
from speedgaps_agents.task import Task
from speedgaps_env import ids
from speedgaps_env._jit import Numbers
from speedgaps_env.errors import InputError, require
from speedgaps_env.game import Game
from speedgaps_env.wrappers import next_legal


def player(name: str, model: Model, game: Game, sample: bool) -> Player:
    if sample and not hasattr(model.policy, "get_distribution"):
        raise InputError(
            f"{name} cannot be sampled: its {type(model.policy).__name__} gives no distribution. "
            "Evaluate it without sample"
        )
    agent = SB3Agent(model, game, sample)
    return Player(
        name=name,
        agent=agent,
        game=game,
        source="network",
        run_id=_fingerprint(model),
        uses_features=agent.observation == "features",
        has_memory=agent.has_memory,
        samples=sample,
        trained_on=model.task.game if model.task else None,
        least_steps=model.steps,
    )


def trained_on(model: Model, rules: dict[str, Any]) -> Task:
    """The task that a model names, or else the only one that fits its spaces under `rules`."""
    if model.task:
        return model.task
    fitting: dict[Game, Task] = {}
    for env in ids.DEFAULT_ID, *ids.registered:
        with contextlib.suppress(InputError):  # The rules may be another game's.
            game = Task(env, rules).game
            if inputs := Inputs.find(model.policy, game):
                has_own_id = inputs.encoding == "features" and env in ids.ENV_IDS
                fitting.setdefault(game, Task(ids.features_id(env) if has_own_id else env))
    if not fitting:
        raise InputError(
            f"{model.name} fits no id: name the id and the rules that it was trained on. {USE_WRAP}"
        )
    if len(fitting) > 1:
        raise InputError(
            f"{model.name} does not say what it was trained on, and fits "
            f"{', '.join(task.env for task in fitting.values())}: name the id to play, as env"
        )
    return next(iter(fitting.values()))


class SB3Agent(BatchAgent):
    def __init__(self, model: Model, game: Game, sample: bool) -> None:
        self.model = model
        self.has_memory = hasattr(model.policy, "lstm_hidden_state_shape")
        self._samples = sample
        self._inputs = Inputs.of(model, game)
        self.observation = self._inputs.encoding
        self._normalizer = normalizer_of(model, self._inputs)
        self._takes_masks = "action_masks" in inspect.signature(model.policy.predict).parameters
        self._memory: Any = None

    def reset(self, seeds: Numbers) -> None:
        self._sample = GumbelSampler(seeds)
        if self.has_memory:
            layers, _, width = self.model.policy.lstm_hidden_state_shape
            self._memory = np.zeros((2, layers, len(seeds), width), np.float32)

    def act(self, observations: Any, masks: Masks, boards: Numbers) -> Numbers:
        if self.has_memory and (self._memory is None or self._memory.shape[2] != len(masks)):
            raise InputError(
                f"{self.model.name} has a memory: call its reset(seeds) when games start, "
                "with a seed for each board, and then give it all those boards at every step"
            )
        masks = masks[boards]
        inputs = self._inputs.convert(observations[boards], masks)
        if self._normalizer is not None:
            inputs = self._normalizer.normalize_obs(inputs)
        choose = self._draw if self._samples else self._likeliest
        actions = choose(inputs, masks, boards)
        if self.model.remaps and self.observation != "features":  # There every slot is legal.
            for row in np.flatnonzero(~masks[np.arange(len(masks)), actions]):
                actions[row] = next_legal(actions[row], masks[row])
                self.remapped += 1
        return actions

    def _likeliest(self, inputs: Any, masks: Masks, boards: Numbers) -> Numbers:
        given: dict[str, Any] = {"action_masks": masks} if self._takes_masks else {}
        if self.has_memory:
            given["state"] = tuple(self._memory[:, :, boards])
        actions, memory = self.model.policy.predict(inputs, deterministic=True, **given)
        if self.has_memory:
            self._memory[:, :, boards] = memory
        return np.array(actions)

    def _draw(self, inputs: Any, masks: Masks, boards: Numbers) -> Numbers:
        torch = require("torch", "train")
        policy = self.model.policy
        policy.set_training_mode(False)
        with torch.no_grad():
            tensors, _ = policy.obs_to_tensor(inputs)
            if self.has_memory:
                memory = torch.tensor(self._memory[:, :, boards], device=policy.device)
                starts = torch.zeros(len(boards), device=policy.device)
                found, memory = policy.get_distribution(tensors, tuple(memory), starts)
                self._memory[:, :, boards] = torch.stack(memory).cpu().numpy()
            elif self._takes_masks:
                found = policy.get_distribution(tensors, masks)
            else:
                found = policy.get_distribution(tensors)
            return self._sample(found.distribution.logits.cpu().numpy(), boards)


def _fingerprint(model: Model) -> str:
    """A hash of the seed, the weights and the last observations, the same live and in a zip."""
    weights = [tensor.cpu().numpy() for tensor in model.policy.state_dict().values()]
    digest = hashlib.sha256(pickle.dumps(model.seed))
    seen = model.last_seen
    for array in weights + (list(seen.values()) if isinstance(seen, dict) else [seen]):
        if array is not None:
            digest.update(np.asarray(array).tobytes())
    return digest.hexdigest()[:16]
