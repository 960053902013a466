"""The JSON files that we store, each with the version number of its format."""

import contextlib
import json
import platform
from collections.abc import Collection, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from speedgaps_env import __version__
from speedgaps_env._core.files import write_atomically
from speedgaps_env.errors import InputError, brief

T = TypeVar("T")
_LIBRARIES = "gymnasium", "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib"


def encode_document(version: int, content: dict[str, Any]) -> bytes:
    return json.dumps({"format": version, **content}, indent=2).encode() + b"\n"


def write_document(path: Path, version: int, content: dict[str, Any]) -> None:
    write_atomically(path, encode_document(version, content))


def parse_document(
    text: str | bytes, schema: type[T], formats: Collection[int], source: Path | str
) -> T:
    """A document of one of `formats`, as the Struct or dataclass `schema`.

    Keys that `schema` lacks are passed over, and a field that only some formats have needs a
    default. A field named `format` gets that number.
    """
    try:
        content = json.loads(text)  # Unlike msgspec, it reads all that `json.dumps` writes.
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is damaged: it is not JSON ({error})") from None
    match content:
        case {"format": int(found)} if found in formats:
            with checking(source):
                return msgspec.convert(content, schema)
        case {"format": found}:
            raise InputError(
                f"a newer speedgaps may have written {source}: its format is {brief(found)}, "
                f"and this release reads {' and '.join(map(str, formats))}"
            )
    raise InputError(f"{source} was not written by speedgaps: it has no format number")


def read_document(path: Path, schema: type[T], formats: Collection[int]) -> T:
    if not path.is_file():
        raise InputError(f"{path} is missing")
    return parse_document(path.read_bytes(), schema, formats, path)


@contextlib.contextmanager
def checking(source: Path | str) -> Iterator[None]:
    """Name `source` in any complaint about a value that came from it."""
    try:
        yield
    except (msgspec.ValidationError, ValueError) as error:
        raise InputError(f"{source} is damaged: {error}") from None


def versions() -> dict[str, str]:
    """What a result depends on, as far as it is installed."""
    found = {"speedgaps": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        if distribution := next(iter(metadata.distributions(name=name)), None):
            found[name] = distribution.version
    return found
