"""The networks, written once for NumPy and for torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.networks import reference
from speedgaps_agents.networks.backend import Backend
from speedgaps_agents.networks.graph import PARTS, GraphEncoder
from speedgaps_agents.task import Task
from speedgaps_env._core.batch import Records
from speedgaps_env.errors import InputError, as_array, one_of, whole_number
from speedgaps_env.game import Game

Policy = Literal["lookahead", "relational", "reference", "mlp"]
RELATIONAL = "lookahead", "relational"
MAX_WIDTH, MAX_LAYERS = 1024, 64
RULED_OUT = -1e8
"""The logit of an action that the network does not weigh."""
HEADS = "logit", "cost"
"""The matrices that give a number for each move."""


class Output(NamedTuple):
    logits: Any  # (batch, num_actions)
    values: Any  # (batch, 1)
    costs: Any  # (choices,) in reading order: the logit of the share of the stake that each loses.


@dataclass(frozen=True)
class Architecture:
    """The shape of a network.

    `"relational"` passes messages between related cards and plays every variant of its game, and
    `"lookahead"` is that network with more features and fewer moves to weigh. `"reference"` passes
    messages with no features but the raw observation, and `"mlp"` reads that as one row. None has
    biases: a constant input does their job.

    Its methods take boards as an array of records, which `from_observations` makes. They are the
    game's states; or, where `observation` is `"features"`, each board's facts and filled slots.
    """

    policy: Policy
    width: int
    layers: int
    observation: Literal["cards", "features"] = "cards"

    def __post_init__(self) -> None:
        one_of("policy", self.policy, get_args(Policy))
        whole_number("width", self.width, 1, MAX_WIDTH)
        whole_number("layers", self.layers, 1, MAX_LAYERS)
        if self.is_relational and self.width % PARTS:
            raise InputError(f"width must be a multiple of {PARTS}, not {self.width}")
        if self.observation == "features" and self.policy != "mlp":
            raise InputError(f"a features id takes the policy 'mlp', not {self.policy!r}")

    @classmethod
    def for_task(cls, task: Task, policy: Policy, width: int, layers: int) -> Self:
        return cls(policy, width, layers, "features" if task.encoding == "features" else "cards")

    @property
    def settings(self) -> dict[str, Any]:
        """What `for_task` takes besides the task."""
        return {"policy": self.policy, "width": self.width, "layers": self.layers}

    @property
    def is_relational(self) -> bool:
        return self.policy in RELATIONAL

    def shapes(self, game: Game) -> dict[str, tuple[int, int]]:
        """Each weight matrix, as (outputs, inputs)."""
        width = self.width
        square = width, width
        if self.policy == "mlp":
            inputs, outputs = sum(game.observation_sizes), game.num_actions
            if self.observation == "features":
                inputs, outputs = game.features.size + 1, game.features.slots
            shapes = {"embed": (width, inputs)}
            shapes |= {f"mix{layer}": square for layer in range(1, self.layers)}
            actions = outputs, width
            return shapes | {"logit": actions, "cost": actions, "value": (1, width)}
        if self.policy == "reference":
            return reference.shapes(reference.layout_of(game), width, self.layers)
        encoder = self._encoder(game)
        shapes = {"embed": (width, encoder.features)}
        for layer in range(self.layers):
            shapes[f"near{layer}"] = width, encoder.relations * width // PARTS
            shapes[f"own{layer}"] = shapes[f"board{layer}"] = shapes[f"update{layer}"] = square
        heads = {"move": (2 * width, 2 * width), "logit": (1, 2 * width), "cost": (1, 2 * width)}
        return shapes | heads | {"judge": square, "value": (1, width)}

    def observe(self, game: Game, states: Records) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The observations and masks of the game's states, as the env of this network has them."""
        if self.observation == "features":
            return game.features.observe(states)[:2]
        return game.observe(states), game.masks(states)

    def from_observations(self, game: Game, observations: Any, masks: Any = True) -> Records:
        if self.observation == "cards":
            return game.to_states(observations)
        size, slots = game.features.size, game.features.slots
        facts = as_array("observations", observations)
        if facts.shape[1:] != (size,) or facts.dtype.kind != "f" or not (abs(facts) <= 1).all():
            raise InputError(
                f"the features of {game} are rows of {size} numbers from -1 to 1, and this "
                f"{facts.dtype} array of shape {facts.shape} is not"
            )
        boards = np.empty(len(facts), [("inputs", "f4", size + 1), ("mask", "?", slots)])
        boards["inputs"][:, :-1], boards["inputs"][:, -1], boards["mask"] = facts, 1, masks
        return boards

    def from_states(self, game: Game, states: Records) -> Records:
        if self.observation == "cards":
            return states
        return self.from_observations(game, *self.observe(game, states))

    def choices(self, game: Game, boards: Records) -> NDArray[np.bool_]:
        """The `(batch, num_actions)` legal actions that the network chooses among."""
        if self.observation == "features":
            return boards["mask"].copy()
        masks = game.masks(boards)
        if self.is_relational and (narrow := self._encoder(game).narrow):
            narrow(boards, masks)
        return masks

    def act(
        self, game: Game, boards: Records, choose: Callable[[Records], Any], chunk: int
    ) -> NDArray[np.int64]:
        """An action for each board. `choose` gets those that leave a choice, `chunk` at a time."""
        choices = self.choices(game, boards)
        actions, still_open = choices.argmax(axis=1), np.flatnonzero(choices.sum(axis=1) > 1)
        for start in range(0, len(still_open), chunk):
            rows = still_open[start : start + chunk]
            actions[rows] = choose(boards[rows])
        return actions

    def forward(
        self, backend: Backend, weights: Mapping[str, Any], game: Game, boards: Records
    ) -> Output:
        masks = self.choices(game, boards)
        run = {"reference": self._reference, "mlp": self._mlp}.get(self.policy, self._relational)
        logits, values, costs = run(backend, weights, game, boards, masks)
        logits = backend.spread(logits, np.flatnonzero(masks), masks.size)
        return Output(logits.reshape(masks.shape), values, costs)

    def _encoder(self, game: Game) -> GraphEncoder:
        from speedgaps_agents.loading.games import offer_for

        graphs = offer_for(game).graphs
        if self.policy not in graphs:
            other = next(iter(graphs), "mlp")
            raise InputError(
                f"there is no {self.policy} network for {game}; use the policy {other!r}"
            )
        return graphs[self.policy]

    def _relational(
        self, xp: Backend, weights: Mapping[str, Any], game: Game, boards: Records, masks: Any
    ) -> tuple[Any, Any, Any]:
        graph = self._encoder(game).graph(boards, masks)
        share = xp.array(graph.share)
        nodes = xp.linear(xp.array(graph.features), weights["embed"])
        for layer in range(self.layers):
            near = xp.gather(nodes.reshape(PARTS * len(nodes), -1), graph.neighbours)
            board = xp.linear(xp.total(nodes, graph.board) * share, weights[f"board{layer}"])
            heard = xp.linear(nodes, weights[f"own{layer}"], xp.gather(board, graph.board))
            heard = xp.linear(near.reshape(len(nodes), -1), weights[f"near{layer}"], heard)
            nodes = xp.linear(xp.relu(heard), weights[f"update{layer}"], nodes)

        ends = xp.gather(nodes, graph.ends).reshape(-1, 2 * self.width)
        moves = xp.relu(xp.linear(ends, weights["move"]))
        logits, costs = (xp.linear(moves, weights[head])[: len(graph.moves), 0] for head in HEADS)
        board = (xp.total(nodes, graph.board) * share)[:-1]
        values = xp.linear(xp.relu(xp.linear(board, weights["judge"])), weights["value"])
        return logits, values, costs

    def _reference(
        self, xp: Backend, weights: Mapping[str, Any], game: Game, boards: Records, masks: Any
    ) -> tuple[Any, Any, Any]:
        layout, numbers = reference.layout_of(game), xp.indices(game.observe(boards))
        tables = {name: xp.indices(table) for name, table in layout.tables.items()}
        logits, values = reference.forward(xp, weights, layout, tables, numbers)
        chosen = logits[masks]
        return chosen, values, -chosen  # With no head for costs, every weight serves the policy.

    def _mlp(
        self, xp: Backend, weights: Mapping[str, Any], game: Game, boards: Records, masks: Any
    ) -> tuple[Any, Any, Any]:
        if self.observation == "features":
            inputs = boards["inputs"].copy()  # Torch cannot take the strides of a record's field.
        else:
            inputs = game.to_one_hot(game.observe(boards))
        hidden = xp.relu(xp.linear(xp.array(inputs), weights["embed"]))
        for layer in range(1, self.layers):
            hidden = xp.relu(xp.linear(hidden, weights[f"mix{layer}"]))
        logits, costs = (xp.linear(hidden, weights[head])[masks] for head in HEADS)
        return logits, xp.linear(hidden, weights["value"]), costs
