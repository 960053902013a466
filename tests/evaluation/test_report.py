import base64
import dataclasses
import html
import json
import os
import re
import shutil
import subprocess
import sysconfig
from xml.etree import ElementTree

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from speedgaps_agents import cli
from speedgaps_agents._io.curves import CurvePoint
from speedgaps_agents.evaluation import evaluate, export, report
from speedgaps_agents.evaluation.report.page import picture_of
from speedgaps_env._drawing.picture import Label
from speedgaps_env._drawing.table import percent
from speedgaps_env.cards import name_of
from speedgaps_env.errors import InputError

ODD_NAMES = ["<script>", "=1+1", "$x$", r"_$\oops{$", "日本語"]
RISING = [CurvePoint(0, 0, 0.5), CurvePoint(100, 1, 0.7)]
# On GitHub's Ubuntu runner, `chromium` has no usable sandbox.
CHROMIUM = shutil.which("google-chrome") or shutil.which("chromium")

# Runs beside the report, which has no script of its own, and writes down what the browser drew.
INSPECTOR = """<pre></pre><iframe src="report.html" width="400" onload="
    const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
    document.querySelector('pre').textContent = JSON.stringify({
        plots: all('img').filter(image => image.naturalWidth > 0).map(image => image.alt),
        boards: all('svg.board').map(board => [...board.querySelectorAll('use')]
            .filter(shape => shape.getBBox().height >= 100 && shape.getBBox().width < 80).length),
        agents: all('tbody th').map(cell => cell.textContent),
        scripts: all('script').length,
        overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    })"></iframe>"""


@pytest.fixture(scope="module")
def evaluation():
    """Oddly named agents with learning curves, then the oracle."""
    agents = dict.fromkeys(ODD_NAMES, "random") | {"oracle": "oracle"}
    found = evaluate(agents, games=40, suite="validation", shuffles=1)
    *trained, oracle = found.agents
    trained = [replace(agent, curve=RISING, training_steps=100) for agent in trained]
    oracle = replace(oracle, training_steps=100)
    return dataclasses.replace(found, agents=[*trained, oracle])


@pytest.fixture(scope="module")
def page(evaluation, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    report.write_report(evaluation, path)
    return path


def texts_in(svg):
    return [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def plots_in(page):
    encoded = re.findall(r'src="data:image/svg\+xml;base64,(.*?)"', page.read_text("utf-8"))
    return [texts_in(base64.b64decode(plot)) for plot in encoded]


@pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium")
def test_a_browser_shows_the_plots_and_the_boards(evaluation, page, tmp_path):
    inspector = page.with_name("inspector.html")
    inspector.write_text(INSPECTOR)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += [f"--user-data-dir={tmp_path}", "--allow-file-access-from-files"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [CHROMIUM, *flags, "--dump-dom", inspector.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300).stdout
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom)[1]))

    assert seen["plots"] == ["Win rates", "Learning curves", "Where the regret is lost"]
    assert len(seen["boards"]) == sum(len(a.verdict.costliest) for a in evaluation.agents)
    assert min(seen["boards"]) >= 28
    assert seen["agents"] == [*ODD_NAMES, "oracle"]
    assert (seen["scripts"], seen["overflows"]) == (0, False)


def test_the_page_refers_to_nothing_outside_itself(page):
    links = re.findall(r'(?:src|href)="(.{5})', page.read_text("utf-8"))
    assert {link[:2] for link in links} == {"da", "#s"}


def test_names_stay_text_in_the_page_and_in_every_plot(page):
    assert "<script" not in page.read_text("utf-8")
    assert [set(ODD_NAMES) <= set(texts) for texts in plots_in(page)] == [True] * 3


def test_a_name_like_a_formula_stays_text_in_the_csv(evaluation, tmp_path):
    export.write_csv(evaluation, tmp_path / "games.csv")
    assert "\n'=1+1," in (tmp_path / "games.csv").read_text("utf-8")


def test_a_name_that_no_file_can_hold_does_not_stop_the_report(evaluation, tmp_path):
    agent = replace(evaluation.agents[-1], name="x" * 300 + "\x00\udcff")
    report.write_report(dataclasses.replace(evaluation, agents=[agent]), tmp_path / "report.html")
    assert "…" + "x" * 33 + "\ufffd\ufffd" in plots_in(tmp_path / "report.html")[0]


@pytest.mark.skipif(os.name == "nt", reason="this uses a POSIX shell")
def test_the_command_under_a_board_opens_that_position(evaluation, page):
    command = html.unescape(re.search("<code>(.*?)</code>", page.read_text("utf-8"))[1])
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    environment = os.environ | {"PATH": path, "SDL_VIDEODRIVER": "dummy"}
    output = subprocess.check_output(command, shell=True, env=environment, input="", text=True)

    mistake = evaluation.agents[0].verdict.costliest[0]
    assert f"(shuffles=1), deal {mistake.deal}\n{mistake.position.strip()}" in output.replace(
        "__", "--"
    )
    assert f"{mistake.played} {percent(mistake.played_value)}" in output
    assert f"{mistake.best} {percent(mistake.best_value)}" in output


def test_a_board_has_each_moves_value_on_its_card(evaluation):
    mistake = evaluation.agents[0].verdict.costliest[0]
    picture = picture_of(evaluation.task, mistake)
    labels = [item for item in picture.items if isinstance(item, Label)]
    tagged = {
        name_of(card, 6): label.text
        for card, box in picture.cards.items()
        for label in labels
        if box.holds(label.anchor)
    }
    assert tagged == {
        mistake.played: percent(mistake.played_value),
        mistake.best: percent(mistake.best_value),
    }


def test_the_win_rate_plot_has_each_interval_and_both_lines(evaluation):
    [axes] = report.win_rates_figure(evaluation).axes
    drawn = {tuple(line.get_xdata()) for line in axes.lines}
    assert {agent.ci95 for agent in evaluation.agents} <= drawn
    assert {(evaluation["$x$"].win_rate,) * 2, (evaluation.optimum,) * 2} <= drawn


def test_the_regret_bars_run_from_the_first_shuffle_to_the_last(evaluation):
    [axes] = report.regret_figure(evaluation).axes
    one_left, none_left = (bars[0] for bars in axes.containers)
    regret = evaluation.agents[0].verdict.regret_by_shuffles
    assert [none_left.get_width(), one_left.get_width()] == pytest.approx(regret[:2])
    assert (one_left.get_x(), none_left.get_x()) == (0, pytest.approx(regret[1]))


def test_a_sweep_is_one_row_of_a_plot(evaluation):
    runs = [replace(agent, sweep="ppo") for agent in evaluation.agents[:5]]
    swept = dataclasses.replace(evaluation, agents=[*runs, evaluation["oracle"]])
    [axes] = report.win_rates_figure(swept).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["ppo (5 runs)", "oracle"]


def test_a_groups_curve_is_the_mean_over_what_all_its_runs_cover():
    longer = [CurvePoint(0, 0, 0.5), CurvePoint(200, 2, 0.5)]
    [axes] = report.learning_curves_figure({"ppo": [RISING, longer, []]}).axes
    assert np.allclose(axes.lines[-1].get_xydata(), [(0, 0.5), (100, 0.6)])


@pytest.mark.parametrize("env", ["Klondike-v0", "Gaps-v0"])
def test_without_an_oracle_the_command_writes_win_rates_and_nothing_about_regret(env, tmp_path):
    page, plots = tmp_path / "report.html", tmp_path / "plots.png"
    outputs = ["--report", str(page), "--plots", str(plots)]
    cli.main(["evaluate", "--env", env, "--agents", "random", "--games", "5", *outputs])
    [texts] = plots_in(page)
    assert [text.split()[0] for text in texts if " play " in text] == ["random"]
    assert "No oracle judged" in page.read_text("utf-8")
    with Image.open(plots) as image:
        assert image.format == "PNG"


def test_all_plots_are_saved_in_one_file(evaluation, tmp_path):
    report.save_plots(evaluation, tmp_path / "plots.svg")
    texts = texts_in((tmp_path / "plots.svg").read_bytes())
    assert {"Win rates", "Learning curves", "Where the regret is lost", "$x$"} <= set(texts)


def test_plots_that_cannot_be_made_are_refused(evaluation, tmp_path):
    with pytest.raises(InputError, match=r"\.png or \.svg"):
        report.save_plots(evaluation, tmp_path / "plots.jpg")
    with pytest.raises(InputError, match="no learning curve"):
        report.learning_curves_figure({"ppo": [[]]})
    with pytest.raises(InputError, match="use learning_scores_figure"):
        report.learning_curves_figure(evaluate("random", games=5))
