"""What the slots and features of Klondike mean. tests/playthroughs only keeps them fixed."""

from tests.env.support import features_of, legal_moves, play, start

TABLE = """
    T1: 8S | 9H
    T2: QD 9C | TS 9D 8C
    T3: JH
    T4: KD 7C 7S | TC
    T5:
    T6: 8H JC | KS QH
    T7: TD | KC
    stock: 8D JS QC TH
    waste: 9S JD QS KH
    foundations: 6C 7D 7H 6S
"""
SPLIT = """
    T1: KS QH JS TH 9S 8H 7S
    T2: KH QS JH TS 9H 8C
    T3: KC QD JC TD 9C 8D
    T4: KD QC JD TC 9D
    T5: 7D 7C 6D | 8S
    T6:
    T7:
    foundations: 6C 5D 7H 6S
"""


def slots_of(position, env_id="Klondike-v0", **rules):
    return features_of(start(env_id, position, **rules))[0]


def test_the_draw_comes_first_and_then_the_deepest_dig():
    slots = slots_of(TABLE)
    assert [*slots] == ["draw", "TC>T3", "KH>T5", "TS>T3", "KS>T5", "9H>T4"]
    assert [slot["best_dig"] for slot in slots.values()] == [-1, 1, -1, -1, -1, -1]
    assert [slot["dig_depth"] * 8 for slot in slots.values()] == [0, 3, 3, 2, 2, 1]


def test_a_dig_may_lead_over_cards_of_the_talon():
    """KH takes QS, which takes JD, which takes the TC that lies on three face-down cards."""
    slots = slots_of(TABLE)
    assert (slots["TC>T3"]["uncovers"], slots["TC>T3"]["dig_moves"]) == (1, 0)
    assert (slots["KH>T5"]["uncovers"], slots["KH>T5"]["dig_moves"]) == (0, 3 / 4)


def test_moves_that_only_shuffle_cards_about_get_no_slot():
    env = start("Klondike-v0", TABLE)
    idle = {"8C>T1", "9D>T4", "QH>T7", "7D>T2", "7H>T2"}
    assert idle <= legal_moves(env) - features_of(env)[0].keys()


def test_a_run_is_split_only_to_free_a_card_for_its_foundation():
    env = start("Klondike-v0", SPLIT)
    assert {"7S>T3", "8C>T4", "KS>T6"} <= legal_moves(env)
    assert features_of(env)[0].keys() == {"8S>T4", "7S>T3", "7S>F"}


def test_a_safe_lift_is_the_only_move():
    position = TABLE.replace("KD 7C 7S | TC", "KD TC 7S | 7C")
    assert [*slots_of(position)] == ["7C>F"]


def test_a_safe_lift_from_the_waste_is_a_choice_when_it_shifts_the_next_pass():
    position = TABLE.replace("KD 7C", "KD").replace("QS KH", "QS KH 7C")
    assert [*slots_of(position)] == ["7C>F"]
    slots = slots_of(position, "Klondike3-v0")
    assert [*slots][:2] == ["draw", "7C>F"]
    assert slots["7C>F"]["safe"] == 1


def test_the_draw_gives_way_after_two_idle_trips_round_the_talon():
    env = start("Klondike-v0", TABLE)
    play(env, "draw " * 17)
    assert "draw" in features_of(env)[0]
    play(env, "draw")
    assert "draw" not in features_of(env)[0]


def test_the_draw_is_described_by_the_best_known_card_that_it_can_reach():
    unseen, seen = (
        features_of(start("Klondike-v0", TABLE + more)) for more in ("", "stock_seen: yes")
    )
    assert (unseen[0]["draw"]["lift"], unseen[1]["stock_unseen"]) == (-1, 1)
    assert seen[1]["stock_unseen"] == -1
    assert seen[1]["talon_moves"] > unseen[1]["talon_moves"]
    assert seen[0]["draw"]["from_talon"] == 1
