"""A game in progress as bytes. This is a stored format.

A snapshot is a line with its format, a line that names the variant, the state's record, and a
CRC-32 of all that. Format 2 has one more byte after the record: the cards that a features env
placed within `reset`, whose reward is pending. Every other snapshot is written in format 1.
"""

import functools
import zlib
from typing import Any

import numpy as np

from speedgaps_env._jit import Records
from speedgaps_env.errors import InputError, brief
from speedgaps_env.game import Game

_FORMAT_1 = b"speedgaps snapshot 1\n"
_FORMAT_2 = b"speedgaps snapshot 2\n"
_CHECKSUM_SIZE = 4


def take(game: Game, states: Records, pending_cards: int = 0) -> bytes:
    """The snapshot of `(1,)` states."""
    body = _variant_line(game) + states.tobytes()
    if pending_cards:
        body = _FORMAT_2 + body + pending_cards.to_bytes(1, signed=True)
    else:
        body = _FORMAT_1 + body
    return body + _checksum(body)


def restore(game: Game, states: Records, snapshot: Any) -> int:
    """Overwrite `(1,)` states with a sound snapshot of `game`, and return its pending cards."""
    if not isinstance(snapshot, bytes) or not snapshot.startswith((_FORMAT_1, _FORMAT_2)):
        raise InputError(f"expected a snapshot from get_state(), not {brief(snapshot)}")
    body = snapshot[:-_CHECKSUM_SIZE]
    if snapshot[-_CHECKSUM_SIZE:] != _checksum(body):
        raise InputError("the snapshot is corrupt: its checksum does not match")
    variant, newline, rest = body[len(_FORMAT_1) :].partition(b"\n")
    size = states.nbytes + 1 if snapshot.startswith(_FORMAT_2) else states.nbytes
    if variant + newline != _variant_line(game) or len(rest) != size:
        other = variant.decode(errors="replace")
        raise InputError(f"the snapshot is of another variant, {other}; this env plays {game}")
    states.view(np.uint8)[:] = np.frombuffer(rest, np.uint8, states.nbytes)
    return int.from_bytes(rest[states.nbytes :], signed=True)


@functools.cache
def _variant_line(game: Game) -> bytes:
    return f"{game}\n".encode()


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_SIZE, "little")
