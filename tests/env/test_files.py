import errno
import gzip
import os
import sys
from pathlib import Path

import pytest

from speedgaps_env import InputError
from speedgaps_env._core.files import cache_folder, check_writable, write_atomically


def test_a_file_is_replaced_and_its_folder_is_made(tmp_path):
    path = tmp_path / "new" / "café.txt"
    for content in b"bytes", "♥\n":
        write_atomically(path, content)
    assert (path.read_bytes(), [*path.parent.iterdir()]) == ("♥\n".encode(), [path])


@pytest.mark.parametrize("name", ["x.jsonl.gz", "X.CSV.GZ"])
@pytest.mark.parametrize("content", ["a\nb\n", [b"a\n", b"b\n"]])
def test_a_name_that_ends_in_gz_is_compressed(tmp_path, name, content):
    write_atomically(tmp_path / name, content)
    assert gzip.decompress((tmp_path / name).read_bytes()) == b"a\nb\n"


@pytest.mark.parametrize("name", ["x.jsonl.bz2", "x.csv.XZ", "x.json.zst", "x.json.zip"])
def test_any_other_compression_is_refused_before_the_work_and_after(tmp_path, name):
    for attempt in check_writable, lambda path: write_atomically(path, "text"):
        with pytest.raises(InputError, match="the only compression is gzip"):
            attempt(tmp_path / name)
    assert not [*tmp_path.iterdir()]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
@pytest.mark.parametrize("name", ["file", "link"])
def test_a_private_file_stays_private(tmp_path, name):
    (tmp_path / "file").touch(0o600)
    (tmp_path / "link").symlink_to("file")
    write_atomically(tmp_path / name, "new")
    assert (tmp_path / "file").read_text() == "new"
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600


def test_a_link_keeps_pointing_at_its_file(tmp_path):
    (tmp_path / "link").symlink_to("file")
    write_atomically(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "file").read_text() == "new"


def test_a_write_that_is_cut_short_leaves_the_earlier_file(tmp_path):
    resource = pytest.importorskip("resource")
    path, limits = tmp_path / "results.json", resource.getrlimit(resource.RLIMIT_FSIZE)
    path.write_text("earlier")
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"results\.json'$"):
            write_atomically(path, bytes(2**21))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (path.read_text(), [*tmp_path.iterdir()]) == ("earlier", [path])


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_full_disk_or_an_interrupt_leaves_the_earlier_file(tmp_path, monkeypatch, error):
    def fail(descriptor):
        raise error

    path = tmp_path / "results.json"
    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        write_atomically(path, "later")
    assert (path.read_text(), [*tmp_path.iterdir()]) == ("earlier", [path])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(pipe, "text")
        assert reader.read() == b"text"
    assert pipe.is_fifo()


@pytest.mark.parametrize("name", ["XDG_CACHE_HOME", "HOME"])
@pytest.mark.parametrize("setting", ["", "relative"])
def test_the_cache_is_never_in_the_working_folder(monkeypatch, name, setting):
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv(name, setting)
    assert cache_folder().is_absolute()


@pytest.mark.skipif(sys.platform != "linux", reason="these are the places on Linux")
@pytest.mark.parametrize(("xdg", "place"), [("", "/home/me/.cache"), ("/scratch", "/scratch")])
def test_the_cache_stays_where_the_first_release_put_it(monkeypatch, xdg, place):
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setenv("XDG_CACHE_HOME", xdg)
    assert cache_folder() == Path(place, "speedgaps")
