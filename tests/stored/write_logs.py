"""Write tests/stored/logs/1, recorded runs of log format 1: `python -m tests.stored.write_logs`.

The files stand for those on users' disks. When a test of them fails, mend the code that reads them.
What each log should hold is taken from what the envs answered, and not from `read_log`.
"""

import json
import shutil
import tempfile
from pathlib import Path

import gymnasium
import numpy as np

from speedgaps_env import ActionSampler
from speedgaps_env.recording import read_log
from speedgaps_env.wrappers import RecordGames, VectorRecordGames

FOLDER = Path(__file__).parent / "logs" / "1"
BOARDS = 2
RUNS = {
    "native": ("SpeedGaps4-v0", {"max_episode_steps": 12}),
    "singles": ("SpeedGapsFeatures-v0", {"ranks": 4}),
    "killed": ("Klondike3-v0", {"patience": 10, "on_illegal": "lose"}),
}


def make(name, folder):
    env_id, arguments = RUNS[name]
    mode = {"autoreset_mode": "Disabled"}
    if name == "singles":
        wrappers = [lambda env: RecordGames(env, folder)]
        return gymnasium.make_vec(env_id, BOARDS, "sync", mode, wrappers, **arguments)
    return VectorRecordGames(gymnasium.make_vec(env_id, BOARDS, **mode, **arguments), folder)


def play(envs, calls=60):
    """For each deal: its steps, its cards placed, whether it was won and whether it was cut off."""
    games, sample = {}, ActionSampler(0)
    masks = envs.reset(seed=0)[1]["action_mask"]
    for _ in range(calls):
        _, _, terminated, truncated, info = envs.step(sample(masks))
        for board, deal in enumerate(info["deal"].tolist()):
            steps = games.get(deal, [0])[0] + 1
            won, cut_off = info["is_success"][board], truncated[board] and not terminated[board]
            games[deal] = [steps, int(info["placed"][board]), bool(won), bool(cut_off)]
        masks, ended = info["action_mask"], terminated | truncated
        if ended.any():
            fresh = envs.reset(options={"reset_mask": ended})[1]["action_mask"]
            masks = np.where(ended[:, None], fresh, masks)
    return games


def main():
    games = {}
    for name in RUNS:
        with tempfile.TemporaryDirectory() as folder:
            envs = make(name, folder)
            games[name] = play(envs)
            if name == "killed":
                read_log(folder)  # It writes what is pending, and leaves the file unclosed.
            else:
                envs.close()
            shutil.copytree(folder, FOLDER / name)
            envs.close()
    (FOLDER / "games.json").write_text(json.dumps(games) + "\n")


if __name__ == "__main__":
    main()
