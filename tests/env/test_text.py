"""Both games read position text as people save it, and no text gets past them unsound."""

import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speedgaps_env import InputError, PositionError
from speedgaps_env._core.text import decode
from tests.env.support import any_rules, both_games, make, midgame, play_randomly, start
from tests.reference import model_of


def as_csv(text, separator=",", quote=""):
    rows = [row.replace(":", "").split() for row in text.splitlines()]
    padded = [row + [""] * (max(map(len, rows)) - len(row)) for row in rows]
    cells = [[quote + cell.replace("--", "") + quote for cell in row] for row in padded]
    return "".join(separator.join(row) + "\n" for row in cells)


def each_card(change):
    return lambda text: re.sub(r"\b([A2-9TJQK])([CDHS])\b", lambda m: change(m[1], m[2]), text)


SYMBOLS = dict(zip("CDHS", "♣♦♥♠", strict=True))
FORMS = {
    "lower case": str.lower,
    "upper case": str.upper,
    "10 for T": each_card(lambda rank, suit: rank.replace("T", "10") + suit),
    "suit symbols": each_card(lambda rank, suit: rank + SYMBOLS[suit]),
    "emoji first": each_card(lambda rank, suit: SYMBOLS[suit] + "\ufe0f" + rank.replace("T", "10")),
    "colour codes": each_card(lambda rank, suit: f"\x1b[1;31m{rank}{suit}\x1b[0m"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "indented, blank lines": lambda text: "\n  \n" + text.replace("\n", " \n\n\t"),
    "comments": lambda text: "# AC 2C\n" + text.replace("\n", " # 3H, 4H\n"),
    "title": lambda text: f"Zoë's game, deal 12: start with 3H\n=====\n{text}",
    "title like a named line": lambda text: f"Shuffle puzzle\nRecord attempt\n2C vs 3H\n{text}",
    "code fence": lambda text: f"```text\n{text}```",
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CSV": as_csv,
    "semicolons": lambda text: "sep=;\n" + as_csv(text, ";"),
    "TSV": lambda text: as_csv(text, "\t"),
    "quoted": lambda text: as_csv(text, ", ", '"'),
    "spreadsheet": lambda text: "Puzzle,,\n,,\n" + as_csv(text).replace("\n", ",,\n,,,\n"),
    "NUL padding": lambda text: text.encode().ljust(4096, b"\0"),
    "cp1252": lambda text: f"Zoë\n{text}".replace("--", "–").encode("cp1252"),
    **{
        encoding: lambda text, encoding=encoding: text.encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("env_id", ["SpeedGaps-v0", "Gaps-v0", "Klondike3-v0"])
def test_a_position_is_read_as_people_save_it(env_id, form):
    for steps in 0, 20, 60:
        position = midgame(env_id, steps=steps).position()
        assert start(env_id, FORMS[form](position)).position() == position


MARKED = "utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"


def assert_decodes_from_every_encoding(text):
    files = [("\ufeff" + text).encode(encoding) for encoding in MARKED]
    files.append(text.encode())
    with suppress(UnicodeEncodeError):  # Windows-1252 has no suit symbols.
        files.append(text.encode("cp1252"))
    if text.isascii():  # Any other text in UTF-16 needs its mark.
        files += [text.encode("utf-16-le"), text.encode("utf-16-be")]
    assert [decode(file) for file in files] == [text] * len(files)


@pytest.mark.parametrize("env_id", ["SpeedGaps-v0", "Klondike3-v0"])
def test_every_form_comes_through_every_encoding(env_id):
    position = midgame(env_id).position()
    typeset = re.sub('"(.*?)"', r"“\1”", as_csv(position, quote='"')), position.replace("--", "—")
    for text in *typeset, *(form(position) for form in FORMS.values()):
        if isinstance(text, str):
            assert_decodes_from_every_encoding(text.removeprefix("\ufeff"))


@pytest.mark.parametrize("text", ["1,2,3", "7\r\n8\r\n", "0 – 9", "“7”, 8", "A♠ 2♥", "Zoë\n1"])
def test_a_few_characters_come_through_every_encoding(text):
    assert_decodes_from_every_encoding(text)


@both_games
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_suit_symbols_in_utf_16_without_a_mark_are_refused_and_not_misread(env_id, encoding):
    with pytest.raises(PositionError):
        start(env_id, FORMS["suit symbols"](midgame(env_id).position()).encode(encoding))


@both_games
@pytest.mark.parametrize("unit", ["x\n", ",", "AC ", "T1:", "\t\n", "ﷺ", "\x1b[1"])
def test_the_longest_text_allowed_gets_a_short_refusal(env_id, unit):
    row = unit * (16_000 // len(unit.encode())) + "AC\n"
    with pytest.raises(PositionError) as caught:
        start(env_id, row * 4)
    assert len(str(caught.value)) < 400


SCRAPS = [*" ,;\t\n#|:-\0", "--", "AC", "2H", "KS", "10", "T1:", "stock", "shuffles", "passes: 0"]
edits = st.tuples(st.floats(0, 1), st.integers(0, 4), st.sampled_from(SCRAPS) | st.text(max_size=2))


@settings(max_examples=200)
@given(any_rules, st.integers(0, 60), st.booleans(), st.lists(edits, min_size=1, max_size=3))
def test_edited_text_is_refused_or_gives_a_sound_game(rules, steps, csv, edits):
    env = midgame(**rules, steps=steps, observation="cards")
    text, before = as_csv(env.position()) if csv else env.position(), env.get_state()
    for share, length, scrap in edits:
        at = int(share * len(text))
        text = text[:at] + scrap + text[at + length :]
    try:
        observation, _ = env.reset(options={"position": text})
    except PositionError:
        assert env.get_state() == before
    else:
        model = model_of(env.game, env.state)
        assert model.has_every_card_once()
        assert observation.tolist() == model.cards_observation()
        assert all(step[0] in env.observation_space for step in play_randomly(env, 10))


@both_games
@given(st.binary() | st.text() | st.lists(st.sampled_from(SCRAPS)).map("".join))
def test_noise_is_refused(env_id, text):
    with pytest.raises(PositionError):
        make(env_id).reset(options={"position": text})


@both_games
@given(st.text() | st.from_regex(r"[A-Z0-9]{1,3} ?(-?> ?[FRGTW][0-9]?)?", fullmatch=True))
def test_any_name_of_a_move_gives_an_action_or_a_clear_error(env_id, text):
    env = midgame(env_id)
    try:
        assert env.parse_action(text) in env.action_space
    except InputError as error:
        assert len(str(error)) < 200
