import json

import numpy as np
import pytest

from speedgaps_agents import Oracle, Task, cli, evaluate
from speedgaps_agents._io.spreadsheets import read_deals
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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "17\n4294967296\n3",
        "# Hard ones\r\n 17  # The worst\r\n\r\n4294967296\r\n003\r\n",
        "17\r4294967296\r3\r",
        "17, 4294967296, 3\n",
        "[17, 4294967296, 3]",
        "17 4294967296 3",
        "Numéro\n17.0\n4294967296.0\n3.0\n",
        '"17",\n"4,294,967,296",\n"3",\n,\n',
        "agent,deal,won\nmine,17,1\nmine,4294967296,0\nmine,3,1\n",
        ",deal\n0,17\n1,4294967296\n2,3\n",
        "#,Deal\n1,17\n2,4294967296\n3,3\n",
        "2026 results, hard;;\n;;\n;Deal number;Regret\n;17;0,5\n;4.294.967.296;0,25\n;3;0\n",
        "sep=;\nnote;deal\na, b;17\nc, d;4 294 967 296\ne, f;3\n",
        "Deal\tNote\n17\t\n4294967296\t#2\n3\n",
    ],
)
def test_a_list_reads_as_people_save_it(text, encoding, tmp_path):
    (tmp_path / "deals").write_bytes(text.encode(encoding))
    assert read_deals(tmp_path / "deals") == DEALS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no deal"),
        ("deal\n", "holds no deal"),
        ("1\n4.29497E+09\n", "line 2: .* lost its last digits"),
        ("deal,note\n#DIV/0!,a\n2,b\n", "line 2: .* not '#DIV/0!'"),
        ("#N/A\n2\n", "line 1: .* not '#N/A'"),
        ("1\n#WERT!\n", "line 2: .* not '#WERT!'"),
        ("1\n2.5\n", "line 2: .* whole number"),
        ("1\n-2\n", "line 2: .* whole number"),
        ("l7\n2\n", "line 1: .* whole number"),
        ("1\n2\ntotal\n", "line 3: .* whole number"),
        ("1\n1.234\n", "line 2: .* decimal point"),
        ("1,234\n", "line 1: it has several cells"),
        ("0,17\n1,3\n", "name a column 'deal'"),
        ("deal\n4,294,967,296\n", "line 2: it has more cells"),
        ("deal,deal\n1,2\n", "two columns"),
        ("deal,won\n1,1\n,0\n", "line 3: .* whole number"),
        (f"{2**53}\n", "line 1: deal numbers go up to"),
    ],
)
def test_an_ambiguous_list_is_refused_with_its_line(text, cause, tmp_path):
    (tmp_path / "deals").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_deals(tmp_path / "deals")
