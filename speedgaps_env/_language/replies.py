r"""Which move a language model's reply gives.

A reply must end with its move, in `<answer>` tags or in `\boxed{}`, or be nothing but the move.
White space, punctuation, markup and special tokens may follow. Every other reply is unreadable.

The rule knows no model's reasoning marks. A draft is followed by more words, or by a tag that
closes the reasoning, and neither may follow an answer. Reading takes linear time.
"""

import re
from collections.abc import Collection

from speedgaps_env.cards import RANKS, card_of, name_of, read_card
from speedgaps_env.errors import InputError

MAX_REPLY = 2**20
"""In characters."""

# A real move here would be the answer of a model that only repeats its prompt.
HOW_TO_ANSWER = "End your reply with one move, as <answer>MOVE</answer>, and write nothing after it"

_FLAGS = re.VERBOSE | re.IGNORECASE | re.ASCII

# Where the answer is.

_IN_BRACES = r"[^{}]*+"
for _ in range(4):  # A bound on the nesting bounds how often a character is scanned.
    _IN_BRACES = rf"(?:[^{{}}]++|\{{{_IN_BRACES}\}})*+"

_ANSWER = re.compile(
    rf"""<answer> (?P<tagged>(?:[^<]++|(?!</?answer>)<)*+) </answer>
       | \\boxed\ ?\{{ (?P<boxed>{_IN_BRACES}) \}}
       | <answer> | \\boxed  # One that is begun and never closed.
    """,
    _FLAGS,
)
# A special token is known by its shape. It has no slash, so `</think>` and `[/THINK]` are none.
_ENDING = re.compile(
    r"""(?: <[^\s<>/]{1,60}> | <\|[^<>/]{1,60}\|>  # <eos>, <|im_end|>, <|end of turn|>
          | \[[A-Z_]{1,60}\] | \[\|\w{1,60}\|\]    # [EOS], [|endofturn|]
          | [\W_]
        )*+""",
    re.VERBOSE,
)

# Markup.

_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufe0e\ufe0f\ufeff"))
_TYPOGRAPHY = _FULL_WIDTH | _INVISIBLE | {ord("’"): ord("'")}

_HTML = "b|i|u|s|em|strong|mark|code|tt|pre|p|br|hr|div|span|center|blockquote|li|ul|ol|h[1-6]"
_MARKUP = [
    (re.compile(pattern, _FLAGS), plain)
    for pattern, plain in [
        (r"\ ?\\(?:(c)lub|(d)iamond|(h)eart|(s)pade)suit", r"\1\2\3\4"),
        (r"\\(?:to|(?:long)?rightarrow|gt|textgreater)(?![a-z])", ">"),
        (r"&gt; | [-=]{1,2}> | [→⇒⟶➔➜➡]", ">"),
        (rf"</?(?:{_HTML}|answer)\ ?/?> | &nbsp; | \\\ ", " "),
        (r"\\(?:begin|end|color|textcolor)\{[a-z*]{1,20}\}", ""),
        (r"\\[a-z]{1,20} | \\[^a-z0-9] | [{}$`*\"“”«»]", ""),
    ]
]

# How a move may be spelt, once the markup is gone.

_RANK_WORDS = "ace two three four five six seven eight nine ten jack queen king"
_RANKS = dict(zip(_RANK_WORDS.split(), RANKS, strict=True))
_PLACES = {"foundation": "F", "column": "T", "tableau": "T", "pile": "T", "row": "R"}
_SUIT_SYMBOL = "[♣♦♥♠♧♢♡♤]"
_CARD = rf"""(?:
    (?:\d\d?|[atjqk]|{"|".join(_RANKS)}) \ of\ (?:club|diamond|heart|spade)s?
  | (?:\d\d?|[atjqk]) (?:[cdhs]|\ ?{_SUIT_SYMBOL})
  | {_SUIT_SYMBOL} (?:10|[2-9atjqk])
  | \d\d?[a-z]  # No card, but meant as one.
)"""
_TO = r"\ ? (?:>|to|onto|into|on) \ ? (?:(?:the|its|a)\ )?"
_BESIDE = r"(?:after|behind|beside|next\ to|(?:to\ the\ )?right\ of)"
_SPELLING = rf"""(?<![a-z0-9]) (?:
    (?P<word>draw|recycle|shuffle|redeal) (?:\ (?:a|the|three|cards?|from|stock)\b){{0,6}}
  | (?P<source>{_CARD} | (?:t\d|w|f[cdhs])(?=\ ?>))
    (?:\ ?from\ (?:the\ )?[a-z]{{1,10}}(?:\ ?\d)?)?
    (?:
        {_TO} (?P<place>{"|".join(_PLACES)})s? (?:\ ?[tr]?(?P<number>\d\d?))?
      | (?:\ ?>\ ? | {_TO}(?=[trg]\d|f\b)) (?P<code>[a-z]\d{{1,3}}|[a-z0-9]{{1,2}})
      | (?:{_TO} gap)? (?:\ ?{_BESIDE}\ ?(?:the\ )?{_CARD})?
    )
) (?![a-z0-9])"""
_MOVE = re.compile(_SPELLING, _FLAGS)
_LEADING_MOVE = re.compile(rf"(?u:(?:(?!{_SUIT_SYMBOL})[\W_])*+) (?:the\ )? {_SPELLING}", _FLAGS)
_ALSO_WORDS = {"as", "As", "ah", "Ah", "ad", "Ad"}
_ALTERNATIVE = re.compile(r"\bor\b", _FLAGS)
_PLACE = re.compile(rf"\b(?:[tr]?\d\d?|f|{'|'.join(_PLACES)})\b", _FLAGS)
_DENIAL = re.compile(rf"(?:n't|\b(?:not|never|avoid|except|but|{_BESIDE}))\b", _FLAGS)


class UnreadableError(InputError):
    """A reply that does not end with one move. The message tells the model the rule."""

    def __str__(self) -> str:
        return f"{self.args[0]}. {HOW_TO_ANSWER}"


def read_reply(reply: str, legal: Collection[str]) -> str:
    """The move that a reply gives, in the games' notation, whether it is in `legal` or not."""
    if len(reply) > MAX_REPLY:
        raise UnreadableError(f"it is longer than {MAX_REPLY:,} characters")
    text = reply.translate(_TYPOGRAPHY)
    answers = list(_ANSWER.finditer(text))
    if not answers:
        plain = _without_markup(text)
        move = _LEADING_MOVE.match(plain)
        if not move or not _is_ending(plain[move.end() :]):
            raise UnreadableError("it gives no answer")
        return _notation(move, legal)

    last = answers[-1]
    if last.lastgroup is None:
        raise UnreadableError("its answer is not closed")
    if not _is_ending(_without_markup(text[last.end() :])):
        raise UnreadableError("it goes on after its answer")
    return _only_move(_without_markup(last[last.lastgroup]), legal)


def _without_markup(text: str) -> str:
    """`text` on one line, without its Markdown, LaTeX and HTML."""
    for pattern, plain in _MARKUP:
        text = pattern.sub(plain, text)
    return " ".join(text.split())


def _is_ending(plain: str) -> bool:
    """Whether it may follow an answer. `<4S>` has the shape of a special token, but is a move."""
    return bool(_ENDING.fullmatch(plain)) and not _MOVE.search(plain)


def _only_move(answer: str, legal: Collection[str]) -> str:
    """The one move that the inside of a tag or a box names, in whatever words."""
    moves = list(_MOVE.finditer(answer))
    if " " in answer:
        moves = [move for move in moves if move[0] not in _ALSO_WORDS]
    if not moves or _DENIAL.search(answer, 0, moves[0].start()):
        raise UnreadableError("its answer is no move")
    name, *others = {_notation(move, legal) for move in moves}
    has_second_place = ">" in name and _PLACE.search(answer, moves[-1].end())  # 7H>T3, T4
    if others or has_second_place or _ALTERNATIVE.search(answer):
        raise UnreadableError("it names more than one move")
    return name


def _notation(move: re.Match[str], legal: Collection[str]) -> str:
    """A spelling as the games write moves: `3H`, `7H>T3` or `draw`. It need not be legal."""
    if move["word"]:
        return move["word"].lower()
    source = _source_name(move["source"].lower())
    if move["code"]:
        return f"{source}>{move['code'].upper()}"
    if move["place"] and source not in legal:  # A card that is a whole move has only one place.
        return f"{source}>{_PLACES[move['place'].lower()]}{move['number'] or ''}"
    return source


def _source_name(spelling: str) -> str:
    """The name of a card or a pile. It is ASCII, since it may go into the next prompt."""
    rank, of, suit = spelling.partition(" of ")
    word = _RANKS.get(rank, rank) + suit[0] if of else spelling.replace(" ", "")
    if card := read_card(word):
        return name_of(card_of(*card))
    return word.upper().encode("ascii", "replace").decode()
