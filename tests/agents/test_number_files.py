"""Lists of deals and learning curves, as people and their programs save them."""

import subprocess
import sys

import numpy as np
import pytest

from speedgaps_agents._io.curves import CurvePoint, read_curves, write_curve
from speedgaps_agents._io.spreadsheets import MAX_BYTES, MAX_LINES, read_deals
from speedgaps_env import InputError

DEALS = [17, 4294967296, 3]
POINTS = [(1000, 0.5), (2000, 0.75)]


@pytest.fixture
def file(tmp_path):
    def holding(text):
        (tmp_path / "mine.csv").write_text(text)
        return tmp_path / "mine.csv"

    return holding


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
        ("1\n4.29497E+09\n", "line 2: .* does not show its last digits"),
        ("deal,note\n#DIV/0!,a\n2,b\n", "line 2: .* not '#DIV/0!'"),
        ("#N/A\n2\n", "line 1: .* not '#N/A'"),
        ("1\n#WERT!\n", "line 2: .* not '#WERT!'"),
        ("1\n2.5\n", "line 2: .* whole number"),
        ("1\n-2\n", "line 2: .* whole number"),
        ("l7\n2\n", "line 1: .* whole number"),
        ("1\n2\ntotal\n", "line 3: .* whole number"),
        ("1\n1.234\n", "line 2: .* decimal point"),
        ("1,234\n", "line 1: .* one number or several"),
        ("4 294 967 296\n", "line 1: .* one number or several"),
        ("100 000 000\n", "line 1: .* one number or several"),
        ("100 200 300\n400 500 600\n", "line 1: .* one number or several"),
        ("deal\n100 200 300\n", "line 2: .* one number or several"),
        ("1.75e+01\n", "line 1: .* whole number"),
        ("1\n\n \n\nx\n", "line 5: .* whole number"),
        ("0,17\n1,3\n", "name a column 'deal'"),
        ("deal\n4,294,967,296\n", "line 2: it has more cells"),
        ("agent,deal\na,1\na,2\nTotal,3\n", "line 4: it sums up"),
        ("deal,deal\n1,2\n", "two columns"),
        ("deal,won\n1,1\n,0\n", "line 3: .* whole number"),
        (f"{2**53}\n", "line 1: deal numbers go up to"),
    ],
)
def test_an_ambiguous_list_is_refused_with_its_line(text, cause, tmp_path):
    (tmp_path / "deals").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_deals(tmp_path / "deals")


@pytest.mark.parametrize(
    "text", ["100 200 300", "100,200,300\n", "100, 200, 300", "Hard\n100 200 300 # three\n"]
)
def test_hundreds_on_one_line_are_several_deals(text, file):
    assert read_deals(file(text)) == [100, 200, 300]


@pytest.mark.parametrize("text", ['"4,294,967,296"', "4'294'967'296", "4.294.967.296"])
def test_one_number_in_thousands_is_one_deal(text, file):
    assert read_deals(file(text)) == [4294967296]


@pytest.mark.parametrize("shape", [(-1,), (1, -1)])
@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"fmt": "%f"}, {"header": "deal"}])
def test_what_numpy_saves_is_read_to_the_last_digit(shape, options, tmp_path):
    deals = [0, *DEALS, 2**53 - 1]
    np.savetxt(tmp_path / "deals", np.reshape(deals, shape), **options)
    assert read_deals(tmp_path / "deals") == deals


@pytest.mark.parametrize(
    ("text", "measure"),
    [
        ("steps,win_rate\n1000,0.5\n2000,0.75\n", "win rate"),
        ("My run;\nSteps;Win rate\n2e3;75%\n1000;50,0%\n", "win rate"),
        ("steps\twin rate (%)\n1000\t50\n2000\t75\n", "win rate"),
        ("Wall time,Step,Value\n1.7e9,1000,0.5\n1.8e9,2000,0.75\n", "win rate"),
        ("Step,global_step,win_rate\n0,1000,0.5\n1,2000,0.75\n", "win rate"),
        (
            "rollout/success_rate,time/total_timesteps\n,500\n0.5,1000\n0.75,2000\n",
            "training win rate",
        ),
        (
            "rollout/success_rate,eval/success_rate,timesteps\n0.1,0.5,1000\n0.2,0.75,2000\n",
            "evaluation win rate",
        ),
    ],
)
def test_a_curve_reads_as_loggers_save_it_and_says_what_it_measures(text, measure, file):
    assert read_curves(file(text)) == [(POINTS, measure, None)]


@pytest.mark.parametrize(
    "rows",
    [
        "0,1000,0.5\n7,1000,0.1\n0,2000,0.75\n7,2000,0.2\n",
        "0,1000,0.5\n,2000,0.75\n7,1000,0.1\n,2000,0.2\n",
        "0,1000,0.5\n0,2000,0.75\nseed,steps,win_rate\n7,1000,0.1\n7,2000,0.2\n",
    ],
)
def test_each_seed_of_a_file_is_a_curve(rows, file):
    curves = read_curves(file("seed,steps,win_rate\n" + rows))
    assert [curve.points for curve in curves] == [POINTS, [(1000, 0.1), (2000, 0.2)]]


def test_only_our_own_curves_are_called_validation(tmp_path):
    ours = [CurvePoint(1000, 1.5, 0.5), CurvePoint(2000, 3.0, 0.75)]
    write_curve(tmp_path, ours)
    for source in tmp_path, tmp_path / "curve.csv", ours:
        assert read_curves(source) == [(POINTS, "validation win rate", [1.5, 3.0])]
    assert read_curves(np.array(POINTS)) == [(POINTS, "win rate", None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("steps,win_rate\n1,0.5\n1,0.6\n", "line 3: .* second win rate .* 'seed'"),
        ("steps,win_rate\n1,50\n", "line 2: .* from 0 to 1"),
        ("steps,win_rate\n1,\n", "holds no win rate"),
        ("steps,loss\n1,0.5\n", "expected the columns"),
    ],
)
def test_an_ambiguous_curve_is_refused_with_its_cause(text, cause, file):
    with pytest.raises(InputError, match=cause):
        read_curves(file(text))


UNDER_A_CAP = """
import resource, sys
from pathlib import Path
from speedgaps_agents._io.spreadsheets import read_deals

in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29,) * 2)
for name in sys.argv[1:]:
    try:
        print(read_deals(Path(name)))
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_huge_file_is_read_or_refused_by_name_in_512_mb(tmp_path):
    files = {
        "blank": b"1\n" + b" \n" * 4_000_000 + b"2\n",
        "lines": b"1\n" * (MAX_LINES + 1),
        "wide": b"12," * 10_000_000,
        "large": b"1" * (MAX_BYTES + 1),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    command = [sys.executable, "-c", UNDER_A_CAP, *files]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert printed[0] == "[1, 2]"
    assert printed[1].startswith("lines has more than 2,000,000 lines")
    assert printed[2].startswith("wide, line 1 is longer than 50,000 characters")
    assert printed[3].startswith("large is larger than 64 MB")
