"""Input from the tar shards of a WebDataset, and from lists of paths."""

import gzip
import io
import os
import shutil
import tarfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from objrec_gpu import Index, UsageError
from objrec_gpu.engine.compose import load_settings
from objrec_gpu.images import archives
from objrec_gpu.images.lists import paths_in


@pytest.fixture
def pack(paint):
    """pack(path, seeds) writes a shard as img2dataset does: a picture, a caption and a record for each key."""

    def pack(path, seeds, name="{:09}"):
        Path(path).parent.mkdir(exist_ok=True)
        with tarfile.open(path, "w") as archive:
            for seed in seeds:
                Image.fromarray(paint(seed)).save(picture := io.BytesIO(), "PNG")
                for suffix, content in [("png", picture.getvalue()), ("txt", b"a caption"), ("json", b"{}")]:
                    member = tarfile.TarInfo(f"{name.format(seed)}.{suffix}")
                    member.size, member.mtime = len(content), 0.5
                    archive.addfile(member, io.BytesIO(content))

    return pack


@pytest.mark.parametrize("named", [["set"], ["set/0.tar", "set/1.tar"]])
def test_pictures_in_tar_files_get_the_features_of_the_same_files(index, index_at, pack, fill, contents, named):
    pack("set/0.tar", range(3)), pack("set/1.tar", range(3, 5))
    summary, plain = index.add(named), index_at("plain")
    plain.add(fill("a", range(5)))
    assert (summary.added, summary.other_files) == (5, 10)
    for seed, (path, stored) in enumerate(sorted(contents(index).items())):
        assert path == f"set/{seed // 3}.tar/{seed:09}.png"
        assert stored == contents(plain)[f"a/{seed:02}.png"] | {"label": f"{seed:09}"}
    assert index.query("set/1.tar/000000004.png").hits[0].label == "000000004"
    assert [result.hits[0].path == os.path.abspath(result.query) for result in index.query_many("set/0.tar")] == [
        True
    ] * 3
    assert index_at(index.path, "method=histogram").add().completed == 5


def test_a_sync_of_tar_files_does_only_the_difference(index, pack, labels, decoded):
    pack("set/0.tar", range(12))
    index.add("set"), index.remove("set/0.tar/000000005.png"), decoded.clear()
    pack("set/0.tar", [20, *range(1, 12)])
    summary = index.add("set")
    assert (summary.added, summary.dropped, summary.unchanged, summary.kept_out) == (1, 1, 10, 1)
    shutil.move("set", "moved")
    assert index.add("moved").unchanged == 11 and decoded == ["000000020.png"]
    assert index.remove("moved/0.tar") == 11 and not labels(index)


def test_a_first_run_that_fails_leaves_no_index(pack, monkeypatch):
    pack("set/0.tar", [0, 1])
    monkeypatch.setattr("objrec_gpu.engine.indexing.describe", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Index("new", load_settings(["method=mns"])).add("set")
    assert not os.path.exists("new")


def test_a_later_sync_reads_only_the_headers_of_changed_tar_files(index, pack, labels, monkeypatch):
    def opened_by_a_sync():
        opened.clear(), archives._contents.cache_clear()  # as in a new process
        index.add("set")
        return [os.path.basename(path) for path in opened]

    pack("set/0.tar", [0, 1]), pack("set/1.tar", [2])
    opened, open_tar = [], tarfile.open
    monkeypatch.setattr(tarfile, "open", lambda path, mode: opened.append(path) or open_tar(path, mode))
    assert opened_by_a_sync() == ["0.tar", "1.tar"] and opened_by_a_sync() == []
    pack("set/1.tar", [2, 3, 4])
    assert opened_by_a_sync() == ["1.tar"] and len(labels(index)) == 5
    for table in (index.path / "tars").iterdir():
        table.write_bytes(table.read_bytes()[:-9])
    assert opened_by_a_sync() == ["0.tar", "1.tar"] and len(labels(index)) == 5


@pytest.mark.parametrize("kept", [0.5, 0])
def test_a_tar_file_that_is_cut_short_is_reported_and_never_taken_for_a_deletion(index, index_at, pack, fill, kept):
    pack("set/0.tar", range(8)), fill("set", [9])
    index.add("set")
    os.truncate("set/0.tar", int(os.path.getsize("set/0.tar") * kept) // 512 * 512)
    summary = index.add("set", prune=True)
    assert len(index) == 9 and "cut short" in summary.skipped[os.path.abspath("set/0.tar")]
    assert (1 < index_at("fresh").add("set").added < 9) == bool(kept)


def test_names_in_a_tar_file_stay_inside_it_and_its_folders_are_labels(index, pack, labels):
    for number, name in enumerate(["./tea/{}", "/rice/{}", "../{}", "._{}", "é " + "x" * 200 + "/{}"]):
        pack(f"set/{number}.tar", [number], name)
    Path("labels.csv").write_text("path,label\nset/1.tar/rice/1.png,basmati\n")
    index.add("set", labels="labels.csv")
    long = "é " + "x" * 200
    assert labels(index) == {
        "set/0.tar/tea/0.png": "tea",
        "set/1.tar/rice/1.png": "basmati",
        f"set/4.tar/{long}/4.png": long,
    }


def test_a_compressed_tar_file_is_refused_with_the_remedy(index, pack):
    pack("set/0.tar", [0])
    for name in ("0.tar.gz", "1.tar"):
        Path(name).write_bytes(gzip.compress(Path("set/0.tar").read_bytes()))
        with pytest.raises(UsageError, match="compressed"):
            index.add(name)


@pytest.mark.parametrize(
    "written",
    [
        b"a/tea/00.png\na/01.png\n",
        b"./a/tea/00.png\r\n\r\n  a/01.png ",
        b"a/tea/00.png\0a/01.png\0",
        b"a/tea\na/01.png\na/01.png",
        '"a/tea/00.png"\r\n"a/01.png"\r\n'.encode("utf-16"),
        "a/tea/00.png\ra/01.png".encode("utf-8-sig"),
    ],
)
@pytest.mark.parametrize("where", ["list.txt", "lists/list.TXT"])
def test_a_list_is_read_however_it_was_saved(index, fill, contents, written, where):
    fill("a/tea", [0]), fill("a", [1, 2]), os.mkdir("lists")
    Path(where).write_bytes(written)
    assert index.add(where).added == 2
    assert sorted(contents(index)) == ["a/01.png", "a/tea/00.png"]


def test_any_names_are_read_back_from_a_list():
    @given(
        st.lists(st.text("aé #,;\"'\\=*\N{LINE SEPARATOR}").map("/x{}.png".format), min_size=1),
        st.sampled_from(["\n", "\r\n", "\r", "\0", "\n\n"]),
        st.sampled_from(["{}", '"{}"', " {}\t"]),
        st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    )
    def check(paths, end, line, encoding):
        Path("list.txt").write_bytes(end.join(map(line.format, paths)).encode(encoding))
        assert paths_in("list.txt") == paths

    check()


def test_a_missing_file_in_a_list_is_skipped_until_it_comes_and_a_removed_one_stays_out(index, fill):
    fill("data/a", range(2))
    Path("data/list.txt").write_text("a/00.png\na/01.png\na/02.png\n")
    assert len(index.add("data/list.txt").skipped) == index.info()["skipped"] == 1
    assert [result.error is None for result in index.query_many("data/list.txt")] == [True, True, False]
    index.remove("data/a/00.png"), fill("data/a", [2])
    summary = index.add("data/list.txt")
    assert (summary.added, summary.unchanged, summary.kept_out, index.info()["skipped"]) == (1, 1, 1, 0)
    os.unlink("data/a/02.png")
    assert index.add("data/list.txt").held == 1 and index.add("data/list.txt", prune=True).dropped == 1
    Path("gone.txt").write_text("# no longer sold\ndata/a/01.png")
    assert index.remove("gone.txt") == 1


@pytest.mark.parametrize("named", [["list.txt"], ["tea/00.png", "tea/01.png", "rice/02.png"]])
def test_files_that_were_listed_or_named_are_followed_when_they_move(index, fill, labels, decoded, named):
    fill("old/tea", [0, 1]), fill("old/rice", [2])
    Path("old/list.txt").write_text("tea/00.png\ntea/01.png\nrice/02.png")
    index.add([f"old/{name}" for name in named], label="mine"), decoded.clear()
    os.rename("old", "new")
    assert index.add([f"new/{name}" for name in named]).unchanged == 3 and not decoded
    assert labels(index) == dict.fromkeys(["new/tea/00.png", "new/tea/01.png", "new/rice/02.png"], "mine")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("\n\n", "is empty"), ("a/00.png", "both beside"), ("no\nno", "no usable"), ("a\0.\0p\0\n\0", "not UTF-8")],
)
def test_a_list_that_is_empty_or_ambiguous_is_refused(index, fill, text, complaint):
    fill("a", [0]), fill("data/a", [0])
    Path("data/list.txt").write_text(text)
    with pytest.raises(UsageError, match=complaint):
        index.add("data/list.txt")
