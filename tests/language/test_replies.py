"""A reply must end with its move, in a tag or a box, or be nothing but the move."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speedgaps_env._language.replies import MAX_REPLY, UnreadableError, read_reply

LEGAL = "3H", "4S", "TC", "2C>R1", "7H>T3", "AS>F", "draw"
ANSWERS = [
    "{}",
    "**{}**",
    "<answer>{}</answer>",
    "<answer>\n  {}\n</answer>",
    "<answer>\\boxed{{{}}}</answer>",
    "\\boxed{{<answer>{}</answer>}}",
    "$\\boxed{{\\text{{\\textbf{{{}}}}}}}$",
    "\\boxed{{\\text{{{0}}}}}\n<answer>{0}</answer>",
    "I am to write <answer>MOVE</answer>. <answer>{}</answer>",
    "I am to use <answer> or \\boxed{{. <answer>{}</answer>",
    "<answer>5D</answer> No, wait. \\boxed{{{}}}",
    "It makes room for **5D**. 我选择<answer>{}</answer>",
]
ENDINGS = [
    *[
        "",
        " \n",
        ".",
        "。",
        "!**",
        "`\n```",
        "$$",
        "\\]",
        "\\end{aligned}",
        "</b></p>",
        " ✅",
        '"}',
    ],
    *["</s>", "<eos><pad>", "<|im_end|>\n", "<｜end▁of▁sentence｜>", "<turn|>", "<seed:eos>"],
    *["[EOS]", "[|endofturn|]", "<SPECIAL_12>", ".<|a token of tomorrow|>"],
]
REASONING = [
    ("<think>", "</think>"),
    ("", "</think>"),  # The chat template opened it.
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<scratch_pad>", "</scratch_pad>"),
]


def read(reply):
    try:
        return read_reply(reply, LEGAL)
    except UnreadableError:
        return None


@pytest.mark.parametrize("form", ANSWERS)
def test_a_move_is_read_in_any_case_and_before_any_ending(form):
    for move in LEGAL:
        reply = form.format(move)
        assert [read(reply.lower()), read(reply.upper())] == [move, move]
        assert [ending for ending in ENDINGS if read(reply + ending) != move] == []


@pytest.mark.parametrize(
    ("spelling", "move"),
    [
        ("10c", "TC"),
        ("10♣️", "TC"),
        ("♥3", "3H"),
        ("３Ｈ", "3H"),
        ("3\u200bH", "3H"),
        ("the three of hearts", "3H"),
        ("3 \\heartsuit", "3H"),
        ("3H to the gap after 2H", "3H"),
        ("3H next to 2H", "3H"),
        ("3H to row 2", "3H"),
        ("2C to row 1", "2C>R1"),
        ("7h -> t3", "7H>T3"),
        ("7H → T3", "7H>T3"),
        ("7H&gt;T3", "7H>T3"),
        ("7H \\rightarrow T3", "7H>T3"),
        ("7H\\ \\text{to}\\ T3", "7H>T3"),
        ("**7H** to **T3**", "7H>T3"),
        ("7H from T1 to column 3", "7H>T3"),
        ("AS to the foundation", "AS>F"),
        ("draw a card", "draw"),
        ("W>F", "W>F"),
        ("7H>T33", "7H>T33"),
        ("3H>G2", "3H>G2"),
        ("ah", "AH"),
        ("9Z", "9Z"),
    ],
)
def test_a_move_may_be_spelt_in_other_ways(spelling, move):
    assert read(spelling) == read(f"\\boxed{{{spelling}}}") == move
    assert read(f"3H <answer>Move {spelling.replace('ah', 'AH')}, as I said</answer>") == move


@pytest.mark.parametrize(("opening", "closing"), REASONING)
@pytest.mark.parametrize("draft", ["<answer>3H</answer>", "\\boxed{3H}", "3H"])
def test_a_draft_in_any_models_reasoning_is_not_played(opening, closing, draft):
    reasoning = f"{opening}{draft}{closing}"
    assert read(reasoning) is None
    assert read(f"{reasoning}I play 4S.") is None
    assert read(f"{reasoning}4S") is None
    assert read(f"{opening}{draft} But then the") is None
    assert read(f"{reasoning}<answer>4S</answer>") == "4S"


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ("", "gives no answer"),
        ("The best move is 4S. It makes room for **3H**.", "gives no answer"),
        ("Answer: 4S", "gives no answer"),
        ("<think>4S", "gives no answer"),
        ("3H, 4S", "gives no answer"),
        ("4S loses.", "gives no answer"),
        ("<answer>3H</answer> That is all.", "goes on after its answer"),
        ("<answer>3H</answer> 不对", "goes on after its answer"),
        ("<answer>3H</answer> \\text{no}", "goes on after its answer"),
        ("<answer>3H</answer> <4S>", "goes on after its answer"),
        ("<answer>3H</answer> [DRAW]", "goes on after its answer"),
        ("<answer>3H</answer><|channel>4S", "goes on after its answer"),
        ("<answer>3H", "is not closed"),
        ("\\boxed{3H", "is not closed"),
        ("<answer>3H</answer> <answer>", "is not closed"),
        ("<answer>3H</answer> $\\boxed{", "is not closed"),
        ("<answer></answer>", "is no move"),
        ("<answer>3H</answer> <answer>MOVE</answer>", "is no move"),
        ("<answer>not 3H</answer>", "is no move"),
        ("<answer>the gap after 3H</answer>", "is no move"),
        ("<answer>3H or 4S</answer>", "more than one move"),
        ("<answer>3H or the four</answer>", "more than one move"),
        ("<answer>7H>T3 or T4</answer>", "more than one move"),
        ("<answer>7H>T3/F</answer>", "more than one move"),
        ("<answer>2C to row 1, 2</answer>", "more than one move"),
        ("<answer>AS\n4S</answer>", "more than one move"),
        ("<answer>3H or \\boxed{4S}</answer>", "more than one move"),
        ("\\boxed{3H, <answer>4S</answer>}", "more than one move"),
        ("3H".rjust(MAX_REPLY + 1), "longer than 1,048,576 characters"),
    ],
    ids=lambda text: text[:40],
)
def test_every_other_reply_is_unreadable_and_is_told_the_rule(reply, problem):
    with pytest.raises(UnreadableError, match=f"{problem}. End your reply with one move, as <ans"):
        read_reply(reply, LEGAL)


PIECES = "<answer> </answer> \\boxed{ { } ** \\ <think> </think> > -> : . ? , \n I play not to of"
noise = st.lists(
    st.sampled_from([*PIECES.split(" "), " ", *LEGAL, "10", "♥", "hearts", "row"])
    | st.text(st.characters(), max_size=4),
    max_size=25,
).map("".join)


@settings(max_examples=150)
@given(noise, st.sampled_from(LEGAL))
def test_any_text_gives_a_plain_name_or_none_and_changes_no_answer_after_it(text, move):
    assert re.fullmatch(r"[a-zA-Z0-9>?]{1,8}", read(text) or "none")
    assert read(f"{text}<answer>{move}</answer>") == move


@pytest.mark.parametrize("piece", ["<answer>", "\\boxed{", "\\boxed{{}", "*", " ", "3H ", "<", "["])
def test_a_long_reply_is_read_whatever_it_repeats(piece):
    """A reader that took quadratic time would need minutes for these."""
    filler = piece * (MAX_REPLY // 16 // len(piece))
    assert read(f"{filler}<answer>4S</answer>") == "4S"
    assert read(f"<answer>4S</answer>{filler}?no") is None
    assert read(f"<answer>{filler}</answer>") in ("3H", None)
    assert read(f"{filler}?no") is None
