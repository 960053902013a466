"""Write tests/stored/v2/snapshots with release 0.2.0, commit 7e3b2a5:

    git worktree add ../release 7e3b2a5
    PYTHONPATH=../release:. python -P -m tests.stored.write_snapshots

The files stand for those on users' disks. When a test of them fails, mend the code that reads them.
"""

import itertools
import json
from pathlib import Path

import gymnasium

FOLDER = Path(__file__).parent / "v2" / "snapshots"
IDS = "SpeedGapsFeatures-v0", "KlondikeFeatures-v0"


def make(env_id):
    return gymnasium.make(f"speedgaps_env:{env_id}", reward="progress").unwrapped


def rewards_to_the_end(env):
    rewards, ended = [], False
    while not ended:
        _, reward, ended, _, _ = env.step(0)
        rewards.append(reward)
    return {"rewards": rewards, "end": env.position()}


def main():
    """Format 2 is that of a features id with a pending reward for cards placed within `reset`."""
    FOLDER.mkdir()
    games = {}
    for env_id in IDS:
        env = make(env_id)
        for deal in itertools.count(2**32):
            env.reset(options={"deal": deal})
            if env.get_state().startswith(b"speedgaps snapshot 2"):
                break
        (FOLDER / f"{env_id}.bin").write_bytes(env.get_state())
        games[env_id] = rewards_to_the_end(env)
    (FOLDER / "games.json").write_text(json.dumps(games) + "\n")


if __name__ == "__main__":
    main()
