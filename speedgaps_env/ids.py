"""The environment ids, and the rule arguments that each stands for."""

from typing import Any

import gymnasium

from speedgaps_env.errors import InputError, one_of

GAPS: dict[str, dict[str, Any]] = {
    "SpeedGaps3-v0": {"ranks": 3, "aces": "column", "shuffles": 0, "redeal_gaps": "random"},
    "SpeedGaps4-v0": {"ranks": 4, "aces": "column", "shuffles": 1, "redeal_gaps": "random"},
    "SpeedGaps5-v0": {"ranks": 5, "aces": "column", "shuffles": 2, "redeal_gaps": "random"},
    "SpeedGaps-v0": {"ranks": 6, "aces": "column", "shuffles": 3, "redeal_gaps": "random"},
    "SpeedGaps7-v0": {"ranks": 7, "aces": "column", "shuffles": 3, "redeal_gaps": "random"},
    "BlueMoon-v0": {"ranks": 13, "aces": "column", "shuffles": 2, "redeal_gaps": "after_sequence"},
    "Gaps-v0": {"ranks": 13, "aces": "discarded", "shuffles": 2, "redeal_gaps": "after_sequence"},
}
KLONDIKE: dict[str, dict[str, Any]] = {
    "Klondike-v0": {"draw": 1, "passes": None},
    "KlondikeOnePass-v0": {"draw": 1, "passes": 1},
    "Klondike3-v0": {"draw": 3, "passes": None},
}

LADDER_IDS = ("SpeedGaps3-v0", "SpeedGaps4-v0", "SpeedGaps5-v0", "SpeedGaps-v0", "SpeedGaps7-v0")
"""Speed Gaps in five sizes, from the smallest to the largest."""
ENV_IDS = ("SpeedGaps-v0", "SpeedGaps7-v0", "BlueMoon-v0", "Gaps-v0", *KLONDIKE)
"""The seven full games. Each has a features id, at the same place in `FEATURE_IDS`."""
FEATURE_IDS = tuple(env_id.replace("-v", "Features-v") for env_id in ENV_IDS)
DEFAULT_ID = "SpeedGaps-v0"
GAPS_STEP_LIMIT = 1000

registered: list[str] = []
"""Every plain id that `register_game` has given to Gymnasium, beginning with the ladder."""


def all_ids() -> tuple[str, ...]:
    """The plain ids, and then the features ids."""
    return *registered, *FEATURE_IDS


def features_id(env_id: str) -> str:
    """The features id of an id of either kind."""
    if env_id in LADDER_IDS and env_id not in ENV_IDS:
        rules = GAPS[env_id]
        raise InputError(
            f"{env_id} has no features id. The same game with features is SpeedGapsFeatures-v0 "
            f"with ranks={rules['ranks']} and shuffles={rules['shuffles']}"
        )
    one_of("an id with features", env_id, ENV_IDS + FEATURE_IDS)
    return FEATURE_IDS[ENV_IDS.index(plain_id(env_id))]


def plain_id(env_id: str) -> str:
    """The plain id of an id of either kind."""
    return ENV_IDS[FEATURE_IDS.index(env_id)] if env_id in FEATURE_IDS else env_id


def register() -> None:
    register_game("speedgaps_env.gaps.env:Gaps", GAPS, step_limit=GAPS_STEP_LIMIT)
    register_game("speedgaps_env.klondike.env:Klondike", KLONDIKE)


def register_game(
    game: str, variants: dict[str, dict[str, Any]], step_limit: int | None = None
) -> None:
    """Register ids of the game `module:Name`, whose envs are `NameEnv` and `NameVectorEnv`.

    Those of `FEATURE_IDS` come with theirs, as `NameFeaturesEnv` and `NameFeaturesVectorEnv`.
    """
    for env_id, rules in variants.items():
        _register(env_id, game, rules, step_limit)
        if env_id in ENV_IDS:
            _register(features_id(env_id), f"{game}Features", rules, step_limit)
        registered.append(env_id)


def _register(env_id: str, prefix: str, rules: dict[str, Any], step_limit: int | None) -> None:
    gymnasium.register(
        env_id,
        entry_point=f"{prefix}Env",
        vector_entry_point=f"{prefix}VectorEnv",
        kwargs=dict(rules),
        max_episode_steps=step_limit,
        # The env makes these checks itself, and each wrapper costs a tenth of a step.
        order_enforce=False,
        disable_env_checker=True,
    )
