"""One run from start to end: learning, validation, checkpoints and signals."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from tqdm import tqdm

from speedgaps_agents import runs
from speedgaps_agents._io.signals import stop_requests
from speedgaps_agents._io.terminal import STDERR
from speedgaps_agents.evaluation.rollout import Match, play
from speedgaps_agents.networks.weights import Weights
from speedgaps_agents.oracle import Oracle, is_cheap
from speedgaps_agents.training import checkpoint, devices
from speedgaps_agents.training.checkpoint import CHECKPOINT, Progress
from speedgaps_agents.training.config import INITIAL_WEIGHTS, RunConfig
from speedgaps_agents.training.distill import Distill
from speedgaps_agents.training.learner import Learner
from speedgaps_agents.training.module import LiveAgent
from speedgaps_agents.training.ppo import PPO
from speedgaps_env._core.state import FIRST_VALIDATION_DEAL
from speedgaps_env.errors import InputError

CHECKPOINT_SECONDS = 30


def train(folder: Path, device: str = "cpu", show_progress: bool = True) -> int | None:
    """Train the run in `folder`, from its checkpoint if it has one.

    Returns the number of the signal that asked it to stop, if one did.
    """
    config, device = RunConfig.load(folder), devices.check(device)
    # Hashed, because a vector env seeded s + 1 would share all streams but one with s.
    env_seed, own_seed = np.random.SeedSequence(config.seed).generate_state(2, np.uint64).tolist()
    logger = Logger(None, [TensorBoardOutputFormat(str(folder / "tensorboard"))])
    with (
        contextlib.closing(logger),
        _explained(folder),
        _own_process(device, own_seed),
        stop_requests() as heard,
    ):
        run = _Run(folder, config, logger, device, env_seed)
        learner, total = run.learner, config.settings.steps
        bar = tqdm(
            desc=folder.name,
            total=total,
            initial=min(learner.steps, total),
            unit=" steps",
            unit_scale=True,
            mininterval=1,
            file=STDERR,
            dynamic_ncols=True,
            disable=not show_progress,
        )
        with bar:
            while learner.steps < total and not heard:
                run.advance()
                if run.progress.curve:
                    bar.set_postfix_str(f"validation {run.progress.curve[-1].win_rate:.1%}", False)
                bar.update(min(learner.steps, total) - bar.n)
        run.save()
    return heard[0] if heard else None


@contextlib.contextmanager
def _explained(folder: Path) -> Iterator[None]:
    """The failures that come from the user's settings, as messages."""
    try:
        yield
    except FloatingPointError as error:
        raise InputError(
            f"the training in {folder} diverged; start a new one with a lower --learning-rate"
        ) from error
    except (MemoryError, RuntimeError) as error:
        if not devices.is_out_of_memory(error):
            raise
        raise InputError(
            f"the training in {folder} ran out of memory. Free some and --resume it, or start a "
            "new one with a smaller --batch-size, --num-envs, --rollout, --width or --layers"
        ) from error


@contextlib.contextmanager
def _own_process(device: str, seed: int) -> Iterator[None]:
    """Set the process up for training, and give a caller its threads and its chance back."""
    threads, numpy_state = torch.get_num_threads(), np.random.get_state()  # noqa: NPY002
    torch.set_num_threads(1)  # More threads gain little on such small matrices, and change results.
    np.random.seed(seed % 2**32)  # noqa: NPY002 - SB3 draws its batches from it.
    # Once glibc has freed a block this large, it stops handing smaller ones back to the system
    # after every batch. Faulting them in again took a seventh of the time.
    np.empty(30 * 2**20, np.uint8)
    try:
        with devices.seeded(device, seed):
            yield
    finally:
        torch.set_num_threads(threads)
        np.random.set_state(numpy_state)  # noqa: NPY002


class _Run:
    def __init__(
        self, folder: Path, config: RunConfig, logger: Logger, device: str, env_seed: int
    ) -> None:
        self.folder, self.config, self.logger = folder, config, logger
        envs = config.task.make_vec(
            config.settings.num_envs,
            observation=config.architecture.observation,
            reward=config.settings.reward,
            num_deals=config.settings.num_deals,
            autoreset_mode="SameStep",
        )
        envs.reset(seed=env_seed)
        algorithm = PPO if config.algo == "ppo" else Distill
        self.learner: Learner = algorithm(config, envs, logger, device)

        self.progress, self._history = Progress(), []
        if config.init_from is not None:
            initial = Weights.load(folder / INITIAL_WEIGHTS)
            self.learner.network.load_matrices(initial.matrices)
            self._history = initial.history
        if (folder / CHECKPOINT).exists():
            self.progress = checkpoint.restore(folder, self.learner)
            self.save()  # A folder that cannot be written is found out now, and not after the work.
        self._saved_at = time.monotonic()

    def advance(self) -> None:
        """Learn from one rollout, then validate and save if it is time to."""
        settings, started = self.config.settings, time.process_time()
        stage = self.learner.steps * settings.validations // settings.steps
        self.learner.learn()
        if not all(matrix.isfinite().all() for matrix in self.learner.network.parameters()):
            raise FloatingPointError("the weights are not finite")
        self.progress.seconds += time.process_time() - started
        due = self.learner.steps * settings.validations // settings.steps > stage
        if due:
            self._validate()
        if due or time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
            self.save()

    def save(self) -> None:
        """The checkpoint comes first. The other files follow from it, so a resume mends them."""
        progress, config = self.progress, self.config
        checkpoint.save(self.folder, self.learner, progress)
        runs.write_curve(self.folder, progress.curve)
        if progress.best:
            steps, seconds, win_rate = progress.curve[progress.best_point]
            stage = {"command": config.command, "steps": steps, "seconds": seconds}
            stage["total_steps"] = self.learner.steps
            if config.algo == "ppo" and config.task.encoding != "features":
                stage |= {"steps": None, "total_steps": None, "choices": steps}
            history = [*self._history, stage | {"validation_win_rate": win_rate}]
            best = Weights(config.architecture, config.task, progress.best, history)
            best.save(self.folder / runs.WEIGHTS)
        self._saved_at = time.monotonic()

    def _validate(self) -> None:
        config, progress, network = self.config, self.progress, self.learner.network
        matrices = network.export()
        # Regret tells weights apart far better than wins do, but PPO is to owe the oracle nothing.
        game, games = config.task.game, config.settings.validation_games
        oracle = Oracle.for_game(game) if config.algo == "distill" and is_cheap(game) else None
        deals = range(FIRST_VALIDATION_DEAL, FIRST_VALIDATION_DEAL + games)
        played = play(Match(config.task, LiveAgent(network), deals, oracle))
        score = win_rate = float(played.games["won"].mean())
        self.logger.record("validation/win_rate", win_rate)
        if oracle and played.stats:
            score = oracle.optimum - float(played.stats.regret.sum()) / games
            self.logger.record("validation/estimate", score)
        self.logger.dump(self.learner.steps)

        progress.curve.append(
            runs.CurvePoint(self.learner.steps, round(progress.seconds, 1), win_rate)
        )
        if score >= progress.best_score or not progress.best:
            progress.best_score, progress.best_point = score, len(progress.curve) - 1
            progress.best = matrices
