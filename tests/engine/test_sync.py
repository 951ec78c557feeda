"""Keeping an index in step with folders that change, move or lose files."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from objrec_gpu import UsageError
from objrec_gpu.engine import targets


def test_sync_does_only_the_difference_and_equals_a_fresh_index(index, index_at, fill, save, contents, decoded):
    paths = fill("a", range(10))
    index.add("a")
    save(paths[0], 50), paths[1].unlink(), fill("a", [10])
    os.utime(paths[2], ns=(1, 1))  # touched, as by a copy
    decoded.clear()
    summary = index.add("a")
    assert (summary.added, summary.updated, summary.dropped, summary.unchanged) == (1, 1, 1, 8)
    assert sorted(decoded) == ["00.png", "10.png"]
    fresh = index_at("fresh")
    fresh.add("a")
    assert contents(index) == contents(fresh)


def test_an_edit_that_keeps_the_size_is_noticed(index, save, paint):
    os.utime(save(Path("a/x.bmp"), 0), ns=(1, 1))
    index.add("a")
    save(Path("a/x.bmp"), 1)
    assert index.add("a").updated == 1
    assert index.query(paint(1)).match


def test_a_sync_with_nothing_to_do_writes_nothing(index, fill, monkeypatch):
    fill("a", range(3))
    index.add("a")
    monkeypatch.setattr(os, "fsync", lambda descriptor: pytest.fail("wrote a file"))
    assert index.add("a", repair=True).unchanged == 3


def test_a_file_that_turns_bad_is_dropped_but_one_that_cannot_be_read_stays(index, fill, labels, monkeypatch):
    bad, locked, _ = fill("a", range(3))
    index.add("a")
    bad.write_bytes(b"rubbish"), locked.write_bytes(b"unknown")
    _deny(monkeypatch, "stat", locked)
    assert len(index.add("a").skipped) == 2
    assert sorted(labels(index).values()) == ["01", "02"]


@pytest.mark.parametrize(("gone", "prune", "left"), [(1, False, 9), (2, False, 10), (2, True, 8), (10, True, 0)])
def test_more_than_a_tenth_of_a_folder_is_dropped_only_with_prune(index, fill, caplog, gone, prune, left):
    paths = fill("a", range(10))
    index.add("a")
    for path in paths[:gone]:
        path.unlink()
    summary = index.add("a", prune=prune)
    assert (len(index), summary.dropped, summary.held) == (left, 10 - left, gone + left - 10)
    assert ("prune=true" in caplog.text) == (left == 10)


def test_the_tenth_is_counted_for_each_folder(index, fill):
    fill("big", range(20))
    small = fill("small", [20, 21])
    index.add(["big", "small"])
    small[0].unlink()
    assert index.add(["big", "small"]).held == 1


def test_only_the_folders_named_are_pruned_and_never_a_picture_from_memory(index_at, fill, paint, labels):
    index = index_at("a/inside")
    paths = [*fill("a", [0, 1]), *fill("a-b", [2])]
    index.add(["a", "a-b", paint(3)], label=["a", "a-b", "memory"])
    for path in (*paths[1:], Path(index.query(paint(3)).hits[0].path)):
        path.unlink()
    assert index.add("a", prune=True).dropped == 1
    assert sorted(labels(index).values()) == ["a", "a-b", "memory"]


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_an_unmounted_root_is_refused_and_loses_nothing(index, fill, mount_point_stays):
    fill("a", range(3))
    index.add("a")
    shutil.rmtree("a")
    if mount_point_stays:
        os.mkdir("a")
    with pytest.raises(UsageError):
        index.add("a")
    assert len(index) == 3


def _deny(monkeypatch, function, denied):
    real, denied = getattr(os, function), os.path.abspath(denied)

    def guarded(path, *arguments, **options):
        if path == denied:
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path, *arguments, **options)

    monkeypatch.setattr(os, function, guarded)


def test_an_unreadable_folder_or_a_dead_link_is_no_deletion(index, fill, monkeypatch):
    fill("a", [0]), fill("a/private", [1]), fill("drive", [2])
    os.symlink("../drive", "a/linked")
    index.add("a")
    shutil.rmtree("drive")
    _deny(monkeypatch, "scandir", "a/private")
    assert len(index.add("a", prune=True).skipped) == 2
    assert len(index) == 3


@pytest.mark.parametrize("link_left", [False, True])
def test_a_moved_collection_is_followed_with_its_rule_and_its_removals(index, fill, labels, decoded, link_left):
    fill("old/tea", range(4))
    Path("old/broken.png").touch()
    index.add("old", labels="stem")
    index.remove("old/tea/00.png")
    shutil.copytree("old", "new", copy_function=shutil.copyfile)  # with new times, as on another drive
    shutil.rmtree("old")
    if link_left:
        os.symlink("new", "old")
    fill("new/tea", [4])
    decoded.clear()
    index.add("old" if link_left else "new")
    assert labels(index) == {f"new/tea/0{seed}.png": f"0{seed}" for seed in range(1, 5)}
    assert sorted(decoded) == ["04.png", "broken.png"]
    assert (index.info()["folders"], index.info()["skipped"]) == ([os.path.realpath("new")], 1)


def test_several_folders_move_at_once_whichever_call_first_indexed_their_files(index, fill, labels, decoded):
    index.add([*fill("old/a", [0, 1]), *fill("old/b", [2])])
    index.add(["old/a", "old/b"])
    os.rename("old", "new")
    decoded.clear()
    index.add(["new/a", "new/b"])
    assert labels(index) == {"new/a/00.png": "a", "new/a/01.png": "a", "new/b/02.png": "b"}
    assert not decoded


def test_other_pictures_under_the_same_names_are_no_move(index, fill, save):
    fill("old", range(2))
    index.add("old")
    shutil.rmtree("old")
    save(Path("new/00.png"), 7), save(Path("new/01.png"), 8)
    assert (index.add("new").added, len(index)) == (2, 4)


def test_finding_a_files_folder_does_not_go_through_all_folders():
    class Thousands(set):
        __iter__ = None

    folders = Thousands({"/", "/a", "/a/b", "/a/b/cd"})
    assert [targets.innermost(path, folders) for path in ("/a/b/c/x", "/a", "/ab", "x")] == ["/a/b", "/a", "/", None]


@pytest.mark.parametrize(
    ("removed", "named", "comes_back"),
    [
        ("a/sub/01.png", "a", False),
        ("a/sub/01.png", "a/sub", False),
        ("a/sub/01.png", "a/sub/01.png", True),
        ("a/sub", "a", False),
        ("a/sub", "a/sub", True),
        ("a/sub", "a/sub/01.png", True),
    ],
)
def test_what_was_removed_stays_out_until_it_is_named_itself(index, fill, paint, removed, named, comes_back):
    fill("a", [0]), fill("a/sub", [1])
    index.add("a")
    assert index.remove(removed) == 1
    assert index.add(named).kept_out == (not comes_back)
    index.add("a")
    assert index.query(paint(1)).match == comes_back
    assert Path("a/sub/01.png").exists()


def test_remove_takes_vanished_files_and_any_spelling_of_a_path(index, fill, labels):
    paths = fill("a", range(3))
    index.add("a")
    paths[0].unlink()
    os.symlink("a", "link")
    assert index.remove(["a/00.png", "./a/00.png", "link/01.png", "a/01.png"]) == 2
    assert list(labels(index)) == ["a/02.png"]


@pytest.mark.parametrize("stranger", ["a/0", "b", ""])
def test_remove_refuses_everything_if_one_path_names_no_image(index, fill, stranger):
    index.add(fill("a", range(2)))
    with pytest.raises(UsageError, match="Nothing was removed"):
        index.remove(["a/00.png", stranger])
    assert len(index) == 2


def test_a_picture_from_memory_is_deleted_by_its_path_but_not_by_a_folder_around_the_index(index_at, fill, paint):
    index = index_at("a/inside")
    index.add([*fill("a", [0]), paint(1)])
    assert index.remove("a") == 1
    (hit,) = index.query(paint(1)).hits
    assert os.path.exists(hit.path)
    assert index.remove(hit.path) == 1
    assert not os.path.exists(hit.path) and index.query(paint(1)).hits == []
