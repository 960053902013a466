"""Other programs' deal files as position text."""

import itertools
import json
import textwrap

import pytest

from speedgaps_env import PositionError
from tests.env.klondike.test_notation import DEAL
from tests.env.support import start

PYSOL = """\
Talon: QS 5S 7S 7D 9D QC KH JS 7H KC 5H 9C 5C 4C JD 4H 4D 4S 2C 8D KD AD AS 2S
TD
<7C> KS
<TH> <6H> 8H
<2D> <JC> <6S> 2H
<QD> <JH> <TS> <9H> 8C
<5D> <3S> <9S> <6C> <3C> 6D
<AH> <3D> <8S> <AC> <TC> <3H> QH
"""
SOLVITAIRE = """\
{"tableau piles": [
  ["10D"],
  ["7c", "KS"],
  ["10h", "6h", "8H"],
  ["2d", "Jc", "6s", "2H"],
  ["Qd", "Jh", "10s", "9h", "8C"],
  ["5d", "3s", "9s", "6c", "3c", "6D"],
  ["Ah", "3d", "8s", "Ac", "10c", "3h", "QH"]],
 "stock": ["2S", "AS", "AD", "KD", "8D", "2C", "4S", "4D", "4H", "JD", "4C", "5C",
           "9C", "5H", "KC", "7H", "JS", "KH", "QC", "9D", "7D", "7S", "5S", "QS"]}
"""
SHOOTME = (
    "102071103022122052013134063111113034032083064104094084023093061011081031101062033123"
    "124054074072092121133114073131053091051041112043042044021082132012014024\n"
)
GAPS = '{"sequences": [["2C","","3S"], ["3C","2H",""], ["","3D","2S"], ["3H","AS","2D"]]}'
UNDER_WAY = DEAL.replace("QS 5S 7S ", "").replace(" AD AS 2S", "") + (
    "waste: QS 5S 7S\nfoundations: AD 2S\n"
)
every_format = pytest.mark.parametrize(
    "text", [PYSOL, SOLVITAIRE, SHOOTME], ids=["pysol", "solvitaire", "shootme"]
)


def read(text):
    return start("Klondike-v0", text).position()


def test_the_files_of_other_programs_are_read_as_they_mean_them(cases):
    for case in cases("foreign-deals"):
        assert start(case["env"], case["text"]).position() == case["position"], case["format"]


@every_format
def test_a_deal_reads_the_same_in_every_format_however_it_is_saved(text):
    assert read(text) == DEAL
    assert read(f"My best game\n\n{text}# The end".replace("\n", "\r\n").encode("utf-16")) == DEAL


def test_json_may_be_laid_out_in_any_way_and_number_its_ranks():
    deal = json.loads(SOLVITAIRE.replace("KS", "13S").replace("Ah", "1h"))
    deal |= {"waste": [], "foundation": [[], [], [], []]}
    assert {read(json.dumps(deal, indent=indent, sort_keys=True)) for indent in (None, 2)} == {DEAL}


def test_a_deck_of_digits_may_be_spaced_or_wrapped():
    assert read(textwrap.fill(" ".join(textwrap.wrap(SHOOTME, 3)))) == DEAL


def test_a_game_under_way_keeps_its_waste_and_foundations():
    deal = json.loads(SOLVITAIRE)
    deal |= {"stock": deal["stock"][3:-3], "waste": ["QS", "5S", "7S"]}
    assert read(json.dumps(deal | {"foundations": [["AD"], ["AS", "2S"], [], []]})) == UNDER_WAY
    pysol = PYSOL.replace("QS 5S 7S", "7S 5S QS ==>").replace("AD AS 2S", "<==")
    assert read("Foundations: H-0 C-0 D-A S-2\n" + pysol.replace("\n", "\n: ", 7)) == UNDER_WAY


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (PYSOL, " AS 2S", "", "AS 2S are missing"),
        (PYSOL, "<7C>", "<QS>", "line 3: QS is also on line 1, and 7C is missing"),
        (PYSOL, "TD\n", "", "line 1: a Klondike deal has 7 columns, and this one has 6"),
        (PYSOL, "<TH>", "TH", "line 4: 6H cannot lie face down on a face-up card"),
        (PYSOL, "<7C>", "7C", "line 3: KS cannot lie face up on 7C. .* <7H>"),
        (SOLVITAIRE, '"2S", ', "", "2S is missing"),
        (SOLVITAIRE, "7c", "10d", "line 3: TD is also on line 2, and 7C is missing"),
        (SOLVITAIRE, "7c", "7x", "line 3: '7x' is no card"),
        (SOLVITAIRE, "stock", "reserve", "line 9: .* not 'reserve'"),
        (SOLVITAIRE, "}", ', "stock": []}', "line 10: 'stock' is given twice"),
        (SHOOTME, "024\n", "", "2S is missing"),
        (SHOOTME, "024\n", "102", "line 1: TD is there twice, and 2S is missing"),
        (SHOOTME, "024\n", "025", "line 1: 025 is no card"),
        (SHOOTME, "024\n", "02", "156 digits, three for each card, not 155"),
    ],
    ids=range(14),
)
def test_a_mistake_is_refused_with_its_line_and_card(text, old, new, message):
    with pytest.raises(PositionError, match=message):
        read(text.replace(old, new, 1))


@pytest.mark.parametrize("form", ["{}{}", "Deal 1\n{}\nDeal 2\n{}"], ids=["bare", "titled"])
def test_a_file_of_several_deals_is_refused_whatever_their_formats(form):
    deals = DEAL, PYSOL, SOLVITAIRE, SHOOTME, f"Hard: {SHOOTME}", f"7,{SHOOTME}"
    for first, second in itertools.product(deals, repeat=2):
        with pytest.raises(PositionError, match=r"line \d+: a file holds one deal, not 2"):
            read(form.format(first, second))


@pytest.mark.parametrize("form", ["{}{}", "Board 1\n{}\nBoard 2\n{}"], ids=["bare", "titled"])
def test_a_file_of_several_boards_is_refused_whatever_their_formats(form):
    boards = GAPS + "\n", start("Gaps-v0", GAPS, ranks=3).position()
    for first, second in itertools.product(boards, repeat=2):
        with pytest.raises(PositionError, match=r"line \d+: .* file holds one"):
            start("Gaps-v0", form.format(first, second), ranks=3)


def test_solvitaires_gaps_have_no_shuffle_and_get_the_aces_that_the_game_needs():
    rows = ["2C -- 3S", "3C 2H --", "-- 3D 2S", "3H -- 2D"]
    with_aces = [f"A{suit} {row}" for suit, row in zip("CHSD", rows, strict=True)]
    assert start("Gaps-v0", GAPS, ranks=3).position().splitlines() == [*rows, "shuffles: 0"]
    assert start("SpeedGaps-v0", GAPS, ranks=3).position().splitlines()[:4] == with_aces
    with pytest.raises(PositionError, match="2C is there twice, and 3S is missing"):
        start("Gaps-v0", GAPS.replace("3S", "2C"), ranks=3)
