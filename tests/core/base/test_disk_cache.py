"""The folders that keep compiled code: private, bounded, and safe to share."""

import concurrent.futures
import os
from unittest import mock

import pytest

from gluonish._core.base.disk_cache import DiskCache

BLOCK = 4096
LIMIT = 64 * BLOCK


def keys(tmp_path):
    return {entry.stem for entry in (tmp_path / "cache" / "things").glob("*.gluonish")}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GLUONISH_CACHE", str(tmp_path / "cache"))
    made = DiskCache("things", limit=LIMIT)
    made.store("key", b"contents")
    assert made.load("key") == b"contents"
    return made


@pytest.mark.parametrize("path", ["cache", "cache/things", "cache/things/key.gluonish"])
@pytest.mark.parametrize("bit", [0o020, 0o002])
def test_what_others_can_write_to_is_not_used(cache, tmp_path, path, bit):
    assert not (tmp_path / path).stat().st_mode & 0o077
    (tmp_path / path).chmod(0o700 | bit)
    assert cache.load("key") is None
    assert ("other users can write" in cache.describe()) == (not path.endswith("gluonish"))


def test_another_user_s_cache_is_not_used(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    cache.store("other", b"")
    assert cache.load("key") is None
    assert keys(tmp_path) == {"key"}


def test_a_cache_that_cannot_be_written_is_still_read(cache, tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError("read-only file system")

    monkeypatch.setattr(os, "replace", refuse)
    cache.store("other", b"more")
    assert (cache.load("key"), cache.load("other")) == (b"contents", None)
    assert keys(tmp_path) == {"key"}


@pytest.mark.parametrize("setting", ["off", "/dev/null/cache"])
def test_no_cache_at_all(cache, monkeypatch, setting):
    monkeypatch.setenv("GLUONISH_CACHE", setting)
    cache.store("key", b"contents")
    assert cache.load("key") is None
    assert cache.describe().startswith("not used")


def test_the_least_recently_used_make_room_and_other_files_stay(cache, tmp_path):
    folder = tmp_path / "cache" / "things"
    (folder / "notes.txt").write_bytes(bytes(2 * LIMIT))
    with mock.patch.object(os, "listdir", wraps=os.listdir) as listing:
        for i in range(200):
            cache.store(str(i), b"small")
            os.utime(folder / f"{i}.gluonish", (i, i))
            assert cache.load("key") == b"contents"
            assert len(keys(tmp_path)) * BLOCK <= LIMIT
    assert listing.call_count < 30
    assert {"key", *map(str, range(150, 200))} <= keys(tmp_path)
    assert (folder / "notes.txt").exists()


def test_what_would_not_fit_evicts_nothing(cache, tmp_path):
    cache.store("large", bytes(LIMIT))
    assert keys(tmp_path) == {"key"}


def test_writers_that_prune_at_once_leave_only_whole_entries(cache):
    def churn(seed):
        own, found = DiskCache("things", LIMIT), 0
        for i in range(200):
            size = (seed + i) % 40
            own.store(str(size), bytes([size]) * size * 500)
            contents = own.load(str(size))
            assert contents in (None, bytes([size]) * size * 500)
            found += contents is not None
        return found

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(churn, range(0, 40, 10)))


def test_a_size_must_be_a_number(monkeypatch):
    monkeypatch.setenv("GLUONISH_CACHE_MB", "2G")
    with pytest.raises(ValueError, match="GLUONISH_CACHE_MB"):
        DiskCache("things", LIMIT, setting="GLUONISH_CACHE_MB")
