"""Results as files for other programs: spreadsheets and rliable."""

import csv
import io
import zipfile
from collections.abc import Iterator, Mapping
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.evaluation.evaluations import Evaluation
from speedgaps_agents.evaluation.records import GAME
from speedgaps_agents.evaluation.tables import printable
from speedgaps_env._core.files import write_atomically

FORMAT = 1


def write_csv(evaluation: Evaluation, path: Path) -> None:
    """A row for each agent and deal."""
    rows = _csv_rows(evaluation)
    text = io.StringIO()
    writer = csv.writer(text)

    def chunks() -> Iterator[bytes]:
        while some := list(islice(rows, 10_000)):
            writer.writerows(some)
            yield text.getvalue().encode(errors="replace")
            text.seek(0)
            text.truncate()

    write_atomically(path, chunks())


def _csv_rows(evaluation: Evaluation) -> Iterator[tuple[Any, ...]]:
    fields = GAME.names or ()
    yield "agent", *fields, "regret", "format"
    for agent in evaluation.agents:
        if agent.games is None:
            continue
        # A spreadsheet would run a name that starts like a formula.
        is_formula = agent.name.lstrip().startswith(("=", "+", "-", "@"))
        name = f"'{agent.name}" if is_formula else agent.name
        regrets: Any = agent.verdict.regrets if agent.verdict else repeat("")
        for game, regret in zip(agent.games, regrets, strict=False):
            yield name, *map(int, game.item()), regret, FORMAT


def write_scores(scores: Mapping[str, NDArray[np.float64]], path: Path) -> None:
    """An `.npz` with a `(runs, tasks)` array for each method. The zip's comment is its format."""
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as archive:  # `np.savez` has names that it cannot save.
        archive.comment = f"speedgaps scores {FORMAT}".encode()
        for name, array in scores.items():
            with archive.open(f"{printable(name)}.npy", "w") as file:
                np.save(file, array)
    write_atomically(path, saved.getvalue())
