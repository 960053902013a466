"""Run by other interpreters, which have the package but no pytest."""

import warnings

import gymnasium
import numpy as np
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from speedgaps_env import ENV_IDS, ActionSampler
from speedgaps_env.wrappers import VectorMaskInObservation

warnings.filterwarnings("ignore", "An illegal action")  # The checker plays them.

for env_id in ENV_IDS:
    env = gymnasium.make(env_id)
    check_env(env.unwrapped, skip_render_check=True)

    envs = VectorMaskInObservation(gymnasium.make_vec(env_id, 2, autoreset_mode="SameStep"))
    assert envs.autoreset_mode is AutoresetMode.SAME_STEP
    (board, _), (boards, _) = env.reset(seed=0), envs.reset(seed=[0, 1])
    sampler, over = ActionSampler(0), False
    while not over:
        assert np.array_equal(board, boards["observation"][0])
        actions = sampler(boards["action_mask"])
        board, _, over, _, _ = env.step(actions[0])
        boards, *_ = envs.step(actions)

print(f"{len(ENV_IDS)} envs on gymnasium {gymnasium.__version__}")
