"""Playing an agent that reads text: a `TextGame` for each deal, side by side."""

import contextlib
import signal
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Set
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from speedgaps_agents._io.signals import stop_requests
from speedgaps_agents.agent import begin
from speedgaps_agents.evaluation.reply_stats import (
    EXAMPLE_LENGTH,
    Example,
    ReplyStats,
    first_of_each_kind,
)
from speedgaps_agents.evaluation.rollout import Match, Played, play
from speedgaps_agents.evaluation.transcripts import Question, Transcripts
from speedgaps_agents.evaluation.wrapped import Recorder, Replay
from speedgaps_agents.loading.user import UserAgent
from speedgaps_env._jit.compiler import run_time
from speedgaps_env.errors import InputError, brief
from speedgaps_env.wrappers import TextGame


def converse(name: str, matches: Iterable[Match], transcripts: Transcripts) -> Iterator[Played]:
    """`play` for each match, but in this process: a worker that dies would have its work redone."""
    repeats = Counter[int]()
    for match in matches:
        agent, deals, games = match.agent, np.array(match.deals), []
        assert isinstance(agent, UserAgent)
        legal_moves = getattr(agent.function, "legal_moves", True)
        for deal in deals.tolist():
            recorder = Recorder(match.task.make_wrapped(observation="cards"), deal)
            first = Question(name, match.task.env, match.seed, deal, repeats[deal], 0, "")
            games.append(_Conversation(recorder, legal_moves, first, transcripts))
            repeats[deal] += 1
        begin(agent, match.seed, deals)
        seconds = 0.0
        while not all(game.over for game in games):
            seconds += _Call(agent, games).run()
        yield _score(match, games)._replace(seconds=seconds)


class _Conversation:
    """One game. It plays on by itself for as long as the transcripts have the reply."""

    def __init__(
        self, recorder: Recorder, legal_moves: bool, first: Question, transcripts: Transcripts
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
        with self._agent.blamed():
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


def _score(match: Match, games: list[_Conversation]) -> Played:
    """The moves are played again, so that one loop does all scoring."""
    played = play(replace(match, agent=Replay("cards", [game.recorder.actions for game in games])))
    played.games["illegal_actions"] = [game.refused for game in games]
    if played.stats:  # As with any illegal action, none of these was a best move.
        played.stats.decisions += sum(game.refused for game in games)
    parts = [
        ReplyStats(g.question.turn, g.unreadable, g.reused, g.env.legal_moves, g.examples)
        for g in games
    ]
    return played._replace(replies=ReplyStats.joined(parts))
