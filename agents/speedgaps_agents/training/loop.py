"""One run from start to end: learning, validation, checkpoints and signals."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from speedgaps_agents import runs
from speedgaps_agents._io.curves import CurvePoint, write_curve
from speedgaps_agents._io.signals import stop_requests
from speedgaps_agents._io.terminal import STDERR, command_line, tell
from speedgaps_agents.agent import Player
from speedgaps_agents.evaluation.play import play
from speedgaps_agents.evaluation.regret import Regrets, regrets_of
from speedgaps_agents.loading.networks import load_network, network_agent
from speedgaps_agents.networks.weights import Matrices, Stage, Weights
from speedgaps_agents.oracle import Oracle, is_cheap
from speedgaps_agents.training import checkpoint
from speedgaps_agents.training.checkpoint import CHECKPOINT, Progress
from speedgaps_agents.training.config import INITIAL_WEIGHTS, RunConfig
from speedgaps_agents.training.distill import Distill
from speedgaps_agents.training.module import check_device, is_out_of_memory
from speedgaps_agents.training.ppo import PPO
from speedgaps_env._core.state import FIRST_VALIDATION_DEAL, WON
from speedgaps_env._jit import keep_freed_memory
from speedgaps_env.errors import InputError

CHECKPOINT_SECONDS = 30


def train_run(folder: Path, device: str = "cpu", show_progress: bool = True) -> int | None:
    """Train the run in `folder`, from its checkpoint if it has one.

    Returns the number of the signal that asked it to stop, if one did.
    """
    config = RunConfig.load(folder)
    device = check_device(device)
    keep_freed_memory()
    with (
        SummaryWriter(str(folder / "tensorboard")) as tensorboard,
        _failures_explained(folder),
        _one_thread(),
        stop_requests() as signals,
    ):
        run = Run(folder, config, device, tensorboard)
        total = config.settings.steps
        with tqdm(
            desc=folder.name,
            total=total,
            initial=min(run.learner.steps, total),
            unit=" steps",
            unit_scale=True,
            mininterval=1,
            file=STDERR,
            dynamic_ncols=True,
            disable=not show_progress,
        ) as bar:
            while run.learner.steps < total and not signals:
                run.advance()
                if curve := run.progress.curve:
                    bar.set_postfix_str(f"validation {curve[-1].win_rate:.1%}", refresh=False)
                bar.update(min(run.learner.steps, total) - bar.n)
        run.save()
    return signals[0] if signals else None


class Run:
    """A run folder in training."""

    def __init__(
        self, folder: Path, config: RunConfig, device: str, tensorboard: SummaryWriter
    ) -> None:
        self.folder = folder
        self.config = config
        self.learner = PPO(config, device) if config.algo == "ppo" else Distill(config, device)
        self.progress = Progress()
        self._tensorboard = tensorboard
        self._earlier_stages: list[Stage] = []
        if config.init_from is not None:
            initial = load_network(str(folder / INITIAL_WEIGHTS), config.task.game)
            self.learner.network.load_matrices(initial.matrices)
            self._earlier_stages = initial.history
        if (folder / CHECKPOINT).exists():
            self.progress = checkpoint.restore(folder, self.learner)
            self.save()  # A folder that cannot be written is found out now, and not after the work.
        self._saved_at = time.monotonic()

    def advance(self) -> None:
        """Learn from one rollout, then validate and save if it is time to."""
        validations_before = self._validations_due()
        started = time.process_time()
        self._log(self.learner.learn())
        self.progress.seconds += time.process_time() - started
        if self._validations_due() > validations_before:
            self._validate()
            self.save()
        elif time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
            self.save()

    def save(self) -> None:
        """The checkpoint comes first. The other files follow from it, so a resume mends them."""
        checkpoint.save(self.folder, self.learner, self.progress)
        if self.progress.best:
            history = [*self._earlier_stages, self._stage()]
            self._weights(self.progress.best, history).save(self.folder / runs.WEIGHTS)
        with despite_an_open_curve(self.folder):
            write_curve(self.folder, self.progress.curve)
        self._saved_at = time.monotonic()

    def _validations_due(self) -> int:
        settings = self.config.settings
        return self.learner.steps * settings.validations // settings.steps

    def _validate(self) -> None:
        progress = self.progress
        matrices = self.learner.network.export()
        win_rate, estimate = validate(self._weights(matrices, history=[]), self.config)
        self._log({"validation/win_rate": win_rate})
        if estimate is not None:
            self._log({"validation/estimate": estimate})

        point = CurvePoint(self.learner.steps, round(progress.seconds, 1), win_rate)
        progress.curve.append(point)
        score = win_rate if estimate is None else estimate
        if score >= progress.best_score or not progress.best:
            progress.best = matrices
            progress.best_score = score
            progress.best_point = len(progress.curve) - 1

    def _weights(self, matrices: Matrices, history: list[Stage]) -> Weights:
        settings = self.config.settings
        shape = settings.policy, settings.width, settings.layers
        return Weights(*shape, self.config.task, matrices, history)

    def _stage(self) -> Stage:
        best = self.progress.curve[self.progress.best_point]
        stage = Stage(
            command=self.config.command,
            steps=best.steps,
            total_steps=self.learner.steps,
            seconds=best.seconds,
            validation_win_rate=best.win_rate,
        )
        if not self.config.counts_forced_moves:
            stage.update({"steps": None, "total_steps": None, "turns": best.steps})
        return stage

    def _log(self, figures: dict[str, float]) -> None:
        for name, value in figures.items():
            self._tensorboard.add_scalar(name, value, self.learner.steps)


def validate(weights: Weights, config: RunConfig) -> tuple[float, float | None]:
    """The win rate on the validation suite, and the oracle's estimate of it if that is to be used.

    The estimate tells weights apart far better, but PPO is to owe the oracle nothing.
    """
    game = config.task.game
    deals = FIRST_VALIDATION_DEAL + np.arange(config.settings.validation_games)
    player = Player(name="the network", agent=network_agent(weights, game), game=game, source="")
    log = play(player, config.task, deals).log
    win_rate = float(np.mean(log.outcomes["result"] == WON))
    if config.algo != "distill" or not is_cheap(game):
        return win_rate, None
    oracle = Oracle.for_game(game)
    regrets = Regrets.joined([regrets_of(part, part.replay(), oracle) for part in log.parts()])
    return win_rate, oracle.optimum - float(regrets.by_game.mean())


@contextlib.contextmanager
def despite_an_open_curve(folder: Path) -> Iterator[None]:
    """On Windows, a file that is open in a spreadsheet cannot be replaced."""
    try:
        yield
    except OSError as error:
        again = command_line("speedgaps", "train", "--resume", "--out", folder)
        tell(
            f"The learning curve could not be written ({error}). The checkpoint holds it, and "
            f"the next save writes it. After the last save, so does: {again}"
        )


@contextlib.contextmanager
def _failures_explained(folder: Path) -> Iterator[None]:
    """Turn the failures that come from the user's settings into messages."""
    try:
        yield
    except FloatingPointError as error:
        raise InputError(
            f"the training in {folder} diverged; start a new one with a lower --learning-rate"
        ) from error
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            f"the training in {folder} ran out of memory. Free some and --resume it, or start a "
            "new one with a smaller --batch-size, --num-envs, --rollout, --width or --layers"
        ) from error


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """More threads gain little on such small matrices, and would change the results."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
