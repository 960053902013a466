"""The relational network as a policy for sb3-contrib's MaskablePPO."""

from typing import Any

import torch
from sb3_contrib.common.maskable.distributions import MaskableCategorical, MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from speedgaps_agents.loading.networks import make_architecture
from speedgaps_agents.training.module import Network, check_finite
from speedgaps_agents.training.muon import Muon
from speedgaps_env.errors import InputError
from speedgaps_env.game import Game


class RelationalPolicy(MaskableActorCriticPolicy):
    """The relational network of `train.py`, with Muon as its optimiser.

    It needs `policy_kwargs={"game": envs.game}`. `width` and `layers` are optional.
    """

    def __init__(
        self, *args: Any, game: Game | None = None, width: int = 32, layers: int = 4, **kwargs: Any
    ) -> None:
        if game is None:
            raise InputError('RelationalPolicy needs policy_kwargs={"game": envs.game}')
        self.game = game
        self.architecture = make_architecture(game, "relational", width, layers)
        kwargs.setdefault("optimizer_class", Muon)
        super().__init__(*args, **kwargs)

    @property
    def network(self) -> Network:
        return self.mlp_extractor.network  # type: ignore[return-value]

    def _build(self, lr_schedule: Schedule) -> None:
        self.mlp_extractor = _Extractor(Network(self.architecture))  # type: ignore[assignment]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        arguments = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **arguments)

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> MaskableDistribution:
        # The same as the base class's, without torch's checks, which take a tenth of the time.
        distribution = MaskableCategorical(logits=latent_pi, validate_args=False)
        self.action_dist.distribution = distribution
        return self.action_dist

    def _get_constructor_parameters(self) -> dict[str, Any]:
        shape = {"width": self.architecture.width, "layers": self.architecture.layers}
        return super()._get_constructor_parameters() | shape | {"game": self.game}


class _Extractor(nn.Module):
    """A network in the place of SB3's extractor. What SB3 calls latent is here the output."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        architecture = self.network.architecture
        states = architecture.game.to_states(observations.to("cpu", torch.int8).numpy())
        logits, values, _ = self.network(architecture.from_states(states))
        check_finite(logits)  # To sample from any others would crash a GPU's context.
        return logits, values

    def forward_actor(self, observations: Tensor) -> Tensor:
        return self(observations)[0]

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self(observations)[1]
