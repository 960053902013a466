"""Make docs/results.md from the shipped reference results, which `reference.py` measures."""

from pathlib import Path

from speedgaps_agents.evaluation.table import percent

from speedgaps_agents import Task, compare, evaluate, runs
from speedgaps_agents.evaluation import Comparison
from speedgaps_agents.evaluation.comparison import Cell
from speedgaps_agents.evaluation.report import learning_curves_figure, save_figure
from speedgaps_agents.loading import BUILT_IN
from speedgaps_agents.networks import pretrained
from speedgaps_agents.networks.weights import Weights
from speedgaps_agents.search.klondike.network import read_history
from speedgaps_agents.search.klondike.players import shipped_values
from speedgaps_env import ids

DOCS = Path(__file__).parents[1] / "docs"

INTRODUCTION = """\
# Results

These are the reference results of [the benchmark](benchmark.md), which
`speedgaps compare --reference` sets beside yours. `make results` measures them and writes this
page. Every agent plays the first deals of the test suite, and intervals are at 95%.
[Evaluation](evaluation.md) explains the built-in agents and the columns. Times are processor time
on one core of a shared AMD EPYC virtual machine, of Zen 3 to Zen 5, and good to a third or so.

The stock learners are Stable-Baselines3's, with its 64×64 MLP, trained by
[`benchmarks/stock.py`](../benchmarks/stock.py) for 1 M steps unless their name says otherwise.
PPO and MaskablePPO are [tuned](features.md#what-stock-learners-reach). A2C, on 64 boards, and DQN
have every default. On the `raw` track they get `reward="progress"`, and all but MaskablePPO play
under `EveryActionLegal`. A method samples its actions where that did better on the validation
suite. The interval of a single run is for that run, and not for its method.

A shipped network's training counts every stage up to its weights, stages on other ids included. Its
commands are in the JSON file beside those weights, in
[`pretrained/`](../agents/speedgaps_agents/pretrained). It is chosen on the validation suite.
"""


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = header, ["---"] + ["--:"] * (len(header) - 1), *rows
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def label(method: str) -> str:
    return f"`{method}`" if method in BUILT_IN else method


def scores_section(shipped: Comparison) -> str:
    rows = []
    for method, cells in shipped.methods.items():
        scores = [cells[env].score if env in cells else None for env in shipped.columns]
        shown = [
            f"{score[0]:z.2f}" if score else "" for score in (*scores, shipped.overall(method))
        ]
        rows.append([label(method), *shown])
    header = ["Method", *(env.removesuffix("-v0") for env in shipped.columns), "Overall"]
    return "## Scores\n\nRandom play scores 0, and the ceiling 1.\n\n" + table(header, rows)


def training_of(task: Task, cell: Cell) -> str:
    if curve := cell.runs[0].curve:
        return f"{curve[-1].steps / 1e3:.0f} k steps, {curve[-1].seconds:.0f} s"
    if cell.name not in pretrained.NAMES:
        return ""
    if cell.name == "pretrained" and task.env in ids.KLONDIKE:
        stages = read_history(shipped_values(task.game)).stages
        games = sum(stage.games for stage in stages)
        return f"{games / 1e6:.1f} M games, {sum(stage.seconds for stage in stages) / 60:.0f} min"
    weights = Weights.load(pretrained.path(cell.name, task.game))
    if weights.task.game != task.game:
        return f"that of `{weights.task}`"
    steps = runs.training_steps(weights)
    minutes = f"{sum(stage['seconds'] for stage in weights.history) / 60:.0f} min"
    return minutes if steps is None else f"{steps / 1e6:.1f} M steps, {minutes}"


def row(task: Task, cell: Cell) -> dict[str, str]:
    first, verdict = cell.runs[0], cell.runs[0].verdict
    return {
        "Method": label(cell.name) + ", sampled" * first.sampled,
        "Runs": "" if cell.name in BUILT_IN else f"{len(cell.runs)}",
        "Games": f"{first.num_games:,}",
        "Win rate": percent(cell.mean, cell.interval),
        "Estimate": percent(verdict.estimate, verdict.estimate_ci95) if verdict else "",
        "Optimal": f"{verdict.optimal_share:.1%}" if verdict else "",
        "ms a game": f"{1000 * first.seconds / first.num_games:.2f}",
        "Training": training_of(task, cell),
    }


def id_section(shipped: Comparison, env: str) -> str:
    cells = [cells[env] for cells in shipped.methods.values() if env in cells]
    rows = [row(Task(env), cell) for cell in cells]
    header = [column for column in rows[0] if any(one[column] for one in rows)]
    text = f"## {env}\n\n" + table(header, [[one[column] for column in header] for one in rows])
    if env in ids.KLONDIKE:
        [random] = evaluate("random", env, regret=False, foundation_return=False).agents
        rate = percent(random.win_rate, random.ci95)
        text += f"\nWith `foundation_return=False`, `random` wins {rate}.\n"
    if curves := {
        cell.name: [run.curve for run in cell.runs] for cell in cells if cell.runs[0].curve
    }:
        floor, ceiling = cells[0].runs[0].scale or (None, None)
        figure = learning_curves_figure(curves, random=floor, optimum=ceiling)
        save_figure(figure, DOCS / "images" / "curves.png")
        text += (
            "\nThe lookahead network is `python train.py --seeds 5`, on the `open` track.\n"
            "\n![Their validation win rate against steps](images/curves.png)\n"
        )
    return text


if __name__ == "__main__":
    found = compare(reference=True)
    sections = [scores_section(found), *(id_section(found, env) for env in found.columns)]
    (DOCS / "results.md").write_text("\n".join([INTRODUCTION, *sections]), "utf-8")
