"""What is asked of each stored file. The answers are recorded, and the tests ask again."""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy

from speedgaps_agents import cli, evaluate, make_agent
from speedgaps_agents.task import Task

V1 = Path(__file__).parent / "v1"
TASKS = {
    "SpeedGaps-v0": Task("SpeedGaps-v0"),
    "SpeedGaps7-v0": Task("SpeedGaps7-v0"),
    "BlueMoon-v0": Task("BlueMoon-v0"),
    "Gaps-v0": Task("Gaps-v0"),
    "Klondike-v0": Task("Klondike-v0"),
    "KlondikeOnePass-v0": Task("KlondikeOnePass-v0"),
    "Klondike3-v0": Task("Klondike3-v0"),
    "thoughtful": Task("Klondike-v0", {"thoughtful": True}),
    "four-ranks": Task("SpeedGaps-v0", {"ranks": 4, "shuffles": 1}),
}
RUNS = {
    "ppo": "SpeedGaps-v0",
    "distill": "SpeedGaps-v0",
    "mlp": "four-ranks",
    "klondike": "Klondike3-v0",
    "init-from": "SpeedGaps7-v0",
    "sweep/seed-3": "SpeedGaps-v0",
    "sweep/seed-4": "SpeedGaps-v0",
}
"""Each run folder, and the task that it was trained on."""
V2 = V1.with_name("v2")
V2_RUNS = {
    "reference": ("SpeedGaps-v0", "--policy reference --num-deals 5 --layers 2"),
    "reference-klondike": ("Klondike3-v0", "--policy reference --env Klondike3-v0 --layers 1"),
    "lookahead": ("Gaps-v0", "--env Gaps-v0 --policy lookahead --layers 1"),
    "features": ("SpeedGaps-v0", "--env SpeedGapsFeatures-v0"),
    "features-klondike": ("Klondike-v0", "--env KlondikeFeatures-v0"),
    "distill": ("SpeedGaps-v0", "--algo distill --layers 1"),
    "init-from": ("SpeedGaps-v0", "--init-from distill --epochs 2"),
}
"""Each run folder: the task whose stored boards it is asked about, and its flags."""
ROLLOUT, STEPS = 64, 256
EVALUATE = (
    "evaluate --agents greedy ppo sweep oracle --games 30 --suite validation --seed 5 "
    "--json results.json --csv results.csv"
)


def speedgaps(command):
    cli.main(command.split())


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def boards(name):
    """Observations of a task from all stages of a game, in the `"cards"` encoding."""
    return arrays("boards")[name]


def arrays(name):
    with np.load(V1 / f"{name}.npz") as file:
        return dict(file)


def logits(path, name):
    """A run's logits on the stored boards of a task, in the encoding that the run reads."""
    game, observations = TASKS[name].game, boards(name)
    agent, states = make_agent(str(path), game), game.to_states(observations)
    if agent.observation == "features":
        return agent.action_logits(*game.features.observe(states)[:2])
    return agent.action_logits(observations, game.masks(states))


def write_run(run, flags):
    speedgaps(
        f"train --out {run} {flags} --steps {STEPS} --num-envs 8 --rollout 8 --batch-size 64 "
        "--learning-rate 0.1 --width 4 --validations 2 --validation-games 10"
    )
    shutil.rmtree(Path(run, "tensorboard"))
    Path(run, ".lock").unlink()


def dense_network(name):
    game = "klondike" if TASKS[name].env.startswith("Klondike") else "gaps"
    return V1 / "networks" / f"{game}.safetensors"


def outcomes(agent, name, games=8):
    """How the first validation deals end."""
    task = TASKS[name]
    played = evaluate(
        [agent], task.env, games=games, suite="validation", regret=False, **task.rules
    )
    fields = "won", "steps", "placed", "illegal_actions"
    return {field: played.agents[0].games[field].astype(int).tolist() for field in fields}


def play_on(env):
    """Play an unwrapped env's game to its end, by moves that depend on the masks alone."""
    start, steps, checksum, over = env.position(), 0, 0, False
    while not over:
        legal = np.flatnonzero(env.action_masks())
        observation, _, over, _, info = env.step(legal[steps % len(legal)])
        steps, checksum = steps + 1, zlib.crc32(observation.tobytes(), checksum)
    end = {"steps": steps, "observations_crc32": checksum, "end": env.position()}
    return {"start": start, "deal": int(info["deal"])} | end


def from_snapshot(name, resample=None):
    env = TASKS[name].make()
    env.set_state((V1 / "snapshots" / f"{name}.bin").read_bytes(), resample=resample)
    return play_on(env)


def from_position(name):
    env = TASKS[name].make()
    env.reset(options={"position": (V1 / "positions" / f"{name}.txt").read_bytes(), "deal": 7})
    return play_on(env)


def resume(run):
    """Train the run or sweep that holds `run` for one more rollout. Returns its weights' change.

    The moves that are drawn, and so the gradient, vary with the processor. The stored momentum is
    scaled up until it alone decides the step.
    """
    path = Path(run, "checkpoint.safetensors")
    with safetensors.safe_open(path, "numpy") as file:
        metadata, before = file.metadata(), safetensors.numpy.load(path.read_bytes())
    momentum = {name: 1e8 * v for name, v in before.items() if name.endswith("/momentum")}
    path.write_bytes(safetensors.numpy.save(before | momentum, metadata))
    speedgaps(f"train --resume --out {Path(run).parts[0]} --steps {STEPS + ROLLOUT}")
    after = safetensors.numpy.load(path.read_bytes())
    network = sorted(name for name in before if name.startswith("network/"))
    return np.concatenate([(after[name] - before[name]).ravel() for name in network])


def probabilities(model):
    """A Stable-Baselines3 model's chance of each action, masks aside, on boards of Speed Gaps."""
    model.policy.set_training_mode(False)
    observations, _ = model.policy.obs_to_tensor(boards("SpeedGaps-v0"))
    return model.policy.get_distribution(observations).distribution.probs.detach().numpy()
