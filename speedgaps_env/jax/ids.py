"""From an id and its arguments to an env."""

from typing import Any

from speedgaps_env import ids
from speedgaps_env.errors import InputError, one_of, whole_number
from speedgaps_env.game import ENCODINGS, REWARDS
from speedgaps_env.gaps.env import Gaps
from speedgaps_env.jax.env import Env, EnvParams


def make(
    env_id: str,
    *,
    observation: str | None = None,
    reward: str = "win",
    on_illegal: str = "ignore",
    max_episode_steps: int = EnvParams.max_steps_in_episode,
    **rules: Any,
) -> tuple[Env, EnvParams]:
    """The env of a Gaps id or of its features id, and its parameters.

    Args:
        observation: `"onehot"`, the default, or `"cards"`. A features id has only `"features"`.
        reward: `"win"` or `"progress"`.
        on_illegal: `"ignore"` or `"lose"`.
        max_episode_steps: Where `step` truncates an episode.
        rules: Rule arguments that replace the id's own.
    """
    with_features = [name for name in ids.FEATURE_IDS if ids.plain_id(name) in ids.GAPS]
    one_of("an id in JAX", env_id, (*ids.GAPS, *with_features))
    encodings = ENCODINGS if env_id in ids.GAPS else ("features",)
    observation = encodings[0] if observation is None else observation
    one_of(f"observation on {env_id}", observation, encodings)
    one_of("reward", reward, REWARDS)
    if on_illegal == "raise":
        raise InputError(
            "nothing can raise under jit: leave on_illegal out, and read info['illegal']"
        )
    one_of("on_illegal", on_illegal, ("ignore", "lose"))
    limit = whole_number("max_episode_steps", max_episode_steps, 1, 2**31 - 1)
    game = Gaps.from_rules(ids.GAPS[ids.plain_id(env_id)] | rules)
    env = Env(env_id, game, observation, reward, on_illegal, EnvParams(limit))
    return env, env.default_params
