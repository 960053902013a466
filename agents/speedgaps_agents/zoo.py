"""PPO's hyperparameters on the features ids, for RL Baselines3 Zoo's `--conf-file`."""

from speedgaps_env import FEATURE_IDS, ids

__all__ = ["hyperparams"]


def _reward(env_id: str) -> str:
    """One-pass Klondike is not learnt from wins alone. In Gaps, progress slows the start."""
    return "progress" if ids.plain_id(env_id) in ids.KLONDIKE else "win"


hyperparams = {
    env_id: {
        "policy": "MlpPolicy",
        "n_timesteps": 1_000_000,
        "env_kwargs": {"reward": _reward(env_id)},
        "n_envs": 64,
        "n_steps": 64,
        "batch_size": 512,
        "n_epochs": 3,
        "learning_rate": "lin_2e-3",
        "gamma": 1.0,
        "gae_lambda": 0.8,
        "ent_coef": 0.01,
    }
    for env_id in FEATURE_IDS
}
