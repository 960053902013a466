"""The Gaps family as pure JAX functions, equal bit for bit to the Numba envs."""

from speedgaps_env.errors import require

require("jax", "jax")

from speedgaps_env.jax.deals import join_deal, split_deal  # noqa: E402
from speedgaps_env.jax.env import Env, EnvParams, EnvState, FiveValues, make  # noqa: E402

__all__ = ["Env", "EnvParams", "EnvState", "FiveValues", "join_deal", "make", "split_deal"]
