"""Write docs/results.md and its figures from the saved results. `make results` measures them."""

import sys
import textwrap
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
from tabulate import tabulate

from speedgaps_agents import Task, compare
from speedgaps_agents.evaluation import Comparison, report, tables
from speedgaps_agents.evaluation.comparing import REFERENCE
from speedgaps_agents.evaluation.sweeps import Sweep
from speedgaps_agents.evaluation.tables import METRICS
from speedgaps_agents.loading import BUILT_IN
from speedgaps_env import ENV_IDS, FEATURE_IDS, LADDER_IDS
from speedgaps_env.errors import InputError

BENCHMARKS = Path(__file__).parent
DOCS = BENCHMARKS.parent / "docs"
SUBMISSIONS = BENCHMARKS / "submissions"

INTRODUCTION = """\
# Results

These are the results that `speedgaps compare --reference` sets beside yours, under
[the protocol](benchmark.md). `make results` writes this page from their saved files, and
[you can add a method](../CONTRIBUTING.md#submitting-a-method).
[Evaluation](evaluation.md#agents) explains the built-in agents.

The learners are in [baselines.py](../benchmarks/baselines.py). Each has one row of hyperparameters
for all its ids, chosen briefly on the validation suite. It is scored on its likeliest actions.

| Method | Is |
|---|---|
| MaskablePPO | sb3-contrib's, with a 64×64 MLP |
| PPO, MLP | [cleanrl_ppo.py](../examples/cleanrl_ppo.py) with its defaults |
| PPO, ReferenceNetwork | The same with [that network](training.md#the-reference-network) |
| PQN | [pqn.py](../examples/pqn.py), which learns action values |
| PPO, features | Stable-Baselines3's PPO, by [our recipe](ecosystem.md#rl-baselines3-zoo) |
| One fact | A rule that learns nothing: it takes the first slot that is best by a single feature |
| train.py | `python train.py`, with its defaults |
"""


def markdown(rows: list[dict[str, str]]) -> str:
    shown = tables.without_empty_columns(rows)
    alignment = ["left"] + ["right"] * (len(shown[0]) - 1)
    return tabulate(shown, "keys", "pipe", disable_numparse=True, colalign=alignment) + "\n"


def scores_table(comparison: Comparison, metric: str) -> str:
    """Each id's score to two places, and the overall score with its interval."""
    rows = []
    for name in comparison.methods:
        means = {env: comparison.mean(name, [env], metric) for env in comparison.columns}
        if any(means.values()):
            runs = comparison.runs_of(name, list(means))
            overall = comparison.overall(name, metric)
            row = {
                METRICS[metric].title.capitalize(): tables.escape_markdown(name),
                "Track": tables.track_of(runs, comparison.departures_of(name, list(means))),
                "Steps": tables.steps_of(runs),
            }
            row |= {_short(env): f"{mean[0]:z.2f}" if mean else "" for env, mean in means.items()}
            rows.append(row | {"Overall": tables.with_interval(overall) if overall else ""})
    return markdown(rows)


def _short(env: str) -> str:
    return env.removesuffix("-v0").removesuffix("Features")


def notes(comparison: Comparison) -> str:
    sentences = comparison.notes(list(comparison.methods), list(comparison.columns))
    return textwrap.fill(tables.escape_markdown(" ".join(sentences)), 100) + "\n"


def differences(comparison: Comparison, methods: list[str]) -> str:
    """The overall lead of each method over each that ends below it."""
    ranked = sorted(methods, key=lambda name: -comparison.overall(name)[0])
    rows = [
        {"Lead of": tables.escape_markdown(ahead), "Over": tables.escape_markdown(behind)}
        | {
            f"In {METRICS[metric].title}": tables.with_interval(
                comparison.difference(ahead, behind, metric), "+.3f"
            )
            for metric in ("final", "learning")
        }
        for ahead, behind in combinations(ranked, 2)
    ]
    return markdown(rows)


def figure(name: str, drawn: object, description: str) -> str:
    report.save_figure(drawn, DOCS / "images" / name)
    return f"![{description}](images/{name})\n"


def learners_of(comparison: Comparison) -> list[str]:
    """The methods that may be ranked: they learnt on all ids, and meet the protocol."""
    learners = [name for name in comparison if comparison.overall(name, "learning")]
    return [name for name in learners if not comparison.departures_of(name, LADDER_IDS)]


def ladder_section(whole: Comparison) -> list[str]:
    ladder = whole.only(envs=LADDER_IDS)
    learners = learners_of(ladder)
    drawn = ladder.only(*learners, "greedy")
    return [
        "## The ladder\n",
        figure("ladder.png", report.ladder_figure(drawn), "Final scores by the size of the game"),
        scores_table(ladder, "final"),
        scores_table(ladder, "learning"),
        notes(ladder),
        differences(ladder, learners),
        figure("ladder-curves.png", report.learning_scores_figure(drawn), "Learning curves"),
    ]


def lambda_section() -> list[str]:
    env = "SpeedGaps4-v0"
    folders = {
        "0.5": REFERENCE / "ppo-mlp",
        "0.9": BENCHMARKS / "lambdas" / "lambda-0.9",
        "1": BENCHMARKS / "lambdas" / "lambda-1",
    }
    found = compare({name: sorted(path.glob(f"{env}-*.gz")) for name, path in folders.items()})
    rows = []
    for name in folders:
        row = {"λ": name}
        for metric in "final", "learning":
            title = METRICS[metric].title
            row[title.capitalize()] = tables.with_interval(found.overall(name, metric))
        lead = found.difference(name, "0.5")
        row["Final score less that of 0.5"] = (
            "" if name == "0.5" else tables.with_interval(lead, "+.3f")
        )
        rows.append(row)
    return [
        "### An ordinary design choice\n",
        f'This is "PPO, MLP" on `{env}` with three values of GAE\'s λ, five runs each.\n',
        markdown(rows),
    ]


def margins_section(shipped: Comparison) -> list[str]:
    """The two parts of the margin of a difference, from the baselines' own runs."""
    ladder = shipped.only(envs=LADDER_IDS)
    learners = learners_of(ladder)
    rows = [{"Final score": "Spread from seed to seed"}, {"Final score": "Margin of 10,000 games"}]
    for env in LADDER_IDS:
        cells = [ladder[name][env] for name in learners]
        spreads = [np.std(cell.values("final"), ddof=1) for cell in cells]
        first_runs = {cell.name: {env: Sweep(cell.name, cell.runs[:1])} for cell in cells}
        single = Comparison(first_runs, {env: Task(env)})
        margins = [np.ptp(single.difference(*pair)[1]) / 2 for pair in combinations(learners, 2)]
        rows[0][_short(env)] = f"{np.median(spreads):.3f}"
        rows[1][_short(env)] = f"{np.median(margins):.3f}"
    return [
        "### How many seeds and games\n",
        "These are medians over the learners: the standard deviation of a method's runs, and the\n"
        "margin of the difference between two single runs.\n"
        "[The tutorial](tutorial.md#how-many-seeds-and-games) says how to use them.\n",
        markdown(rows),
    ]


def features_section(whole: Comparison) -> list[str]:
    methods = [name for name in whole.methods if name not in BUILT_IN]
    features = whole.only(*methods, envs=FEATURE_IDS)
    return [
        "## The features ids\n",
        scores_table(features, "final"),
        scores_table(features, "learning"),
        notes(features),
        figure("features-curves.png", report.learning_scores_figure(features), "Learning curves"),
    ]


def games_section(whole: Comparison) -> list[str]:
    def belongs(name: str) -> bool:
        """The raw track's runs on the ladder have their own section."""
        runs = whole.runs_of(name, ENV_IDS)
        return any(run.track == "open" or run.task.env not in LADDER_IDS for run in runs)

    games = whole.only(*filter(belongs, whole.methods), envs=ENV_IDS)
    rows = [
        _win_rate_row(env, by_id[env])
        for env in ENV_IDS
        for by_id in games.methods.values()
        if env in by_id
    ]
    return [
        "## The seven games\n",
        scores_table(games, "final"),
        notes(games),
        "Times are processor time on one core of a shared AMD EPYC, and good to a third or so. A\n"
        "network's steps count every stage of its training, stages on other ids included. Its\n"
        "commands are in the JSON file beside its weights, in\n"
        "[pretrained/](../agents/speedgaps_agents/networks/pretrained).\n",
        markdown(rows),
    ]


def _win_rate_row(env: str, cell: Sweep) -> dict[str, str]:
    first = cell.runs[0]
    return {
        "Id": f"`{env}`",
        "Agent": tables.escape_markdown(cell.name),
        "Games": f"{first.num_games:,}",
        "Win rate": tables.percent(cell.mean, cell.interval),
        "ms a game": f"{1000 * first.seconds / first.num_games:.2f}",
    }


def submissions_section(folders: list[Path]) -> list[str]:
    if not folders:
        return []
    links = [
        f"[{tables.escape_markdown(f.name)}](<../benchmarks/submissions/{f.name}>)" for f in folders
    ]
    return [
        "## Submitted methods\n",
        f"Their authors ran these, and give their commands: {', '.join(links)}.\n",
    ]


def with_submissions(shipped: Comparison, folders: list[Path]) -> Comparison:
    """The shipped results, and a method for each folder."""
    methods = dict(shipped.methods)
    for folder in folders:
        if not (folder / "README.md").is_file():
            raise InputError(f"the submission {folder.name} has no README.md with its command")
        if folder.name in shipped.methods:
            raise InputError(f"the submission {folder.name} has the name of a shipped method")
        joined = compare({folder.name: folder}, reference=True)  # It refuses what cannot join.
        methods[folder.name] = joined[folder.name]
    return replace(shipped, methods=methods)


def page(submissions: Path = SUBMISSIONS) -> str:
    folders = sorted(submissions.glob("*/"))
    shipped = compare(reference=True)
    whole = with_submissions(shipped, folders)
    sections = ladder_section(whole) + lambda_section() + margins_section(shipped)
    sections += features_section(whole) + games_section(whole) + submissions_section(folders)
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    try:
        (DOCS / "results.md").write_text(page(), "utf-8")
    except InputError as error:
        sys.exit(f"error: {error}")
