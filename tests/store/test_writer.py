"""Commits, compaction, and the files of an index."""

import errno
import json
import math
import os
import stat
from contextlib import suppress

import h5py
import numpy as np
import pytest

from objrec_gpu import DamagedIndexError, UsageError
from objrec_gpu.core.features import Table, offsets_from
from objrec_gpu.store.catalogue import Entry
from objrec_gpu.store.compaction import compact
from objrec_gpu.store.files import PARTIAL
from objrec_gpu.store.manifest import FORMAT, read_manifest
from objrec_gpu.store.skipped import SKIPPED, read_skipped, write_skipped
from objrec_gpu.store.writer import open_writer


@pytest.fixture
def index(tmp_path):
    return tmp_path / "index"


def _writer(index):
    return open_writer(index, "method", wait=False)


def _append(writer, numbers):
    """Image n has n % 3 rows, each holding n."""
    counts = [number % 3 for number in numbers]
    table = Table({"value": np.repeat(numbers, counts)}, offsets_from(counts))
    writer.append([Entry("/photos", str(number), "", 0, 0, 0, 1, 1) for number in numbers], {"set": {"rows": table}})


def _living(writer):
    return ((place, entry) for place, _, entry in writer.living((), ["/"]))


def _numbers(writer):
    """The living images, each checked against its rows."""
    numbers = []
    for (segment, row), entry in _living(writer):
        numbers.append(number := int(entry.name))
        table = writer.shards.read(writer.manifest.segments[segment].features["set"])["rows"]
        assert table.of_image(row, "value").tolist() == [number] * (number % 3)
    return numbers


def _files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_what_is_not_committed_is_never_seen_and_leaves_no_file(index):
    with _writer(index) as writer:
        _append(writer, [1, 2])
        writer.commit()
    before = _files(index)
    with _writer(index) as writer:
        _append(writer, [3])
        writer.drop(next(_living(writer))[0])
        assert _numbers(writer) == [2, 3] and read_manifest(index).images == 2
    assert _files(index) == before


def test_a_shard_is_plain_hdf5(index):
    with _writer(index) as writer:
        _append(writer, [1, 3, 2])
        writer.commit()
    with h5py.File(index / "shards" / read_manifest(index).segments[0].features["set"]) as file:
        assert (file["rows/value"][()].tolist(), file["rows/offsets"][()].tolist()) == ([1, 2, 2], [0, 1, 1, 3])


def test_entries_keep_any_name_and_the_extremes_of_their_numbers(index):
    entries = [
        Entry("/é", os.fsdecode(b"\xff\n "), "", 1 << 40, -1, (1 << 32) - 1, 20000, 3),
        Entry("", "x", "茶", *[0] * 5),
    ]
    with _writer(index) as writer:
        writer.append(entries, {})
        catalogue = writer.catalogue(0)
        assert catalogue.entries() == [catalogue.entry(0), catalogue.entry(1)] == entries
        assert catalogue.paths("/home") == [entry.path("/home") for entry in entries]


def test_adding_one_by_one_leaves_few_segments_and_none_too_large(index):
    with _writer(index) as writer:
        for number in range(40):
            _append(writer, [number])
            compact(writer, 16)
            sizes = [segment.rows for segment in writer.manifest.segments]
            assert max(sizes) <= 16 and len(sizes) <= number // 8 + math.log2(16)
        assert _numbers(writer) == list(range(40))


@pytest.mark.parametrize(("dropped", "rows"), [(2, [6]), (3, [3]), (6, [])])
def test_a_segment_is_rewritten_once_half_of_it_is_tombstones(index, dropped, rows):
    with _writer(index) as writer:
        _append(writer, list(range(6)))
        for place, _ in list(_living(writer))[:dropped]:
            writer.drop(place)
        compact(writer, 16)
        assert _numbers(writer) == list(range(dropped, 6))
    manifest = read_manifest(index)
    assert [segment.rows for segment in manifest.segments] == rows
    assert set(os.listdir(index / "shards")) == manifest.shards


def test_a_whole_compaction_leaves_no_tombstone_and_no_two_segments_that_fit_into_one(index):
    with _writer(index) as writer:
        for first, last in [(0, 9), (9, 12), (12, 13), (13, 29)]:
            _append(writer, list(range(first, last)))
        writer.drop((3, 0))
        compact(writer, 16, wholly=True)
        assert [(segment.rows, segment.images) for segment in writer.manifest.segments] == [(13, 13), (15, 15)]
        assert _numbers(writer) == [number for number in range(29) if number != 13]


def test_edits_to_many_segments_are_all_kept_and_seen_only_with_the_commit(index):
    with _writer(index) as writer:
        for number in range(0, 80, 2):
            _append(writer, [number, number + 1])
        writer.commit()
        for place, entry in _living(writer):
            if int(entry.name) % 2:
                writer.drop(place)
        assert read_manifest(index).images == 80
        writer.commit()
        assert _numbers(writer) == list(range(0, 80, 2)) and read_manifest(index).images == 40


def test_a_crashs_leftovers_are_cleared_and_foreign_files_are_not(index):
    with _writer(index) as writer:
        writer.commit()
    (index / "pictures").mkdir()
    ours = [f"manifest.json.1{PARTIAL}", f"pictures/a.png.1{PARTIAL}", f"shards/a{PARTIAL}", f"shards/a.{'0' * 24}.h5"]
    theirs = ["notes.txt", "shards/mine.h5", "pictures/mine.jpg"]
    for name in ours + theirs:
        (index / name).touch()
    with _writer(index):
        pass
    assert [name for name in ours + theirs if (index / name).exists()] == theirs


@pytest.mark.parametrize("name", ["", "photo.jpg", ".hidden", "manifest.json", "shards/x.h5"])
def test_a_file_or_a_foreign_folder_is_refused_and_left_as_it_is(index, name):
    (index / name).parent.mkdir(parents=True, exist_ok=True)
    (index / name).write_text("{}")
    before = _files(index.parent)
    with pytest.raises(UsageError, match="not an"), _writer(index):
        pass
    assert _files(index.parent) == before


@pytest.mark.parametrize(
    ("content", "error", "complaint"),
    [
        (json.dumps({"objrec_format": FORMAT + 1, "unheard_of": 1}), UsageError, "Upgrade"),
        ('{"objrec_format": 1, "segm', DamagedIndexError, "backup"),
        ("", DamagedIndexError, "backup"),
    ],
)
def test_a_newer_or_damaged_manifest_is_refused_and_no_shard_is_deleted(index, content, error, complaint):
    with _writer(index) as writer:
        _append(writer, [1])
        writer.commit()
    (index / "manifest.json").write_text(content)
    before = _files(index)
    with pytest.raises(error, match=complaint):
        read_manifest(index)
    with pytest.raises(error, match=complaint), _writer(index):
        pass
    assert _files(index) == before


def test_a_changed_manifest_is_refused_unless_it_means_the_same(index):
    with _writer(index) as writer:
        _append(writer, [1, 2])
        writer.commit()
    path, sound = index / "manifest.json", read_manifest(index)
    content = path.read_bytes()
    path.write_text(json.dumps(json.loads(content), indent=2, sort_keys=True), "utf-8-sig")
    assert read_manifest(index) == sound
    for at in range(len(content)):
        for byte in (b"", b"0", bytes([content[at] ^ 1 << at % 8])):
            path.write_bytes(content[:at] + byte + content[at + 1 :])
            with suppress(DamagedIndexError, UsageError):
                assert read_manifest(index) == sound


def test_a_drive_that_cannot_sync_folders_is_usable(index, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    with _writer(index) as writer:
        _append(writer, [1])
        writer.commit()
    assert read_manifest(index).images == 1


def test_the_skipped_list_keeps_any_path_and_survives_an_edit(tmp_path):
    reasons = {os.fsdecode(b"/\xff\n.jpg"): "empty file"}
    write_skipped(tmp_path, reasons)
    with (tmp_path / SKIPPED).open("ab") as file:
        file.write(b"my notes \xff\n[]\n{}\n" + b'{"path": 1, "reason": ""}\n' + b"[" * 5000)
    assert read_skipped(tmp_path) == reasons
