"""Methods, settings and devices on one index."""

import os
import shlex
from contextlib import nullcontext
from pathlib import Path

import hydra
import pytest
import torch
from hydra.core.global_hydra import GlobalHydra

from objrec_gpu import Index, ObjrecError, UsageError
from objrec_gpu.engine.compose import load_settings
from objrec_gpu.store.manifest import read_manifest


def test_an_index_remembers_its_method_and_its_settings_until_they_are_overridden():
    Index.create("shop", "mns_published", ["method.signature.side=64", "method.invariant=5d"], top=1)
    kept = Index.open("shop").settings
    assert (kept.method.name, kept.method.signature.side, kept.method.invariant) == ("mns_published", 64, "5d")
    assert kept.top == 5
    changed = Index.open("shop", "mns_published", ["method.invariant=4d"]).settings.method
    assert (changed.signature.side, changed.invariant) == (64, "4d")
    assert Index.open("shop", "mns").settings.method == load_settings(["method=mns"]).method


@pytest.mark.parametrize("other", ["method=mns_published", "method=histogram", "method.signature.max_pairs=20"])
def test_a_query_names_the_command_that_adds_its_features(index, index_at, fill, paint, contents, other):
    paths = fill("a", range(3))
    index.add("a")
    index.remove(paths[0])  # a tombstone, past which the new features must stay in step
    before = index.query(paint(1))
    with pytest.raises(UsageError, match="Add those features") as refusal:
        index_at(index.path, other).query(paint(1))
    _, command, path, *overrides = shlex.split(str(refusal.value).partition("with: ")[2])
    assert command == "index" and other in overrides

    second, fresh = Index.open(path, overrides=overrides, device="cpu"), index_at("fresh", other)
    assert second.add().completed == 2
    fresh.add(paths[1:])
    assert all(stored.items() <= contents(index)[path].items() for path, stored in contents(fresh).items())
    assert second.query(paint(1)) == fresh.query(paint(1))
    assert index.query(paint(1)) == before
    assert read_manifest(index.path).default_method == "mns"


def test_images_added_under_one_method_leave_the_other_to_catch_up(index, index_at, fill, paint, decoded):
    fill("a", range(5))
    second = index_at(index.path, "method=histogram")
    index.add("a"), second.add()
    assert index.info()["methods"] == ["mns", "histogram"]
    index.add(fill("a", [5]))
    assert (index.info()["methods"], index.info()["incomplete_methods"]) == (["mns"], ["histogram"])
    decoded.clear()
    second.add()
    assert decoded == ["05.png"]
    assert second.query(paint(5)).hits[0].label == "05"


def test_matching_settings_batch_size_and_kernels_need_no_new_features(index, index_at, fill, paint, decoded):
    index.add(fill("a", range(2)))
    other = index_at(index.path, "method.invariant=5d", batch_size=1, kernels="torch")
    decoded.clear()
    assert other.query(paint(1)).hits[0].label == "01"
    assert other.add("a").unchanged == 2 and not decoded


def test_a_lost_original_is_named_when_a_second_method_needs_it(index, index_at, fill):
    paths = fill("a", range(2))
    index.add("a")
    paths[1].unlink()
    second = index_at(index.path, "method=histogram")
    with pytest.raises(ObjrecError, match=r"01\.png is needed.*prune=true"):
        second.add()
    assert index.info()["methods"] == ["mns"]
    assert second.add("a", prune=True).completed == 1


@pytest.mark.parametrize(
    ("override", "complaint"),
    [
        ("tpo=3", "Did you mean top"),
        ("method.signature.sid=3", "Did you mean side"),
        ("method.side=3", "Did you mean method.signature.side"),
        ("method=sift", "Use one of: .*mns"),
        ("method.invariant=7d", "Use one of: .*5d"),
        ("method=null", "takes a name"),
        ("workers=many", "workers"),
        ("top=0", "top=0"),
        ("top=1,2", "-m"),
        ("box=[1,", "not a valid override"),
        ("+tpo=3", "tpo is not a setting"),
        ("method.name=mine", "Use method=NAME"),
        ("method=[mns,arg]", "takes one name"),
    ],
)
def test_a_wrong_setting_is_refused_in_one_line(override, complaint):
    with pytest.raises(UsageError, match=complaint) as refusal:
        Index.create("shop", "mns", [override])
    assert "\n" not in str(refusal.value) and not os.listdir()


def test_another_hydra_application_keeps_its_own_config(paint):
    Path("theirs.yaml").write_text("rate: 1\n")
    with hydra.initialize_config_dir(os.getcwd(), version_base="1.2"):
        index = Index.create("shop", "mns", ["method.invariant=5d"])
        with pytest.raises(UsageError):
            Index.open("shop", overrides=["rate=2"])
        assert hydra.compose("theirs", ["rate=2"]) == {"rate": 2}
        assert str(hydra.version.getbase()) == "1.2"
    assert index.settings.method.invariant == "5d"
    assert not GlobalHydra.instance().is_initialized()


def _with_memory_for(images, index, monkeypatch):
    """Make extraction run out of memory on a larger batch. Returns the sizes that it is asked for."""
    (extractor,), sizes = index.pipeline.method.extractors.values(), []
    extract = extractor.extract

    def limited(pictures):
        sizes.append(len(pictures))
        if len(pictures) > images:
            raise torch.OutOfMemoryError
        return extract(pictures)

    monkeypatch.setattr(extractor, "extract", limited)
    return sizes


def test_running_out_of_memory_halves_the_batch_for_the_rest_of_the_run(index, index_at, fill, contents, monkeypatch):
    fill("a", range(11))
    small = index_at("small", workers=1, batch_size=8)
    sizes = _with_memory_for(2, small, monkeypatch)
    small.add("a"), index.add("a")
    assert sizes == [8, 4, 2, 2, 2, 2, 2, 1]
    assert contents(small) == contents(index)


@pytest.mark.parametrize("room", [2, 0])
def test_a_search_that_runs_out_of_memory_goes_on_with_fewer_queries(index_at, fill, monkeypatch, room):
    index = index_at("shop", workers=1)
    index.add(fill("a", range(7)))
    expected, search = list(index.query_many("a")), index.searcher.search

    def limited(queries, *rest):
        if len(queries) > room:
            raise torch.OutOfMemoryError
        return search(queries, *rest)

    monkeypatch.setattr(index.searcher, "search", limited)
    with nullcontext() if room else pytest.raises(ObjrecError, match="device=cpu"):
        assert list(index.query_many("a")) == expected


def test_no_memory_for_one_image_suggests_the_cpu(index, fill, monkeypatch):
    _with_memory_for(0, index, monkeypatch)
    with pytest.raises(ObjrecError, match="device=cpu"):
        index.add(fill("a", range(3)))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize(("writer", "reader"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_either_device_reads_the_index_of_the_other(index_at, fill, writer, reader):
    index_at("shop", device=writer).add(fill("a", range(6)))
    best = [result.hits[0] for result in index_at("shop", device=reader).query_many("a")]
    assert [(hit.label, hit.match) for hit in best] == [(f"0{seed}", True) for seed in range(6)]


def test_methods_that_are_kept_whole_get_the_features_that_they_would_get_alone(index_at, save, contents):
    files = [save(Path("a", f"{seed}.jpg"), seed, (900, 1200)) for seed in range(2)]
    for path, all_methods in [("together", True), ("in turn", False)]:
        for method in ("histogram", "mns"):
            index_at(path, f"method={method}").add(files[0])
        index_at(path).add(files[1], all_methods=all_methods)
        assert index_at(path, "method=histogram").add().completed == (not all_methods)
    assert contents(index_at("together")) == contents(index_at("in turn"))
