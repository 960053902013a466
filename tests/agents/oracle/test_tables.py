"""Building, keeping and reading tables."""

import json
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speedgaps_agents.oracle import Oracle, is_cheap, store
from speedgaps_agents.oracle.building import Estimates, Journal, build_table, with_biases
from speedgaps_agents.oracle.transpositions import UNKNOWN
from speedgaps_agents.oracle.value_table import DEAL, Z95, Table
from speedgaps_agents.task import Task
from speedgaps_agents.workers import Workers
from speedgaps_env import LADDER_IDS, InputError
from speedgaps_env.gaps.env import Gaps
from tests.agents.oracle.support import oracle_of, positions, random_table

pytestmark = pytest.mark.usefixtures("cache")

SMALL = Gaps(ranks=3, shuffles=2)
TEXT = random_table(SMALL).to_json()


class Counting(Workers):
    """Runs tasks in this process and notes them, until it is interrupted after `limit`."""

    def __init__(self, limit=None):
        super().__init__()
        self.limit, self.tasks = limit, []

    def map(self, function, tasks):
        for task in tasks:
            if len(self.tasks) == self.limit:
                raise KeyboardInterrupt
            self.tasks.append(task)
            yield function(task)


@pytest.mark.parametrize("env_id", [*LADDER_IDS, "BlueMoon-v0"])
def test_every_id_with_an_oracle_has_a_precise_table_shipped(env_id):
    table = store.find_table(Task(env_id).game)
    assert 0 < Z95 * table.optimum_error <= (0.02 if env_id == "BlueMoon-v0" else 0.001)
    assert (table.samples[:-1] >= 32).all()


def test_blue_moons_stated_error_includes_its_bias():
    oracle = Oracle.for_game(Task("BlueMoon-v0").game)
    assert oracle.table.sampling_margin < 0.004
    assert Z95 * oracle.optimum_error == pytest.approx(0.0186, abs=0.0001)


def test_the_measured_bias_is_what_noise_adds_to_an_optimum():
    exact = store.find_table(Gaps(shuffles=1))
    errors = np.minimum(0.1, (1 - exact.means) / 3)
    bias = with_biases(replace(exact, errors=errors), Workers()).biases[-1]

    deals = exact.game.to_states(positions(exact.game, 200)[0])
    noises = np.random.default_rng(1).normal(0, errors, (50, *errors.shape))
    optima = [
        oracle_of(replace(exact, means=exact.means + noise)).values_of_states(deals).max(1).mean()
        for noise in [0, *noises, *-noises]
    ]
    assert bias > 0.005
    assert bias == pytest.approx(np.mean(optima[1:]) - optima[0], rel=0.25)


def test_fewer_shuffles_reuse_a_table(cache):
    whole, part = Oracle.for_game(Gaps()), Oracle.for_game(Gaps(shuffles=1))
    assert (part.game.shuffles, part.optimum) == (1, whole.table.means[1, DEAL])
    assert not cache.exists()


@pytest.mark.parametrize(("error", "reused"), [(0.001, True), (0.01, False)])
def test_only_precise_rows_of_a_cached_table_are_reused(error, reused):
    table = random_table(SMALL)
    store.save_table(replace(table, errors=table.errors + error), store.cache_path(SMALL))
    assert (store.find_table(replace(SMALL, shuffles=1)) is not None) == reused


def test_a_table_is_built_once_and_then_read_from_the_cache():
    built = Oracle.for_game(SMALL).table
    assert 0 < built.sampling_margin <= store.default_precision(SMALL)
    assert Oracle.for_game(SMALL, Counting(limit=0)).table.to_json() == built.to_json()


def test_a_board_with_no_shuffle_left_needs_no_table(cache):
    for shuffles in 0, 3:
        env = Task(rules={"ranks": 9, "shuffles": shuffles}).make()
        env.reset(options={"deal": 1})
        last_round = env.position().replace("shuffles: 3", "shuffles: 0")
        values = Oracle.for_env(env).action_values(env.reset(options={"position": last_round})[0])
        assert set(values) <= {-np.inf, 0, 1}
    assert Oracle.for_game(Gaps(ranks=13, shuffles=0)).optimum == pytest.approx(0.249, abs=0.015)
    assert not cache.exists()


def test_values_do_not_depend_on_when_the_table_came():
    envs = Task(rules={"ranks": 3, "shuffles": 2}).make_vec(30, observation="cards")
    fresh, oracle = envs.reset(seed=0)[0], Oracle.for_game(SMALL)
    last_round = fresh.copy()
    last_round[:, -1] = 0
    before = oracle.action_values(last_round)
    assert (oracle.action_values(fresh) == oracle_of(oracle.table).action_values(fresh)).all()
    assert (oracle.action_values(last_round) == before).all()


def test_a_quick_build_spares_a_long_ones_batches_and_its_table(cache):
    rough, fine = (build_table(SMALL, precision, Workers()) for precision in (0.05, 0.005))
    store.save_table(rough, path := store.cache_path(SMALL))
    assert list(cache.glob("unfinished-tables/*/1-*"))
    for table in fine, rough:
        store.save_table(table, path)
    assert path.read_text() == fine.to_json()


def test_a_table_does_not_depend_on_the_workers():
    here = build_table(SMALL, 0.01, Workers())
    Journal(SMALL).discard(0.01)
    assert build_table(SMALL, 0.01, Workers(2)).to_json() == here.to_json()


def test_an_interrupted_build_resumes_and_redoes_only_what_is_damaged(cache):
    at_once, resumed = Counting(), Counting()
    whole = Oracle.for_game(SMALL, at_once).table
    store.cache_path(SMALL).unlink()

    with pytest.raises(KeyboardInterrupt):
        store.table_for(SMALL, Counting(limit=5))
    min(cache.glob("unfinished-tables/*/1-*")).write_bytes(b"damaged")

    assert Oracle.for_game(SMALL, resumed).table.to_json() == whole.to_json()
    assert len(resumed.tasks) == len(at_once.tasks) - 4
    assert not list(cache.glob("unfinished-tables/*"))


def test_a_damaged_table_in_the_cache_is_built_again():
    optimum, path = Oracle.for_game(SMALL).optimum, store.cache_path(SMALL)
    text = path.read_text()
    path.write_text(text.replace(str(optimum), "0.5"))
    assert Oracle.for_game(SMALL).optimum == optimum
    assert path.read_text() == text


def test_a_table_under_another_games_name_is_not_used(cache):
    (cache / "tables").mkdir(parents=True)
    store.cache_path(Gaps(ranks=4, shuffles=2)).write_text(TEXT)
    assert store.find_table(Gaps(ranks=4, shuffles=2)) is None


def test_a_cache_that_cannot_be_written_costs_a_message(cache, capsys):
    cache.write_text("a file in place of the folder")
    assert 0 < Oracle.for_game(SMALL).optimum < 1
    assert "could not be kept" in capsys.readouterr().err


def test_two_builds_may_fill_the_cache_at_once():
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda game: Oracle.for_game(game).table, [SMALL, SMALL])
    assert one.to_json() == other.to_json() == store.cache_path(SMALL).read_text()


def test_small_games_and_those_with_a_table_at_hand_are_cheap(cache):
    assert all(map(is_cheap, [Gaps(), Gaps(ranks=7), Gaps(ranks=4, shuffles=9)]))
    assert not any(is_cheap(Task(name).game) for name in ("BlueMoon-v0", "Gaps-v0", "Klondike-v0"))
    eight = Gaps(ranks=8)
    assert not is_cheap(eight)
    (cache / "tables").mkdir(parents=True)
    store.cache_path(eight).write_text(random_table(eight).to_json())
    assert is_cheap(eight)


def test_an_error_includes_that_of_the_classes_reached():
    estimates, won = Estimates(Gaps(ranks=3, shuffles=1)), 14
    estimates.add(0, np.array([[2, won, 50], [2, 2, 50], [2, UNKNOWN, 7]]))
    estimates.add(1, np.array([[won, won, 500_000], [won, 2, 500_000]]))  # The fresh deals.
    assert (estimates.means[0, 2], estimates.means[1, DEAL]) == (0.5, 0.75)
    assert estimates.error(0, 2) == pytest.approx(0.05, rel=0.01)
    assert estimates.error(1, DEAL) == pytest.approx(0.025, rel=0.01)


def test_a_table_survives_its_file():
    assert Table.from_json(TEXT).to_json() == TEXT


def test_a_later_format_is_refused_by_its_number():
    with pytest.raises(InputError, match="format is 3"):
        Table.from_json(TEXT.replace('"format": 2', '"format": 3'))


@given(st.integers(0, len(TEXT)), st.integers(0, 20), st.binary(max_size=4))
def test_a_changed_file_is_refused_or_means_the_same(start, length, new):
    data = TEXT.encode()
    with suppress(InputError):
        assert Table.from_json(data[:start] + new + data[start + length :]).to_json() == TEXT


anything = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("ranks"), inner),
    max_leaves=4,
)


@settings(max_examples=40)
@given(st.sampled_from([*json.loads(TEXT)][:-1]), anything)
def test_nonsense_with_a_good_checksum_is_refused_or_harmless(name, value):
    content = json.loads(TEXT) | {name: value}
    del content["crc32"]
    content["crc32"] = zlib.crc32(json.dumps(content).encode())
    with suppress(InputError):
        assert (Table.from_json(json.dumps(content)).means == random_table(SMALL).means).all()
