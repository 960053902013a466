"""Each example makes its envs with `on_illegal="raise"`, so an illegal move would fail it."""

import re
import sys

import pytest

from tests.heavy.support import ROOT, run

EXAMPLES = ROOT / "examples"
RUNS = [
    ("sb3_plain.py --steps 1 --games 50", r"50 test deals(?s:.*)\nPPO +[\d.]+%"),
    ("sb3_plain.py --algo A2C --steps 400 --games 50", r"\nA2C +[\d.]+%"),
    ("sb3_plain.py --algo DQN --steps 400 --games 50", r"\nDQN +[\d.]+%"),
    ("cleanrl_ppo.py --total-timesteps 1 --num-envs 32 --test-games 20", r"\ntrained +[\d.]+%"),
    ("maskable_ppo.py --steps 8192 --games 50", r"maskable_ppo.zip won [\d.]+% of 50 games"),
    ("torchrl_ppo.py --env-id SpeedGaps-v0 --steps 8192", r"(won [\d.]+% of \d+ games\n){2}"),
    ("tree_search.py --games 2 --simulations 20", r"won [\d.]+% of 2 games"),
    ("tree_search.py --env-id KlondikeOnePass-v0 --games 1 --simulations 5", r"% of 1 games"),
    ("critic.py --steps 5120", r"after 5,120 steps the critic is off by 0\.\d+"),
]


@pytest.mark.parametrize(("command", "printed"), RUNS, ids=[command for command, _ in RUNS])
def test_an_example_runs(command, printed, tmp_path):
    script, *arguments = command.split()
    assert re.search(printed, run(sys.executable, EXAMPLES / script, *arguments, cwd=tmp_path))


def test_every_example_is_run_and_would_notice_an_illegal_move():
    tested = {command.split()[0] for command, _ in RUNS} | {"rllib_ppo.py"}  # In isolated/.
    in_jax = {"jax_mctx.py", "jax_ppo.py"}  # In jax/.
    assert tested | in_jax == {path.name for path in EXAMPLES.glob("*.py")}
    for name in tested - {"sb3_plain.py"}:  # Its id has no illegal move.
        assert re.search(r'on_illegal(=|": )"raise"', (EXAMPLES / name).read_text())
