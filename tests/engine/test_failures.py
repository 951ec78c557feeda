"""Failing writes, damaged shards, and readers beside a writer."""

import errno
import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from objrec_gpu import DamagedIndexError, ObjrecError, UsageError
from objrec_gpu.engine import upkeep
from objrec_gpu.engine.indexing import Indexing
from objrec_gpu.store.manifest import read_manifest
from objrec_gpu.store.shards import Shards


def _remove_if_there(index):
    with suppress(UsageError):
        index.remove(["a/01.png", "a/02.png"])


@pytest.mark.parametrize("change", ["create", "sync", "remove", "second method"])
def test_a_failure_at_any_write_leaves_whole_images_and_a_rerun_finishes(
    index_at, fill, save, paint, contents, monkeypatch, change
):
    paths = fill("a", range(4))
    method = "method=histogram" if change == "second method" else "method=mns"
    index, before = index_at("shop", method, shard_images=3, batch_size=3, workers=1), {}
    os.mkdir("start")
    if change != "create":
        start = index_at("start", shard_images=3, batch_size=3, workers=1)
        start.add("a")
        before = contents(start)
    if change == "sync":
        save(paths[0], 50), paths[1].unlink(), fill("a", [4]), Path("a/bad.png").touch()
    act = {
        "create": lambda: index.add(["a", paint(9)]),
        "sync": lambda: index.add("a", prune=True),
        "remove": lambda: _remove_if_there(index),
        "second method": index.add,
    }[change]

    def run(failing_write):
        """Each write syncs twice: before the file gets its name, and after."""
        shutil.rmtree("shop", ignore_errors=True)
        shutil.copytree("start", "shop")
        writes = itertools.count()

        def fsync(descriptor):
            if next(writes) == failing_write:
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", fsync)
        act()
        return next(writes)

    total = run(None)
    after = contents(index)
    assert total >= 6 and after != before
    for failing_write in range(total):
        with pytest.raises(ObjrecError, match="No space left"):
            run(failing_write)
        if before or Path("shop/manifest.json").exists():
            now = contents(index)
            assert all(stored in (before.get(path), after.get(path)) for path, stored in now.items())
            assert now.keys() >= before.keys() & after.keys()
        act()
        assert contents(index) == after
        assert set(os.listdir("shop/shards")) == read_manifest(index.path).shards


def test_a_resumed_run_extracts_only_what_was_not_committed(index_at, fill, decoded, monkeypatch):
    fill("a", range(6))
    index, admit = index_at("shop", shard_images=2, batch_size=2, workers=1), Indexing._admit

    def interrupted(self, entry, *rest):
        if entry.name.endswith("05.png"):
            raise KeyboardInterrupt
        return admit(self, entry, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Indexing, "_admit", interrupted)
        index.add("a")
    decoded.clear()
    assert index.add("a").unchanged == 4
    assert decoded == ["04.png", "05.png"]


def _damage(index, kind, how=Path.unlink):
    segment = read_manifest(index.path).segments[0]
    (shard,) = (name for name in (segment.catalogue, *segment.features.values()) if name.startswith(kind))
    how(index.path / "shards" / shard)
    return shard


def _flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("how", [Path.unlink, _flip_a_bit])
@pytest.mark.parametrize("kind", ["images", "mns", "histogram", "thumbnails"])
def test_a_damaged_shard_is_named_and_rebuilt_alone(index_at, fill, paint, contents, decoded, kind, how):
    fill("a", range(6))
    index, second = (index_at("shop", f"method={name}", shard_images=3, batch_size=3) for name in ("mns", "histogram"))
    index.add("a/00.png"), index.add(["a/01.png", "a/02.png"]), index.add("a"), second.add()
    before, shard = contents(index), _damage(index, kind, how)
    if kind != "thumbnails":  # which only a report reads
        with pytest.raises(DamagedIndexError, match=f"{shard}.*objrec check"):
            (second if kind == "histogram" else index).query(paint(0))
    decoded.clear()
    assert index.check() == [shard] and index.check() == []
    assert contents(index) == before
    assert set(decoded) == {"00.png", "01.png", "02.png"}


@pytest.mark.parametrize(("how", "is_noticed"), [(Path.unlink, True), (_flip_a_bit, False)])
def test_a_sync_does_not_read_a_large_index_but_notices_what_is_missing(index, fill, monkeypatch, how, is_noticed):
    index.add(fill("a", range(3)))
    monkeypatch.setattr(upkeep, "_QUICK_BYTES", 0)
    shard = _damage(index, "mns", how)
    assert index.add("a", repair=True).completed == 3 * is_noticed
    assert index.check() == ([] if is_noticed else [shard])


@pytest.mark.parametrize("kind", ["images", "histogram"])
def test_a_check_that_cannot_reach_the_files_fails_and_finishes_later(index_at, fill, contents, kind):
    fill("a", range(6))
    index, second = (index_at("shop", f"method={name}", shard_images=3, batch_size=3) for name in ("mns", "histogram"))
    index.add("a"), second.add()
    before, _ = contents(index), _damage(index, kind)
    os.rename("a", "unmounted")
    for _ in range(2):
        with pytest.raises(ObjrecError, match="Restore"):
            index.check()
    os.rename("unmounted", "a")
    index.check()
    assert contents(index) == before


def test_rebuilding_a_catalogue_prunes_relabels_and_brings_back_nothing(index_at, fill, labels):
    index = index_at("shop", shard_images=1)
    for seed, folder in enumerate(["lost", "removed", "vanished"]):
        fill(folder, [seed])
        index.add(folder)
    index.remove("removed")
    os.unlink("vanished/02.png"), fill("new", [3])
    _damage(index, "images")
    index.add("new", labels="folder", prune=True, repair=True)
    assert labels(index) == {"lost/00.png": "00", "vanished/02.png": "02", "new/03.png": "new"}


def test_pictures_from_memory_outlive_their_catalogue_and_an_interrupted_repair(
    index, fill, paint, contents, monkeypatch
):
    index.add(paint(0))
    before = contents(index)
    _damage(index, "images")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Indexing, "_recover", lambda self: 1 / 0)
        index.add(fill("a", [1]), repair=True)
    index.add(repair=True)
    assert len(index) == 2 and contents(index).items() >= before.items()
    assert index.info()["folders"] == []


def test_what_a_repair_cannot_restore_is_said_once(index, fill, caplog):
    paths = fill("a", range(3))
    index.add(paths)
    index.remove(paths[0])
    _damage(index, "images")
    (index.path / "shards" / read_manifest(index.path).removed).unlink()
    index.add(repair=True)
    assert "catalogue of 2 images is lost" in caplog.text and "removed may come back" in caplog.text
    caplog.clear()
    index.add(repair=True)
    assert not caplog.text


@pytest.mark.parametrize("reads_before", range(6))
def test_a_query_overtaken_by_a_sync_sees_one_whole_version(index_at, fill, paint, monkeypatch, reads_before):
    writer = index_at("shop", shard_images=2, batch_size=2, workers=1)
    paths = fill("a", range(4))
    writer.add("a")
    paths[0].unlink(), paths[2].unlink(), fill("a", [4])
    reads, read = itertools.count(), Shards.read

    def overtaken(*arguments):
        if next(reads) == reads_before:
            writer.add("a", prune=True)
        return read(*arguments)

    monkeypatch.setattr(Shards, "read", overtaken)
    hits = index_at("shop", cache_mb=0, workers=1).query(paint(1), top=9, explain=True).hits
    assert sorted(hit.label for hit in hits) == ["01", "03", "04"]


def test_threads_that_wait_add_and_query_through_one_index(index_at, paint):
    index = index_at("shop", wait=True)

    def add_and_find(seed):
        index.add(paint(seed), label=str(seed))
        return index.query(paint(seed)).hits[0].label

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(add_and_find, range(9))) == list(map(str, range(9)))
    assert len(index) == 9
