"""Playing an agent that reads text: a `TextGame` for each deal, side by side."""

import contextlib
import itertools
import signal
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Set
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import gymnasium
import numpy as np

from speedgaps_agents._io.signals import stop_requests
from speedgaps_agents.agent import Player
from speedgaps_agents.language.transcripts import Answer, Question, ReplyStats, Transcripts
from speedgaps_agents.loading.user import UserAgent, error_context
from speedgaps_agents.task import Task
from speedgaps_env._jit import Numbers
from speedgaps_env._jit.compiler import run_time
from speedgaps_env._language.text_game import Step, TextGame
from speedgaps_env.errors import InputError, brief
from speedgaps_env.gamelog import GameLog


class Talk(NamedTuple):
    """A batch of games that were played in text."""

    log: GameLog
    seconds: float
    refused: list[int]
    """For each game, how many replies played no move."""
    replies: ReplyStats


def converse(
    player: Player, task: Task, batches: Iterable[Numbers], seed: int, transcripts: Transcripts
) -> Iterator[Talk]:
    """Play each batch of deals. The agent is asked only for replies that `transcripts` lacks."""
    assert isinstance(player.agent, UserAgent)
    repeats = Counter[int]()
    for deals in batches:
        games = []
        for deal in deals.tolist():
            first = Question(player.name, task.env, seed, deal, repeats[deal], turn=0, prompt="")
            games.append(_Conversation(task, player.legal_moves, first, transcripts))
            repeats[deal] += 1
        player.start(seed, deals)
        seconds = 0.0
        while not all(game.is_over for game in games):
            seconds += _Call(player.agent, games, transcripts).run()

        states = np.array([game.board.get_wrapper_attr("state") for game in games])
        steps = [len(game.board.actions) for game in games]
        actions = [action for game in games for action in game.board.actions]
        yield Talk(
            log=GameLog.of_boards(task.game, states, steps, actions),
            seconds=seconds,
            refused=[game.refused for game in games],
            replies=ReplyStats.joined([game.replies for game in games]),
        )


class _NoteActions(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Lies under a `TextGame`, and notes the actions that reach the board."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self.actions: list[int] = []

    def step(self, action: Any) -> Any:
        self.actions.append(int(action))
        return self.env.step(action)


class _Conversation:
    """One game. It plays on by itself for as long as the transcripts have the answer."""

    def __init__(
        self, task: Task, legal_moves: bool, first: Question, transcripts: Transcripts
    ) -> None:
        self.board = _NoteActions(task.make_wrapped(observation="cards"))
        self._env = TextGame(self.board, legal_moves)
        self._transcripts = transcripts
        prompt, info = self._env.reset(options={"deal": first.deal})
        self.question = replace(first, prompt=prompt)
        self.mask = info["action_mask"]
        self.is_over = False
        self.refused = 0
        self.replies = ReplyStats(0, 0, 0, legal_moves, [])
        self._catch_up()

    def play(self, reply: str) -> None:
        """Play a new reply to `question`, and save it."""
        step = self._env.step(reply)
        info = step[-1]
        answer = Answer(reply, info["move"], info["reason"], info["unreadable"])
        self._transcripts.add(self.question, answer)
        self._next_turn(step, answer, is_reused=False)
        self._catch_up()

    def _catch_up(self) -> None:
        """A saved reply is not read again: it does what it did, whichever rule read it then."""
        while not self.is_over and (answer := self._transcripts.find(self.question)):
            if answer.move:
                step = self._env.step(answer.move)
            else:
                step = self._env.reject(answer.reason, answer.unreadable)
            self._next_turn(step, answer, is_reused=True)

    def _next_turn(self, step: Step, answer: Answer, is_reused: bool) -> None:
        prompt, _, terminated, truncated, info = step
        self.question = replace(self.question, turn=self.question.turn + 1, prompt=prompt)
        self.mask = info["action_mask"]
        self.is_over = terminated or truncated
        if info["illegal"]:
            self.refused += 1
        latest = ReplyStats.of(self.question.deal, answer, is_reused, self._env.legal_moves)
        self.replies = ReplyStats.joined([self.replies, latest])


class _Call:
    """One call of the agent, with a prompt for each game that goes on.

    The agent returns a reply for each prompt, or yields `(index, reply)` pairs, which are saved as
    they come. A call that does neither is refused whole, since its replies may be out of place.
    """

    def __init__(
        self, agent: UserAgent, games: list[_Conversation], transcripts: Transcripts
    ) -> None:
        self._agent = agent
        self._transcripts = transcripts
        self._games = [game for game in games if agent.has_memory or not game.is_over]
        self._prompts = ["" if game.is_over else game.question.prompt for game in self._games]
        self._waiting = {row for row, prompt in enumerate(self._prompts) if prompt}
        self._finished = {row for row, prompt in enumerate(self._prompts) if not prompt}
        self._saved: list[Question] = []
        self._own_seconds = 0.0

    def run(self) -> float:
        """Play the agent's replies, and return its time."""
        started = run_time()
        with contextlib.closing(self._ask()) as items:
            try:
                self._receive(items)
            except KeyboardInterrupt as interrupt:
                # If it came between two yields, the agent may have more replies to hand over.
                with contextlib.suppress(StopIteration):
                    self._receive(itertools.chain([items.throw(interrupt)], items))
                raise
        if self._waiting:
            self._refuse(f"none for prompt {min(self._waiting)}")
        return run_time() - started - self._own_seconds

    def _ask(self) -> Generator[Any]:
        masks = np.array([game.mask for game in self._games], bool)
        with error_context(self._agent.name):
            returned = self._agent.function(list(self._prompts), masks)
            if isinstance(returned, Iterable) and not isinstance(returned, str | Mapping | Set):
                yield from returned
                return
        self._refuse(brief(returned))

    def _receive(self, items: Iterable[Any]) -> None:
        """A pair is played at once. Plain replies have their places only when all are there."""
        plain = []
        for item in items:
            match item:
                case (int() | np.integer() as row, reply):
                    self._play([(int(row), reply)])
                case _:
                    plain.append(item)
        if len(plain) == len(self._prompts):
            self._play(list(enumerate(plain)))
        elif plain:
            self._refuse(f"{len(plain)}")

    def _play(self, replies: list[tuple[int, Any]]) -> None:
        started = run_time()
        wanted = [(row, reply) for row, reply in replies if row not in self._finished]
        for row, reply in wanted:
            if row not in self._waiting or not isinstance(reply, str):
                self._refuse(f"{brief(reply)} for prompt {row}")
        with stop_requests() as signals:  # They wait until these replies are saved.
            for row, reply in wanted:
                self._waiting.remove(row)
                self._saved.append(self._games[row].question)
                self._games[row].play(reply)
        for number in signals:
            signal.raise_signal(number)
        self._own_seconds += run_time() - started

    def _refuse(self, given: str) -> NoReturn:
        self._transcripts.withdraw(self._saved)
        raise InputError(
            f"agent {self._agent.name} must return a list of {len(self._prompts)} strings, "
            f"one for each prompt, but gave {given}"
        )
