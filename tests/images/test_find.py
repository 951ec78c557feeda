"""Which files under a folder are listed."""

import errno
import os

import numpy as np
import pytest

from objrec_gpu.core.errors import UsageError
from objrec_gpu.engine.sources import image_files, list_folder
from objrec_gpu.images.decode import load
from objrec_gpu.images.find import canonical, is_within


def names(folder):
    return [os.path.relpath(file, folder) for file in list_folder(str(folder)).files]


def test_files_that_share_a_name_or_stem_are_all_listed_in_path_order(tmp_path, save):
    files = ["2.JPG", "a/1.jpg", "a/1.png", "a-b/1.jpg", "b/1.jpg"]
    for name in reversed(files):
        save(tmp_path / name, 0)
    assert names(tmp_path) == files


@pytest.mark.parametrize("name", ["[2024]", "*", "two\nlines", "café", os.fsdecode(b"caf\xe9"), " a=b,c "], ids=ascii)
def test_odd_name_round_trips_and_the_root_is_no_pattern(tmp_path, save, paint, name):
    save(tmp_path / "2" / "decoy.png", 1)
    path = save(tmp_path / name / f"{name}.png", 0)
    assert image_files(str(tmp_path / name)) == [str(path)]
    assert np.array_equal(load(str(path), 320).pixels, paint(0))


def test_loops_dead_links_pipes_and_system_files_are_not_listed(tmp_path, save):
    root = tmp_path / "root"
    for name in ["a/1.jpg", "a/._1.jpg", "a/@eaDir/1.jpg", ".thumbnails/1.jpg", "__MACOSX/1.jpg", "../outside.jpg"]:
        save(root / name, 0)
    for link, target in {"a/loop": root, "above": tmp_path, "dead.jpg": "gone.jpg", "self.jpg": "self.jpg"}.items():
        (root / link).symlink_to(target)
    for pipe in ("pipe.jpg", "pipe"):
        os.mkfifo(root / pipe)
    assert names(root) == ["a/1.jpg"]
    assert set(list_folder(str(root)).unreadable) == {str(root / "dead.jpg"), str(root / "self.jpg")}


def test_links_are_followed_but_a_folder_is_listed_once_under_its_own_name(tmp_path, save):
    root = tmp_path / "root"
    save(root / "m" / "deep" / "1.jpg", 0)
    save(tmp_path / "drive" / "2.jpg", 0)
    for link, target in {"a": "m/deep", "z": "m", "far": "../drive", "tea.jpg": "../drive/2.jpg"}.items():
        (root / link).symlink_to(target)
    assert names(root) == ["far/2.jpg", "m/deep/1.jpg", "tea.jpg"]


def test_hidden_folder_is_listed_when_it_is_named_itself(tmp_path, save):
    save(tmp_path / ".photos" / "1.jpg", 0)
    assert names(tmp_path / ".photos") == ["1.jpg"]


@pytest.mark.parametrize("mark", [".hydra", "multirun.yaml"])
def test_outputs_inside_the_folder_are_left_out(tmp_path, save, mark):
    save(tmp_path / "1.jpg", 0)
    save(tmp_path / "run" / "plots" / "recall.png", 0)
    (tmp_path / "run" / mark).touch()
    assert names(tmp_path) == ["1.jpg"]


def test_images_under_any_name_and_failures_named_like_one_are_listed_but_not_documents(tmp_path, paint, encode, tiff):
    listed = {
        "download": encode(paint(0), "JPEG"),
        "empty.jpg": b"",
        "radiance.dat": tiff(np.ones((4, 4, 3), np.float32)),
        "shot.NEF": b"raw",
    }
    others = {"notes.txt": b"hello", "blank": b"", "shard.h5": b"\x89HDF\r\n\x1a\n", "a.eps": encode(paint(0), "EPS")}
    for name, content in (listed | others).items():
        (tmp_path / name).write_bytes(content)
    assert names(tmp_path) == list(listed)
    assert list_folder(str(tmp_path)).other_files == len(others)


def test_unreadable_subfolder_is_reported_and_the_rest_listed(tmp_path, save, monkeypatch):
    locked, scandir = str(save(tmp_path / "locked" / "1.jpg", 0).parent), os.scandir
    save(tmp_path / "open" / "2.jpg", 0)

    def deny(path):  # permissions would not stop root
        if path == locked:
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", deny)
    assert names(tmp_path) == ["open/2.jpg"]
    assert list_folder(str(tmp_path)).unreadable == {locked: "folder cannot be read: Permission denied"}


@pytest.mark.parametrize(("name", "reason"), [("gone", "no such file or folder"), ("", "found no image")])
def test_missing_folder_or_one_without_images_is_refused(tmp_path, name, reason):
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(UsageError, match=reason):
        image_files(str(tmp_path / name))


def test_every_spelling_of_a_path_is_one_name_but_a_linked_file_keeps_its_own(tmp_path, save, monkeypatch):
    file = save(tmp_path / "a" / "1.jpg", 0)
    (tmp_path / "link").symlink_to("a")
    (tmp_path / "tea.jpg").symlink_to(file)
    monkeypatch.chdir(tmp_path)
    assert {canonical(path) for path in ["a/1.jpg", "./a/../a//1.jpg", "link/1.jpg"]} == {str(file)}
    assert {canonical(path) for path in ["a", "a/", "link", "a/."]} == {str(file.parent)}
    assert canonical("tea.jpg") == str(tmp_path / "tea.jpg")


def test_folder_does_not_hold_a_sibling_whose_name_starts_alike():
    assert is_within("/a/b", "/a") and is_within("/a", "/a") and is_within("/a", "/")
    assert not is_within("/ab", "/a")
