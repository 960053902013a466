"""Playing an agent that reads text: a `TextGame` for each deal, side by side."""

import contextlib
import signal
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Set
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from speedgaps_agents._io.signals import stop_requests
from speedgaps_agents.agent import Numbers, Player
from speedgaps_agents.language.reply_stats import (
    EXAMPLE_LENGTH,
    Example,
    ReplyStats,
    first_of_each_kind,
)
from speedgaps_agents.language.transcripts import Question, Transcripts
from speedgaps_agents.loading.user import UserAgent, error_context
from speedgaps_agents.task import Task
from speedgaps_env._jit.compiler import run_time
from speedgaps_env.errors import InputError, brief
from speedgaps_env.gamelog import GameLog
from speedgaps_env.wrappers import TextGame


class Talk(NamedTuple):
    """A batch of games that were played in text."""

    log: GameLog
    seconds: float
    refused: list[int]
    """For each game, the replies that played no move."""
    replies: ReplyStats


def converse(
    player: Player, task: Task, batches: Iterable[Numbers], seed: int, transcripts: Transcripts
) -> Iterator[Talk]:
    """Play each batch of deals."""
    assert isinstance(player.agent, UserAgent)
    repeats = Counter[int]()
    for deals in batches:
        games = []
        for deal in deals.tolist():
            recorder = _ActionList(task.make_wrapped(observation="cards"), deal)
            first = Question(player.name, task.env, seed, deal, repeats[deal], 0, "")
            games.append(_Conversation(recorder, player.legal_moves, first, transcripts))
            repeats[deal] += 1
        player.start(seed, deals)
        seconds = 0.0
        while not all(game.over for game in games):
            seconds += _Call(player.agent, games).run()
        yield _talk(task, games, seconds)


class _ActionList(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Lies under a `TextGame`. It holds the deal, and notes the actions that reach the board."""

    def __init__(self, env: gymnasium.Env[Any, Any], deal: int) -> None:
        super().__init__(env)
        self._deal = deal
        self.actions: list[int] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self.env.reset(options={"deal": self._deal})

    def step(self, action: Any) -> Any:
        self.actions.append(int(action))
        return self.env.step(action)


class _Conversation:
    """One game. It plays on by itself for as long as the transcripts have the reply."""

    def __init__(
        self, recorder: _ActionList, legal_moves: bool, first: Question, transcripts: Transcripts
    ) -> None:
        self.recorder, self._transcripts = recorder, transcripts
        self.env = TextGame(recorder, legal_moves)
        prompt, self.info = self.env.reset()
        self.question, self.over = replace(first, prompt=prompt), False
        self.refused = self.unreadable = self.reused = 0
        self.examples: list[Example] = []
        self._catch_up()

    def answer(self, reply: str) -> None:
        question = self.question
        self._step(reply)
        self._transcripts.add(question, reply, move=self.info["move"], reason=self.info["reason"])
        self._catch_up()

    def _catch_up(self) -> None:
        while not self.over and (reply := self._transcripts.find(self.question)) is not None:
            self._step(reply)
            self.reused += 1

    def _step(self, reply: str) -> None:
        prompt, _, terminated, truncated, info = self.env.step(reply)
        self.question = replace(self.question, turn=self.question.turn + 1, prompt=prompt)
        self.info, self.over = info, terminated or truncated
        self.refused += info["illegal"]
        self.unreadable += info["unreadable"]
        shown = "…" * (len(reply) > EXAMPLE_LENGTH) + reply[-EXAMPLE_LENGTH:]
        example = Example(self.question.deal, shown, info["move"], info["reason"])
        self.examples = first_of_each_kind([*self.examples, example])


class _Call:
    """One call of the agent, with a prompt for each game that goes on."""

    def __init__(self, agent: UserAgent, games: list[_Conversation]) -> None:
        self._agent, self._games = agent, [g for g in games if agent.has_memory or not g.over]
        self._prompts = ["" if game.over else game.question.prompt for game in self._games]
        self._waiting = {row for row, prompt in enumerate(self._prompts) if prompt}
        self._faults: list[str] = []
        self._own_seconds = 0.0

    def run(self) -> float:
        """Play the agent's replies, and return its time."""
        started = run_time()
        with contextlib.closing(self._answer()) as answer:
            try:
                self._receive(answer)
            except KeyboardInterrupt as interrupt:
                # If it came between two yields, the agent may have more replies to hand over.
                with contextlib.suppress(StopIteration):
                    self._receive(chain([answer.throw(interrupt)], answer))
                raise
        if faults := self._faults + [f"none for prompt {row}" for row in sorted(self._waiting)]:
            raise InputError(
                f"agent {self._agent.name} must return a list of {len(self._prompts)} strings, "
                f"one for each prompt, but gave {faults[0]}"
            )
        return run_time() - started - self._own_seconds

    def _answer(self) -> Generator[Any]:
        masks = np.array([game.info["action_mask"] for game in self._games], bool)
        with error_context(self._agent.name):
            answer = self._agent.function(list(self._prompts), masks)
            if isinstance(answer, Iterable) and not isinstance(answer, str | Mapping | Set):
                yield from answer
            else:
                self._faults.append(brief(answer))

    def _receive(self, answer: Iterable[Any]) -> None:
        """A reply with its row is played at once. Plain ones have rows only if all are there."""
        plain = []
        for item in answer:
            match item:
                case (int() | np.integer() as row, reply):
                    self._play([(int(row), reply)])
                case _:
                    plain.append(item)
        if len(plain) == len(self._prompts):
            self._play(enumerate(plain))
        elif plain:
            self._faults.append(f"{len(plain)}")

    def _play(self, replies: Iterable[tuple[int, Any]]) -> None:
        started = run_time()
        with stop_requests() as signals:  # They wait until these replies are saved.
            for row, reply in replies:
                if row in self._waiting and isinstance(reply, str):
                    self._waiting.remove(row)
                    self._games[row].answer(reply)
                elif row not in range(len(self._prompts)) or self._prompts[row]:
                    self._faults.append(f"{brief(reply)} for prompt {row}")
        for number in signals:
            signal.raise_signal(number)
        self._own_seconds += run_time() - started


def _talk(task: Task, games: list[_Conversation], seconds: float) -> Talk:
    states = np.array([game.recorder.get_wrapper_attr("state") for game in games])
    steps = [len(game.recorder.actions) for game in games]
    actions = [action for game in games for action in game.recorder.actions]
    replies = [
        ReplyStats(g.question.turn, g.unreadable, g.reused, g.env.legal_moves, g.examples)
        for g in games
    ]
    log = GameLog.of_boards(task.game, states, steps, actions)
    return Talk(log, seconds, [game.refused for game in games], ReplyStats.joined(replies))
