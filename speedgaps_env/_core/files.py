"""Where the package keeps what it can rebuild, and how it writes a file safely."""

import contextlib
import errno
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import platformdirs
from boltons.fileutils import atomic_save

from speedgaps_env.errors import InputError

_OTHER_COMPRESSIONS = (".bz2", ".xz", ".lzma", ".zst", ".lz4", ".br", ".7z", ".gzip", ".tgz")
_ZIPPED_TEXT = (".json.zip", ".jsonl.zip", ".csv.zip")  # Any other zip is a model, and is a zip.


def cache_folder() -> Path:
    """The user's cache folder for this package. It may not exist, or not be writable."""
    with contextlib.suppress(RuntimeError):  # There is no home folder.
        folder = platformdirs.user_cache_path("speedgaps", appauthor=False)
        if folder.is_absolute():  # Code is never loaded from the working folder.
            return folder
    return Path(os.devnull)


def write_atomically(path: Path, content: bytes | str | Iterable[bytes]) -> None:
    """Replace `path` whole or not at all, whatever happens to the process or the disk.

    A name that ends in `.gz` is compressed here. A file keeps its mode, and a link keeps pointing
    at it. A pipe, a device or the file that standard output goes to is appended to instead.
    """
    _check_compression(path)
    data = content.encode() if isinstance(content, str) else content
    chunks = [data] if isinstance(data, bytes) else data
    if is_gzip(path):
        chunks = _gzipped(chunks)
    if _is_stream(path):
        with path.open("ab") as stream:
            stream.writelines(chunks)
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with atomic_save(str(target), part_file=draft.name) as file:
                file.writelines(chunks)
        finally:
            draft.unlink(missing_ok=True)  # boltons leaves it if the disk fills at the last flush.
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def check_writable(path: Path) -> None:
    """Try out a file's name and place before the work, and leave no trace."""
    _check_compression(path)
    try:
        if path.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if path.exists() and not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if not _is_stream(path):
            target = path.resolve()
            with scratch_beside(target) as scratch:
                probe = scratch / target.relative_to(scratch.parent)
                probe.parent.mkdir(parents=True, exist_ok=True)
                probe.write_bytes(b"\0")
    except (OSError, ValueError, RuntimeError) as error:  # The last is for a loop of links.
        raise InputError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from None


@contextlib.contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A hidden, temporary folder on the disk that a resolved `path` is, or will be, on."""
    nearest = next(parent for parent in path.parents if parent.exists())
    with tempfile.TemporaryDirectory(prefix=".", dir=nearest) as folder:
        yield Path(folder)


def is_gzip(path: Path) -> bool:
    """Whether `write_atomically` compresses a file of this name."""
    return path.suffix.lower() == ".gz"


def _check_compression(path: Path) -> None:
    """Refuse a name that promises a compression which the file would not have."""
    is_zipped_text = path.name.lower().endswith(_ZIPPED_TEXT)
    if path.suffix.lower() in _OTHER_COMPRESSIONS or is_zipped_text:
        raise InputError(
            f"cannot write {path}: the only compression is gzip, for a name that ends in .gz"
        )


def _gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The header has no date, so equal content gives equal files."""
    compressor = zlib.compressobj(level=9, wbits=16 + zlib.MAX_WBITS)  # 16 asks for gzip's header.
    yield from map(compressor.compress, chunks)
    yield compressor.flush()


def _is_stream(path: Path) -> bool:
    """Whether `path` is something to write into, and not a file to replace."""
    return path.exists() and (not path.is_file() or _is_our_output(path))


def _is_our_output(path: Path) -> bool:
    """Whether `path` is where standard output goes, as /dev/stdout is under a shell's `>>`."""
    with contextlib.suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(1))
    return False
