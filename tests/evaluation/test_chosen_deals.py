import json

import numpy as np
import pytest

from speedgaps_agents import Oracle, Task, cli, evaluate
from speedgaps_env import InputError

DEALS = [17, 4_294_967_296, 3]


def test_exactly_those_deals_are_played_in_order():
    chosen, suite = evaluate("greedy", deals=[7, 2, 5], batch_size=2), evaluate("greedy", games=8)
    assert (chosen["greedy"].games == suite["greedy"].games[[7, 2, 5]]).all()
    assert "3 chosen deals" in str(chosen)


def test_the_optimum_is_that_of_the_chosen_deals():
    envs = Task().make_vec(200)
    values = Oracle.for_env(envs).action_values(envs.reset(options={"deal": np.arange(200)})[0])
    hardest = values.max(axis=1).argsort()[:20]
    found = evaluate("oracle", deals=hardest)["oracle"].verdict.estimate
    assert found == pytest.approx(values.max(axis=1)[hardest].mean()) and found < 0.87


def test_repeating_deals_makes_no_interval_narrower():
    once, often = (evaluate(["random", "greedy"], deals=[*range(10)] * n) for n in (1, 50))
    assert often.games == 500
    assert often["greedy"].ci95 == pytest.approx(once["greedy"].ci95)
    assert often.difference(often["greedy"])[1] == pytest.approx(once.difference(once["greedy"])[1])
    assert np.ptp(often["greedy"].verdict.estimate_ci95) > 0.2


@pytest.mark.parametrize("clash", [{"games": 5}, {"suite": "validation"}])
def test_a_suite_beside_chosen_deals_is_refused(clash):
    with pytest.raises(InputError, match="take the place of a suite"):
        evaluate("greedy", deals=[1, 2], **clash)


def test_the_command_reads_them_from_a_file(tmp_path):
    (tmp_path / "deals.txt").write_text("17\n4294967296\n3\n")
    files = ["--deals", str(tmp_path / "deals.txt"), "--json", str(tmp_path / "a.json")]
    cli.main(["evaluate", "--agents", "greedy", *files])
    assert json.loads((tmp_path / "a.json").read_text())["deals"] == DEALS
