"""Reading single images out of shards."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from objrec_gpu import DamagedIndexError
from objrec_gpu.core.features import Table, concatenate, offsets_from, take
from objrec_gpu.store.shards import Shards


def _features(counts, seed=0):
    random = np.random.default_rng(seed)
    ragged = {"xy": random.random((sum(counts), 2), np.float32), "flag": random.random(sum(counts)) > 0.5}
    return {"ragged": Table(ragged, offsets_from(counts)), "plain": Table.one_row_each(n=np.arange(len(counts)))}


def _contents(features):
    return {
        name: (
            table.offsets.tolist(),
            {key: (own.dtype, own.shape, own.tobytes()) for key, own in table.columns.items()},
        )
        for name, table in features.items()
    }


def test_gathering_equals_reading_everything_and_taking(tmp_path):
    shards = Shards(tmp_path)

    @given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=4), min_size=1, max_size=3), st.data())
    def check(counts, data):
        batches = [_features(own, seed) for seed, own in enumerate(counts)]
        names = [shards.write("set", batch) for batch in batches]
        places = [(name, image) for name, own in zip(names, counts, strict=True) for image in range(len(own))]
        chosen = data.draw(st.lists(st.integers(0, len(places) - 1), min_size=1))
        expected = take(concatenate(batches), np.array(chosen))
        assert _contents(shards.gather(places[number] for number in chosen)) == _contents(expected)
        assert _contents(shards.read(names[0])) == _contents(batches[0])

    check()


def test_no_flipped_bit_and_no_cut_gives_a_wrong_image(tmp_path):
    features = _features([2, 0, 3])
    name = Shards(tmp_path).write("set", features)
    path, noticed = tmp_path / "shards" / name, 0
    sound = path.read_bytes()
    flips = [sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :] for at in range(0, len(sound), 3)]
    for content in [*flips, b"", sound[:4096].ljust(len(sound), b"\0"), sound[:5000], sound[: len(sound) // 2]]:
        path.write_bytes(content)
        try:
            assert _contents(Shards(tmp_path).gather((name, image) for image in range(3))) == _contents(features)
        except DamagedIndexError as error:
            noticed += name in str(error)
    assert noticed > 1000


@pytest.mark.parametrize("size", [0, 100, 9000])
def test_a_mapped_shard_that_is_cut_short_is_named(tmp_path, size):
    name = Shards(tmp_path).write_arrays("sieve", {"values": np.arange(5000)})
    assert Shards(tmp_path).mapped(name)["values"][-1] == 4999
    (tmp_path / "shards" / name).open("r+b").truncate(size)
    with pytest.raises(DamagedIndexError, match=name):
        Shards(tmp_path).mapped(name)
