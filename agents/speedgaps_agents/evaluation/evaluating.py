"""`evaluate`: from a user's arguments to a contest for each id, and from those to the results."""

import os
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from speedgaps_agents import runs
from speedgaps_agents._io.signals import stop_on_sigterm
from speedgaps_agents._io.terminal import tell
from speedgaps_agents.agent import MAX_SEED
from speedgaps_agents.evaluation import protocol
from speedgaps_agents.evaluation.contest import Contest
from speedgaps_agents.evaluation.entrants import Entrant, entrants_of, read_logs, tasks_of_logs
from speedgaps_agents.evaluation.evaluations import Evaluation, Evaluations, File
from speedgaps_agents.evaluation.protocol import CHOSEN, FIRST_DEAL, Suite, Track
from speedgaps_agents.evaluation.results import AgentResult
from speedgaps_agents.language.transcripts import Transcripts, keeping
from speedgaps_agents.loading import lineup
from speedgaps_agents.oracle import is_cheap
from speedgaps_agents.task import check_keywords, tasks_of
from speedgaps_agents.workers import Workers
from speedgaps_env._core.state import checked_deals
from speedgaps_env._jit import Numbers
from speedgaps_env.errors import InputError, one_of, true_or_false, whole_number

MAX_GAMES = 10_000_000
MAX_BATCH = 65_536


def evaluate(
    agents: lineup.Entries = (),
    env: Any = None,
    *,
    games: int | None = None,
    suite: Suite | None = None,
    deals: ArrayLike | None = None,
    log: File | Sequence[File] | None = None,
    track: Track = "open",
    sample: bool = False,
    regret: bool | None = None,
    seed: int = 0,
    batch_size: int = 1000,
    workers: Workers | int | None = None,
    progress: bool = False,
    transcripts: File | None = None,
    resume: bool = False,
    **rules: Any,
) -> Evaluation | Any:
    """Play each agent once on each of a suite's first deals, and score it.

    Args:
        agents: One agent or a list: names as `make_agent` takes them, folders of several runs,
            functions of `(observations, masks)`, or live Stable-Baselines3 models. A mapping gives
            them names, and a list in a mapping is the runs of one method. By default the quick
            built-in agents and the latest run.
        env: An id, a list of ids, `"ladder"`, `"all"` or `"all-features"`. By default the id of the
            log, else the one that the agents were trained on, else `SpeedGaps-v0`.
        games: How many deals each agent plays; by default 10,000. An agent that reads text needs
            `games` or `deals`.
        suite: `"test"`, the default, or `"validation"`, which is for tuning.
        deals: Play exactly these deal numbers, in order, in place of a suite.
        log: The folder that `RecordGames` wrote while the agent learned, for its learning score.
            Several runs take a list, in their order. `{env}` in a path stands for the id. Without
            agents, the result has the learning figures alone.
        track: The benchmark's track that your agents are on. `"raw"` and `"features"` need `log`.
        sample: Whether networks draw their actions, in place of taking the likeliest.
        regret: Whether the oracle judges each move. By default it does where that is quick. In
            Klondike, True has the solver look at the lost games in hindsight.
        seed: For the agents that need randomness.
        batch_size: The most boards that an agent gets at once. No result depends on it, unless an
            agent has randomness that `reset(seeds)` does not fix for each board.
        workers: A number of processes, or a `Workers`. No result depends on it, with the same
            exception as for `batch_size`.
        progress: Whether to show a progress bar on a terminal.
        transcripts: The file that gets each prompt and reply of the agents that read text. By
            default a new one under `runs/transcripts/`.
        resume: Whether the replies that the transcripts have under an agent's name are used again.
            If not, such a file is refused.
        rules: Rule arguments that replace the id's own, such as `shuffles=1`.

    Returns:
        An `Evaluation`. For several ids, `Evaluations`: a dict with one for each.

    If an agent raises, or on Ctrl-C or SIGTERM, the finished results are saved under `runs/`.
    They are also the exception's attribute `partial`.
    """
    if "observation" in rules:
        raise InputError("an agent names its own encoding, as in: agent.observation = 'cards'")
    check_keywords(evaluate, rules)
    one_of("track", track, protocol.TRACK_IDS)
    suite_name, deal_numbers = _deals(games, suite, deals)
    sample = true_or_false("sample", sample)
    resume = true_or_false("resume", resume)
    regret = None if regret is None else true_or_false("regret", regret)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    batch_size = whole_number("batch_size", batch_size, 1, MAX_BATCH)
    pool = Workers.of(workers)
    progress = true_or_false("progress", progress)

    named_tasks = [] if env is None else tasks_of(env, rules)
    logs = read_logs(log, named_tasks)
    tasks = tasks_of_logs(logs, named_tasks, rules)

    # Everything is loaded before anything is played.
    contests = []
    for task, runs_to_play in lineup.by_task(agents, tasks, rules):
        if not runs_to_play and not logs:
            runs_to_play = lineup.default_runs(task)
        players = lineup.load_players(runs_to_play, task, seed, sample)
        is_judged = is_cheap(task.game) if regret is None else regret
        contest = Contest(
            task, suite_name, deal_numbers, is_judged, seed, batch_size, pool, progress
        )
        contests.append((contest, entrants_of(players, task, logs, track)))

    text_agents = _text_agents(contests)
    if text_agents and games is None and deals is None:
        raise InputError(
            f"agent {text_agents[0]} reads text, and each game takes tens or hundreds of its "
            "replies: say how many games to play, as in games=100 or --games 100"
        )
    with stop_on_sigterm(), keeping(transcripts, text_agents, resume) as kept:
        by_id = len(contests) > 1 or isinstance(env, list | tuple)
        return _run(contests, kept, by_id)


def _deals(games: int | None, suite: Suite | None, deals: ArrayLike | None) -> tuple[str, Numbers]:
    """The suite's name and the deals to play."""
    if games is not None:
        games = whole_number("games", games, 1, MAX_GAMES)
    if suite is not None:
        one_of("suite", suite, FIRST_DEAL)
    if deals is None:
        suite = suite or "test"
        return suite, FIRST_DEAL[suite] + np.arange(games or protocol.GAMES)
    chosen = checked_deals(deals)
    if suite is not None or games not in (None, len(chosen)):
        raise InputError("chosen deals take the place of a suite: leave out games and suite")
    return CHOSEN, chosen


def _text_agents(contests: list[tuple[Contest, list[Entrant]]]) -> list[str]:
    """The names of the agents that read text."""
    entrants = [entrant for _, some in contests for entrant in some]
    return sorted({entrant.name for entrant in entrants if entrant.reads_text})


def _run(
    contests: list[tuple[Contest, list[Entrant]]], transcripts: Transcripts | None, by_id: bool
) -> Evaluation | Evaluations:
    """Try out every entrant, and then play them in turn. `by_id` asks for `Evaluations`."""
    turns = [(contest, entrant) for contest, entrants in contests for entrant in entrants]
    for contest, entrant in turns:
        contest.try_out(entrant)
    # An agent that reads text is not tried out, so it plays first.
    turns.sort(key=lambda turn: not turn[1].reads_text)
    finished: dict[tuple[str, str], AgentResult] = {}

    def gathered(partial: bool) -> Evaluation | Evaluations:
        found = Evaluations()
        for contest, entrants in contests:
            keys = [(contest.task.env, entrant.name) for entrant in entrants]
            if results := [finished[key] for key in keys if key in finished]:
                found[contest.task.env] = Evaluation(results, contest.seed, partial=partial)
        return found if by_id else next(iter(found.values()))

    try:
        for contest, entrant in turns:
            finished[contest.task.env, entrant.name] = contest.result_of(entrant, transcripts)
    except BaseException as error:
        if finished:
            _keep(gathered(partial=True), error)
        raise
    return gathered(partial=False)


def _keep(partial: Evaluation | Evaluations, error: Any) -> None:
    error.partial = partial
    name = f"evaluation-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.partial.json"
    try:
        partial.save(runs.RUNS / name)
    except OSError as failure:
        tell(f"The evaluation was stopped, and its finished results could not be saved: {failure}")
    else:
        tell(f"The evaluation was stopped. Its finished results are in {runs.RUNS / name}")
